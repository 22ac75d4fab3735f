//! The events that this machine has recorded or imported, as files of JSON Lines.

use std::fs::{self, DirBuilder, File};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;

use crate::{Error, Event};

/// When the newest recorded events take this much, those before them are dropped.
const GENERATION_BYTES: u64 = 32 << 20;
const RECORDED: &str = "recorded.jsonl";
const EARLIER: &str = "recorded.1.jsonl";
const IMPORTED: &str = "imported.jsonl";

pub struct Journal {
    folder: PathBuf,
    generation_bytes: u64,
}

impl Journal {
    pub fn at(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into(), generation_bytes: GENERATION_BYTES }
    }

    /// Adds what has just happened, with one write. Crashes and usage age out together, so rates stay true.
    pub fn record(&self, events: &[Event]) -> Result<(), Error> {
        let path = self.folder.join(RECORDED);
        let record = || {
            let file = self.open(&path)?;
            append(&file, events)?;
            let is_full = file.metadata()?.len() > self.generation_bytes;
            // Of several writers that find it full, only the first may move it.
            if is_full && file.try_lock().is_ok() && path.metadata()?.ino() == file.metadata()?.ino() {
                fs::rename(&path, self.folder.join(EARLIER))?;
            }
            Ok(())
        };
        record().map_err(Error::writing(&path))
    }

    /// Keeps for good those of `events` that are not here yet, and says how many they were.
    pub fn import(&self, events: &[Event]) -> Result<usize, Error> {
        let path = self.folder.join(IMPORTED);
        let file =
            self.open(&path).and_then(|file| file.lock().map(|()| file)).map_err(Error::writing(&path))?;
        let mut known = FxHashSet::default();
        self.visit(|event| _ = known.insert(event.fingerprint()))?;
        let new: Vec<&Event> = events.iter().filter(|event| known.insert(event.fingerprint())).collect();
        let written = new.chunks(1024).try_for_each(|some| append(&file, some.iter().copied()));
        written.and_then(|()| file.sync_data()).map_err(Error::writing(&path))?;
        Ok(new.len())
    }

    /// Its files that exist, oldest first.
    pub fn files(&self) -> Vec<PathBuf> {
        [IMPORTED, EARLIER, RECORDED]
            .iter()
            .map(|name| self.folder.join(name))
            .filter(|path| path.exists())
            .collect()
    }

    /// All its events, less any line that a full disk cut short.
    pub fn events(&self) -> Result<Vec<Event>, Error> {
        let mut events = Vec::new();
        self.visit(|event| events.push(event))?;
        Ok(events)
    }

    fn visit(&self, mut visitor: impl FnMut(Event)) -> Result<(), Error> {
        for path in self.files() {
            for line in BufReader::new(File::open(&path).map_err(Error::reading(&path))?).split(b'\n') {
                serde_json::from_slice(&line.map_err(Error::reading(&path))?)
                    .into_iter()
                    .for_each(&mut visitor);
            }
        }
        Ok(())
    }

    fn open(&self, path: &Path) -> io::Result<File> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        File::options().read(true).append(true).create(true).mode(0o600).open(path)
    }
}

fn append<'a>(mut file: &File, events: impl IntoIterator<Item = &'a Event>) -> io::Result<()> {
    let mut last = [b'\n'];
    if let Some(end) = file.metadata()?.len().checked_sub(1) {
        file.read_exact_at(&mut last, end)?;
    }
    // A line that was cut short must not take the next one with it.
    let mut text = String::from(if last == [b'\n'] { "" } else { "\n" });
    text.extend(events.into_iter().map(Event::to_line));
    file.write_all(text.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_events_make_room() {
        let folder = tempfile::tempdir().unwrap();
        let journal = Journal { generation_bytes: 1000, ..Journal::at(folder.path()) };
        for used_ms in 0..200 {
            journal.record(&[Event { used_ms: Some(used_ms), ..Event::default() }]).unwrap();
        }
        let kept: Vec<u64> = journal.events().unwrap().iter().filter_map(|event| event.used_ms).collect();
        assert!((20..=45).contains(&kept.len()), "{}", kept.len());
        assert_eq!(kept, Vec::from_iter(200 - kept.len() as u64..200));
    }
}
