//! What `/proc` says of a process: at its start, and while it is held at its end.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use navel_scene::{Credentials, Namespaces, Scene};
use procfs::FromBufRead;
use procfs::process::Status;

use crate::Id;
use crate::maps::without_deleted;

const NOBODY: u32 = 65534;

pub fn folder(tid: Id) -> PathBuf {
    PathBuf::from(format!("/proc/{tid}"))
}

/// One of a thread's files. The names in it need not be UTF-8, which the parsers of `procfs` insist on.
pub fn text(tid: Id, file: &str) -> io::Result<String> {
    Ok(String::from_utf8_lossy(&fs::read(folder(tid).join(file))?).into())
}

pub fn status(tid: Id) -> Option<Status> {
    Status::from_buf_read(text(tid, "status").ok()?.as_bytes()).ok()
}

/// Notes the program and its arguments, before it can overwrite them.
pub fn at_start(pid: Id, scene: &mut Scene) {
    let folder = folder(pid);
    scene.pid = pid;
    scene.executable = without_deleted(fs::read_link(folder.join("exe")).unwrap_or_default());
    scene.program = scene.executable.file_name().unwrap_or_default().to_string_lossy().into();
    scene.argv = strings(&folder.join("cmdline"));
}

/// Notes its surroundings. `network` is the inode of the namespace that it last worked on, or 0.
///
/// Returns what its credentials were read from. Without that, they are nobody's.
pub fn at_end(tid: Id, scene: &mut Scene, network: u64) -> Option<Status> {
    let folder = folder(tid);
    scene.pid = tid;
    scene.cwd = fs::read_link(folder.join("cwd")).unwrap_or_default();
    let setting = |entry: OsString| {
        let at = entry.as_bytes().iter().position(|byte| *byte == b'=')?;
        Some((
            OsStr::from_bytes(&entry.as_bytes()[..at]).into(),
            OsStr::from_bytes(&entry.as_bytes()[at + 1..]).into(),
        ))
    };
    scene.environment = strings(&folder.join("environ")).into_iter().filter_map(setting).collect();
    let status = status(tid);
    let nobody = Credentials { uid: NOBODY, gid: NOBODY, ..Credentials::default() };
    scene.credentials = status.as_ref().map_or(nobody, |status| Credentials {
        uid: status.fuid,
        gid: status.fgid,
        groups: status.groups.clone(),
        capabilities: status.capeff,
    });
    scene.namespaces = namespaces(tid, network);
    status
}

pub fn namespaces(tid: Id, network: u64) -> Namespaces {
    let folder = folder(tid);
    let open = |name: &str| File::open(folder.join(name)).ok().map(OwnedFd::from);
    let root = File::options().read(true).custom_flags(libc::O_PATH).open(folder.join("root"));
    Namespaces {
        network: network_namespace(&folder, network),
        mount: open("ns/mnt"),
        user: open("ns/user"),
        root: root.ok().map(Into::into),
    }
}

/// A thread may have visited a namespace and come back. Then it is found where such programs find theirs.
fn network_namespace(folder: &Path, inode: u64) -> Option<OwnedFd> {
    let own = folder.join("ns/net");
    let device = fs::metadata(&own).ok()?.dev();
    let entries = |name: &str| {
        fs::read_dir(folder.join(name)).into_iter().flatten().flatten().map(|entry| entry.path())
    };
    let of_others =
        || fs::read_dir("/proc").into_iter().flatten().flatten().map(|entry| entry.path().join("ns/net"));
    let lists: [&dyn Fn() -> Vec<PathBuf>; 5] = [
        &|| vec![own.clone()],
        &|| entries("task").map(|thread| thread.join("ns/net")).collect(),
        &|| entries("fd").collect(),
        &|| entries("root/run/netns").collect(),
        &|| of_others().collect(),
    ];
    let is_it = |path: &PathBuf| {
        fs::metadata(path).is_ok_and(|found| found.dev() == device && (inode == 0 || found.ino() == inode))
    };
    File::open(lists.iter().flat_map(|list| list()).find(is_it)?).ok().map(Into::into)
}

fn strings(path: &Path) -> Vec<OsString> {
    let bytes = fs::read(path).unwrap_or_default();
    bytes
        .split_inclusive(|byte| *byte == 0)
        .map(|string| OsStr::from_bytes(string.strip_suffix(&[0]).unwrap_or(string)).into())
        .collect()
}
