//! One watched process: whose it is, its recent history, and whether its end is a failure.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use navel_profile::{Kind, Kinds};
use navel_scene::{Outcome, Scene};

use super::setting::{Owner, Setting};
use crate::Id;
use crate::process::{Place, Process};
use crate::tracer::Window;

/// How much of what a process wrote to standard error a past window keeps.
const PAST_TEXT_BYTES: usize = 4 << 10;

pub struct Watched {
    pub owner: Owner,
    pub setting: Arc<Setting>,
    pub unit: Option<String>,
    /// The process whose work it does a part of.
    pub helps: Option<Id>,
    /// When the monitor took up its program.
    pub born: Instant,
    /// Whether all its calls are still sent.
    pub is_young: bool,
    /// Whether all the probes on its functions have been in since this window began.
    pub is_counted: bool,
    /// Its forks since the last round. Once they are too many it stays so, and gets no more probes.
    pub forks: u32,
    /// Whether the kernel side knew nothing of it in the last round.
    pub has_vanished: bool,
    /// When this window began.
    pub since: Instant,
    /// The share of a processor that it spent in the kernel in the last round.
    pub load: f64,
    /// Its time in the kernel, in clock ticks, and when that was read.
    in_kernel: Option<(u64, Instant)>,
    /// How many calls and bytes of text its scene had in the last round.
    told: (usize, usize),
    past: VecDeque<Window>,
    /// Those of past windows, since a core dump can take longer than one.
    faults: Vec<(i32, Place)>,
}

impl Watched {
    pub fn new(setting: impl Into<Arc<Setting>>, unit: Option<String>, is_young: bool) -> Self {
        let (setting, now): (Arc<Setting>, _) = (setting.into(), Instant::now());
        Self {
            owner: setting.owner,
            setting,
            unit,
            helps: None,
            born: now,
            is_young,
            is_counted: false,
            forks: 0,
            has_vanished: false,
            since: now,
            load: 0.0,
            in_kernel: None,
            told: (0, 0),
            past: VecDeque::new(),
            faults: Vec::new(),
        }
    }

    pub fn fork(&self, pid: Id) -> Self {
        let Self { owner, born, is_young, .. } = *self;
        Self { owner, helps: Some(pid), born, ..Self::new(self.setting.clone(), self.unit.clone(), is_young) }
    }

    /// Takes a newer reading of its surroundings. A user's inspectors get the rights in it, so for a user
    /// it must not be that of a privileged program that the process has just started.
    pub fn resettle(&mut self, setting: Setting) -> bool {
        let is_fair = self.owner.is_for_root() || setting.owner == self.owner;
        is_fair.then(|| self.setting = setting.into()).is_some()
    }

    pub fn note_load(&mut self, pid: Id) {
        let stat = procfs::process::Process::new(pid).and_then(|process| process.stat());
        let now = stat.ok().map(|stat| (stat.stime, Instant::now()));
        let before = std::mem::replace(&mut self.in_kernel, now);
        self.load = before.zip(now).map_or(0.0, |((ticks_then, then), (ticks, now))| {
            let seconds = ticks.saturating_sub(ticks_then) as f64 / procfs::ticks_per_second() as f64;
            seconds / (now - then).as_secs_f64().max(1.0)
        });
    }

    /// Whether it has neither failed a call nor said anything since this was last asked.
    pub fn is_quiet(&mut self, scene: &Scene) -> bool {
        let told = (scene.calls.len(), scene.stderr.len());
        std::mem::replace(&mut self.told, told) == told
    }

    fn window(&mut self, process: Process) -> Window {
        let unobserved = [
            (Kind::Fc, !self.is_counted),
            (Kind::Syscall, !self.is_young),
            (Kind::Kernel, !self.is_young || !self.owner.is_for_root()),
        ];
        let unobserved: Vec<Kind> = unobserved.iter().filter(|(_, is)| *is).map(|(kind, _)| *kind).collect();
        let start = std::mem::replace(&mut self.since, Instant::now());
        Window { process, time: start..self.since, unobserved: Kinds::of(&unobserved) }
    }

    /// Adds a window to the history, which keeps the latest `most`, and of each only what its features need.
    pub fn remember(&mut self, mut process: Process, most: usize) {
        self.faults.retain(|(signal, _)| !process.has_fault(*signal));
        self.faults.append(&mut process.faults);
        let Scene { program, argv, stderr, .. } = std::mem::take(&mut process.witness.scene);
        let stderr = stderr[stderr.ceil_char_boundary(stderr.len().saturating_sub(PAST_TEXT_BYTES))..].into();
        process.witness.scene = Scene { program, argv, stderr, ..Scene::default() };
        let mut window = self.window(process);
        window.unobserved = window.unobserved.union(Kinds::of(&[Kind::Kernel, Kind::Fact]));
        self.past.push_back(window);
        self.past.drain(..self.past.len().saturating_sub(most));
        self.told = (0, 0);
    }

    /// Whether `signal` came in this window or the one before.
    fn has_had(&self, process: &Process, signal: i32) -> bool {
        let before = self.past.back().map(|window| &window.process);
        before.into_iter().chain([process]).any(|process| process.witness.has_had(signal))
    }

    /// Whether it ended as nobody meant it to. Of a helper only a crash counts, as its parent deals with the rest.
    pub fn has_failed(&self, process: &Process, outcome: Outcome, is_helper: bool) -> bool {
        match outcome {
            Outcome::Running | Outcome::Exit(0) => false,
            Outcome::Exit(_) => !is_helper && !self.has_had(process, libc::SIGTERM),
            Outcome::Signal(libc::SIGTERM | libc::SIGINT | libc::SIGHUP | libc::SIGPIPE) => false,
            Outcome::Signal(libc::SIGKILL) => !is_helper,
            Outcome::Signal(_) => true,
        }
    }

    pub fn has_hung(&self, process: &Process, outcome: Outcome) -> bool {
        outcome == Outcome::Signal(libc::SIGKILL) && self.has_had(process, libc::SIGTERM)
    }

    /// All its windows, with its surroundings in the scene of the last.
    pub fn conclude(&mut self, mut process: Process) -> Vec<Window> {
        process.faults.append(&mut self.faults);
        let (witness, setting) = (&mut process.witness, &self.setting);
        witness.scene.cwd = setting.cwd.join(&witness.moved).components().collect();
        witness.scene.environment.clone_from(&setting.environment);
        witness.scene.credentials = setting.credentials.clone();
        // The kernel's log and its functions' names are not for everyone to read.
        if !self.owner.is_for_root() {
            witness.scene.kernel.clear();
        }
        let last = self.window(process);
        self.past.drain(..).chain([last]).collect()
    }
}
