//! The end of each traced process: looking at it while it is still there, and adding it to the profile.

use std::os::unix::fs::FileExt;
use std::time::Duration;

use navel_binary::Registers;
use navel_profile::{Assembly, Feature, Kind, Kinds, Profile, Segment};
use navel_scene::{Fact, Outcome, Scene};

use super::{Life, Tracer};
use crate::blame::Ended;
use crate::inline::arena::Door;
use crate::process::{Place, Process};
use crate::space::Tools;
use crate::{Id, Recording, inline, snapshot};

/// What was found while a process was held at its end.
#[derive(Default)]
pub struct Examined {
    facts: Vec<Fact>,
    place: Option<Place>,
}

impl Life {
    /// Whether it is a fork that only did a part of its parent's work, and so a part of its parent's story.
    fn is_helper(&self, outcome: Outcome) -> bool {
        let dismissed = |signal| [libc::SIGTERM, libc::SIGKILL, libc::SIGPIPE].contains(&signal);
        self.is_copy && !matches!(outcome, Outcome::Signal(signal) if !dismissed(signal))
    }
}

/// Where a stopped thread is.
fn place(process: &mut Process, tid: Id, registers: Registers) -> Place {
    let memory = inline::memory(tid).ok();
    process.place(tid, registers, |address| {
        let mut word = [0; 8];
        memory.as_ref()?.read_exact_at(&mut word, address).ok().map(|()| u64::from_le_bytes(word))
    })
}

impl Tracer {
    /// A stopped thread is about to get a signal; `fault` has its registers if the signal stands for a fault.
    pub fn signal(&mut self, pid: Id, tid: Id, signal: i32, fault: Option<Registers>) {
        let is_first = self.tools.collector.with(pid, |process| {
            // A handler takes a thread out of the stub that it was summoned to.
            process.doors().for_each(Door::dismiss);
            process.witness.signal(signal);
            !process.has_fault(signal)
        });
        if let (Some(true), Some(registers)) = (is_first, fault) {
            self.tools.collector.with_current(pid, |process| {
                let place = place(process, tid, registers);
                process.note_fault(signal, place);
            });
        }
    }

    /// Takes a stopped thread's place as the site of its lane, unless that has one.
    pub fn mark_lane(&mut self, pid: Id, tid: Id, registers: Registers) {
        self.tools.collector.with_current(pid, |process| {
            let own = process.lane_of(tid).filter(|lane| lane.thread.unwrap_or(pid) == tid);
            if own.is_some_and(|lane| lane.counts(&process.fold).place.is_none()) {
                place(process, tid, registers);
            }
        });
    }

    /// A process is held just before its end. If it matters, looks at it and at the machine.
    pub fn examine(&mut self, pid: Id, tid: Id, outcome: Outcome, registers: Registers) {
        let Some(life) = self.lives.get(&pid).filter(|life| life.examined.is_none()) else { return };
        let may_matter = !life.is_helper(outcome);
        if outcome.failed() {
            // A parent need not wait for its helpers, nor they for theirs.
            let helpers = |parent| {
                let children = self.lives.iter().filter(move |(_, child)| child.parent == Some(parent));
                children.filter(|(_, child)| child.is_copy).map(|(helper, _)| *helper)
            };
            for helper in helpers(pid).flat_map(|helper| helpers(helper).chain([helper])) {
                self.tools.collector.lock().pass_on(helper, pid);
            }
        }
        let taken = self.tools.collector.with_current(pid, |process| {
            let matters =
                outcome.failed() || pid == self.root || self.watched.is_match(&process.witness.scene.program);
            let place = process
                .take_place(outcome)
                .or_else(|| outcome.failed().then(|| place(process, tid, registers)));
            let witness = &mut process.witness;
            (place, (matters && may_matter).then(|| (std::mem::take(&mut witness.scene), witness.network)))
        });
        let Some((place, scene)) = taken else { return };
        let mut examined = Examined { facts: Vec::new(), place };
        if let Some((mut scene, network)) = scene {
            scene.outcome = outcome;
            scene.stack = examined.place.as_ref().map(|place| place.stack.clone()).unwrap_or_default();
            snapshot::at_end(tid, &mut scene, network);
            if self.tools.options.kinds.contains(Kind::Fact) {
                examined.facts = (self.tools.options.inspect)(&scene);
            }
            self.tools.collector.with(pid, |process| process.witness.scene = scene);
        }
        self.lives.entry(pid).and_modify(|life| life.examined = Some(examined));
    }

    /// Turns what was gathered of a process's current program into features.
    pub fn conclude(&mut self, pid: Id, outcome: Outcome) -> Option<Ended> {
        self.loading.retain(|(starting, _)| *starting != pid);
        let life = self.lives.get_mut(&pid)?;
        life.space.disarm(&mut self.tools, None);
        let mut gathered = self.tools.collector.lock();
        gathered.catch_up(pid);
        let process = gathered.processes.remove(&pid)?;
        drop(gathered);
        if self.parts.is_some() {
            self.conclude_parts(pid, process, outcome);
            return None;
        }
        self.describe(pid, process, outcome)
    }

    pub fn describe(&mut self, pid: Id, mut process: Process, outcome: Outcome) -> Option<Ended> {
        self.await_kernel();
        let without_kernel = Kinds::of(if self.has_kernel() { &[] } else { &[Kind::Kernel] });
        let life = self.lives.get_mut(&pid)?;
        let unobserved = life.unobserved.union(without_kernel);
        let duration_ns = self.started.elapsed().as_nanos() as u64 - life.start_ns;
        if outcome != Outcome::Running {
            process.witness.scene.outcome = outcome;
        }
        let outcome = process.witness.scene.outcome;
        let unexamined = || Examined { facts: Vec::new(), place: process.take_place(outcome) };
        let Examined { facts, place } = life.examined.take().unwrap_or_else(unexamined);
        process
            .threads
            .keys()
            .copied()
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|tid| process.end_thread(tid));
        process.witness.scene.objects = process.objects();
        let Process { fold, witness, .. } = process;
        self.tools.assembly.header().lost_events += fold.lost;
        let mut features = fold.finish(place.map(|place| place.site), &mut self.tools.assembly);
        features.extend(witness.features(&facts, &self.tools.options));
        let (program, observed) =
            (witness.scene.program.clone(), self.tools.options.kinds.without(unobserved));
        let segment =
            Segment { program, outcome, processes: 1, observed, start_ns: life.start_ns, duration_ns };
        Some(Ended {
            segment,
            features,
            scene: witness.scene,
            facts,
            muted: witness.muted,
            born_ns: life.born_ns,
        })
    }

    pub(super) fn gather(&mut self, ended: impl IntoIterator<Item = Ended>) {
        ended.into_iter().for_each(|ended| self.tools.assembly.gather(ended.segment, ended.features));
    }

    /// Process `pid` is gone.
    pub fn end(&mut self, pid: Id, outcome: Outcome) {
        let (Some(ended), Some(life)) = (self.conclude(pid, outcome), self.lives.remove(&pid)) else {
            return;
        };
        let (outcome, is_helper) = (ended.scene.outcome, life.is_helper(ended.scene.outcome));
        let (blamed, cleared) = life.children.settle(&ended);
        self.gather(cleared);
        let written = life.parent.and_then(|parent| {
            self.tools.collector.with_current(parent, |parent| {
                if is_helper && blamed.is_none() {
                    parent.witness.absorb(&ended.scene);
                }
                parent.witness.scene.stderr.len()
            })
        });
        let (culprit, rest) = match blamed {
            Some(blamed) => (Some(blamed), Some(ended)),
            None if outcome.failed() && !is_helper => (Some(ended), None),
            None => (None, Some(ended)),
        };
        let spare = match (culprit, life.parent.and_then(|parent| self.lives.get_mut(&parent))) {
            (Some(culprit), _) if pid == self.root => self.subject.replace(culprit),
            (Some(culprit), Some(parent)) => parent.children.note_failure(culprit, written.unwrap_or(0)),
            (culprit, parent) => {
                parent.into_iter().for_each(|parent| parent.children.note_success(life.born_ns));
                culprit
            }
        };
        self.gather(spare);
        let spare = match rest {
            Some(rest) if !outcome.failed() && !life.is_copy => self.consider(rest),
            rest => rest,
        };
        self.gather(spare);
    }

    /// If all succeed, the subject is a watched program, or else the one that did most. Returns the loser.
    fn consider(&mut self, ended: Ended) -> Option<Ended> {
        let worth = |ended: &Ended| {
            let watched = self.watched.is_match(&ended.scene.program);
            let counts = ended.features.iter().take_while(|feature| feature.kind == Kind::Fc && !watched);
            (watched && ended.has_finding(), watched, counts.map(|feature| feature.count).sum::<u64>())
        };
        let better = self.subject.as_ref().is_none_or(|subject| worth(&ended) >= worth(subject));
        if better { self.subject.replace(ended) } else { Some(ended) }
    }

    /// The command has ended in this way, and the processes that are left go on without Navel.
    pub fn end_all(&mut self, outcome: Outcome) {
        // Children that were let go come first, since their parents may blame them.
        let mut left: Vec<(u64, Id)> = self.lives.iter().map(|(pid, life)| (life.born_ns, *pid)).collect();
        left.sort_unstable();
        for (_, pid) in left.into_iter().rev() {
            self.end(pid, if pid == self.root { outcome } else { Outcome::Running });
        }
    }

    /// Ends the session. `fallback` stands for a command of which nothing was seen.
    pub fn finish(mut self, outcome: Outcome, fallback: impl FnOnce() -> Scene) -> Recording {
        let duration = self.started.elapsed();
        self.end_all(outcome);
        let Ended { segment, features, scene, facts, .. } = self.subject.take().unwrap_or_else(|| {
            let scene = fallback();
            let facts = (self.tools.options.inspect)(&scene);
            let features = facts.iter().map(|fact| Feature::new(Kind::Fact, fact.name, 1)).collect();
            let segment = Segment {
                program: scene.program.clone(),
                outcome,
                processes: 1,
                duration_ns: duration.as_nanos() as u64,
                ..Segment::default()
            };
            Ended { segment, features, scene, facts, muted: false, born_ns: 0 }
        });
        let subject = self.tools.assembly.add(segment, features);
        let mut profile = self.take_profile(outcome, duration);
        profile.header.subject = subject;
        if profile.header.program.is_empty() {
            profile.header.program.clone_from(&scene.program);
        }
        Recording {
            profile,
            scene,
            facts,
            without_ebpf: self.kernel.and_then(Result::err),
            not_started: None,
        }
    }

    /// Takes the segments that are gathered so far, under a header that tells of the session.
    pub(super) fn take_profile(&mut self, outcome: Outcome, duration: Duration) -> Profile {
        let Tools { assembly, coverage, collector, .. } = &mut self.tools;
        coverage.write(assembly);
        let lost = collector.lock().records.as_ref().map_or(0, |records| records.kernel.lost());
        assembly.header().lost_events += lost - std::mem::replace(&mut self.lost_before, lost);
        let assembly = std::mem::take(assembly);
        self.seal(assembly, outcome, duration)
    }

    /// Finishes a profile, with what its header says of the session.
    pub fn seal(&self, mut assembly: Assembly, outcome: Outcome, duration: Duration) -> Profile {
        let (header, options) = (assembly.header(), &self.tools.options);
        (header.outcome, header.duration_ns, header.kinds) =
            (outcome, duration.as_nanos() as u64, options.kinds);
        header.budget =
            self.engines.last().and_then(|engine| options.settings(*engine).budget).map(Into::into);
        let engines: Vec<String> = self.engines.iter().map(ToString::to_string).collect();
        header.engine = if engines.is_empty() { "none".into() } else { engines.join("+") };
        assembly.finish()
    }
}
