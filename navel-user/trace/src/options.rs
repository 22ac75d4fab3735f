//! What to record, and how.

use std::path::{Path, PathBuf};

use navel_binary::{Binary, Cache, Wanted};
use navel_profile::fold::Settings;
use navel_profile::{Kind, Kinds};
use navel_scene::{Fact, Scene};

use crate::Focus;

/// A function is retired once its probes have cost about a millisecond.
const UPROBE_BUDGET: u32 = 1_000;
const INLINE_BUDGET: u32 = 100_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Engine {
    /// The cheapest that is safe for each program.
    #[default]
    Auto,
    Inline,
    Uprobe,
}

#[derive(Clone, Debug)]
pub struct Options {
    pub kinds: Kinds,
    /// Probe only the functions whose name or `object:name` matches one of these patterns.
    pub only: Vec<String>,
    /// Leave out whole programs, files and functions.
    pub focus: Option<Focus>,
    /// The calls after which the inline engine retires a function.
    pub budget: u32,
    /// Whether system calls are watched, where a kind can use them. Without them, a `site` is where a process ended.
    pub syscalls: bool,
    /// Whether a library is not even analysed, in a process with this executable.
    pub is_unread: fn(&Path, &Binary) -> bool,
    /// Lift the overhead budget.
    pub exact: bool,
    /// Catch every failing system call of an attached service, however busy it is.
    pub every_failure: bool,
    /// The deepest call trees to count.
    pub depth: u8,
    pub engine: Engine,
    /// Keep masked messages in the profile, and not only their hashes.
    pub with_text: bool,
    /// Find where in the kernel an error began for any program, and even where that takes seconds.
    pub origin: bool,
    /// Whom to run the command as.
    pub user: Option<String>,
    /// Where analyses are kept.
    pub cache: Option<PathBuf>,
    /// Called on a process that has failed, while it is held just before its end.
    pub inspect: fn(&Scene) -> Vec<Fact>,
    /// Patterns for the programs that are inspected even when they succeed.
    pub watched: Vec<String>,
    /// Whether the processes were running already, which makes the budget a rate. Attaching sets it.
    pub attached: bool,
    /// Whether they are watched for good, at a quarter of that rate and with no estimates. The monitor sets it.
    pub frugal: bool,
    /// The functions to retire last, by name and in order.
    pub favoured: Vec<String>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            kinds: Kinds::DEFAULT,
            only: Vec::new(),
            focus: None,
            budget: INLINE_BUDGET,
            syscalls: true,
            is_unread: |_, _| false,
            exact: false,
            every_failure: false,
            depth: 2,
            engine: Engine::Auto,
            with_text: false,
            origin: false,
            user: None,
            cache: None,
            inspect: |_| Vec::new(),
            watched: Vec::new(),
            attached: false,
            frugal: false,
            favoured: Vec::new(),
        }
    }
}

impl Options {
    pub(crate) fn open_cache(&self) -> Cache {
        self.cache.as_deref().map(Cache::open).unwrap_or_default()
    }

    pub(crate) fn wants_probes(&self) -> bool {
        !self.kinds.intersection(Kinds::CONTROL_FLOW).is_empty()
    }

    pub(crate) fn wants_syscalls(&self) -> bool {
        self.syscalls
            && !self.kinds.without(Kinds::of(&[Kind::Fc, Kind::Ctp, Kind::Pp, Kind::Exit])).is_empty()
    }

    pub(crate) fn wanted(&self) -> Wanted {
        let (trees, paths) =
            (self.kinds.contains(Kind::Ctp) && self.depth > 0, self.kinds.contains(Kind::Pp));
        // Between probed functions there may be others, so only a probe can say that one has returned.
        let sparse = trees && !self.only.is_empty();
        Wanted {
            trees,
            paths,
            returns: paths || sparse || self.kinds.contains(Kind::Exit),
            every_loop: sparse,
        }
    }

    pub(crate) fn settings(&self, engine: Engine) -> Settings {
        let budget = if engine == Engine::Uprobe { UPROBE_BUDGET } else { self.budget };
        Settings {
            kinds: self.kinds,
            depth: self.depth,
            budget: (!self.exact && !self.attached).then_some(budget),
            partial: !self.only.is_empty(),
        }
    }
}
