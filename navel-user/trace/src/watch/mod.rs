//! Watching programs by name, and services, for as long as the monitor runs.
//!
//! A watched program waits at its first instruction, for a bounded time, while its surroundings are
//! taken. It is *young* at first, and all its system calls are seen. After that only its failing
//! calls are, and its functions are counted within a rate. Nothing holds it at its end.

mod failure;
mod programs;
mod rounds;
mod setting;
mod stand_in;
mod watched;

use std::io;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant, SystemTime};

use navel_profile::{Kind, Kinds};
use navel_scene::{Outcome, Scene};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use rustc_hash::FxHashMap;

pub use failure::{Failure, Usage};
pub use setting::Owner;

use crate::attach::{Pacer, Target, start_time};
use crate::collector::Request;
use crate::ebpf::watch::Gate;
use crate::process::Process;
use crate::tracer::Tracer;
use crate::{During, Engine, Error, Id, Options};
use programs::Programs;
use setting::{Setting, open_files};
use watched::Watched;

/// How long after a failure its user's next program waits for the inspectors.
const FRESH: Duration = Duration::from_millis(100);
/// How long the monitor sleeps while no process has probes on its functions.
const IDLE: Duration = Duration::from_millis(250);
/// Probes cost each process a copy of its code, and each fork its links.
const MOST_PROBED: usize = 16;
const MOST_FORKS_PER_ROUND: u32 = 8;

#[derive(Clone, Debug, Default)]
pub struct Watchlist {
    /// Absolute paths, or names to look for as a shell does.
    pub programs: Vec<PathBuf>,
    /// The folder that those are found under.
    pub root: PathBuf,
    /// Units and control groups, each after its name.
    pub services: Vec<(String, Target)>,
    /// The longest that a program waits at its start.
    pub hold: Duration,
    /// The length of a window of history, and how many are kept beside the current one.
    pub window: Duration,
    pub windows: usize,
    /// Whether failing calls are listened for even where that may cost a service over 1%.
    pub listen_under_load: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Census {
    pub programs: usize,
    pub processes: usize,
    /// The processes whose functions are counted.
    pub probed: usize,
    /// All the processes that were taken up, and all that could not be.
    pub watched: u64,
    pub missed: u64,
    pub lost_events: u64,
    /// Whether the failing calls of processes that are not young go unseen, to spare a busy one.
    pub is_deaf: bool,
}

pub struct Watcher {
    tracer: Tracer,
    gate: Gate,
    pacer: Pacer,
    list: Watchlist,
    programs: Programs,
    watched: FxHashMap<Id, Watched>,
    /// The processes that wait at their start.
    held: Vec<Id>,
    /// The failures that may not have been inspected yet, each with its user and its time.
    fresh: Vec<(u32, Instant, Weak<()>)>,
    failures: Vec<Failure>,
    usage: FxHashMap<(u32, Vec<u64>), Usage>,
    troubles: Vec<String>,
    census: Census,
    next_round: Instant,
    rounds: u64,
}

impl Watcher {
    /// Loads eBPF. Nothing is watched before [`Watcher::follow`].
    pub fn start(options: &Options) -> Result<Self, Error> {
        let (_, most_files) = getrlimit(Resource::RLIMIT_NOFILE).during("getrlimit")?;
        setrlimit(Resource::RLIMIT_NOFILE, most_files, most_files).during("setrlimit")?;
        let kinds = Kinds::of(&[Kind::Fc, Kind::Syscall, Kind::Kernel, Kind::Message, Kind::Fact]);
        let options =
            Options { kinds, engine: Engine::Uprobe, attached: true, frugal: true, ..options.clone() };
        let mut tracer = Tracer::new(&options, 0)?;
        Ok(Self {
            gate: tracer.open_gate()?,
            tracer,
            pacer: Pacer::new(false),
            list: Watchlist::default(),
            programs: Programs::default(),
            watched: FxHashMap::default(),
            held: Vec::new(),
            fresh: Vec::new(),
            failures: Vec::new(),
            usage: FxHashMap::default(),
            troubles: Vec::new(),
            census: Census::default(),
            next_round: Instant::now(),
            rounds: 0,
        })
    }

    /// One of these is readable when [`Watcher::step`] has work.
    pub fn doorbells(&mut self) -> io::Result<[OwnedFd; 2]> {
        let ring = self.tracer.control().programs.map_descriptor("RECORDS")?;
        Ok([ring, self.tracer.tools.collector.doorbell().try_clone_to_owned()?])
    }

    /// Deals with all that has happened so far. Returns how soon to come back.
    pub fn step(&mut self) -> Duration {
        for request in self.tracer.tools.collector.all_requests() {
            match request {
                Request::Started { pid } => self.start_program(pid),
                Request::Forked { pid, child } => self.fork(pid, child),
                Request::Executed { pid } => self.exec(pid),
                Request::Exited { pid, outcome } => self.end(pid, outcome),
                Request::Load { pid, tid } => {
                    self.tracer.release_hold(tid);
                    self.tracer.load(pid, tid, false);
                }
                Request::Retire { .. } => {}
            }
        }
        self.release();
        if self.next_round <= Instant::now() {
            self.make_round();
        }
        self.listen();
        self.gate.set_patience(self.list.hold);
        let pause = if self.probed() > 0 { self.pacer.tick(&mut self.tracer) } else { IDLE };
        match () {
            () if self.tracer.tools.collector.is_asked() => Duration::ZERO,
            () if self.held.is_empty() => pause.min(self.round()),
            () => pause.min(Duration::from_millis(1)),
        }
    }

    /// The failures since this was last asked.
    pub fn failures(&mut self) -> Vec<Failure> {
        std::mem::take(&mut self.failures)
    }

    /// The time that programs have run since this was last asked, as far as their windows have ended.
    pub fn usage(&mut self) -> Vec<Usage> {
        std::mem::take(&mut self.usage).into_values().collect()
    }

    /// Why some programs can't be watched at present.
    pub fn troubles(&self) -> &[String] {
        &self.troubles
    }

    pub fn census(&self) -> Census {
        let gathered = self.tracer.tools.collector.lock();
        Census {
            programs: self.programs.count(),
            processes: self.watched.len(),
            probed: self.probed(),
            missed: self.census.missed + self.gate.missed(),
            lost_events: gathered.records.as_ref().map_or(0, |records| records.kernel.lost()),
            ..self.census
        }
    }

    /// Takes all probes out, and waits until they are.
    pub fn finish(&mut self) {
        self.gate.set_patience(Duration::ZERO);
        self.tracer.tools.keeper.iter().for_each(|keeper| keeper.dismiss());
    }

    fn probed(&self) -> usize {
        self.watched.keys().filter(|pid| self.tracer.is_probed(**pid)).count()
    }

    fn listen(&mut self) {
        self.gate.every_call.want(self.watched.values().any(|watched| watched.is_young));
        self.gate.failing_calls.want(!self.watched.is_empty() && !self.census.is_deaf);
    }

    fn start_program(&mut self, pid: Id) {
        let unit = self.forget(pid).and_then(|(watched, _)| watched.unit);
        if self.take_up(pid, true, unit).is_none() {
            self.census.missed += 1;
        }
        self.held.push(pid);
    }

    /// Starts to watch a process, which waits at its start if it `is_new`.
    fn take_up(&mut self, pid: Id, is_new: bool, unit: Option<String>) -> Option<&mut Watched> {
        let started = if is_new { None } else { Some(start_time(pid)?) };
        self.tracer.begin_watching(pid);
        // From here on its end and its next program are heard of, so what is read of it can't be another's.
        let found = self.gate.trace(pid, is_new).then(|| Setting::of(pid)).flatten();
        let is_same = if is_new { self.gate.is_waiting(pid) } else { start_time(pid) == started };
        let Some(setting) = found.filter(|_| is_same) else {
            self.gate.forget(pid);
            self.tracer.stop_watching(pid);
            return None;
        };
        let output = open_files(pid, 2).into_iter().filter(|(descriptor, _)| *descriptor == 1);
        self.tracer.tools.collector.with(pid, |process| process.witness.reopened(output));
        if setting.owner.uid != 0 && unit.is_none() {
            self.tracer.distrust(pid);
        }
        self.watched.insert(pid, Watched::new(setting, unit, is_new));
        self.census.watched += 1;
        // Before the survey, which the process may not wait out if its libraries are new to Navel.
        self.listen();
        self.tracer.survey(pid);
        self.tracer.tools.collector.hurry();
        self.watched.get_mut(&pid)
    }

    /// Lets waiting programs go, unless they might change what the inspectors are about to look at.
    fn release(&mut self) {
        self.fresh.retain(|(_, time, token)| {
            token.strong_count() > 0 && time.elapsed() < FRESH.min(self.list.hold / 2)
        });
        let may_go = |pid: &mut Id| {
            let user = self.watched.get(pid).map(|watched| watched.owner.uid);
            self.fresh.iter().all(|(failed, ..)| Some(*failed) != user)
        };
        self.held.extract_if(.., may_go).for_each(|pid| self.gate.release(pid));
    }

    fn fork(&mut self, pid: Id, child: Id) {
        let is_full = self.probed() >= MOST_PROBED;
        let Some(parent) = self.watched.get_mut(&pid) else {
            self.gate.forget(child);
            return drop(self.tracer.stop_watching(child));
        };
        parent.forks = parent.forks.saturating_add(1);
        // A child that has its parent's breakpoints and no links pays for them in vain.
        if is_full || parent.forks > MOST_FORKS_PER_ROUND {
            self.tracer.unprobe(pid);
            parent.is_counted = false;
        }
        self.tracer.adopt_fork(pid, child);
        let forked = parent.fork(pid);
        self.watched.insert(child, forked);
    }

    /// A watched program starts anew at its first instruction. Any other is followed only within a unit.
    fn exec(&mut self, pid: Id) {
        if let Some((Watched { unit: Some(unit), helps, .. }, _)) = self.forget(pid)
            && let Some(watched) = self.take_up(pid, false, Some(unit))
        {
            watched.helps = helps;
        }
    }

    fn forget(&mut self, pid: Id) -> Option<(Watched, Process)> {
        let (watched, process) = (self.watched.remove(&pid), self.tracer.stop_watching(pid));
        watched.zip(process)
    }

    fn end(&mut self, pid: Id, outcome: Outcome) {
        let Some((mut watched, process)) = self.forget(pid) else { return };
        let parent = watched.helps.filter(|parent| self.watched.contains_key(parent));
        let is_copy =
            |parent: &mut Process| parent.witness.scene.executable == process.witness.scene.executable;
        // A script expects some of its commands to fail, but not the one that it keeps running.
        let is_helper = parent.is_some_and(|parent| {
            watched.born.elapsed() < self.round()
                || self.tracer.tools.collector.with(parent, is_copy) == Some(true)
        });
        let has_failed = watched.has_failed(&process, outcome, is_helper);
        match parent {
            // A crash has its own time in use.
            _ if has_failed && matches!(outcome, Outcome::Signal(_)) => {}
            None => self.count_use(&watched, &process),
            Some(parent) if watched.is_young => {
                self.tracer
                    .tools
                    .collector
                    .with(parent, |parent| parent.witness.absorb(&process.witness.scene));
            }
            Some(_) => {}
        }
        if !has_failed {
            return;
        }
        let (hung, network, time) =
            (watched.has_hung(&process, outcome), process.witness.network, SystemTime::now());
        let Some((mut profile, scene)) = self.tracer.sum_up(pid, watched.conclude(process), outcome) else {
            return;
        };
        if self.census.is_deaf && !watched.is_young {
            profile
                .header
                .gaps
                .insert("its last calls and messages, since a watched service was busy".into(), 1);
        }
        let (Watched { owner, unit, setting, .. }, fresh) = (watched, Arc::new(()));
        self.fresh.push((owner.uid, Instant::now(), Arc::downgrade(&fresh)));
        self.failures.push(Failure {
            owner,
            unit,
            time,
            hung,
            fresh: Some(fresh),
            profile,
            scene,
            setting,
            network,
        });
    }

    /// Adds a process's current window to its program's time in use.
    fn count_use(&mut self, watched: &Watched, process: &Process) {
        let builds = process.mapped.iter().map(|(binary, _)| binary.key).collect();
        let usage = self.usage.entry((watched.owner.uid, builds)).or_insert_with(|| {
            let objects = process.objects();
            let (program, credentials) =
                (process.witness.scene.program.clone(), watched.setting.credentials.clone());
            Usage { scene: Scene { program, objects, credentials, ..Scene::default() }, time: Duration::ZERO }
        });
        usage.time += watched.since.elapsed();
    }
}
