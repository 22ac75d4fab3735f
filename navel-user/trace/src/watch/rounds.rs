//! What the watcher does every so often: following upgrades and units, and moving each process's history on.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use procfs::process::Process;

use super::setting::{Setting, open_files};
use super::{MOST_FORKS_PER_ROUND, MOST_PROBED, Watcher, Watchlist};
use crate::Id;

const ROUND: Duration = Duration::from_secs(2);
/// The longest that all of a process's calls are seen, if it doesn't use up its ration first.
const YOUTH: Duration = Duration::from_secs(30);
/// How often all processes are searched for those that started unseen, as one does right after an upgrade.
const SEARCH_ROUNDS: u64 = 5;
/// How many rounds the analyses of files stay in memory.
const ANALYSIS_ROUNDS: u64 = 1800;
/// How often an older process's mappings and surroundings are read again, which takes its memory's lock.
const SURVEY_ROUNDS: u64 = 5;
/// Listening adds about 0.1 µs to a system call that takes a few. So it costs a process near 1% from this
/// share of a processor in the kernel, and a service of many from half that share of all processors.
const BUSY: f64 = 0.25;
/// How many of an older process's descriptors are looked up, since its `open`s are not seen.
const DESCRIPTORS: usize = 64;

impl Watcher {
    /// Watches what `list` names from now on, with the processes that already run, and nothing else.
    pub fn follow(&mut self, list: Watchlist) {
        let has_fewer = self.list.programs.iter().any(|program| !list.programs.contains(program));
        self.list = list;
        self.troubles = self.programs.follow(&mut self.tracer.tools, &self.list.root, &self.list.programs);
        for pid in self.pids() {
            let unit = &mut self.watched.get_mut(&pid).expect("it was just listed").unit;
            let has_left =
                unit.take_if(|unit| self.list.services.iter().all(|(name, _)| name != unit)).is_some();
            // A process of a program that has been upgraded runs no watched file, and yet stays.
            if unit.is_none() && (has_fewer || has_left) && !self.programs.is_run_by(pid) {
                self.gate.forget(pid);
                self.forget(pid);
            }
        }
        self.gate.set_patience(self.list.hold);
        self.rounds = 0;
        self.make_round();
        self.listen();
    }

    pub(super) fn round(&self) -> Duration {
        ROUND.min(self.list.window)
    }

    fn pids(&self) -> Vec<Id> {
        let mut pids: Vec<Id> = self.watched.keys().copied().collect();
        pids.sort_unstable();
        pids
    }

    /// Takes up those of `pids` that are not watched yet.
    fn adopt(&mut self, pids: Vec<Id>, unit: Option<&String>) {
        for pid in pids {
            // One that waits at its start, or was just forked, is about to be heard of.
            let is_known = self.gate.is_waiting(pid) || self.gate.sends_every_call(pid).is_some();
            if !self.watched.contains_key(&pid)
                && !is_known
                && let Some(watched) = self.take_up(pid, false, unit.cloned())
            {
                watched.helps =
                    Process::new(pid).and_then(|process| process.stat()).ok().map(|stat| stat.ppid);
                // It has been running for who knows how long.
                watched.born = watched.born.checked_sub(YOUTH).unwrap_or(watched.born);
            }
            self.watched
                .entry(pid)
                .and_modify(|watched| watched.unit = unit.cloned().or(watched.unit.take()));
        }
    }

    pub(super) fn make_round(&mut self) {
        self.tracer.tidy(self.rounds % ANALYSIS_ROUNDS == ANALYSIS_ROUNDS - 1);
        self.troubles = self.programs.follow(&mut self.tracer.tools, &self.list.root, &self.list.programs);
        if self.rounds.is_multiple_of(SEARCH_ROUNDS) {
            self.adopt(self.programs.processes(), None);
        }
        for (name, service) in self.list.services.clone() {
            // A unit that isn't running is no trouble.
            let processes = service.processes().unwrap_or_default();
            self.adopt(processes.into_iter().map(|(pid, _)| pid).collect(), Some(&name));
        }
        self.pids().into_iter().for_each(|pid| self.visit(pid));
        self.census.is_deaf = !self.list.listen_under_load && self.is_under_load();
        (self.rounds, self.next_round) = (self.rounds + 1, Instant::now() + self.round());
    }

    fn is_under_load(&self) -> bool {
        static PROCESSORS: LazyLock<usize> =
            LazyLock::new(|| aya::util::online_cpus().map_or(1, |processors| processors.len()));
        let loads = || self.watched.values().map(|watched| watched.load);
        loads().any(|load| load > BUSY) || loads().sum::<f64>() > BUSY * (*PROCESSORS as f64 / 2.0).max(1.0)
    }

    fn visit(&mut self, pid: Id) {
        let (sends_every_call, has_room) = (self.gate.sends_every_call(pid), self.probed() < MOST_PROBED);
        let Some(watched) = self.watched.get_mut(&pid) else { return };
        // The news of its end comes within a round, unless it found no room in the ring.
        if std::mem::replace(&mut watched.has_vanished, sends_every_call.is_none()) && watched.has_vanished {
            return drop(self.forget(pid));
        }
        let is_due = watched.is_young || (self.rounds + pid as u64).is_multiple_of(SURVEY_ROUNDS);
        // Only a process with probes tells of the libraries that it loads.
        if is_due && !self.tracer.is_probed(pid) {
            self.tracer.survey(pid);
        }
        let is_old = watched.born.elapsed() >= YOUTH.min(self.list.window);
        if watched.has_vanished || sends_every_call == Some(true) && !is_old {
            return;
        }
        if std::mem::take(&mut watched.is_young) {
            self.gate.send_only_failures(pid);
        }
        watched.note_load(pid);
        let (setting, files) = (is_due.then(|| Setting::of(pid)).flatten(), open_files(pid, DESCRIPTORS));
        // Had it ended meanwhile, those could be of a process that has taken over its ID.
        if self.gate.sends_every_call(pid).is_some() {
            let is_resettled = setting.is_some_and(|setting| watched.resettle(setting));
            self.tracer.tools.collector.with_current(pid, |process| {
                process.witness.reopened(files);
                if is_resettled {
                    process.witness.moved.clear();
                }
            });
        }
        // A failure's call and its message belong in one window.
        let is_quiet =
            self.tracer.tools.collector.with(pid, |process| watched.is_quiet(&process.witness.scene));
        let is_over =
            watched.since.elapsed() >= self.list.window * if is_quiet == Some(true) { 1 } else { 2 };
        if watched.forks <= MOST_FORKS_PER_ROUND {
            watched.forks = 0;
            if is_old && has_room && !self.tracer.is_probed(pid) {
                self.tracer.probe(pid);
            }
        }
        if is_over {
            self.next_window(pid);
        }
    }

    fn next_window(&mut self, pid: Id) {
        let Some(process) = self.tracer.tools.collector.with_current(pid, |process| process.cut()) else {
            return;
        };
        let Some(mut watched) = self.watched.remove(&pid) else { return };
        if watched.helps.is_none_or(|parent| !self.watched.contains_key(&parent)) {
            self.count_use(&watched, &process);
        }
        watched.remember(process, self.list.windows);
        watched.is_counted = self.tracer.is_probed(pid) && self.tracer.stale().all(|stale| stale != pid);
        self.gate.send_only_failures(pid);
        self.watched.insert(pid, watched);
    }
}
