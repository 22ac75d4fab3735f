//! CTest. Its list says which process is which test, and its log says which passed.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use navel_trace::PartId;
use serde::Deserialize;

use super::harness::Lines;
use super::invocation::Invocation;
use super::register::{Judge, Register};
use crate::record::Excerpt;
use crate::{TestId, Verdict};

/// With these it builds or submits too, which asking for its list must not set off.
const OTHER_MODES: [&str; 8] =
    ["-S", "-SP", "--script", "-D", "--dashboard", "-T", "--test-action", "--build-and-test"];

pub struct CTest {
    pid: i32,
    /// `None` if it could not be asked, and each of its children is taken for a test.
    listed: Option<Vec<Listed>>,
    log: Option<File>,
    lines: Lines,
    /// The test that the log is telling of, and its output so far.
    logged: Option<(PartId, Excerpt)>,
    in_output: bool,
    /// Whether the next line says why the test passed.
    in_reason: bool,
}

#[derive(Deserialize)]
struct List {
    tests: Vec<Listed>,
}

#[derive(Deserialize)]
struct Listed {
    name: String,
    #[serde(default)]
    command: Vec<String>,
    #[serde(default)]
    properties: Vec<Property>,
    #[serde(skip)]
    runs: usize,
}

#[derive(Deserialize)]
struct Property {
    name: String,
    value: serde_json::Value,
}

fn id(name: &str) -> TestId {
    TestId { binary: String::new(), name: name.into() }
}

/// The arguments that make CTest run only the tests that are not done, by their numbers.
pub fn skipping(runner: &Invocation, register: &Register) -> Vec<OsString> {
    if runner.has("-I") || OTHER_MODES.iter().any(|mode| runner.has(mode)) {
        return Vec::new();
    }
    let list = runner.ask(&["-N"]);
    let tests = list.lines().filter_map(|line| line.split_once('#')?.1.split_once(": "));
    let rest: Vec<&str> =
        tests.filter(|(_, name)| !register.done.contains(&id(name))).map(|(number, _)| number).collect();
    vec!["-I".into(), format!("0,0,0,{}", rest.join(",")).into()]
}

impl Listed {
    /// A script's interpreter comes before the command.
    fn is(&self, process: &Invocation) -> bool {
        let mut words = process.argv.iter().rev();
        let holds = |property: &Property| match &*property.name {
            "WORKING_DIRECTORY" => {
                let folder = property.value.as_str().and_then(|folder| Path::new(folder).canonicalize().ok());
                folder.is_none_or(|folder| folder == process.cwd)
            }
            "ENVIRONMENT" => {
                let settings = property.value.as_array().into_iter().flatten();
                let mut settings = settings.filter_map(|setting| setting.as_str()?.split_once('='));
                settings.all(|(name, value)| process.variable(name).unwrap_or_default() == value)
            }
            _ => true,
        };
        !self.command.is_empty()
            && self.command.iter().rev().all(|word| words.next().is_some_and(|own| own == word.as_str()))
            && self.properties.iter().all(holds)
    }
}

impl CTest {
    pub fn new(pid: i32, invocation: &Invocation) -> Self {
        let list = (!OTHER_MODES.iter().any(|mode| invocation.has(mode)))
            .then(|| invocation.ask(&["--show-only=json-v1"]));
        let listed = list.and_then(|list| serde_json::from_str::<List>(&list).ok()).map(|list| list.tests);
        Self {
            pid,
            listed,
            log: None,
            lines: Lines::default(),
            logged: None,
            in_output: false,
            in_reason: false,
        }
    }

    /// The test that a child of CTest is.
    pub fn begin(&mut self, child: &Invocation, register: &mut Register) -> Option<PartId> {
        let Some(listed) = &mut self.listed else {
            return Some(register.begin(id(&child.argv.join(" ".as_ref()).to_string_lossy()), Judge::Status));
        };
        let test = listed.iter_mut().filter(|test| test.is(child)).min_by_key(|test| test.runs)?;
        test.runs += 1;
        let skip = test.properties.iter().find(|property| property.name == "SKIP_RETURN_CODE");
        let (id, skip_status) = (id(&test.name), skip.and_then(|property| property.value.as_i64()));
        self.log = self.log.take().or_else(|| open_log(self.pid));
        self.read_log(register);
        let test = register.begin(id, if self.log.is_some() { Judge::Runner } else { Judge::Status });
        register.skips_with(test, skip_status);
        Some(test)
    }

    /// Takes the verdicts that CTest has logged since the last call.
    pub fn read_log(&mut self, register: &mut Register) {
        let mut bytes = [0; 1 << 16];
        while let Some(length @ 1..) = self.log.as_mut().and_then(|log| log.read(&mut bytes).ok()) {
            self.lines.add(&bytes[..length]).iter().for_each(|line| self.hear(line, register));
        }
    }

    fn hear(&mut self, line: &str, register: &mut Register) {
        let Some((test, output)) = &mut self.logged else {
            let test = line.split_once(" Test: ").and_then(|(_, name)| register.find(&id(name)));
            return self.logged = test.map(|test| (test, Excerpt::default()));
        };
        if self.in_output {
            let last = line.strip_suffix("<end of output>");
            self.in_output = last.is_none();
            if !line.starts_with("----------") {
                output.add(format!("{}\n", last.unwrap_or(line)).as_bytes());
            }
        } else if line == "Test Pass Reason:" {
            self.in_reason = true;
        } else if self.in_reason || line.starts_with("Test Pass") || line.starts_with("Test Fail") {
            let verdict = match std::mem::take(&mut self.in_reason) {
                true if line.starts_with("Skip regular expression") => Verdict::Skipped,
                false if line.starts_with("Test Fail") => Verdict::Failed,
                _ => Verdict::Passed,
            };
            register.judge(*test, verdict, output.text().trim());
            self.logged = None;
        } else {
            self.in_output = line == "Output:";
        }
    }
}

/// Presets and options move the log, so it is found among CTest's open files.
fn open_log(pid: i32) -> Option<File> {
    let mut open = fs::read_dir(format!("/proc/{pid}/fd"))
        .ok()?
        .filter_map(|entry| fs::read_link(entry.ok()?.path()).ok());
    File::open(open.find(|path| {
        path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("LastTest.log"))
    })?)
    .ok()
}
