//! The folder of one job: a journal of its tests, and a profile for each.
//!
//! A test counts once its line is in the journal, so a job that is stopped at any moment can go on.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use navel_profile::{Profile, write_atomically};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::{At, Error, Record, TestId};

const JOURNAL: &str = "tests.jsonl";
const PROFILES: &str = "profiles";
const FORMAT: u32 = 1;
const MAX_PROFILE_BYTES: usize = 1 << 30;
const SLUG_CHARACTERS: usize = 48;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Folder(PathBuf);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Entry {
    /// The first line. `digest` tells whether another job is the same one.
    Job {
        format: u32,
        digest: u64,
    },
    /// A later line for the same attempt takes the place of an earlier one.
    Test(Record),
    Finished {},
}

/// What a journal says.
#[derive(Default)]
pub struct Contents {
    digest: u64,
    pub finished: bool,
    pub records: BTreeMap<(TestId, usize), Record>,
}

/// The journal of the job that is running, which no other job can open meanwhile.
pub struct Journal {
    pub folder: Folder,
    file: File,
    records: BTreeMap<(TestId, usize), Record>,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u32,
    #[serde(flatten)]
    contents: T,
}

impl Folder {
    pub fn at(path: &Path) -> Self {
        Self(path.into())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    /// Whether a job has ever used it.
    pub fn is_used(&self) -> bool {
        self.path(JOURNAL).exists()
    }

    /// Where the profile of a run is, from the top of the folder.
    pub fn profile_name(record: &Record) -> String {
        let TestId { binary, name } = &record.id;
        let words: Vec<&str> =
            name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
        let (slug, digest) = (words.join("-"), xxh3_64(format!("{binary}\0{name}").as_bytes()));
        format!("{PROFILES}/{slug:.SLUG_CHARACTERS$}-{digest:016x}-{}.navel", record.attempt)
    }

    /// It skips the wait for the disk, which would cost more than tracing the test did.
    pub(crate) fn write_profile(&self, record: &Record, profile: &Profile) -> Result<(), Error> {
        let path = self.path(&Self::profile_name(record));
        _ = fs::remove_file(&path);
        File::create_new(&path).and_then(|mut file| file.write_all(&profile.to_bytes())).at(&path)
    }

    pub(crate) fn read_profile(&self, record: &Record) -> Option<Profile> {
        let bytes = fs::read(self.path(&Self::profile_name(record))).ok()?;
        Profile::from_bytes(bytes.into(), MAX_PROFILE_BYTES).ok()
    }

    pub fn contents(&self) -> Result<Contents, Error> {
        let path = self.path(JOURNAL);
        let bytes = fs::read(&path).at(&path)?;
        // A line that was cut short is a test that has yet to run.
        let mut entries =
            bytes.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok());
        let mut contents = match entries.next() {
            Some(Entry::Job { format: FORMAT, digest }) => Contents { digest, ..Contents::default() },
            Some(Entry::Job { format, .. }) => return Err(Error::Format { path, format }),
            _ if bytes.is_empty() => Contents::default(),
            _ => return Err(Error::Damaged { path, reason: "it is not the journal of a suite".into() }),
        };
        for entry in entries {
            contents.finished = matches!(entry, Entry::Finished {});
            if let Entry::Test(record) = entry {
                contents.records.insert((record.id.clone(), record.attempt), record);
            }
        }
        Ok(contents)
    }
}

impl Journal {
    /// Goes on with the same `job` if it was stopped, keeping the tests whose binaries are unchanged.
    /// Any other job's tests are removed.
    pub fn open(folder: &Folder, job: &impl Serialize, resumes: bool) -> Result<Self, Error> {
        let (path, profiles) = (folder.path(JOURNAL), folder.path(PROFILES));
        fs::create_dir_all(&profiles).at(&profiles)?;
        if let Some(link) = [&path, &profiles].into_iter().find(|path| path.is_symlink()) {
            let reason = "it is a symbolic link, which Navel doesn't write through".into();
            return Err(Error::Damaged { path: link.clone(), reason });
        }
        let file =
            File::options().create(true).append(true).custom_flags(libc::O_NOFOLLOW).open(&path).at(&path)?;
        if matches!(file.try_lock(), Err(fs::TryLockError::WouldBlock)) {
            return Err(Error::Busy(folder.0.clone()));
        }
        let digest = xxh3_64(&serde_json::to_vec(job).map_err(io::Error::from).at(&path)?);
        let earlier = folder.contents()?;
        let goes_on = resumes && !earlier.finished && earlier.digest == digest;
        let is_current = |record: &Record| goes_on && record.files.iter().all(|file| file.is_current());
        let (kept, stale): (Vec<_>, Vec<_>) = earlier.records.into_values().partition(is_current);
        stale.iter().for_each(|record| _ = fs::remove_file(folder.path(&Folder::profile_name(record))));
        file.set_len(0).at(&path)?;
        let mut journal = Self { folder: folder.clone(), file, records: BTreeMap::new() };
        journal.append(&Entry::Job { format: FORMAT, digest })?;
        kept.into_iter().try_for_each(|record| journal.add(record))?;
        Ok(journal)
    }

    fn append(&mut self, entry: &Entry) -> Result<(), Error> {
        let line = serde_json::to_string(entry).map_err(io::Error::from);
        line.and_then(|line| self.file.write_all((line + "\n").as_bytes())).at(&self.folder.path(JOURNAL))
    }

    pub fn add(&mut self, record: Record) -> Result<(), Error> {
        self.records.insert((record.id.clone(), record.attempt), record.clone());
        self.append(&Entry::Test(record))
    }

    /// Takes in a shard's tests. One that is here already gets them as further attempts.
    pub fn absorb(&mut self, shard: &Folder, contents: Contents) -> Result<(), Error> {
        for record in contents.records.into_values() {
            let from = shard.path(&Folder::profile_name(&record));
            let record = Record { attempt: self.next_attempt(&record.id), ..record };
            let to = self.folder.path(&Folder::profile_name(&record));
            // A profile is never written in place, so the two folders can share it.
            _ = fs::remove_file(&to);
            // A shard comes from elsewhere, and a link in it could lead to any file of this machine.
            if is_plain_file(&from) && fs::hard_link(&from, &to).is_err() {
                fs::copy(&from, &to).at(&to)?;
            }
            self.add(record)?;
        }
        Ok(())
    }

    pub fn records(&self) -> impl ExactSizeIterator<Item = &Record> {
        self.records.values()
    }

    pub fn has(&self, id: &TestId, attempt: usize) -> bool {
        self.records.contains_key(&(id.clone(), attempt))
    }

    pub(crate) fn next_attempt(&self, id: &TestId) -> usize {
        let mut own = self.records.range((id.clone(), 0)..=(id.clone(), usize::MAX));
        own.next_back().map_or(0, |((_, attempt), _)| attempt + 1)
    }

    pub fn finish(&mut self) -> Result<(), Error> {
        self.append(&Entry::Finished {})
    }
}

fn is_plain_file(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_file())
}

/// Writes a JSON document, with the version of its format.
pub fn save(path: &Path, contents: &impl Serialize) -> Result<(), Error> {
    write_atomically(path, |out| Ok(serde_json::to_writer(out, &Versioned { format: FORMAT, contents })?))
        .at(path)
}

/// Reads what [`save`] wrote. A file that isn't there is `None`.
pub fn load<T: DeserializeOwned>(path: &Path) -> Result<Option<T>, Error> {
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        read => read.at(path)?,
    };
    let damaged = |error: serde_json::Error| Error::Damaged { path: path.into(), reason: error.to_string() };
    match serde_json::from_slice::<Versioned<()>>(&bytes).map_err(damaged)?.format {
        FORMAT => serde_json::from_slice(&bytes).map_err(damaged),
        format => Err(Error::Format { path: path.into(), format }),
    }
}
