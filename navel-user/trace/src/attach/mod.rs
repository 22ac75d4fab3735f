//! Attaching to processes that are already running.
//!
//! Nothing here stops them or makes them wait: there is no `ptrace`, probes never wait for room
//! in the ring, and the news of forks and exits comes from eBPF after the fact.

mod activity;
mod brake;
mod debt;
pub mod deference;
mod estimator;
mod pacer;
mod roster;
mod sampler;
mod shutter;
mod target;
mod window;

use std::path::Path;
use std::time::{Duration, Instant};

use navel_binary::Binary;
use navel_profile::{Kinds, Profile};
use navel_scene::Outcome;

pub use pacer::{Cost, Pacer};
pub use target::{Target, start_time};

use crate::collector::Request;
use crate::tracer::Tracer;
use crate::uprobe::price;
use crate::{Engine, Error, Id, Options};
use brake::Brake;
use roster::Roster;
use shutter::Shutter;

/// How often a control group is read for new members, and a process that was left out may get probes.
const ROUND: Duration = Duration::from_secs(1);
/// A program of this many functions is taken to do its own work, and not to be a front for a library.
const SELF_CONTAINED: usize = 1_000;
/// After this long, no further process is begun on, unless all that are left have only a few probes.
const PATIENCE: Duration = Duration::from_secs(12);
const FEW_PROBES: usize = 20_000;

pub struct Attachment {
    tracer: Tracer,
    target: Target,
    pacer: Pacer,
    roster: Roster,
    /// Once the probes are in, unless every system call is wanted, or none.
    shutter: Option<Shutter>,
    round: Instant,
    outcome: Outcome,
}

impl Attachment {
    /// Attaches, and returns once the probes are in or `interrupted` says so. The profile starts then.
    ///
    /// `progress` is told how many probes are in, and how many there will be.
    pub fn start(
        target: Target,
        options: &Options,
        interrupted: &dyn Fn() -> bool,
        progress: &dyn Fn(usize, usize),
    ) -> Result<Self, Error> {
        let processes = target.processes()?;
        let mut options = Options { engine: Engine::Uprobe, attached: true, ..options.clone() };
        if options.only.is_empty() && !options.exact {
            options.is_unread = is_of_the_system;
        }
        let mut brake = Brake::fit(&processes);
        let tracer = Tracer::new(&options, processes[0].0)?;
        if let (Some(deference), Some(keeper)) = (&brake.deference, &tracer.tools.keeper) {
            deference.include_keeper(keeper.pid());
        }
        let mut attachment = Self {
            tracer,
            target,
            pacer: Pacer::new(options.exact).with_spare_processor(!brake.is_on),
            roster: Roster::new(options.exact),
            shutter: None,
            round: Instant::now(),
            outcome: Outcome::Running,
        };
        attachment.tracer.start_attached()?;
        attachment.tracer.tools.collector.lock().is_woken = true;
        for tracepoint in [shutter::ENDS, shutter::STARTS].into_iter().filter(|_| options.wants_syscalls()) {
            brake.rest();
            attachment.tracer.control().switch(tracepoint, options.exact)?;
        }
        brake.rest();
        brake.run(|| _ = attachment.adopt(processes), interrupted)?;
        // One that is dropped ends with the normal policy, which it takes to keep up with every call.
        attachment.pacer.deference = brake.deference.take().filter(|_| !options.exact);
        if options.wants_probes() {
            attachment.tracer.tools.keeper.as_mut().and_then(price::measure);
            let (busiest, suspects) = attachment.pacer.look(&mut attachment.tracer);
            attachment.roster.start(&mut attachment.tracer, &busiest);
            attachment.hear_news();
            attachment.pacer.try_out(&mut attachment.tracer, suspects);
        }
        // Workers may have been forked before their parent was traced.
        attachment.adopt_newcomers();
        let mut deadline = Some(Instant::now() + PATIENCE);
        while attachment.step() && !attachment.pacer.is_ready && !interrupted() {
            let (linked, all) = attachment.tracer.arming_progress();
            progress(linked, all);
            if deadline.take_if(|deadline| *deadline < Instant::now()).is_some() {
                attachment.leave_out_unarmed();
            }
        }
        if options.wants_syscalls() && !options.exact {
            attachment.shutter = Some(Shutter::new(brake.load, options.every_failure));
            while attachment.step() && attachment.shutter.as_ref().is_some_and(|it| !it.has_measured()) {}
        }
        if !attachment.tracer.lives.is_empty() {
            attachment.take();
            attachment.cost();
        }
        Ok(attachment)
    }

    /// Returns those that are new.
    fn adopt(&mut self, mut processes: Vec<(Id, u64)>) -> Vec<(Id, u64)> {
        processes.retain(|(pid, _)| !self.tracer.lives.contains_key(pid) && self.tracer.adopt(*pid).is_ok());
        // Once it is traced its end will be heard of. Until then, its number may pass to another.
        let replaced = processes.extract_if(.., |(pid, started)| start_time(*pid) != Some(*started));
        replaced.for_each(|(pid, _)| self.tracer.disown(pid));
        processes
    }

    fn adopt_newcomers(&mut self) {
        let processes = self.target.processes().unwrap_or_default();
        self.hear_news();
        // Once a process has ended, its number may be another's.
        if self.target.can_grow() || self.tracer.lives.contains_key(&self.tracer.root) {
            let joined = self.adopt(processes);
            joined.into_iter().for_each(|(pid, _)| self.roster.enter(&mut self.tracer, pid));
        }
    }

    /// Gives up on the processes whose turn has not come, unless they are soon done.
    fn leave_out_unarmed(&mut self) {
        let unarmed: Vec<Id> = self.tracer.stale().filter(|pid| self.tracer.is_unarmed(*pid)).collect();
        let is_all = unarmed.len() == self.tracer.lives.len();
        if !is_all && unarmed.iter().map(|pid| self.tracer.probes(*pid)).sum::<usize>() > FEW_PROBES {
            unarmed.into_iter().for_each(|pid| self.roster.leave_out(&mut self.tracer, pid, None));
        }
    }

    fn hear_news(&mut self) {
        for request in self.tracer.tools.collector.all_requests() {
            match request {
                Request::Forked { pid, child } => {
                    self.pacer.forked = Some(Instant::now());
                    self.roster.fork(&mut self.tracer, pid, child);
                    self.tracer.adopt_fork(pid, child);
                }
                Request::Executed { pid } => {
                    self.tracer.adopt_program(pid);
                    self.roster.enter(&mut self.tracer, pid);
                }
                Request::Load { pid, tid } => {
                    self.tracer.release_hold(tid);
                    self.tracer.load(pid, tid, false);
                }
                Request::Exited { pid, outcome } => {
                    if pid == self.tracer.root {
                        self.outcome = outcome;
                    }
                    self.tracer.end_adopted(pid, outcome);
                    self.roster.end(pid);
                }
                Request::Retire { .. } | Request::Started { .. } => {}
            }
        }
    }

    /// Keeps up with the processes for a moment. False once all have ended.
    fn step(&mut self) -> bool {
        self.hear_news();
        if self.round.elapsed() > ROUND {
            self.round = Instant::now();
            if self.target.can_grow() {
                self.adopt_newcomers();
            }
            self.roster.review(&mut self.tracer);
        }
        let mut pause = self.pacer.tick(&mut self.tracer);
        match self.shutter.as_mut().map(|shutter| shutter.tick(&mut self.tracer)) {
            Some(Ok(due)) => pause = pause.min(due),
            Some(Err(error)) => self.tracer.gap(&format!("some system calls, because {error}")),
            None => {}
        }
        self.pacer.sleep(pause);
        !self.tracer.lives.is_empty()
    }

    /// Traces until `done` says so. False if all the processes have ended first.
    pub fn watch(&mut self, mut done: impl FnMut() -> bool) -> bool {
        while !done() {
            if !self.step() {
                return false;
            }
        }
        true
    }

    /// The profile of the time since the last one was taken.
    pub fn take(&mut self) -> Profile {
        let has_gaps = self.roster.take_gaps();
        if has_gaps {
            self.tracer.gap("the functions of some processes, which were too many or came too fast");
        }
        if self.shutter.as_mut().is_some_and(Shutter::take_gaps) {
            self.tracer.gap(
                "rare failures of system calls, which a service this busy shows only with --every-failure",
            );
        }
        let mut profile = self.tracer.cut(self.outcome, self.pacer.take_estimates());
        let counted =
            profile.features.iter_mut().filter(|feature| Kinds::CONTROL_FLOW.contains(feature.kind));
        counted.for_each(|feature| feature.exact &= !has_gaps);
        profile
    }

    /// What tracing has cost since this was last asked.
    pub fn cost(&mut self) -> Cost {
        self.pacer.take_cost()
    }

    pub fn processes(&self) -> usize {
        self.tracer.lives.len()
    }
}

/// The system's libraries are most of a large service's code, and seldom where it goes wrong.
fn is_of_the_system(file: &Path, executable: &Binary) -> bool {
    let folder =
        file.parent().and_then(|folder| folder.strip_prefix("/usr").or(folder.strip_prefix("/")).ok());
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    ["lib", "lib64", "lib/x86_64-linux-gnu"].iter().any(|common| folder == Some(Path::new(common)))
        && !["libc.", "libc-", "libpthread", "ld-"].iter().any(|start| name.starts_with(start))
        && executable.analysis.functions.len() >= SELF_CONTAINED
}
