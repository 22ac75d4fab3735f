//! The lives of processes that were running before Navel came, and are never stopped.

use std::cmp::Reverse;
use std::io;
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use navel_profile::fold::Fold;
use navel_profile::{Profile, Segment};
use navel_scene::Outcome;
use rustc_hash::FxHashSet;

use super::{Life, Tracer};
use crate::blame::Ended;
use crate::ebpf::{Control, Hook};
use crate::process::Hit;
use crate::space::Probing;
use crate::uprobe::{Admission, FunctionKey, Probed};
use crate::{Engine, Error, Id};

/// A small program gets them all at once. For a large one, the pacer makes the rest.
const PROBES_AT_FORK: usize = 4096;

impl Life {
    fn probed(&self) -> Option<&Probed> {
        if let Probing::Uprobe(probed) = &self.space.probing { Some(probed) } else { None }
    }
}

impl Tracer {
    pub fn control(&mut self) -> &mut Control {
        self.kernel().as_mut().expect("attaching has loaded eBPF")
    }

    pub fn start_attached(&mut self) -> Result<(), Error> {
        self.tools.collector.lock().reports_lives = true;
        self.control().never_wait()?;
        self.control().attach("signal_deliver")
    }

    pub fn adopt(&mut self, pid: Id) -> Result<(), Error> {
        self.control().trace(pid)?;
        self.adopt_program(pid);
        Ok(())
    }

    /// Forgets a process that turned out not to be the one that was meant.
    pub fn disown(&mut self, pid: Id) {
        self.control().forget(pid);
        self.conclude(pid, Outcome::Running);
        self.lives.remove(&pid);
    }

    /// Takes up the program that a process is running now.
    pub fn adopt_program(&mut self, pid: Id) {
        // Only the inline engine would have it go elsewhere.
        self.exec(pid, 0);
    }

    pub fn adopt_fork(&mut self, pid: Id, child: Id) {
        self.inherit_life(pid, child);
        if let Some(life) = self.lives.get_mut(&child).filter(|life| life.probed().is_some()) {
            let links =
                self.tools.keeper.as_ref().map_or(0, |keeper| PROBES_AT_FORK / keeper.shard_points(true));
            life.space.link_some(&mut self.tools, child, links);
            self.gap("the first calls of a new process, before it had probes of its own");
        }
    }

    pub fn end_adopted(&mut self, pid: Id, outcome: Outcome) {
        let ended = self.conclude(pid, outcome);
        self.lives.remove(&pid);
        self.gather(ended);
    }

    /// The processes, the busiest first, each with how often and where `start` finds it running in `time`.
    pub fn sample(
        &mut self,
        start: impl FnOnce(&OwnedFd) -> io::Result<Vec<OwnedFd>>,
        time: Duration,
    ) -> Vec<(Id, usize, Vec<FunctionKey>)> {
        let program = self.control().programs.load("sample", Hook::Timer).map_err(io::Error::other);
        // Without samples, the hot functions are found by arming them.
        match program.and_then(|program| start(&program)) {
            Ok(_timers) => std::thread::sleep(time),
            Err(error) => log::info!("can't sample: {error}"),
        }
        let mut found = Vec::new();
        for pid in self.lives.keys() {
            found.extend(self.tools.collector.with_current(*pid, |process| {
                let locate = |address: &u64| {
                    process.mapped.iter().find_map(|(binary, bias)| {
                        Some((binary.key, binary.analysis.function_at(address.wrapping_sub(*bias))?))
                    })
                };
                let samples = std::mem::take(&mut process.samples);
                (*pid, samples.len(), samples.iter().filter_map(locate).collect())
            }));
        }
        found.sort_by_key(|(pid, samples, _)| (Reverse(*samples), *pid));
        found
    }

    fn all_probed(&self) -> impl Iterator<Item = (Id, &Probed)> {
        self.lives.iter().filter_map(|(pid, life)| Some((*pid, life.probed()?)))
    }

    /// Takes the hits since the last call.
    pub fn read_hits(&mut self) -> Vec<Hit<FunctionKey>> {
        let mut all = Vec::new();
        let mut gathered = self.tools.collector.lock();
        gathered.catch_up(self.root);
        for (pid, process) in &mut gathered.processes {
            let probed = self.lives.get(pid).and_then(Life::probed);
            let hits = process.hits.iter_mut().flat_map(|hits| hits.drain(..));
            all.extend(hits.filter_map(|Hit { function, tid, stepped, is_entry }| {
                Some(Hit { function: probed?.key_of(function)?, tid, stepped, is_entry })
            }));
        }
        all
    }

    pub fn system_calls(&self) -> u64 {
        self.tools.collector.lock().records.as_ref().map_or(0, |records| records.kernel.calls())
    }

    pub fn is_favoured(&self, function: FunctionKey) -> bool {
        let favoured = &self.tools.options.favoured;
        let name = || self.all_probed().find_map(|(_, probed)| probed.name_of(function));
        !favoured.is_empty() && name().is_some_and(|name| favoured.binary_search(&name).is_ok())
    }

    /// How many probes a process has when all are in.
    pub fn probes(&self, pid: Id) -> usize {
        self.lives.get(&pid).and_then(Life::probed).map_or(0, Probed::probes)
    }

    /// Whether a process has probes planned, and none in yet.
    pub fn is_unarmed(&self, pid: Id) -> bool {
        self.lives.get(&pid).and_then(Life::probed).is_some_and(Probed::is_unarmed)
    }

    /// Takes all of a process's probes out, and forgets its functions, so that its forks cost little.
    pub fn drop_probes(&mut self, pid: Id) {
        self.lives.get_mut(&pid).into_iter().for_each(|life| life.space.disarm(&mut self.tools, None));
        let counted = self.tools.collector.with_current(pid, |process| {
            let counted = process.cut();
            process.fold = Fold::new(self.tools.options.settings(Engine::Uprobe));
            process.points.clear();
            process.threads.clear();
            counted
        });
        let ended = counted.and_then(|counted| self.describe(pid, counted, Outcome::Running));
        // It will be counted as a process when it ends.
        self.gather(ended.map(|ended| Ended { segment: Segment { processes: 0, ..ended.segment }, ..ended }));
    }

    /// Takes the retired functions' probes out of every process.
    pub fn retire_all(&mut self, admission: &Admission) {
        for (pid, life) in &mut self.lives {
            let Probing::Uprobe(probed) = &mut life.space.probing else { continue };
            let retired = probed.apply(admission);
            if !retired.is_empty() {
                life.space.link(&mut self.tools, *pid);
                self.tools.collector.with_current(*pid, |process| {
                    retired.into_iter().for_each(|function| _ = process.fold.darken(function))
                });
            }
        }
    }

    /// The processes with links that wait for their turn.
    pub fn stale(&self) -> impl Iterator<Item = Id> {
        self.all_probed().filter(|(_, probed)| probed.is_stale()).map(|(pid, _)| pid)
    }

    /// How many of the planned probes are in, and how many there are.
    pub fn arming_progress(&self) -> (usize, usize) {
        let each = self.all_probed().map(|(_, probed)| (probed.probes() - probed.waiting(), probed.probes()));
        each.fold((0, 0), |sum, one| (sum.0 + one.0, sum.1 + one.1))
    }

    pub fn link_shard(&mut self, pid: Id) {
        self.lives.get_mut(&pid).into_iter().for_each(|life| life.space.link_some(&mut self.tools, pid, 1));
    }

    /// Links retired functions' entries in every process that has them.
    pub fn link_entries(&mut self, functions: &FxHashSet<FunctionKey>) -> Vec<u64> {
        let Some(keeper) = &mut self.tools.keeper else { return Vec::new() };
        let probed = self.lives.iter().filter_map(|(pid, life)| Some((*pid, life.probed()?)));
        probed.flat_map(|(pid, probed)| probed.link_entries(keeper, pid, functions)).collect()
    }

    pub fn close_link(&mut self, link: u64) {
        self.tools.keeper.iter_mut().for_each(|keeper| keeper.close(link));
    }

    /// The profile of the time since the last cut. `estimates` has the calls of retired functions.
    pub fn cut(&mut self, outcome: Outcome, mut estimates: Vec<(FunctionKey, u64)>) -> Profile {
        let duration = self.started.elapsed();
        let mut pids: Vec<Id> = self.lives.keys().copied().collect();
        pids.sort_unstable();
        let mut parts = Vec::new();
        for pid in &pids {
            parts.extend(self.tools.collector.with_current(*pid, |process| (*pid, process.cut())));
        }
        // An estimate is of all the processes together, and is put in the first that has the function.
        for (pid, part) in &mut parts {
            let Some(probed) = self.lives[pid].probed() else { continue };
            estimates.retain(|(function, calls)| {
                let number = probed.number_of(*function);
                number.iter().for_each(|number| part.fold.estimate_calls(*number, *calls));
                number.is_none()
            });
        }
        for (pid, part) in parts {
            let ended = self.describe(pid, part, Outcome::Running);
            self.gather(ended);
        }
        self.lives.values_mut().for_each(|life| life.start_ns = 0);
        self.started = Instant::now();
        let mut profile = self.take_profile(outcome, duration);
        let header = &mut profile.header;
        header.subject =
            header.segments.iter().position(|segment| segment.program == header.program).unwrap_or(0) as u32;
        self.tools.assembly.header().program.clone_from(&header.program);
        profile
    }
}
