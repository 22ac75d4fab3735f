//! Tokens and their rights. The hub's file of them holds only digests.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use navel_profile::write_atomically;
use serde::{Deserialize, Serialize};

use crate::Error;

const FORMAT: u32 = 1;

/// Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Right {
    Upload,
    Maintain,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tokens {
    format: u32,
    #[serde(default, rename = "token")]
    tokens: Vec<Token>,
    /// Whether this machine's own programs may upload without one.
    #[serde(skip)]
    pub(crate) local_uploads: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Token {
    name: String,
    right: Right,
    digest: String,
}

impl Tokens {
    pub fn read(path: &Path) -> Result<Self, Error> {
        Self::parse(path, &fs::read_to_string(path).map_err(Error::at(path))?)
    }

    /// For a hub that serves only this machine. The maintainer's token is in `path`, and is made if need be.
    pub fn local(path: &Path) -> Result<Self, Error> {
        let read = || {
            if !path.exists() {
                let folder = path.parent().unwrap_or(Path::new("."));
                DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
                // Only its owner can read a temporary file.
                let mut draft = tempfile::NamedTempFile::new_in(folder)?;
                writeln!(draft, "{}", new_token()?)?;
                draft.as_file().sync_data()?;
                draft.persist(path)?;
            }
            fs::read_to_string(path)
        };
        let token = read().map_err(Error::at(path))?;
        let token = Token { name: "maintainer".into(), right: Right::Maintain, digest: digest(token.trim()) };
        Ok(Self { format: FORMAT, tokens: vec![token], local_uploads: true })
    }

    /// Adds a token to the file at `path`, and returns the only copy of it.
    pub fn issue(path: &Path, name: &str, right: Right) -> Result<String, Error> {
        // The file itself is replaced, so it can't hold the lock.
        let folder = std::path::absolute(path).and_then(|path| File::open(path.parent().unwrap_or(&path)));
        let _one_at_a_time = folder.and_then(|it| it.lock().map(|()| it)).map_err(Error::at(path))?;
        let text = match fs::read_to_string(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => format!("format = {FORMAT}\n"),
            text => text.map_err(Error::at(path))?,
        };
        if Self::parse(path, &text)?.tokens.iter().any(|token| token.name == name) {
            return Err(Error::Tokens {
                path: path.into(),
                reason: format!("it has a token {name:?} already"),
            });
        }
        let token = new_token()?;
        let entry = toml::to_string(&Token { name: name.into(), right, digest: digest(&token) });
        // Appended as text, which keeps the file's comments.
        let text = format!("{text}\n[[token]]\n{}", entry.expect("a token is three strings"));
        Self::parse(path, &text)?;
        write_atomically(path, |out| out.write_all(text.as_bytes())).map_err(Error::at(path))?;
        Ok(token)
    }

    /// Comparing digests takes a time that says nothing of a token.
    pub(crate) fn right_of(&self, token: &str) -> Option<Right> {
        let digest = (!token.is_empty()).then(|| digest(token))?;
        self.tokens.iter().find(|token| token.digest == digest).map(|token| token.right)
    }

    fn parse(path: &Path, text: &str) -> Result<Self, Error> {
        let refuse = |reason: String| Error::Tokens { path: path.into(), reason };
        let tokens: Self =
            toml::from_str(text).map_err(|error| refuse(error.to_string().trim_end().into()))?;
        match tokens.format {
            FORMAT => Ok(tokens),
            format => Err(refuse(format!("it is of format {format}, which this Navel does not read"))),
        }
    }
}

fn new_token() -> io::Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(io::Error::other)?;
    Ok(format!("navel_{:032x}", u128::from_be_bytes(bytes)))
}

fn digest(token: &str) -> String {
    format!("{:032x}", navel_uplink::digest(&[token.as_bytes()]))
}
