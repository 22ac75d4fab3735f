//! The failures on disk, within a bound: `ID.navel` is a profile, and `ID.json`, written last, the rest.

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use navel_profile::write_atomically;
use serde::{Deserialize, Serialize};

use crate::{At, Error, Origin, Stored};

const FORMAT: u32 = 1;
/// What the smallest file takes on disk.
const BLOCK: u64 = 4096;
/// The most failures of one user that are kept.
const MOST_PER_USER: usize = 1000;

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u32,
    failure: T,
}

struct Entry {
    origin: Origin,
    bytes: u64,
}

pub struct Store {
    folder: PathBuf,
    /// It is locked, so that no other monitor writes here.
    handle: File,
    pub most_bytes: u64,
    entries: BTreeMap<u64, Entry>,
    /// The files that can't be read. They are left as they are.
    pub unreadable: Vec<Error>,
    highest_id: u64,
}

impl Store {
    pub fn open(folder: &Path, most_bytes: u64) -> Result<Self, Error> {
        DirBuilder::new().recursive(true).mode(0o700).create(folder).at(folder)?;
        let handle = File::open(folder).at(folder)?;
        // Its owner could read every user's failures, and choose what `navel fix` offers.
        if handle.metadata().at(folder)?.uid() != nix::unistd::geteuid().as_raw() {
            return Err(std::io::Error::other("it belongs to another user")).at(folder);
        }
        handle.set_permissions(Permissions::from_mode(0o700)).at(folder)?;
        handle.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Error::Running(folder.into()),
            TryLockError::Error(error) => Error::File { path: folder.into(), error },
        })?;
        let (entries, unreadable) = Default::default();
        let mut store =
            Self { folder: folder.into(), handle, most_bytes, entries, unreadable, highest_id: 0 };
        for entry in fs::read_dir(folder).at(folder)? {
            store.find(&entry.at(folder)?.path())?;
        }
        store.make_room()?;
        Ok(store)
    }

    /// Takes in a file from an earlier run, or removes what a killed one left half done.
    fn find(&mut self, path: &Path) -> Result<(), Error> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let (stem, extension) = name.split_once('.').unwrap_or_default();
        match (stem.parse::<u64>(), extension) {
            (Ok(id), "json") => {
                self.highest_id = self.highest_id.max(id);
                match self.read(id) {
                    Ok(stored) => self.note(id, stored.origin),
                    Err(error) => self.unreadable.push(error),
                }
            }
            (Ok(id), "navel") if !self.path(id, "json").exists() => fs::remove_file(path).at(path)?,
            _ if name.starts_with(".tmp") => fs::remove_file(path).at(path)?,
            _ => {}
        }
        Ok(())
    }

    fn path(&self, id: u64, extension: &str) -> PathBuf {
        self.folder.join(format!("{id}.{extension}"))
    }

    fn note(&mut self, id: u64, origin: Origin) {
        let size = |extension| {
            self.path(id, extension).metadata().map_or(0, |file| file.len().next_multiple_of(BLOCK))
        };
        self.entries.insert(id, Entry { origin, bytes: size("json") + size("navel") });
    }

    /// Keeps a failure durably.
    pub fn add(&mut self, stored: &Stored, profile: &[u8]) -> Result<(), Error> {
        let [profile_path, path] = ["navel", "json"].map(|extension| self.path(stored.id, extension));
        write_atomically(&profile_path, |out| out.write_all(profile)).at(&profile_path)?;
        let versioned = Versioned { format: FORMAT, failure: stored };
        write_atomically(&path, |out| Ok(serde_json::to_writer(out, &versioned)?))
            .inspect_err(|_| _ = fs::remove_file(&profile_path))
            .at(&path)?;
        self.note(stored.id, stored.origin.clone());
        self.handle.sync_all().at(&self.folder)?;
        self.make_room()
    }

    /// Removes the oldest failures of whoever has the most, so that one user's flood spares the others'.
    fn make_room(&mut self) -> Result<(), Error> {
        loop {
            let mut users: BTreeMap<u32, (u64, usize, u64)> = BTreeMap::new();
            for (id, entry) in &self.entries {
                let (bytes, count, _oldest) = users.entry(entry.origin.uid).or_insert((0, 0, *id));
                (*bytes, *count) = (*bytes + entry.bytes, *count + 1);
            }
            let is_full = self.bytes() > self.most_bytes;
            let over = users.into_values().filter(|(_, count, _)| is_full || *count > MOST_PER_USER);
            let Some((.., id)) = over.max() else { return Ok(()) };
            self.entries.remove(&id);
            for path in ["json", "navel"].map(|extension| self.path(id, extension)) {
                if path.exists() {
                    fs::remove_file(&path).at(&path)?;
                }
            }
        }
    }

    pub fn read(&self, id: u64) -> Result<Stored, Error> {
        let path = self.path(id, "json");
        let parse = |bytes: Vec<u8>| match serde_json::from_slice::<Versioned<serde_json::Value>>(&bytes)? {
            Versioned { format: FORMAT, failure } => Ok(serde_json::from_value(failure)?),
            _ => Err(std::io::Error::other("another version of Navel wrote it")),
        };
        fs::read(&path).and_then(parse).at(&path)
    }

    pub fn profile(&self, id: u64) -> Result<Vec<u8>, Error> {
        let path = self.path(id, "navel");
        fs::read(&path).at(&path)
    }

    /// Each failure's ID and origin, the newest first.
    pub fn list(&self) -> impl Iterator<Item = (u64, &Origin)> {
        self.entries.iter().rev().map(|(id, entry)| (*id, &entry.origin))
    }

    pub fn bytes(&self) -> u64 {
        self.entries.values().map(|entry| entry.bytes).sum()
    }

    /// Of those that were there when it was opened.
    pub fn highest_id(&self) -> u64 {
        self.highest_id
    }
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use navel_profile::Outcome;

    use super::*;

    fn add(store: &mut Store, id: u64, uid: u32) {
        let stored = Stored {
            id,
            time: SystemTime::UNIX_EPOCH,
            origin: Origin { uid, ..Origin::default() },
            command: "false".into(),
            outcome: Outcome::Exit(1),
            diagnosis: Default::default(),
            fix: Default::default(),
            network: None,
        };
        store.add(&stored, b"profile").unwrap();
    }

    fn ids(store: &Store) -> Vec<u64> {
        store.list().map(|(id, _)| id).collect()
    }

    #[test]
    fn a_flood_pushes_out_only_its_own_users_failures() {
        let folder = tempfile::tempdir().unwrap();
        let mut store = Store::open(folder.path(), 4 * 2 * BLOCK).unwrap();
        add(&mut store, 1, 1000);
        (2..10).for_each(|id| add(&mut store, id, 2000));
        assert_eq!(ids(&store), [9, 8, 7, 1]);
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 8);
    }

    #[test]
    fn half_written_files_go_and_unreadable_ones_stay() {
        let folder = tempfile::tempdir().unwrap();
        add(&mut Store::open(folder.path(), 1 << 20).unwrap(), 1, 0);
        for (name, text) in
            [("2.navel", ""), (".tmpAbc123", "{"), ("7.json", r#"{"format": 99, "failure": 0}"#)]
        {
            fs::write(folder.path().join(name), text).unwrap();
        }
        let store = Store::open(folder.path(), 1 << 20).unwrap();
        assert_eq!((ids(&store), store.highest_id()), (vec![1], 7));
        assert!(store.unreadable[0].to_string().contains("7.json: another version"));
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 3);
        assert!(matches!(Store::open(folder.path(), 1 << 20), Err(Error::Running(_))));
    }
}
