//! The files that a process read, such as its configuration.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use navel_scene::{Scene, Sysno};

use crate::namespace::in_files;

const MAX_TEXTS: usize = 256;
const MAX_TEXT_BYTES: u64 = 1 << 20;

/// The files that it opened, the latest first, apart from the kernel's own.
pub fn opened(scene: &Scene) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    let opens = scene.calls.iter().rev().filter(|call| matches!(call.number, Sysno::open | Sysno::openat));
    for call in opens.filter(|call| call.errno().is_none()) {
        let Some(given) = call.paths.first() else { continue };
        let path = scene.cwd.join(call.file.as_deref().unwrap_or(Path::new(""))).join(given);
        if !["/proc", "/sys", "/dev"].iter().any(|kernel| path.starts_with(kernel)) && !paths.contains(&path)
        {
            paths.push(path);
        }
    }
    paths
}

/// The text files among them, with their text.
pub fn texts(scene: &Scene) -> Vec<(PathBuf, String)> {
    let read = |path: PathBuf| text(&path).map(|text| (path, text));
    in_files(scene, || opened(scene).into_iter().filter_map(read).take(MAX_TEXTS).collect())
        .unwrap_or_default()
}

/// Whether a lower-case word is in the command line, standard input or one of those texts.
pub fn mention(scene: &Scene, word: &str) -> bool {
    let has = |text: &str| text.to_lowercase().contains(word);
    scene.argv.iter().any(|argument| has(&argument.to_string_lossy()))
        || has(&String::from_utf8_lossy(&scene.stdin))
        || texts(scene).iter().any(|(_, text)| has(text))
}

/// The start of a file, unless it is binary.
pub fn text(path: &Path) -> Option<String> {
    (!head(path, 128)?.contains(&0)).then_some(())?;
    Some(String::from_utf8_lossy(&head(path, MAX_TEXT_BYTES)?).into_owned())
}

/// All of a regular file, unless it has more than `most` bytes.
pub fn whole(path: &Path, most: u64) -> Option<Vec<u8>> {
    path.metadata().ok().filter(|found| found.len() <= most)?;
    head(path, most)
}

/// The start of a regular file.
pub fn head(path: &Path, length: u64) -> Option<Vec<u8>> {
    let (file, mut head) = (open(path)?, Vec::new());
    // The kernel's own files have no size. Reading `/proc/kmsg` would take the lines from its log.
    let length = length.min(file.metadata().ok()?.len());
    file.take(length).read_to_end(&mut head).ok()?;
    Some(head)
}

/// Opens a regular file. Opening anything else could have effects.
pub fn open(path: &Path) -> Option<File> {
    path.is_file().then(|| open_at_once(path))?
}

/// Does not wait for a writer, should the path have become that of a pipe.
pub fn open_at_once(path: &Path) -> Option<File> {
    File::options().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_stored_is_read() {
        let folder = tempfile::tempdir().unwrap();
        let (file, pipe) = (folder.path().join("file"), folder.path().join("pipe"));
        std::fs::write(&file, "four").unwrap();
        nix::unistd::mkfifo(&pipe, nix::sys::stat::Mode::S_IRWXU).unwrap();
        assert_eq!((whole(&file, 4), whole(&file, 3)), (Some(b"four".into()), None));
        assert_eq!(head(&pipe, 4), None);
        assert!(open_at_once(&pipe).is_some());
        assert_eq!(head(Path::new("/proc/self/status"), 4), Some(Vec::new()));
    }
}
