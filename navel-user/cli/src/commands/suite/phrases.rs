//! A report in words, which the terminal, Markdown, JUnit and the page each lay out in their own way.

use std::path::{Path, PathBuf};

use navel_suite::report::{Group, Report, Status, Suspect};
use serde::Serialize;

use crate::view::figures::{number, percent, plural};

/// After these, a suspect is shown only if its evidence is commoner in the group than among the passes.
const ALWAYS_SHOWN: usize = 3;

#[derive(Serialize)]
pub struct Summary<'a> {
    pub headline: String,
    pub groups: Vec<Finding<'a>>,
    pub flaky: Vec<Finding<'a>>,
    pub gone: Vec<String>,
    /// Each test's name, and how it grew.
    pub more_work: Vec<(&'a str, String)>,
    pub coverage: String,
    pub warnings: Vec<String>,
}

/// A group, or a flaky test.
#[derive(Default, Serialize)]
pub struct Finding<'a> {
    pub title: String,
    pub is_new: bool,
    pub example: &'a str,
    pub message: &'a str,
    pub output: &'a str,
    pub tests: &'a [String],
    pub suspects: Vec<Lead>,
    pub trees: Vec<Lead>,
}

#[derive(Serialize)]
pub struct Lead {
    pub function: String,
    pub place: String,
    pub evidence: String,
    /// In how many failing and how many passing runs that is so.
    pub counts: String,
}

impl<'a> Summary<'a> {
    pub fn of(report: &'a Report) -> Self {
        let with = |status| report.tests.iter().filter(|test| test.status == status).count();
        let (passed, failed) = (with(Status::Passed), with(Status::Failed) + with(Status::TimedOut));
        let mut headline =
            format!("{}: {} passed", plural(report.tests.len(), "test"), number(passed as u64));
        for (how_many, word) in
            [(with(Status::Skipped), "skipped"), (with(Status::Flaky), "flaky"), (failed, "failed")]
        {
            headline.extend((how_many > 0).then(|| format!(", {} {word}", number(how_many as u64))));
        }
        headline.extend((failed > 0).then(|| format!(" in {}", plural(report.groups.len(), "group"))));
        let outputs: rustc_hash::FxHashMap<&str, &str> =
            report.tests.iter().map(|test| (&*test.name, &*test.output)).collect();
        let finding = |group: &'a Group| {
            let leads = |suspects: &[Suspect]| {
                let stands_out = |(place, suspect): &(usize, &Suspect)| {
                    *place < ALWAYS_SHOWN || suspect.failing * passed > suspect.passing * group.tests.len()
                };
                let shown = suspects.iter().enumerate().filter(stands_out);
                shown.map(|(_, suspect)| lead(suspect, group.tests.len(), passed)).collect()
            };
            Finding {
                title: format!("Group {}: {}", group.id, title(group)),
                is_new: group.known == Some(false),
                example: &group.example,
                message: &group.message,
                output: outputs.get(&*group.example).unwrap_or(&""),
                tests: &group.tests,
                suspects: leads(&group.functions),
                trees: leads(&group.trees),
            }
        };
        let growth = report.more_work.iter().map(|grown| {
            let busiest = grown.busiest.as_ref().map(|name| format!(", most in {name}")).unwrap_or_default();
            (
                &*grown.name,
                format!("{:.1}× the {}{busiest}", grown.factor, if grown.in_time { "time" } else { "work" }),
            )
        });
        let (called, functions) = (report.coverage.called, report.coverage.functions);
        let share = percent(called as f64 / functions.max(1) as f64);
        Self {
            headline,
            groups: report.groups.iter().map(finding).collect(),
            flaky: report.flaky.iter().map(flaky).collect(),
            gone: report.gone.iter().map(gone).collect(),
            more_work: growth.collect(),
            coverage: format!("{} of {} ran ({share})", number(called as u64), plural(functions, "function")),
            warnings: warnings(report, passed),
        }
    }
}

fn title(group: &Group) -> String {
    let novelty = group.known.map_or("", |known| if known { ", known" } else { ", new" });
    let label = group.label.as_ref().map(|label| format!("{label}, ")).unwrap_or_default();
    let ending = if group.ending == "failed" { String::new() } else { format!(", {}", group.ending) };
    format!("{label}{}{ending}{novelty}", plural(group.tests.len(), "test"))
}

fn gone(group: &Group) -> String {
    let name = group.label.as_ref().or(group.suspects.first()).unwrap_or(&group.example);
    format!("{name}, which failed {}", plural(group.tests.len(), "test"))
}

fn flaky(test: &navel_suite::report::Flaky) -> Finding<'_> {
    let only =
        |suspect, runs, side: &str| Lead { counts: format!("only when {side}"), ..lead(suspect, runs, 0) };
    let failing = test.when_failing.iter().map(|suspect| only(suspect, test.failures, "failing"));
    let passing = test.when_passing.iter().map(|suspect| only(suspect, test.passes, "passing"));
    let title = format!("Flaky: failed {} of {}", test.failures, plural(test.failures + test.passes, "run"));
    Finding { title, example: &test.name, suspects: failing.chain(passing).collect(), ..Finding::default() }
}

fn lead(suspect: &Suspect, failed: usize, passed: usize) -> Lead {
    let place = match suspect.file.as_deref().map(Path::new).zip(suspect.line) {
        Some((file, line)) => {
            format!("{}:{line}", from(&std::env::current_dir().unwrap_or_default(), file).display())
        }
        None => format!("{}+{:#x}", suspect.object, suspect.address),
    };
    let hint = suspect.hint.as_ref().map(|hint| format!(" \"{hint:.32}\"")).unwrap_or_default();
    let counts = format!("{}/{failed} failing, {}/{passed} passing", suspect.failing, suspect.passing);
    Lead {
        function: format!("{}{hint}", brief(&suspect.function)),
        place,
        evidence: brief(&suspect.evidence),
        counts,
    }
}

/// The way to a source file from a folder, such as the build's, unless the whole path is shorter.
fn from(folder: &Path, file: &Path) -> PathBuf {
    let relative = folder.ancestors().zip(0..).find_map(|(above, steps)| {
        Some(PathBuf::from_iter(vec![".."; steps]).join(file.strip_prefix(above).ok()?))
    });
    relative.filter(|relative| relative.as_os_str().len() < file.as_os_str().len()).unwrap_or(file.into())
}

/// Leaves out the modules within angle brackets: `<impl core::fmt::Display for a::B>` is `<impl Display for B>`.
fn brief(text: &str) -> String {
    let (mut brief, mut depth) = (String::new(), 0_usize);
    for part in text.split_inclusive("::") {
        depth = (depth + part.matches('<').count()).saturating_sub(part.matches('>').count());
        let before = part.strip_suffix("::").filter(|_| depth > 0 && !text.contains("operator"));
        brief +=
            before.map_or(part, |before| before.trim_end_matches(|c: char| c.is_alphanumeric() || c == '_'));
        brief += if before.is_some_and(|before| before.ends_with('>')) { "::" } else { "" };
    }
    brief
}

fn warnings(report: &Report, passed: usize) -> Vec<String> {
    let untidy = report.tests.iter().filter(|test| test.leftovers > 0).count();
    let warnings = [
        (
            passed < 5 && !report.groups.is_empty(),
            "With so few passing tests to compare with, groups and suspects are less sure.".into(),
        ),
        (
            report.unprofiled > 0,
            format!("{} ran no code with probes.", plural(report.unprofiled, "failing test")),
        ),
        (untidy > 0, format!("{} left processes running, which were killed.", plural(untidy, "test"))),
        (report.lost_events > 0, format!("Lost {}.", plural(report.lost_events as usize, "event"))),
    ];
    let gaps = report.gaps.iter().map(|gap| format!("Not seen: {gap}."));
    warnings.into_iter().filter_map(|(applies, text)| applies.then_some(text)).chain(gaps).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_paths_are_kept_short() {
        assert_eq!(
            brief("a::<impl core::fmt::Display for a::b::Error>::fmt"),
            "a::<impl Display for Error>::fmt"
        );
        assert_eq!(
            brief("calls ns::Set<std::vector<int>::iterator>::add"),
            "calls ns::Set<vector<int>::iterator>::add"
        );
        assert_eq!(
            from("/home/me/app/build".as_ref(), "/home/me/app/src/a.c".as_ref()),
            Path::new("../src/a.c")
        );
        assert_eq!(from("/home/me/app/build".as_ref(), "/opt/a.c".as_ref()), Path::new("/opt/a.c"));
    }
}
