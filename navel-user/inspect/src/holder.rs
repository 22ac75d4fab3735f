//! The other process that holds a lock or a port.

use std::fmt;

use navel_scene::Fact;
use procfs::process::{FDInfo, FDTarget, Process, all_processes};

#[derive(Clone, Debug)]
pub struct Holder {
    pub pid: i32,
    pub name: String,
}

impl Holder {
    pub fn with_pid(pid: i32) -> Option<Self> {
        Some(Self { pid, name: Process::new(pid).ok()?.stat().ok()?.comm })
    }

    pub fn of_socket(inode: u64) -> Option<Self> {
        Some(Self::find(|_, descriptor| (descriptor.target == FDTarget::Socket(inode)).then_some(()))?.0)
    }

    /// The first process, of those that Navel may look at, with a descriptor in which `look` finds something.
    pub fn find<T>(look: impl Fn(&Process, &FDInfo) -> Option<T>) -> Option<(Self, T)> {
        all_processes().ok()?.flatten().find_map(|process| {
            let found = process.fd().ok()?.flatten().find_map(|descriptor| look(&process, &descriptor))?;
            Some((Self::with_pid(process.pid)?, found))
        })
    }
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (PID {})", self.name, self.pid)
    }
}

/// A fact whose sentence has the holder as its subject.
pub fn fact(name: &'static str, holder: Option<Holder>, predicate: &str) -> Fact {
    match holder {
        Some(holder) => Fact::new(name, format!("{holder} {predicate}"))
            .with("holder", holder.to_string())
            .with("holder_pid", holder.pid),
        None => Fact::new(name, format!("another process {predicate}")),
    }
}
