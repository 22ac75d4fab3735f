//! The fold: one process's probe events in, its control-flow features out.
//!
//! Both engines feed it the same [`Event`]s. It takes values and keeps counts, and knows
//! nothing of where they came from.

mod events;
mod exits;
mod features;
mod modules;
mod site;
mod sprint;
mod stack;
mod table;
mod trees;

use std::collections::BTreeMap;

use std::sync::Arc;

use navel_binary::{Binary, Meaning};
use rustc_hash::FxHashMap;

pub use modules::Module;
pub use site::Site;
pub use sprint::Sprint;

use crate::{Kind, Kinds};
use exits::Exits;
use modules::Modules;
use stack::Stack;
use trees::Trees;

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub kinds: Kinds,
    /// The deepest call trees to count.
    pub depth: u8,
    /// The calls after which a function is retired, and likewise the hits on its loops and paths.
    pub budget: Option<u32>,
    /// Whether only some of the program's functions are probed.
    pub partial: bool,
}

impl Settings {
    /// Whether nothing is wanted of a call but that it happened.
    pub fn only_counts(&self) -> bool {
        self.kinds.intersection(Kinds::CONTROL_FLOW) == Kinds::of(&[Kind::Fc])
    }
}

/// A thread passed a probe site.
#[derive(Clone, Copy, Debug)]
pub struct Event {
    pub meaning: Meaning,
    /// The function's number in this process.
    pub function: u32,
    /// The stack pointer; at an entry, the address of the return address.
    pub stack: u64,
    /// What [`Meaning`] says.
    pub value: u64,
}

/// Probes that have used up their budget, and should be taken out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retired {
    pub function: u32,
    /// False if only the probes on its loops and paths have.
    pub whole: bool,
}

/// What the fold remembers of one thread.
#[derive(Clone, Default)]
pub struct Thread {
    stack: Stack,
    /// The time of the next event, in nanoseconds, where exits are recorded.
    pub now: u64,
    /// The stack pointer at the last back-edge, until the next call.
    looped_at: u64,
    /// One more than the function whose next entry is no call.
    reentering: u32,
    /// The last call into libc: its stack pointer, return address and function.
    in_libc: (u64, u64, u32),
}

impl Thread {
    /// It has taken a back-edge, with this stack pointer.
    pub fn looped(&mut self, stack: u64) {
        self.looped_at = stack;
    }

    /// This thread as a [`Fold::fork`] sees it: in the same functions, whose calls are counted already.
    pub fn fork(&self) -> Self {
        Self { stack: self.stack.fork(), now: self.now, ..Self::default() }
    }
}

#[derive(Clone, Copy, Default)]
#[repr(align(32))]
struct Tally {
    calls: u64,
    /// The calls in which it called nothing.
    leaves: u64,
    /// When it was last called, on the fold's clock.
    last_called: u32,
    calls_left: u32,
    hits_left: u16,
    is_libc: bool,
    /// Whether it calls nothing and has no other probe, and so needs no frame.
    is_leaf: bool,
    /// Whether it is retired or was skipped, so that its calls go unseen.
    dark: bool,
    /// Whether the probes on its loops and paths are retired.
    inner_dark: bool,
    /// Whether one of its trees had to be guessed at.
    torn: bool,
}

pub struct Fold {
    settings: Settings,
    modules: Modules,
    tallies: Vec<Tally>,
    /// Whether any kind needs to know which functions are under way.
    keeps_frames: bool,
    /// Whether any kind needs to know how and when each one ends.
    keeps_details: bool,
    /// Whether stacks move between threads, as goroutines do.
    stacks_migrate: bool,
    any_dark: bool,
    /// The stacks that no thread is on, by their outermost frame.
    parked: BTreeMap<u64, Stack>,
    trees: Trees,
    exits: Exits,
    paths: FxHashMap<(u32, u64), u64>,
    retired: Vec<Retired>,
    /// Counts the calls, and wraps.
    clock: u32,
    /// Events that could not be counted.
    pub lost: u64,
}

impl Fold {
    pub fn new(settings: Settings) -> Self {
        let wants = |kind| settings.kinds.contains(kind);
        let depth = if wants(Kind::Ctp) { settings.depth } else { 0 };
        let keeps_details = wants(Kind::Pp) || wants(Kind::Exit);
        Self {
            settings,
            modules: Modules::default(),
            tallies: Vec::new(),
            keeps_frames: depth > 0 || keeps_details,
            keeps_details,
            stacks_migrate: false,
            any_dark: false,
            parked: BTreeMap::new(),
            trees: Trees::new(depth),
            exits: Exits::default(),
            paths: FxHashMap::default(),
            retired: Vec::new(),
            clock: 0,
            lost: 0,
        }
    }

    /// Adds a mapped file's plan. Returns the number of its first function.
    pub fn add(&mut self, module: Module) -> u32 {
        let first = self.tallies.len() as u32;
        let is_libc = module.is_libc();
        self.stacks_migrate |= module.binary.analysis.is_go;
        let fresh = self.fresh_tally();
        self.tallies.extend(module.plan.functions.iter().map(|planned| Tally {
            is_libc,
            is_leaf: planned.is_leaf,
            dark: planned.skipped.is_some(),
            ..fresh
        }));
        self.any_dark |= self.tallies[first as usize..].iter().any(|tally| tally.dark);
        self.modules.add(first, module);
        first
    }

    /// Notes that the plan that [`Fold::add`] numbered from `first`, at this bias, is no longer mapped.
    pub fn remove(&mut self, first: u32, bias: u64) {
        self.modules.remove(first, bias);
    }

    /// Notes that a planned function turned out to have no working probe. Returns its file and its index there.
    pub fn darken(&mut self, function: u32) -> (Arc<Binary>, u32) {
        self.tallies[function as usize].dark = true;
        self.any_dark = true;
        let (module, planned) = self.modules.planned(function);
        (module.binary.clone(), planned.function)
    }

    /// Every plan that was added.
    pub fn modules(&self) -> impl Iterator<Item = &Module> {
        self.modules.iter()
    }

    /// How many functions have been numbered.
    pub fn functions(&self) -> usize {
        self.tallies.len()
    }

    pub fn only_counts(&self) -> bool {
        self.settings.only_counts()
    }

    /// Adds calls that an engine has counted by itself.
    pub fn add_calls(&mut self, function: u32, calls: u64) {
        self.tallies[function as usize].calls = self.tallies[function as usize].calls.saturating_add(calls);
    }

    /// Gives a retired function the count that it is thought to have had.
    pub fn estimate_calls(&mut self, function: u32, calls: u64) {
        let tally = &mut self.tallies[function as usize];
        (tally.calls, tally.dark) = (tally.calls.max(calls), true);
    }

    fn fresh_tally(&self) -> Tally {
        let budget = self.settings.budget.unwrap_or(u32::MAX);
        Tally { calls_left: budget, hits_left: budget.min(u16::MAX.into()) as u16, ..Tally::default() }
    }

    /// A fold of the same code that has counted nothing, as for a forked child.
    pub fn fork(&self) -> Self {
        let fresh = self.fresh_tally();
        let inherit = |tally: &Tally| Tally {
            is_libc: tally.is_libc,
            is_leaf: tally.is_leaf,
            dark: tally.dark,
            inner_dark: tally.inner_dark,
            ..fresh
        };
        Self {
            modules: self.modules.fork(),
            tallies: self.tallies.iter().map(inherit).collect(),
            stacks_migrate: self.stacks_migrate,
            any_dark: self.any_dark,
            ..Self::new(self.settings)
        }
    }

    /// A fold with the same settings, and no code yet.
    pub fn blank(&self) -> Self {
        Self::new(self.settings)
    }

    /// Adds the plans that `other`, a fold of the same process, has and this one lacks.
    pub fn adopt(&mut self, other: &Self) {
        if self.functions() < other.functions() {
            other.modules.beyond(&self.modules).for_each(|module| _ = self.add(module.clone()));
        }
    }

    /// The probes that have run out of budget since the last call.
    pub fn take_retired(&mut self) -> Vec<Retired> {
        std::mem::take(&mut self.retired)
    }

    /// Closes whatever a thread that has ended left open.
    pub fn end_thread(&mut self, mut thread: Thread) {
        self.close_to(&mut thread, 0);
    }
}
