//! Launches programs and feeds their calls and kernel events to the fold.
//!
//! A driver, such as [`launch`], learns of forks, execs and exits and tells the `Tracer`, which
//! arms each process with one of the two engines. Meanwhile the `Collector`, on a thread of its
//! own, reads the events and feeds each process's fold and witness.

mod attach;
mod blame;
mod catalogue;
mod collector;
mod coverage;
mod doctor;
mod ebpf;
mod inline;
mod launch;
mod maps;
mod options;
mod parts;
mod process;
mod snapshot;
mod space;
mod standstill;
mod tracer;
mod uprobe;
mod watch;
mod witness;

use std::io;

use navel_profile::Profile;
use navel_scene::{Fact, Scene};

pub use attach::{Attachment, Cost, Target};
pub use blame::WENT_ON;
pub use collector::raise_priority;
pub use doctor::{Ability, abilities};
pub use launch::{Series, launch};
pub use options::{Engine, Options};
pub use parts::{Cue, Divided, Divider, Focus, Limits, Part, PartId, Treatment};
pub use standstill::standings;
pub use uprobe::keeper::{KEEPER_COMMAND, keep_links};
pub use watch::{Census, Failure, Owner, Usage, Watcher, Watchlist};

/// What tracing a command gave.
#[derive(Debug)]
pub struct Recording {
    pub profile: Profile,
    /// The process that the profile's subject segment describes.
    pub scene: Scene,
    /// What the inspectors found about it.
    pub facts: Vec<Fact>,
    /// Why the kernel's events could not be seen, if they were wanted.
    pub without_ebpf: Option<Error>,
    /// Why the command did not start.
    pub not_started: Option<io::Error>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("Navel traces only on x86-64")]
    Machine,
    #[error("loading eBPF needs root, or CAP_BPF, CAP_PERFMON and CAP_SYS_PTRACE")]
    Unprivileged,
    #[error("the kernel is locked down, which forbids reading its memory from eBPF")]
    Lockdown,
    #[error("the kernel has no BTF (CONFIG_DEBUG_INFO_BTF), which says where its fields are")]
    NoBtf,
    #[error("the kernel's BTF has no {0}")]
    MissingField(String),
    #[error("the kernel refused {what}: {reason}")]
    Refused { what: String, reason: String },
    #[error("{0}")]
    Target(String),
    #[error("there is no user {0:?}")]
    NoSuchUser(String),
    #[error("{0} is not a valid pattern")]
    Pattern(#[from] globset::Error),
    #[error("{call} failed: {error}")]
    Call { call: &'static str, error: io::Error },
}

/// Names the call that an error came from.
pub(crate) trait During<T> {
    fn during(self, call: &'static str) -> Result<T, Error>;
}

impl<T, E: Into<io::Error>> During<T> for Result<T, E> {
    fn during(self, call: &'static str) -> Result<T, Error> {
        self.map_err(|error| Error::Call { call, error: error.into() })
    }
}

/// A process or thread ID in Navel's PID namespace.
pub(crate) type Id = i32;
