//! From the profiles in a folder to a report: the groups, their suspects, and the flaky tests.

mod cover;
mod evidence;
mod grouping;
mod roles;
mod spectrum;
mod suspects;
mod wording;

use std::hash::Hash;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::report::{Flaky, Group, Report, Status, Test};
use crate::{Folder, Record, Sources, Verdict, coverage};
use evidence::{Evidence, Run};
use roles::Roles;
use spectrum::{Failure, FailureId, Spectrum};
use wording::Wording;

const SUSPECTS: usize = 10;
const TREES: usize = 3;
const DIFFERENCES: usize = 5;

/// The runs of one test.
struct Attempts<'a> {
    name: String,
    runs: Vec<(&'a Record, &'a Run)>,
}

/// Returns the report, and the coverage in lcov's format. `records` are in the order of their tests.
pub fn analyse(folder: &Folder, records: &[&Record], sources: &Sources) -> (Report, String) {
    let evidence = Evidence::read(folder, records);
    let tests = by_test(records, &evidence);
    let having = |status| tests.iter().filter(move |test| test.status() == status);
    let failed: Vec<&Attempts> = having(Status::Failed).chain(having(Status::TimedOut)).collect();
    let failures = failed.iter().map(|test| test.telling()).map(|(record, run)| Failure { record, run });
    let spectrum =
        Spectrum::new(&evidence, failures.collect(), having(Status::Passed).map(|test| test.telling().1));
    let (roles, wording) = (Roles::new(&spectrum), Wording::new(&evidence, sources));
    let describe = |(members, id): (Vec<FailureId>, usize)| {
        let names = |id: &FailureId| failed[*id as usize].name.clone();
        let ranking = suspects::rank(&members, &spectrum, &roles);
        let size =
            |id: &&FailureId| (spectrum.failure(**id).run.clues.is_empty(), spectrum.failure(**id).run.work);
        let example = members.iter().min_by_key(size).unwrap_or(&members[0]);
        let failure = spectrum.failure(*example);
        let wanted = if grouping::lacks_name(failure) { 0 } else { SUSPECTS };
        let functions = wording.suspects(&ranking, &spectrum, wanted);
        Group {
            id,
            tests: members.iter().map(names).collect(),
            suspects: functions.iter().map(|suspect| suspect.function.clone()).collect(),
            example: names(example),
            ending: wording::ending(failure),
            message: wording::saying(&failure.record.output),
            functions,
            trees: ranking.trees.iter().take(TREES).map(|tree| wording.suspect(tree, &spectrum)).collect(),
            ..Group::default()
        }
    };
    let groups: Vec<Group> = grouping::group(&spectrum, &roles).into_iter().zip(1..).map(describe).collect();
    let group_of: FxHashMap<&str, usize> =
        groups.iter().flat_map(|group| group.tests.iter().map(|test| (&**test, group.id))).collect();
    let (coverage, lcov) = coverage::measure(sources, &evidence.builds, &evidence.calls);
    let report = Report {
        tests: tests
            .iter()
            .map(|test| test.describe(&evidence, group_of.get(&*test.name).copied()))
            .collect(),
        flaky: having(Status::Flaky).map(|test| test.contrast(&evidence, &wording)).collect(),
        groups,
        coverage,
        unprofiled: tests
            .iter()
            .filter(|test| test.status().failed() && test.telling().1.clues.is_empty())
            .count(),
        lost_events: evidence.lost_events,
        gaps: evidence.gaps.iter().cloned().collect(),
        ..Report::default()
    };
    (report, lcov)
}

/// A test's name gets its binary's in front only if another binary has a test of that name.
fn by_test<'a>(records: &[&'a Record], evidence: &'a Evidence) -> Vec<Attempts<'a>> {
    let runs: Vec<(&Record, &Run)> = records.iter().copied().zip(&evidence.runs).collect();
    let tests = runs.chunk_by(|one, next| one.0.id == next.0.id);
    let mut namesakes: FxHashMap<&str, usize> = FxHashMap::default();
    tests.clone().for_each(|runs| *namesakes.entry(&runs[0].0.id.name).or_default() += 1);
    let attempts = |runs: &[(&'a Record, &'a Run)]| {
        let id = &runs[0].0.id;
        let name =
            if namesakes[&*id.name] > 1 { format!("{} {}", id.binary, id.name) } else { id.name.clone() };
        Attempts { name, runs: runs.into() }
    };
    tests.map(attempts).collect()
}

impl<'a> Attempts<'a> {
    /// Its first failure, or else its first run.
    fn telling(&self) -> (&'a Record, &'a Run) {
        *self.runs.iter().find(|(record, _)| record.verdict.failed()).unwrap_or(&self.runs[0])
    }

    fn status(&self) -> Status {
        let ever_passed = self.runs.iter().any(|(record, _)| record.verdict == Verdict::Passed);
        match self.telling().0.verdict {
            Verdict::Passed => Status::Passed,
            Verdict::Skipped => Status::Skipped,
            _ if ever_passed => Status::Flaky,
            Verdict::Failed => Status::Failed,
            Verdict::TimedOut => Status::TimedOut,
        }
    }

    fn describe(&self, evidence: &Evidence, group: Option<usize>) -> Test {
        let ((record, run), status) = (self.telling(), self.status());
        Test {
            name: self.name.clone(),
            passed: !status.failed(),
            status,
            group,
            binary: record.id.binary.clone(),
            seconds: record.seconds,
            work: run.work,
            work_capped: run.is_capped,
            busiest: run.busiest.map(|function| evidence.name(function).into()),
            leftovers: record.leftovers,
            profile: Folder::profile_name(record),
            output: record.output.clone(),
        }
    }

    /// What a flaky test does only when it fails, and only when it passes.
    fn contrast(&self, evidence: &Evidence, wording: &Wording) -> Flaky {
        let side =
            |failed: bool| self.runs.iter().filter(move |(record, _)| record.verdict.failed() == failed);
        let only_when = |failed: bool| {
            let failures = side(failed).map(|&(record, run)| Failure { record, run }).collect();
            let spectrum = Spectrum::new(evidence, failures, side(!failed).map(|(_, run)| *run));
            let all: Vec<FailureId> = (0..spectrum.failures.len() as FailureId).collect();
            let ranking = suspects::rank(&all, &spectrum, &Roles::by_name(&spectrum));
            let mut differences = wording.suspects(&ranking, &spectrum, DIFFERENCES);
            differences.retain(|suspect| suspect.passing == 0 && 2 * suspect.failing > all.len());
            differences
        };
        let (name, failures, passes) = (self.name.clone(), side(true).count(), side(false).count());
        Flaky { name, failures, passes, when_failing: only_when(true), when_passing: only_when(false) }
    }
}

/// The share of what is in either set that is in both. Two empty sets are alike.
pub fn jaccard<T: Eq + Hash>(one: &FxHashSet<T>, other: &FxHashSet<T>) -> f64 {
    let both = one.intersection(other).count();
    let either = one.len() + other.len() - both;
    if either == 0 { 1.0 } else { both as f64 / either as f64 }
}
