//! Where bundles are published: the `packs` folder of a hub, of a static web server, or of a folder.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{self, PathBuf};

use anyhow::{Context, ensure};
use navel_bundle::{Bundle, Index, Release, read_limited};
use navel_profile::write_atomically;
use navel_uplink::{Client, Remote};
use reqwest::StatusCode;

use crate::remote;

pub const UNNAMED: &str = "no hub, web server or folder is named: give --hub URL|DIR, or set NAVEL_HUB";

pub struct Shelf {
    /// The address or absolute path, as an installed pack remembers it.
    pub name: String,
    access: Access,
}

enum Access {
    Folder(PathBuf),
    Web(Remote, reqwest::blocking::Client),
}

impl Shelf {
    pub fn open(place: &str, options: &remote::Options) -> anyhow::Result<Self> {
        Ok(if place.contains("://") {
            let remote = options.remote_at(place.trim_end_matches('/').into());
            let http = remote.http()?;
            Self { name: remote.url.clone(), access: Access::Web(remote, http) }
        } else {
            let folder = path::absolute(place)?;
            Self { name: folder.display().to_string(), access: Access::Folder(folder.join("packs")) }
        })
    }

    pub fn index(&self) -> anyhow::Result<Index> {
        let read = || anyhow::Ok(self.get(Index::FILE_NAME)?.as_deref().map(Index::parse).transpose()?);
        let index = read().with_context(|| format!("can't read {}/packs/{}", self.name, Index::FILE_NAME))?;
        index.with_context(|| format!("{} has no packs/{}", self.name, Index::FILE_NAME))
    }

    /// The bundle of `release`, whoever signed it.
    pub fn fetch(&self, release: &Release) -> anyhow::Result<Bundle> {
        let file = release.file_name();
        let bundle =
            Bundle::from_archive(&self.get(&file)?.with_context(|| format!("there is no packs/{file}"))?)?;
        ensure!(bundle.release() == release, "packs/{file} holds {}", bundle.release());
        Ok(bundle)
    }

    pub fn publish(&self, bundle: &Bundle) -> anyhow::Result<()> {
        match &self.access {
            Access::Folder(folder) => {
                let one_at_a_time = fs::create_dir_all(folder).and_then(|()| File::open(folder))?;
                one_at_a_time.lock()?;
                let put = |file: &str, bytes: Vec<u8>| {
                    Ok(write_atomically(&folder.join(file), |out| out.write_all(&bytes))?)
                };
                Index::publish(bundle, |file| self.get(file), put)
            }
            // The hub keeps its own index.
            Access::Web(remote, _) => {
                Ok(Client::new(remote)?.put_pack(&bundle.release().file_name(), bundle.to_archive()?)?)
            }
        }
    }

    /// No token is sent, and plain HTTP will do, since the signature is what is trusted.
    fn get(&self, file: &str) -> anyhow::Result<Option<Vec<u8>>> {
        Ok(Some(match &self.access {
            Access::Folder(folder) => match File::open(folder.join(file)) {
                Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
                opened => read_limited(opened?)?,
            },
            Access::Web(remote, http) => {
                let answer = http.get(format!("{}/packs/{file}", remote.url)).send();
                match answer.and_then(|answer| answer.error_for_status()) {
                    Err(error) if error.status() == Some(StatusCode::NOT_FOUND) => return Ok(None),
                    answer => read_limited(answer.map_err(reqwest::Error::without_url)?)?,
                }
            }
        }))
    }
}
