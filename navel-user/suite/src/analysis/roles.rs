//! Telling the code that notices and reports a failure from the code that may have caused it.
//!
//! A harness's failure branch is in every failing run and in no passing one, so by the counts
//! alone it would be the one cause of everything.

use rustc_hash::FxHashSet;

use super::evidence::{ClueId, Deed, Function, FunctionId};
use super::spectrum::{FEW_PASSES, Failure, FailureId, Spectrum};
use crate::capture::focus::starts_panic;

/// Words that only a harness has in its functions' names.
const HARNESS_WORDS: [&str; 7] = ["test", "tests", "assert", "unity", "doctest", "munit", "cmocka"];
/// Words that a harness may have, and so may the code under test.
const REPORTING_WORDS: [&str; 12] = [
    "check", "expect", "verify", "fail", "failed", "failure", "fatal", "die", "abort", "panic", "report",
    "error",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// Code under test.
    Subject,
    /// It may be under test, and it is where some failures are first reported.
    Asserter,
    /// It behaves as if it ran the tests or judged them.
    Judge,
    /// Its name says that it does.
    Harness,
    /// It only tells of a failure that its caller found.
    Messenger,
}

pub struct Roles {
    roles: Vec<Role>,
    /// For each failure, the function in which it crashed or was found.
    sites: Vec<Option<FunctionId>>,
}

/// The calls that failing runs made, as the clue, the caller and the callee.
type Calls = [(ClueId, FunctionId, FunctionId)];

impl Roles {
    pub fn new(spectrum: &Spectrum) -> Self {
        let evidence = spectrum.evidence;
        let call = |id| match evidence.clue(id).deed {
            Deed::Called(callee) => Some((id, evidence.clue(id).function, callee)),
            _ => None,
        };
        let calls: Vec<_> = spectrum.clues().filter_map(call).collect();
        let mut roles = Self::by_name(spectrum);
        roles.find_messengers(spectrum, &calls);
        // Python's harness is in Python.
        if !spectrum.is_pythons() {
            roles.find_drivers(spectrum, &calls);
        }
        roles.find_sites(spectrum, &calls);
        roles
    }

    /// Only what the functions' names give away.
    pub fn by_name(spectrum: &Spectrum) -> Self {
        let tests: FxHashSet<&str> =
            spectrum.failures.iter().map(|failure| &*failure.record.id.name).collect();
        let is_python = spectrum.is_pythons();
        let by_name = |function: &Function| match () {
            () if function.is_speaker || function.name.ends_with("as core::fmt::Debug>::fmt") => {
                Role::Messenger
            }
            () if is_harness(&function.name, &tests) => Role::Harness,
            // Python's assertions describe the objects that they compared.
            () if is_python && has_word(&function.name, &["repr"]) => Role::Harness,
            () => Role::Subject,
        };
        let roles = spectrum.evidence.functions.iter().map(by_name).collect();
        Self { roles, sites: vec![None; spectrum.failures.len()] }
    }

    pub fn of(&self, function: FunctionId) -> Role {
        self.roles[function as usize]
    }

    /// Where a failure crashed or was found, unless that is in the harness.
    pub fn site(&self, failure: FailureId) -> Option<FunctionId> {
        self.sites[failure as usize].filter(|site| self.of(*site) < Role::Judge)
    }

    fn raise(&mut self, function: FunctionId, role: Role) {
        self.roles[function as usize] = self.of(function).max(role);
    }

    /// A messenger runs only in failures and speaks, and it decides nothing, serves many or is named for it.
    fn find_messengers(&mut self, spectrum: &Spectrum, calls: &Calls) {
        let evidence = spectrum.evidence;
        let mut callers = vec![0; evidence.functions.len()];
        calls.iter().for_each(|(_, _, callee)| callers[*callee as usize] += 1);
        let branches = spectrum
            .clues()
            .map(|id| evidence.clue(id))
            .filter(|clue| matches!(clue.deed, Deed::Branched(..)));
        let deciders: FxHashSet<FunctionId> = branches.map(|clue| clue.function).collect();
        // Twice, for a messenger that speaks through another.
        for _ in 0..2 {
            let works = calls.iter().filter(|(_, _, callee)| self.of(*callee) != Role::Messenger);
            let workers: FxHashSet<FunctionId> = works.map(|(_, caller, _)| *caller).collect();
            for &(_, caller, callee) in calls {
                let is_plain = !deciders.contains(&caller) && !workers.contains(&caller);
                let is_meant =
                    self.of(caller) == Role::Harness || has_word(evidence.name(caller), &REPORTING_WORDS);
                if self.of(callee) == Role::Messenger
                    && spectrum.is_pure(spectrum.ran(caller))
                    && (is_plain || is_meant || callers[caller as usize] > 1)
                {
                    self.raise(caller, Role::Messenger);
                }
            }
        }
        // With few passes, nearly all the code under test runs only in failures.
        if spectrum.passes < FEW_PASSES {
            return;
        }
        // Whatever only messengers call is one too, as to print a backtrace.
        loop {
            let outside = calls
                .iter()
                .filter(|(_, caller, callee)| self.of(*caller) != Role::Messenger && caller != callee);
            let serves_others: FxHashSet<FunctionId> = outside.map(|(_, _, callee)| *callee).collect();
            let is_new =
                |callee: &FunctionId| self.of(*callee) != Role::Messenger && !serves_others.contains(callee);
            let called = calls
                .iter()
                .filter(|(_, caller, _)| self.of(*caller) == Role::Messenger)
                .map(|(_, _, callee)| *callee);
            let found: Vec<FunctionId> =
                called.filter(is_new).filter(|callee| spectrum.is_pure(spectrum.ran(*callee))).collect();
            if found.is_empty() {
                return;
            }
            found.into_iter().for_each(|callee| self.raise(callee, Role::Messenger));
        }
    }

    /// A function that only prints of a failure and goes on says little of the cause, so it is no site.
    fn find_sites(&mut self, spectrum: &Spectrum, calls: &Calls) {
        let mut told: Vec<(FunctionId, bool)> = Vec::new();
        for &(clue, caller, callee) in calls {
            if self.of(callee) == Role::Messenger
                && self.of(caller) != Role::Messenger
                && spectrum.is_pure(clue)
            {
                let name = spectrum.evidence.name(callee);
                told.push((caller, unwinds(name)));
                let gives_up = unwinds(name) || has_word(name, &["exit", "die", "fatal"]);
                for failure in spectrum.failing(clue).iter().filter(|_| gives_up) {
                    let site = &mut self.sites[*failure as usize];
                    *site =
                        site.iter().copied().chain([caller]).min_by_key(|site| self.roles[*site as usize]);
                }
            }
        }
        for (id, failure) in spectrum
            .failures
            .iter()
            .enumerate()
            .filter(|(_, failure)| failure.run.signal.is_some() || failure.trapped())
        {
            let innermost =
                failure.run.stack.iter().copied().find(|function| self.of(*function) != Role::Messenger);
            self.sites[id] = innermost.filter(|_| !failure.hung());
            told.extend(self.sites[id].filter(|_| !failure.trapped()).map(|site| (site, true)));
        }
        let of_harness =
            calls.iter().filter(|(_, caller, _)| matches!(self.of(*caller), Role::Judge | Role::Harness));
        let serves_harness: FxHashSet<FunctionId> = of_harness.map(|(_, _, callee)| *callee).collect();
        // One that every test runs, and that reports in an orderly way, is there to judge.
        let stops: FxHashSet<FunctionId> =
            told.iter().filter(|(_, is_abrupt)| *is_abrupt).map(|(function, _)| *function).collect();
        for (function, _) in told {
            let judges = spectrum.is_ubiquitous(function)
                && (serves_harness.contains(&function) || !stops.contains(&function));
            self.raise(function, if judges { Role::Judge } else { Role::Asserter });
        }
    }

    /// Whether a judge fails no tests but these, and so may be no judge at all.
    pub fn judges_only(&self, function: FunctionId, members: &[FailureId], spectrum: &Spectrum) -> bool {
        let is_site = |id: &FailureId| self.sites[*id as usize] == Some(function);
        let all = (0..spectrum.failures.len() as FailureId).filter(|id| !spectrum.failure(*id).trapped());
        let judged = if members.iter().any(is_site) { all.filter(is_site).count() } else { all.count() };
        10 * members.len() >= 9 * judged
    }

    /// Finds the harness that says nothing: what nothing calls, and what parts all failures from all passes at the very end.
    fn find_drivers(&mut self, spectrum: &Spectrum, calls: &Calls) {
        let evidence = spectrum.evidence;
        let called: FxHashSet<FunctionId> = calls.iter().map(|(_, _, callee)| *callee).collect();
        let judged: Vec<&Failure> =
            spectrum.failures.iter().filter(|failure| !failure.trapped() && !failure.hung()).collect();
        let is_universal = |clue: &ClueId| spectrum.is_universal(*clue);
        // What runs in the same way in every test, as destructors do, doesn't count as running last.
        let varies = |clue: &ClueId| {
            spectrum.passing(*clue) < spectrum.passes || spectrum.failing(*clue).len() < judged.len()
        };
        let varying: FxHashSet<FunctionId> =
            spectrum.clues().filter(varies).map(|clue| evidence.clue(clue).function).collect();
        let universal: FxHashSet<FunctionId> =
            spectrum.clues().filter(is_universal).map(|clue| evidence.clue(clue).function).collect();
        let all_unwind = spectrum
            .clues()
            .filter(is_universal)
            .any(|clue| unwinds(evidence.name(evidence.clue(clue).function)));
        for function in universal {
            let callees: FxHashSet<FunctionId> =
                calls.iter().filter(|call| call.1 == function).map(|call| call.2).collect();
            let comes_last = |failure: &&&Failure| {
                let last = failure
                    .run
                    .recent
                    .iter()
                    .find(|last| varying.contains(last) && self.of(**last) != Role::Messenger);
                failure.run.stack.contains(&function)
                    || last.is_some_and(|last| *last == function || callees.contains(last))
            };
            let is_last = 2 * judged.iter().filter(comes_last).count() > judged.len();
            let is_meant = has_word(evidence.name(function), &REPORTING_WORDS);
            let serves_all = spectrum.is_ubiquitous(function) || spectrum.is_pure(spectrum.ran(function));
            // A panic runs through hundreds of functions, which in a stripped program nothing else gives away.
            let may_unwind = all_unwind && evidence.name(function).starts_with('~');
            if may_unwind || serves_all && (is_last || is_meant || !called.contains(&function)) {
                self.raise(function, Role::Judge);
            }
        }
    }
}

/// Whether it starts a panic or an exception.
fn unwinds(name: &str) -> bool {
    starts_panic(name) || name.starts_with("_Unwind_")
}

fn is_harness(name: &str, tests: &FxHashSet<&str>) -> bool {
    let outer = name.trim_end_matches("::{{closure}}");
    let is_test = outer.split_once("::").is_some_and(|(_, path)| tests.contains(path));
    name == "main" || is_test || has_word(name, &HARNESS_WORDS)
}

/// Whether one of `words` is in a name, in snake case or camel case. Its parameters don't count.
fn has_word(name: &str, words: &[&str]) -> bool {
    let name = name.split('(').next().unwrap_or(name).as_bytes();
    let mut own = name.chunk_by(|one, next| {
        one.is_ascii_alphabetic()
            && (next.is_ascii_lowercase() || one.is_ascii_uppercase() && next.is_ascii_uppercase())
    });
    own.any(|own| words.iter().any(|word| word.as_bytes().eq_ignore_ascii_case(own)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn knows_a_harness_by_its_words() {
        let tests = FxHashSet::from_iter(["parses_floats"]);
        for name in [
            "test_parse",
            "Json_Floats_Test::TestBody()",
            "UnityFail",
            "json::tests::roundtrip",
            "it::parses_floats",
        ] {
            assert!(is_harness(name, &tests), "{name}");
        }
        for name in ["latest_version", "attest", "parse(Test const&)", "json::parses_floats_fast"] {
            assert!(!is_harness(name, &tests), "{name}");
        }
    }
}
