//! Wrapping a test runner: it runs as it would alone, and its tests are recognised as they start.
//!
//! When a test takes its framework's process down, the tests after it are run afterwards, in silence.

mod automake;
mod ctest;
mod gtest;
mod harness;
mod invocation;
mod libtest;
mod nextest;
mod pytest;
mod register;

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver, SyncSender};

use navel_profile::Outcome;
use navel_trace::{Cue, Divided, Divider, Part, PartId, Series, Treatment};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{CrashLog, Settings, focus};
use crate::{Error, Journal, Record, TestId};
use automake::Driver;
use ctest::CTest;
use gtest::GoogleTest;
use harness::Harness;
use invocation::Invocation;
use libtest::LibTest;
use pytest::{Plugin, Pytest};
use register::{Delivery, Judge, Register};

/// What a runner may start before its tests, and which starts none itself.
const COMPILERS: [&str; 4] = ["rustc", "rustdoc", "cc1", "cc1plus"];
/// How many finished tests may wait for the disk.
const BACKLOG: usize = 64;

pub struct Runner<'a> {
    pub words: &'a [OsString],
    pub repeat: usize,
    /// Whether its standard output goes to standard error, to leave room for JSON.
    pub diverted: bool,
    pub crashes: CrashLog,
}

/// How the runner ended.
pub struct Wrapped {
    pub outcome: Outcome,
    pub interrupted: bool,
    pub not_started: Option<io::Error>,
    /// How many tests ran afterwards, because the runner never got to them.
    pub rescued: usize,
    /// Whether a pytest ran unseen, because something had replaced its `PYTHONPATH`.
    pub missed_pytest: bool,
}

#[derive(Clone, Copy)]
enum Framework {
    LibTest,
    GoogleTest,
}

/// One pass over the suite.
struct Round {
    register: Register,
    frameworks: FxHashMap<PathBuf, Option<Framework>>,
    harnesses: Vec<Box<dyn Harness>>,
    /// Each watched process's place in `harnesses`.
    watched: FxHashMap<i32, usize>,
    ctests: FxHashMap<i32, CTest>,
    drivers: FxHashMap<PartId, Driver>,
    /// Whether a pytest started that could not find the plug-in.
    missed_pytest: bool,
}

impl Runner<'_> {
    /// Call it before starting any thread.
    pub fn run(&self, settings: &Settings, journal: &mut Journal) -> Result<Wrapped, Error> {
        let (mut series, plugin) = (settings.series(false)?, Plugin::write()?);
        let done = |round| {
            journal
                .records()
                .filter(|record| record.attempt == round)
                .map(|record| record.id.clone())
                .collect()
        };
        let rounds: Vec<FxHashSet<TestId>> = (0..self.repeat).map(done).collect();
        let mut first: Option<Wrapped> = None;
        for done in rounds {
            let (deliveries, delivered) = mpsc::sync_channel(BACKLOG);
            let wrapped = std::thread::scope(|scope| {
                let writer = scope.spawn(|| store(delivered, settings, journal, self.crashes));
                let wrapped = self.round(&mut series, &plugin, Round::new(done, deliveries), first.is_some());
                writer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).and(wrapped)
            })?;
            if wrapped.interrupted || wrapped.not_started.is_some() {
                return Ok(wrapped);
            }
            first.get_or_insert(wrapped);
        }
        first.ok_or(Error::Interrupted)
    }

    fn round(
        &self,
        series: &mut Series,
        plugin: &Plugin,
        mut round: Round,
        is_silent: bool,
    ) -> Result<Wrapped, Error> {
        let resumes = !round.register.done.is_empty();
        let mut command = self.command(&round.register);
        plugin.load_in(&mut command);
        if is_silent {
            silence(&mut command);
        } else if self.diverted {
            command.stdout(io::stderr());
        }
        plugin.leave_out(&round.register)?;
        let Divided { outcome, mut interrupted, not_started, .. } = series.run(command, &mut round)?;
        let mut cut_short = round.settle(resumes);
        let by_runner = round.register.done.len();
        while let Some(harness) = cut_short.pop().filter(|_| !interrupted) {
            let before = round.register.done.len();
            let Some(mut command) = harness.rest(&round.register) else { continue };
            plugin.leave_out(&round.register)?;
            silence(&mut command);
            interrupted = series.run(command, &mut round)?.interrupted;
            round.settle(false);
            cut_short.extend((round.register.done.len() > before).then_some(harness));
        }
        let (rescued, missed_pytest) = (round.register.done.len() - by_runner, round.missed_pytest);
        Ok(Wrapped { outcome, interrupted, not_started, rescued, missed_pytest })
    }

    /// The runner, told in its own way to skip the tests that are done.
    fn command(&self, register: &Register) -> Command {
        let (runner, done) = (Invocation::here(self.words), register.done.iter());
        let mut command = Command::new(&runner.executable);
        command.args(runner.arguments());
        match &*runner.program() {
            _ if register.done.is_empty() => &mut command,
            "ctest" => command.args(ctest::skipping(&runner, register)),
            "cargo" | "cargo-nextest" if runner.has("nextest") => {
                command.args(nextest::skipping(&runner, done))
            }
            "cargo" => command.args(libtest::skipping(&runner, done)),
            _ if GoogleTest::recognises(&runner.executable) => {
                return GoogleTest::new(runner).rest(register).unwrap_or(command);
            }
            _ => &mut command,
        };
        command
    }
}

fn silence(command: &mut Command) {
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
}

/// Writes each test's profile and its line in the journal.
fn store(
    delivered: Receiver<Delivery>,
    settings: &Settings,
    journal: &mut Journal,
    crashes: CrashLog,
) -> Result<(), Error> {
    let mut stored: FxHashMap<PartId, Record> = FxHashMap::default();
    for (test, mut record, part) in delivered {
        if let Some(part) = part {
            record.attempt = journal.next_attempt(&record.id);
            settings.keep(&mut record, part, crashes)?;
            journal.add(stored.entry(test).or_insert(record).clone())?;
        } else if let Some(known) =
            stored.get_mut(&test).filter(|known| known.verdict.failed() && known.output != record.output)
        {
            known.output = record.output;
            journal.add(known.clone())?;
        }
    }
    Ok(())
}

impl Round {
    fn new(done: FxHashSet<TestId>, deliveries: SyncSender<Delivery>) -> Self {
        let (frameworks, harnesses, watched, ctests, drivers, missed_pytest) = Default::default();
        let register = Register::new(done, deliveries);
        Self { register, frameworks, harnesses, watched, ctests, drivers, missed_pytest }
    }

    /// Takes the last verdicts of a command that has ended. Returns the harnesses that may have tests left.
    fn settle(&mut self, all: bool) -> Vec<Box<dyn Harness>> {
        self.ctests.drain().for_each(|(_, mut ctest)| ctest.read_log(&mut self.register));
        self.watched.clear();
        self.harnesses.retain_mut(|harness| harness.settle(&mut self.register) || all);
        std::mem::take(&mut self.harnesses)
    }

    fn harness(&mut self, process: Invocation) -> Option<Box<dyn Harness>> {
        if focus::is_python(&process.executable) {
            self.missed_pytest |= pytest::lacks_plugin(&process);
            return Some(Box::new(Pytest::new(process)));
        }
        let framework = self.frameworks.entry(process.executable.clone()).or_insert_with_key(|executable| {
            let libtest = LibTest::recognises(executable).then_some(Framework::LibTest);
            libtest.or_else(|| GoogleTest::recognises(executable).then_some(Framework::GoogleTest))
        });
        match framework.filter(|_| !process.has("--list") && !process.has("--gtest_list_tests"))? {
            Framework::LibTest => Some(Box::new(LibTest::new(process))),
            Framework::GoogleTest => Some(Box::new(GoogleTest::new(process))),
        }
    }
}

impl Divider for Round {
    fn started(&mut self, pid: i32, parent: Option<i32>) -> Treatment {
        self.watched.remove(&pid);
        let Some(process) = Invocation::of(pid) else { return Treatment::Follow };
        let program = process.program();
        if let Some(ctest) = parent.and_then(|parent| self.ctests.get_mut(&parent)) {
            return ctest.begin(&process, &mut self.register).map_or(Treatment::Follow, Treatment::Part);
        }
        if let Some(driver) = Driver::of(&process) {
            let test = self.register.begin(driver.test.clone(), Judge::Runner);
            self.drivers.insert(test, driver);
            return Treatment::Part(test);
        }
        match &*program {
            _ if COMPILERS.contains(&&*program) => return Treatment::Leave,
            "cargo" | "cargo-nextest" | "rustup" | "navel" => {}
            "ctest" => _ = self.ctests.insert(pid, CTest::new(pid, &process)),
            _ if process.variable("NEXTEST_RUN_ID").is_some() && process.has("--exact") => {
                let test = nextest::test(&process).map(|test| self.register.begin(test, Judge::Status));
                return test.map_or(Treatment::Follow, Treatment::Part);
            }
            _ => {
                let Some(harness) = self.harness(process) else { return Treatment::Follow };
                self.watched.insert(pid, self.harnesses.len());
                self.harnesses.push(harness);
                return Treatment::Watch;
            }
        }
        Treatment::Follow
    }

    fn spawned(&mut self, pid: i32) -> Option<PartId> {
        self.harnesses[*self.watched.get(&pid)?].spawned(&mut self.register)
    }

    fn wrote(&mut self, pid: i32, descriptor: i32, bytes: &[u8]) -> Vec<Cue> {
        let harness = self.watched.get(&pid).map(|place| &mut self.harnesses[*place]);
        harness.map(|harness| harness.wrote(descriptor, bytes, &mut self.register)).unwrap_or_default()
    }

    fn finished(&mut self, part: Part) {
        if let Some((verdict, output)) = self.drivers.remove(&part.id).map(|driver| driver.outcome()) {
            self.register.judge(part.id, verdict, &output);
        }
        self.register.finished(part);
    }
}
