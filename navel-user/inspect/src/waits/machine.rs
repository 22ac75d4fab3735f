//! The kernel's tables, each read once however many threads ask, and only if one does.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use procfs::process::all_processes;

use super::sockets::Sockets;
use crate::holder::Holder;

#[derive(Default)]
pub struct Machine {
    /// Each process and descriptor, by what the descriptor leads to.
    open: OnceCell<HashMap<PathBuf, Vec<(i32, i32)>>>,
    /// By the inode of their network namespace.
    sockets: RefCell<HashMap<u64, Rc<Sockets>>>,
    children: OnceCell<HashMap<i32, Vec<Holder>>>,
    locks: OnceCell<String>,
}

/// What a descriptor leads to: a path, or a name such as `pipe:[4711]`.
pub fn target(tid: i32, descriptor: i32) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{tid}/fd/{descriptor}")).ok()
}

pub fn socket_inode(target: &Path) -> Option<u64> {
    target.to_str()?.strip_prefix("socket:[")?.strip_suffix(']')?.parse().ok()
}

/// The numbers that name the entries of a folder under `/proc`.
fn numbers(folder: String) -> impl Iterator<Item = i32> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

pub fn descriptors(tid: i32) -> impl Iterator<Item = (i32, PathBuf)> {
    numbers(format!("/proc/{tid}/fd")).filter_map(move |number| Some((number, target(tid, number)?)))
}

impl Machine {
    /// The processes that have `target` open, each with its descriptor.
    pub fn users(&self, target: &Path) -> impl Iterator<Item = (i32, i32)> {
        let open = self.open.get_or_init(|| {
            let mut open: HashMap<_, Vec<_>> = HashMap::new();
            for pid in numbers("/proc".into()) {
                descriptors(pid)
                    .for_each(|(number, target)| open.entry(target).or_default().push((pid, number)));
            }
            open
        });
        open.get(target).into_iter().flatten().copied()
    }

    pub fn socket_holder(&self, inode: u64) -> Option<Holder> {
        self.users(Path::new(&format!("socket:[{inode}]"))).find_map(|(pid, _)| Holder::with_pid(pid))
    }

    /// A process that has a pipe open for reading, or else for writing.
    pub fn pipe_holder(&self, pipe: &Path, reads: bool) -> Option<Holder> {
        // The mode of a descriptor's link says how it is open.
        let wanted = if reads { libc::S_IRUSR } else { libc::S_IWUSR };
        let is_wanted = |(pid, number): &(i32, i32)| {
            fs::symlink_metadata(format!("/proc/{pid}/fd/{number}"))
                .is_ok_and(|link| link.mode() & wanted != 0)
        };
        self.users(pipe).filter(is_wanted).find_map(|(pid, _)| Holder::with_pid(pid))
    }

    /// The sockets of a thread's network namespace.
    pub fn sockets(&self, tid: i32) -> Rc<Sockets> {
        let Ok(network) = File::open(format!("/proc/{tid}/ns/net")) else { return Rc::default() };
        let inode = network.metadata().map_or(0, |found| found.ino());
        self.sockets
            .borrow_mut()
            .entry(inode)
            .or_insert_with(|| Sockets::of(tid, &network.into()).into())
            .clone()
    }

    pub fn children(&self, pid: i32) -> &[Holder] {
        let children = self.children.get_or_init(|| {
            let mut children: HashMap<_, Vec<_>> = HashMap::new();
            for stat in all_processes().into_iter().flatten().filter_map(|process| process.ok()?.stat().ok())
            {
                children.entry(stat.ppid).or_default().push(Holder { pid: stat.pid, name: stat.comm });
            }
            children
        });
        children.get(&pid).map_or(&[], Vec::as_slice)
    }

    /// The text of `/proc/locks`.
    pub fn locks(&self) -> &str {
        self.locks.get_or_init(|| fs::read_to_string("/proc/locks").unwrap_or_default())
    }
}
