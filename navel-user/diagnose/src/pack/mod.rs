//! One pack, built in or in a folder, read no further than it is needed.

mod manifest;

use std::borrow::Cow;
use std::io;
use std::path::{Path, PathBuf};

use glob::Pattern;
use include_dir::Dir;
use navel_learn::Model;
use serde::de::DeserializeOwned;

pub use manifest::{Cause, Head, Manifest, OTHER};
pub use navel_learn::NORMAL;

use crate::Error;

/// The version of the pack format that this build reads.
pub const FORMAT_VERSION: u32 = 1;
pub const MANIFEST_FILE: &str = "pack.toml";
pub const MODEL_FILE: &str = "model";
/// As much as a whole signed pack may hold.
const MOST_FILE_BYTES: u64 = 64 << 20;

#[derive(Clone, Debug)]
pub struct Pack {
    pub name: String,
    pub head: Head,
    files: Files,
    /// Where `navel pack calibrate` leaves a model that replaces a built-in pack's own.
    calibration: Option<Files>,
}

#[derive(Clone, Debug)]
enum Files {
    BuiltIn(&'static Dir<'static>),
    Folder(PathBuf),
}

impl Pack {
    pub fn open(folder: &Path) -> Result<Self, Error> {
        let folder = folder.canonicalize().map_err(|error| Error::Read { path: folder.into(), error })?;
        Self::new(Files::Folder(folder))
    }

    pub(crate) fn built_in(folder: &'static Dir, own: Option<&Path>) -> Result<Self, Error> {
        let calibration = own.map(|own| Files::Folder(own.join(folder.path())));
        Ok(Self { calibration, ..Self::new(Files::BuiltIn(folder))? })
    }

    fn new(files: Files) -> Result<Self, Error> {
        let name = files.root().file_name().unwrap_or_default().to_string_lossy().into_owned();
        // Every run of every command gets this far, so the causes are left unparsed.
        let text = files.read(MANIFEST_FILE)?;
        let head: Head = files.parse(text.split("\n[[cause]]").next().unwrap_or(&text).trim_end())?;
        if head.format > FORMAT_VERSION {
            return Err(Error::TooNew { path: files.root().join(MANIFEST_FILE), version: head.format });
        }
        for glob in &head.programs {
            Pattern::new(glob).map_err(|error| files.invalid(MANIFEST_FILE, format!("{glob:?}: {error}")))?;
        }
        Ok(Self { name, head, files, calibration: None })
    }

    /// Where it is, unless it is built in.
    pub fn folder(&self) -> Option<&Path> {
        match &self.files {
            Files::BuiltIn(_) => None,
            Files::Folder(folder) => Some(folder),
        }
    }

    /// Whether it is for the executable with this base name.
    pub fn applies_to(&self, program: &str) -> bool {
        self.head.programs.iter().any(|glob| Pattern::new(glob).is_ok_and(|glob| glob.matches(program)))
    }

    /// Whether it is for every program, and so the last resort of each.
    pub fn is_general(&self) -> bool {
        self.head.programs.iter().any(|glob| glob == "*")
    }

    pub fn manifest(&self) -> Result<Manifest, Error> {
        self.files.parse(&self.files.read(MANIFEST_FILE)?)
    }

    /// The manifest, if `vouch` accepts the very bytes that it is then parsed from.
    pub fn vouched_manifest<E: From<Error>>(
        &self,
        vouch: impl FnOnce(&[u8]) -> Result<(), E>,
    ) -> Result<Manifest, E> {
        let text = self.files.read(MANIFEST_FILE)?;
        vouch(text.as_bytes())?;
        Ok(self.files.parse(&text)?)
    }

    /// The trees, unless the pack rests on facts alone.
    pub fn model(&self) -> Result<Option<Model>, Error> {
        let files =
            self.calibration.as_ref().filter(|_| self.calibrated_model().is_some()).unwrap_or(&self.files);
        match files.read(MODEL_FILE) {
            Err(Error::Read { error, .. }) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            text => Model::from_json(&text?).map(Some).map_err(|error| files.invalid(MODEL_FILE, error)),
        }
    }

    /// The model that was trained on this machine for a built-in pack.
    pub fn calibrated_model(&self) -> Option<PathBuf> {
        Some(self.calibration.as_ref()?.root().join(MODEL_FILE)).filter(|path| path.exists())
    }

    /// The manifest, checked as strictly as its author would want.
    pub fn validated_manifest(&self) -> Result<Manifest, Error> {
        let manifest = self.manifest()?;
        manifest.validate().map_err(|reason| self.files.invalid(MANIFEST_FILE, reason))?;
        Ok(manifest)
    }
}

fn read_text(path: &Path) -> io::Result<String> {
    let file = path.metadata()?;
    if !file.is_file() || file.len() > MOST_FILE_BYTES {
        return Err(io::Error::other(format!(
            "it is not a plain file of up to {} MiB",
            MOST_FILE_BYTES >> 20
        )));
    }
    std::fs::read_to_string(path)
}

impl Files {
    fn root(&self) -> &Path {
        match self {
            Self::BuiltIn(folder) => folder.path(),
            Self::Folder(folder) => folder,
        }
    }

    fn read(&self, name: &str) -> Result<Cow<'static, str>, Error> {
        let path = self.root().join(name);
        let text = match self {
            Self::BuiltIn(folder) => {
                let text = folder.get_file(&path).and_then(|file| file.contents_utf8());
                text.map(Cow::from).ok_or(io::ErrorKind::NotFound.into())
            }
            Self::Folder(_) => read_text(&path).map(Cow::from),
        };
        text.map_err(|error| Error::Read { path, error })
    }

    /// Parses the manifest's text, or a part of it.
    fn parse<T: DeserializeOwned>(&self, text: &str) -> Result<T, Error> {
        toml::from_str(text).map_err(|error| self.invalid(MANIFEST_FILE, error))
    }

    fn invalid(&self, name: &str, reason: impl ToString) -> Error {
        Error::Invalid { path: self.root().join(name), reason: reason.to_string().trim_end().into() }
    }
}
