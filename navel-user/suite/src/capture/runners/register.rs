//! The tests that a runner has started. Each is stored once both its profile and its verdict are in.

use std::sync::mpsc::SyncSender;

use navel_profile::Outcome;
use navel_trace::{Part, PartId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::super::by_status;
use crate::record::Excerpt;
use crate::{Record, TestId, Verdict};

/// What goes to the thread that writes the folder. A record that comes without its part only has new output.
pub type Delivery = (PartId, Record, Option<Part>);

pub struct Register {
    tests: Vec<Test>,
    /// The tests that have a verdict in this round.
    pub done: FxHashSet<TestId>,
    /// Each test's latest run.
    latest: FxHashMap<TestId, PartId>,
    deliveries: SyncSender<Delivery>,
}

/// Who says whether a test passed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Judge {
    Status,
    Runner,
}

struct Test {
    id: TestId,
    judge: Judge,
    /// The exit status with which it says that it was skipped.
    skip_status: Option<i64>,
    verdict: Option<Verdict>,
    output: String,
    part: Option<Part>,
}

impl Register {
    pub fn new(done: FxHashSet<TestId>, deliveries: SyncSender<Delivery>) -> Self {
        Self { tests: Vec::new(), done, latest: FxHashMap::default(), deliveries }
    }

    pub fn begin(&mut self, id: TestId, judge: Judge) -> PartId {
        self.latest.insert(id.clone(), self.tests.len());
        self.tests.push(Test {
            id,
            judge,
            skip_status: None,
            verdict: None,
            output: String::new(),
            part: None,
        });
        self.tests.len() - 1
    }

    pub fn skips_with(&mut self, test: PartId, status: Option<i64>) {
        self.tests[test].skip_status = status;
    }

    pub fn find(&self, id: &TestId) -> Option<PartId> {
        self.latest.get(id).copied()
    }

    pub fn is_judged(&self, test: PartId) -> bool {
        self.tests[test].verdict.is_some()
    }

    /// The part of a test that still waits for its verdict.
    pub fn waiting(&self, test: PartId) -> Option<&Part> {
        self.tests[test].part.as_ref()
    }

    pub fn finished(&mut self, part: Part) {
        let (number, test) = (part.id, &mut self.tests[part.id]);
        if test.judge == Judge::Status {
            test.verdict = Some(by_status(&part));
        }
        if matches!(part.profile.header.outcome, Outcome::Exit(status) if test.skip_status == Some(status.into()))
        {
            test.verdict = Some(Verdict::Skipped);
        }
        test.part = Some(part);
        self.deliver(number);
    }

    /// The first verdict stands. Output may follow later.
    pub fn judge(&mut self, number: PartId, verdict: Verdict, output: &str) {
        let test = &mut self.tests[number];
        test.verdict.get_or_insert(verdict);
        if !output.is_empty() {
            test.output = Excerpt::of(output);
        }
        self.deliver(number);
    }

    fn deliver(&mut self, number: PartId) {
        let Test { id, verdict: Some(verdict), output, part, .. } = &mut self.tests[number] else { return };
        if part.is_some() {
            self.done.insert(id.clone());
        }
        let record =
            Record { id: id.clone(), verdict: *verdict, output: output.clone(), ..Record::default() };
        // The writer has stopped only after an error, which it reports itself.
        _ = self.deliveries.send((number, record, part.take()));
    }
}
