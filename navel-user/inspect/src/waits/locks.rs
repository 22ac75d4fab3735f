//! Who holds the file lock that a thread waits for.

use std::fs;
use std::os::unix::fs::MetadataExt;

use navel_scene::{Fact, Standing};
use procfs::process::Process;

use super::held_by;
use super::machine::{self, Machine};
use crate::files::locks::{held_through, parse};
use crate::holder::Holder;

pub fn file_lock(machine: &Machine, thread: &Standing, descriptor: i32) -> Option<Fact> {
    let path = machine::target(thread.tid, descriptor)?;
    let inode = fs::metadata(format!("/proc/{}/fd/{descriptor}", thread.tid)).ok()?.ino();
    // In the kernel's table, those who wait follow the lock that they wait for, each with an arrow.
    let file = format!(":{inode} ");
    let lines: Vec<&str> = machine.locks().lines().filter(|line| line.contains(&file)).collect();
    let takers = [format!(" {} ", thread.pid), " -1 ".into(), " 0 ".into()];
    let is_ours = |line: &&str| line.contains("->") && takers.iter().any(|taker| line.contains(taker));
    let blocking = lines[..lines.iter().position(is_ours)?].iter().rfind(|line| !line.contains("->"))?;
    let taker = parse([*blocking].into_iter()).pop()?.pid.and_then(Holder::with_pid);
    // Whoever took it may have ended, and left it to a child.
    let heir = |(pid, number)| {
        let process = Process::new(pid).ok()?;
        held_through(&process, &process.fd_from_fd(number).ok()?).iter().find(|lock| lock.inode == inode)?;
        Holder::with_pid(pid)
    };
    let holder = taker.or_else(|| machine.users(&path).find_map(heir));
    let who = holder.as_ref().map_or("another process".into(), ToString::to_string);
    let text = format!("waits for a lock on {}, which {who} holds", path.display());
    Some(held_by(Fact::new("wait.file-lock", text).with("path", path.to_string_lossy()), holder.as_ref()))
}
