//! The lives of the monitor's processes, each of which has a profile of its own or none.

use std::ops::Range;
use std::time::Instant;

use navel_profile::fold::Fold;
use navel_profile::{Assembly, Kinds, Profile};
use navel_scene::{Outcome, Scene};

use super::{Life, Tracer};
use crate::blame::Ended;
use crate::catalogue::Catalogue;
use crate::coverage::Coverage;
use crate::ebpf::watch::Gate;
use crate::process::Process;
use crate::space::Probing;
use crate::witness::Witness;
use crate::{Engine, Error, Id, maps, snapshot};

/// What a process did over a stretch of time.
pub struct Window {
    pub process: Process,
    pub time: Range<Instant>,
    pub unobserved: Kinds,
}

impl Tracer {
    pub fn open_gate(&mut self) -> Result<Gate, Error> {
        self.start_attached()?;
        self.tools.collector.lock().is_woken = true;
        // Nearly every program needs the C library's analysis, which takes longer than one waits at its start.
        let own = std::process::id() as Id;
        let libraries = maps::executable(own).unwrap_or_default().into_iter();
        for library in libraries.filter(|library| library.path.to_string_lossy().contains("/libc.so")) {
            _ = library.open(own).map(|file| self.tools.catalogue.binary(&file, &library.path));
        }
        Gate::open(&self.control().programs)
    }

    /// Gets ready for the records of a process, which gets no probes.
    pub fn begin_watching(&mut self, pid: Id) {
        let mut witness = Witness::default();
        snapshot::at_start(pid, &mut witness.scene);
        let mut process = Process::new(Fold::new(self.tools.options.settings(Engine::Uprobe)), witness);
        process.hits = Some(Vec::new());
        self.tools.collector.lock().processes.insert(pid, process);
        self.lives.insert(pid, Life::default());
    }

    /// Leaves unread the libraries that the user of a process could have written.
    pub fn distrust(&mut self, pid: Id) {
        self.lives.entry(pid).and_modify(|life| life.space.is_distrusted = true);
    }

    /// Learns which files a process has mapped, so that its stacks can be unwound.
    pub fn survey(&mut self, pid: Id) {
        // One that is ending has none left, and its last stack needs those that it had.
        let mappings = maps::executable(pid).ok().filter(|mappings| !mappings.is_empty());
        if let (Some(life), Some(mappings)) = (self.lives.get_mut(&pid), mappings) {
            life.space.survey(&mut self.tools, pid, pid, &mappings);
        }
    }

    pub fn is_probed(&self, pid: Id) -> bool {
        self.lives.get(&pid).is_some_and(|life| matches!(life.space.probing, Probing::Uprobe(_)))
    }

    /// Plans the probes on a process's functions, which a pacer then lets in.
    pub fn probe(&mut self, pid: Id) {
        self.lives.entry(pid).and_modify(|life| life.space.clear());
        self.tools.collector.with_current(pid, |process| process.points.clear());
        self.survey(pid);
        self.use_uprobes(pid, "");
    }

    pub fn unprobe(&mut self, pid: Id) {
        self.lives.get_mut(&pid).into_iter().for_each(|life| life.space.disarm(&mut self.tools, None));
    }

    /// Forgets a process, all of whose records have been read. Returns what they told.
    pub fn stop_watching(&mut self, pid: Id) -> Option<Process> {
        self.unprobe(pid);
        self.tools.collector.lock().processes.remove(&pid).filter(|_| self.lives.remove(&pid).is_some())
    }

    /// Lets go of what was gathered for all processes together, so that memory stays flat.
    pub fn tidy(&mut self, analyses_too: bool) {
        (self.tools.assembly, self.tools.coverage) = Default::default();
        if analyses_too && let Ok(catalogue) = Catalogue::new(&self.tools.options) {
            self.tools.catalogue = catalogue;
        }
    }

    /// The profile of one process, with a segment for each window, and its scene in the last of them.
    pub fn sum_up(&mut self, pid: Id, windows: Vec<Window>, outcome: Outcome) -> Option<(Profile, Scene)> {
        let (start, end) = (windows.first()?.time.start, windows.last()?.time.end);
        (self.tools.assembly, self.tools.coverage) = (Assembly::default(), Coverage::default());
        let has_counts = windows.iter().any(|window| window.process.fold.functions() > 0);
        let mut last = None;
        for Window { mut process, time, unobserved } in windows {
            let outcome = if time.end == end { outcome } else { Outcome::Running };
            process.fold.modules().for_each(|module| self.tools.coverage.note(module, None));
            process.witness.scene.stack =
                process.take_place(outcome).map(|place| place.stack).unwrap_or_default();
            self.lives.insert(pid, Life { unobserved, ..Life::default() });
            let described = self.describe(pid, process, outcome);
            self.lives.remove(&pid);
            let Ended { mut segment, features, scene, .. } = described?;
            segment.start_ns = (time.start - start).as_nanos() as u64;
            segment.duration_ns = (time.end - time.start).as_nanos() as u64;
            last = Some((self.tools.assembly.add(segment, features), scene));
        }
        let ((subject, scene), mut profile) = (last?, self.take_profile(outcome, end - start));
        (profile.header.subject, profile.header.program) = (subject, scene.program.clone());
        profile.header.engine = if has_counts { Engine::Uprobe.to_string() } else { "none".into() };
        Some((profile, scene))
    }
}
