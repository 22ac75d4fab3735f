//! Writing a job's reports into its folder, and its summary to the terminal.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use navel_profile::write_atomically;
use navel_suite::report::Report;
use navel_suite::{Folder, Journal, Labels, Sources};

use super::phrases::Summary;
use super::{junit, markdown, text};
use crate::{page, terminal};

const JSON: &str = "report.json";
const HTML: &str = "report.html";
const MARKDOWN: &str = "report.md";
const JUNIT: &str = "junit.xml";
const LCOV: &str = "coverage.lcov";
const LABELS: &str = "labels.json";
/// How many tests the page lists, the failures first. Browsers labour over a longer table.
const ROWS: usize = 5000;

#[derive(clap::Args)]
pub struct Output {
    /// The folder for the profiles and the reports
    #[arg(short = 'o', long = "output", value_name = "DIR")]
    pub path: PathBuf,
    /// Print the report as JSON; a runner's own output then goes to standard error
    #[arg(long)]
    pub json: bool,
    /// An earlier run's folder or report.json to compare with [default: the last report in DIR]
    #[arg(long, value_name = "PATH")]
    baseline: Option<PathBuf>,
    /// A file of labels, as `navel suite label --labels` writes
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
}

/// Where the summary goes. A runner keeps standard output to itself.
pub enum Audience {
    Stdout,
    Stderr,
}

/// What earlier runs have left.
pub struct History {
    baseline: Option<Report>,
    labels: Labels,
}

impl Output {
    pub fn folder(&self) -> Result<Folder> {
        let folder = Folder::at(&self.path);
        let mut taken =
            [JSON, HTML, MARKDOWN, JUNIT, LCOV, "sources.json"].map(|name| folder.path(name)).into_iter();
        if let Some(file) = taken.find(|file| file.exists()) {
            ensure!(
                folder.is_used(),
                "{} is not Navel's, and would be replaced; choose another folder",
                file.display()
            );
        }
        Ok(folder)
    }

    pub fn history(&self) -> Result<History> {
        let report = match &self.baseline {
            Some(path) if path.is_file() => path.clone(),
            other => other.as_ref().unwrap_or(&self.path).join(JSON),
        };
        let baseline = navel_suite::load(&report)?;
        if baseline.is_none() && self.baseline.is_some() {
            terminal::warn(&format!("there is no {} to compare with", report.display()));
        }
        let mut labels = Labels::default();
        let files =
            self.labels.iter().cloned().chain([self.path.join(LABELS), report.with_file_name(LABELS)]);
        files.into_iter().try_for_each(|file| labels.add_from(&file))?;
        Ok(History { baseline, labels })
    }

    /// Ends a job that ran no test, as when the build failed. The last reports stay, as the next run's baseline.
    pub fn publish_nothing(&self, journal: &mut Journal) -> Result<()> {
        journal.finish()?;
        if self.path.join(JSON).exists() {
            terminal::note(&format!(
                "the reports in {} are still those of the last run",
                self.path.display()
            ));
        }
        self.json.then(|| terminal::json(&Report::default())).transpose()?;
        Ok(())
    }

    pub fn publish(
        &self,
        journal: &mut Journal,
        sources: &Sources,
        history: History,
        audience: Audience,
    ) -> Result<()> {
        let (mut report, lcov) =
            navel_suite::analyse(&journal.folder, &Vec::from_iter(journal.records()), sources);
        history.baseline.inspect(|earlier| report.compare(earlier));
        sources.save(&journal.folder)?;
        write(&self.path.join(LCOV), &lcov)?;
        write_reports(&self.path, &mut report, &history.labels)?;
        journal.finish()?;
        let (summary, page) = (Summary::of(&report), self.path.join(HTML));
        let printed = match audience {
            _ if self.json => terminal::json(&report),
            Audience::Stdout => text::print(&mut terminal::stdout(), &summary, &page),
            Audience::Stderr => text::print(&mut terminal::stderr(), &summary, &page),
        };
        // A closed pipe must not turn a failing suite's status into success.
        Ok(printed.or_else(|error| {
            if error.kind() == std::io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) }
        })?)
    }
}

pub fn label(folder: &Path, number: usize, text: &str, file: Option<PathBuf>) -> Result<()> {
    let path = folder.join(JSON);
    let mut report: Report =
        navel_suite::load(&path)?.with_context(|| format!("there is no {}", path.display()))?;
    let group = report.groups.iter().find(|group| group.id == number);
    let group = group.with_context(|| format!("{} has no group {number}", path.display()))?;
    let labelled = |file: &Path| {
        let mut labels = Labels::default();
        labels.add_from(file)?;
        labels.give(group, text);
        labels.save(file).map(|()| labels)
    };
    file.as_deref().map(labelled).transpose()?;
    let labels = labelled(&folder.join(LABELS))?;
    write_reports(folder, &mut report, &labels)
}

fn write_reports(folder: &Path, report: &mut Report, labels: &Labels) -> Result<()> {
    labels.apply(report);
    labels.save(&folder.join(LABELS))?;
    navel_suite::save(&folder.join(JSON), report)?;
    let summary = Summary::of(report);
    write(&folder.join(MARKDOWN), &markdown::render(&summary))?;
    write(&folder.join(JUNIT), &junit::render(report, &summary)?)?;
    let mut tests = Vec::from_iter(&report.tests);
    tests.sort_by_key(|test| (test.passed, test.group));
    let omitted = tests.split_off(ROWS.min(tests.len())).len();
    let context = minijinja::context! { summary, tests, omitted };
    write(&folder.join(HTML), &page::render(include_str!("suite.html"), context)?)
}

fn write(path: &Path, text: &str) -> Result<()> {
    write_atomically(path, |out| out.write_all(text.as_bytes()))
        .with_context(|| format!("can't write {}", path.display()))
}
