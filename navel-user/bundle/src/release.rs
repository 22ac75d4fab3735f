//! The name and version of a signed pack, and the index that lists those on offer.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Bundle, Error, FORMAT_VERSION};

const MAX_NAME: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Release {
    pub name: String,
    pub version: u64,
}

impl Release {
    pub fn new(name: &str, version: u64) -> Result<Self, Error> {
        check_name(name).map(|()| Self { name: name.into(), version })
    }

    pub fn file_name(&self) -> String {
        format!("{}-{}.navelpack", self.name, self.version)
    }

    /// The signature's trusted comment, which minisign signs too. So a bundle can't pass for
    /// another pack or version, nor can anything else that its key has signed pass for a pack.
    pub(crate) fn comment(&self) -> String {
        format!("navel-pack {FORMAT_VERSION} {} {}", self.name, self.version)
    }

    pub(crate) fn from_comment(comment: &str) -> Result<Self, Error> {
        let malformed = || {
            Error::Signature(format!(
                "its trusted comment must be `navel-pack {FORMAT_VERSION} NAME VERSION`"
            ))
        };
        let words: Vec<_> = comment.split_whitespace().collect();
        let ["navel-pack", format, ref rest @ ..] = words[..] else { return Err(malformed()) };
        check_format(format.parse().map_err(|_| malformed())?)?;
        let [name, version] = rest else { return Err(malformed()) };
        Self::new(name, version.parse().map_err(|_| malformed())?)
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} version {}", self.name, self.version)
    }
}

/// A name becomes part of paths and addresses.
pub(crate) fn check_name(name: &str) -> Result<(), Error> {
    let is_plain = name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.+".contains(c));
    if is_plain && name.len() <= MAX_NAME { Ok(()) } else { Err(Error::Name(name.into())) }
}

fn check_format(format: u32) -> Result<(), Error> {
    if format > FORMAT_VERSION { Err(Error::TooNew(format)) } else { Ok(()) }
}

/// The newest release of each pack on a server. It is unsigned, so it only says what to fetch.
#[derive(Debug, Serialize, Deserialize)]
pub struct Index {
    format: u32,
    pub packs: Vec<Release>,
}

impl Default for Index {
    fn default() -> Self {
        Self { format: FORMAT_VERSION, packs: Vec::new() }
    }
}

impl Index {
    pub const FILE_NAME: &str = "index.json";

    pub fn parse(json: &[u8]) -> Result<Self, Error> {
        let index: Self = serde_json::from_slice(json).map_err(Error::Index)?;
        check_format(index.format)?;
        index.packs.iter().try_for_each(|release| check_name(&release.name))?;
        Ok(index)
    }

    pub fn newest(&self, name: &str) -> Option<&Release> {
        self.packs.iter().find(|release| release.name == name)
    }

    /// Adds `bundle` to a `packs` folder whose files `get` reads and `put` writes. The caller keeps
    /// other publishers out meanwhile.
    pub fn publish<E: From<Error>>(
        bundle: &Bundle,
        get: impl Fn(&str) -> Result<Option<Vec<u8>>, E>,
        put: impl Fn(&str, Vec<u8>) -> Result<(), E>,
    ) -> Result<(), E> {
        let (release, archive) = (bundle.release(), bundle.to_archive()?);
        let mut index = get(Self::FILE_NAME)?.as_deref().map(Self::parse).transpose()?.unwrap_or_default();
        let is_listed = index.newest(&release.name) == Some(release);
        if is_listed && get(&release.file_name())?.as_ref() == Some(&archive) {
            return Ok(());
        }
        index.add(release.clone())?;
        // In this order, the index never names a file that is not there yet.
        put(&release.file_name(), archive)?;
        put(Self::FILE_NAME, serde_json::to_vec_pretty(&index).map_err(Error::Index)?)
    }

    fn add(&mut self, release: Release) -> Result<(), Error> {
        if let Some(held) = self.newest(&release.name).filter(|held| held.version >= release.version) {
            return Err(Error::NotNewer { held: held.version, offered: release });
        }
        self.packs.retain(|held| held.name != release.name);
        self.packs.push(release);
        self.packs.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(())
    }
}
