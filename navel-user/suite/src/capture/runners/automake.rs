//! Automake's `make check`, which runs each test under a driver that leaves a log and a file of results.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::gtest::GoogleTest;
use super::invocation::Invocation;
use crate::record::Excerpt;
use crate::{TestId, Verdict};

/// `test-driver`, `tap-driver.sh`, or a project's own with the same options.
pub struct Driver {
    pub test: TestId,
    log: PathBuf,
    results: PathBuf,
}

impl Driver {
    /// The driver of a GoogleTest program doesn't count, since that program's own tests say more.
    pub fn of(process: &Invocation) -> Option<Self> {
        let after = |option: &str| process.arguments().skip_while(|word| *word != option).nth(1);
        let file = |option: &str| after(option).map(|path| process.cwd.join(path));
        let driver = Self {
            test: TestId {
                name: after("--test-name")?.to_string_lossy().into(),
                binary: process.cwd.file_name().unwrap_or_default().to_string_lossy().into(),
            },
            log: file("--log-file")?,
            results: file("--trs-file")?,
        };
        (!GoogleTest::recognises(&file("--")?)).then_some(driver)
    }

    /// The verdict and the test's output, once the driver has ended.
    pub fn outcome(&self) -> (Verdict, String) {
        let results = fs::read_to_string(&self.results).unwrap_or_default();
        let verdicts = results.lines().filter_map(|line| line.strip_prefix(":test-result:"));
        let verdict = |result: &str| match result.split_whitespace().next() {
            Some("PASS" | "XFAIL") => Verdict::Passed,
            Some("SKIP") => Verdict::Skipped,
            _ => Verdict::Failed,
        };
        let verdicts: Vec<Verdict> = verdicts.map(verdict).collect();
        if verdicts.is_empty() || verdicts.contains(&Verdict::Failed) {
            (Verdict::Failed, excerpt(&self.log).unwrap_or_default())
        } else if verdicts.contains(&Verdict::Passed) {
            (Verdict::Passed, String::new())
        } else {
            (Verdict::Skipped, String::new())
        }
    }
}

/// The log, less the line with which the driver closes it.
fn excerpt(log: &Path) -> io::Result<String> {
    let mut excerpt = Excerpt::default();
    io::copy(&mut File::open(log)?, &mut excerpt)?;
    let text = excerpt.text();
    let own = text.trim_end().rsplit_once('\n').filter(|(_, last)| last.contains(" (exit status: "));
    Ok(own.map_or(&*text, |(own, _)| own).into())
}
