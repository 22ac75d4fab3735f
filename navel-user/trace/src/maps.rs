//! The ELF files that a process has mapped.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use navel_binary::Binary;
use procfs::FromBufRead;
use procfs::process::{MMPermissions, MMapPath, MemoryMaps};

use crate::{Id, snapshot};

/// An executable mapping.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mapping {
    pub start: u64,
    pub end: u64,
    pub offset: u64,
    /// 0 if no file is behind it.
    pub inode: u64,
    /// As the kernel spells it, which may name another file by now, or none.
    pub path: PathBuf,
}

/// The private executable mappings of a thread's process, by address.
pub fn executable(tid: Id) -> io::Result<Vec<Mapping>> {
    let maps =
        MemoryMaps::from_buf_read(snapshot::text(tid, "maps")?.as_bytes()).map_err(io::Error::other)?;
    let code = maps.into_iter().filter(|map| {
        map.perms.contains(MMPermissions::EXECUTE | MMPermissions::PRIVATE | MMPermissions::READ)
    });
    let describe = |map: procfs::process::MemoryMap| {
        let path =
            if let MMapPath::Path(path) = map.pathname { without_deleted(path) } else { PathBuf::new() };
        Mapping { start: map.address.0, end: map.address.1, offset: map.offset, inode: map.inode, path }
    };
    Ok(code.map(describe).collect())
}

pub fn without_deleted(path: PathBuf) -> PathBuf {
    path.to_str().and_then(|path| path.strip_suffix(" (deleted)")).map(PathBuf::from).unwrap_or(path)
}

impl Mapping {
    /// Opens the very file that is mapped, whatever has become of its name.
    pub fn open(&self, tid: Id) -> io::Result<File> {
        let exact = File::open(format!("/proc/{tid}/map_files/{:x}-{:x}", self.start, self.end));
        // That takes privileges. Without them, only a name that still leads to the file will do.
        exact.or_else(|error| {
            let root = PathBuf::from(format!("/proc/{tid}/root"));
            let names = [
                root.join(self.path.strip_prefix("/").unwrap_or(&self.path)),
                format!("/proc/{tid}/exe").into(),
            ];
            let open = |name: &Path| File::options().read(true).custom_flags(libc::O_NONBLOCK).open(name);
            let same = names.iter().find(|name| {
                fs::metadata(name).is_ok_and(|found| found.is_file() && found.ino() == self.inode)
            });
            same.map_or(Err(error), |name| open(name))
        })
    }

    /// Whether only root, or the owner of the process's executable, can have written the file.
    pub fn is_vouched_for(&self, tid: Id) -> bool {
        let file = self.open(tid).and_then(|file| file.metadata());
        let executable = || fs::metadata(snapshot::folder(tid).join("exe"));
        file.is_ok_and(|file| {
            file.mode() & libc::S_IWOTH == 0
                && (file.uid() == 0 || executable().is_ok_and(|executable| executable.uid() == file.uid()))
        })
    }

    /// What to add to the file's addresses, if this is where a loader would have put the start of its code.
    pub fn bias(&self, binary: &Binary) -> Option<u64> {
        let code = binary.file.loads.iter().find(|load| load.executable)?;
        let within = code.offset.checked_sub(self.offset).filter(|within| *within < self.end - self.start)?;
        Some((self.start + within).wrapping_sub(code.address))
    }
}
