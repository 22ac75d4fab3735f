//! For each clue, the failures that have it and how many passing tests do.

use super::evidence::{ClueId, Deed, Evidence, FunctionId, Run};
use crate::{Record, Verdict};

/// The signals with which the processor stops a program where it went wrong.
const TRAPS: [i32; 5] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGTRAP];

/// With fewer passing tests than this, a clue that they lack means little.
pub const FEW_PASSES: usize = 5;

/// A place in [`Spectrum::failures`].
pub type FailureId = u32;

pub struct Failure<'a> {
    pub record: &'a Record,
    pub run: &'a Run,
}

pub struct Spectrum<'a> {
    pub evidence: &'a Evidence,
    pub failures: Vec<Failure<'a>>,
    /// How many passing tests have a profile.
    pub passes: usize,
    /// How many failures neither crashed nor hung, and so were failed by a harness.
    judged: usize,
    failing: Vec<Vec<FailureId>>,
    passing: Vec<u32>,
}

impl Failure<'_> {
    /// Whether the processor or a sanitizer stopped it where it went wrong.
    pub fn trapped(&self) -> bool {
        self.run.signal.is_some_and(|signal| TRAPS.contains(&signal))
            || !self.run.stack.is_empty() && self.record.output.contains("ERROR: AddressSanitizer")
    }

    /// Whether it was killed, by Navel or by a time limit of its own.
    pub fn hung(&self) -> bool {
        self.record.verdict == Verdict::TimedOut
            || matches!(self.run.signal, Some(libc::SIGKILL | libc::SIGTERM | libc::SIGALRM))
    }
}

impl<'a> Spectrum<'a> {
    pub fn new(
        evidence: &'a Evidence,
        failures: Vec<Failure<'a>>,
        passes: impl Iterator<Item = &'a Run>,
    ) -> Self {
        let (mut failing, mut passing) =
            (vec![Vec::new(); evidence.clues.len()], vec![0; evidence.clues.len()]);
        for (id, failure) in (0..).zip(&failures) {
            failure.run.clues.iter().for_each(|clue| failing[*clue as usize].push(id));
        }
        let passes: Vec<&Run> = passes.filter(|run| !run.clues.is_empty()).collect();
        passes.iter().flat_map(|run| &run.clues).for_each(|clue| passing[*clue as usize] += 1);
        let judged = failures.iter().filter(|failure| !failure.trapped() && !failure.hung()).count();
        Self { evidence, failures, passes: passes.len(), judged, failing, passing }
    }

    pub fn is_pythons(&self) -> bool {
        self.failures.iter().all(|failure| failure.record.id.is_pythons())
    }

    /// The clues that some failure has.
    pub fn clues(&self) -> impl Iterator<Item = ClueId> {
        (0..self.failing.len() as ClueId).filter(|clue| !self.failing(*clue).is_empty())
    }

    pub fn failure(&self, id: FailureId) -> &Failure<'a> {
        &self.failures[id as usize]
    }

    pub fn failing(&self, clue: ClueId) -> &[FailureId] {
        &self.failing[clue as usize]
    }

    pub fn passing(&self, clue: ClueId) -> usize {
        self.passing[clue as usize] as usize
    }

    /// The share of the tests with this clue that fail.
    pub fn precision(&self, clue: ClueId) -> f64 {
        let failing = self.failing(clue).len() as f64;
        failing / (failing + self.passing(clue) as f64).max(1.0)
    }

    /// Whether hardly a passing test has it.
    pub fn is_pure(&self, clue: ClueId) -> bool {
        self.precision(clue) >= 0.9
    }

    /// Whether it parts the passes from nearly all the failures that a harness has judged.
    pub fn is_universal(&self, clue: ClueId) -> bool {
        self.judged > 0 && self.is_pure(clue) && 10 * self.failing(clue).len() >= 9 * self.judged
    }

    /// Whether it is a tree or a path of a function that was under way at a failure, and so may only have been broken off.
    pub fn is_cut_short(&self, id: ClueId) -> bool {
        let (clue, first) = (self.evidence.clue(id), self.failing(id).first());
        matches!(clue.deed, Deed::Tree(_) | Deed::Path(_))
            && first.is_some_and(|failure| self.failure(*failure).run.stack.contains(&clue.function))
    }

    pub fn ran(&self, function: FunctionId) -> ClueId {
        self.evidence.functions[function as usize].ran
    }

    /// Whether most passing tests run it.
    pub fn is_ubiquitous(&self, function: FunctionId) -> bool {
        4 * self.passing(self.ran(function)) > 3 * self.passes
    }
}
