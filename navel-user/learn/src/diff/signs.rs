//! What a feature's name says about how much it matters.

use navel_profile::{Feature, Kind, Profile};

/// What a healthy service meets too, as it waits and as its clients and workers come and go.
const ROUTINE: [&str; 10] = [
    "EAGAIN",
    "EINTR",
    "EINPROGRESS",
    "ECONNRESET",
    "EPIPE",
    "ENOTCONN",
    "SIGCHLD",
    "SIGALRM",
    "SIGURG",
    "SIGWINCH",
];
/// The answers by which a program finds out what there is, as each new process and connection does.
const MISSES: [&str; 6] = ["ENOENT", "ENOTTY", "ENXIO", "ECHILD", "ESPIPE", "ENODATA"];

const CONDITIONS: [&str; 8] =
    ["corrupt", "deadlock", "denied", "evict", "exhaust", "mismatch", "overflow", "throttl"];
const FAILURES: [&str; 7] = ["abort", "error", "fail", "refus", "reject", "retry", "timeout"];
const REPORTS: [&str; 3] = ["log", "print", "strerror"];
const STANDARD: [&str; 3] = ["std::", "core::", "alloc::"];

/// A failed system call, a signal or an exit, from the most telling to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Alarm {
    Error,
    /// It is more often how a run ends than why.
    Signal,
    Miss,
    Routine,
    /// That a bad run exits with another status is no news.
    Exit,
}

impl Alarm {
    pub fn of(feature: &Feature) -> Option<Self> {
        Some(match feature.template.split_once(':').filter(|_| feature.kind == Kind::Syscall)? {
            ("exit", _) => Self::Exit,
            (_, what) if ROUTINE.contains(&what) => Self::Routine,
            ("signal", _) => Self::Signal,
            // The file is not a link.
            ("readlink" | "readlinkat", "EINVAL") => Self::Miss,
            (_, what) if MISSES.contains(&what) => Self::Miss,
            _ => Self::Error,
        })
    }
}

/// What a function's name says went wrong, from the most telling to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Trouble {
    Condition,
    /// Only that something did. Such a function handles every kind of failure.
    Failure,
    /// Nothing, or only that it is being reported.
    Unsaid,
}

impl Trouble {
    pub fn of((profile, feature): (&Profile, &Feature)) -> Self {
        let name = feature.function.map(|index| bare(&profile.functions[index as usize].name));
        let has =
            |words: &[&str]| name.as_ref().is_some_and(|name| words.iter().any(|word| name.contains(word)));
        let said = [(&REPORTS[..], Self::Unsaid), (&CONDITIONS, Self::Condition), (&FAILURES, Self::Failure)];
        said.into_iter().find(|(words, _)| has(words)).map_or(Self::Unsaid, |(_, trouble)| trouble)
    }
}

/// A name in lower case, without the types of its parameters and of its template, which say nothing of what it does.
fn bare(name: &str) -> String {
    let mut depth = 0_usize;
    let is_outside = |c: &char| {
        depth = (depth + usize::from("<(".contains(*c))).saturating_sub(">)".contains(*c).into());
        depth == 0
    };
    name.chars().filter(is_outside).collect::<String>().to_lowercase()
}

/// Whose code a function is, from the nearest to the user to the farthest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Home {
    Program,
    Library,
    /// libc, or the standard library of C++ or Rust.
    Standard,
}

impl Home {
    pub fn of((profile, feature): (&Profile, &Feature)) -> Self {
        let Some(function) = feature.function.map(|index| &profile.functions[index as usize]) else {
            return Self::Program;
        };
        match profile.object_name(function) {
            _ if STANDARD.iter().any(|start| function.name.starts_with(start)) => Self::Standard,
            object if object.starts_with("libc.so") => Self::Standard,
            object if object.contains(".so") => Self::Library,
            _ => Self::Program,
        }
    }
}
