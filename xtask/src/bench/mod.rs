//! Times Navel beside the bare program and other tracers, and writes the tables in the manual.

mod costs;
mod crashes;
mod hub;
mod learning;
mod monitor;
mod paper;
mod report;
mod services;
mod stopwatch;
mod suites;
mod tool;
mod workload;

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::ValueEnum;
use xshell::Shell;

use crate::build;
use crate::privilege::as_root;
use crate::setup::{self, Purpose};
use services::throughput;
use stopwatch::{Stopwatch, Timing};
use tool::Tool;
use workload::{Job, Size};

/// Stands among the workloads' names for the measurements of [`costs`].
const COSTS: &str = "costs";
/// Benchmarks that run only when named, and write their results into a page of their own.
const STUDIES: [(&str, &str, Study); 12] = [
    ("crashes", "docs/crashes.md", |sh, navel, _| crashes::scale::measure(sh, navel)),
    ("blame", "docs/crashes.md", |sh, navel, _| crashes::blame::measure(sh, navel)),
    ("monitor", "docs/monitor.md", monitor::costs),
    ("monitor-memory", "docs/monitor.md", monitor::memory),
    ("suite-costs", "docs/suites.md", suites::costs::measure),
    ("suites", "docs/suites.md", |_, navel, _| suites::grouping::measure(navel)),
    ("services", "docs/services.md", |sh, navel, stopwatch| {
        throughput::measure(sh, navel, throughput::SERVICES, stopwatch.runs)
    }),
    ("postgres", "docs/services.md", |sh, navel, stopwatch| {
        throughput::measure(sh, navel, throughput::DATABASES, stopwatch.runs)
    }),
    ("faults", "docs/services.md", |sh, navel, _| services::faults::measure(sh, navel)),
    ("paper", "docs/accuracy.md", |sh, navel, _| paper::measure(sh, navel)),
    ("hub", "docs/hub.md", |sh, navel, _| hub::measure(sh, navel)),
    ("learning", "docs/learning.md", learning::measure),
];

type Study = fn(&Shell, &Path, Stopwatch) -> Result<String>;

#[derive(clap::Args)]
pub struct Args {
    /// Only these: names from xtask/workloads.toml, or `costs` for start-up, analysis and memory. Or one of `crashes`, `blame`, `services`, `postgres`, `faults`, `monitor`, `monitor-memory`, `paper`, `hub`, `learning`
    workloads: Vec<String>,
    /// Only group these crash stacks: JSON Lines with `id`, `bucket` and `stack`
    #[arg(long, value_name = "FILE", conflicts_with = "workloads")]
    labelled_stacks: Option<PathBuf>,
    /// Only at this size
    #[arg(long)]
    size: Option<Size>,
    /// Only beside these tools
    #[arg(long, value_delimiter = ',')]
    tools: Vec<Tool>,
    /// Write docs/performance.md even after a part of the benchmark
    #[arg(long)]
    write: bool,
    #[command(flatten)]
    stopwatch: Stopwatch,
    /// Measure this binary, and build nothing; needs root
    #[arg(long, value_name = "PATH")]
    navel: Option<PathBuf>,
}

impl Args {
    pub fn execute(self, sh: &Shell) -> Result<()> {
        let study = STUDIES.iter().find(|(name, ..)| self.workloads == [*name]);
        for name in self.workloads.iter().filter(|name| *name != COSTS && study.is_none()) {
            workload::named(name)?;
        }
        let Some(navel) = &self.navel else {
            setup::install(sh, &[Purpose::Build, Purpose::Test, Purpose::Bench])?;
            let navel = build::with_examples(sh)?;
            // Once, and not for each run, whose time `sudo` would add to.
            let again = as_root(sh, navel.with_file_name("xtask")).args(env::args_os().skip(1));
            return Ok(again.arg("--navel").arg(navel).run()?);
        };
        if let Some(stacks) = &self.labelled_stacks {
            return crashes::labelled::measure(sh, &navel.canonicalize()?, &stacks.canonicalize()?);
        }
        if let Some((name, page, measure)) = study {
            let results = measure(sh, &navel.canonicalize()?, self.stopwatch)?;
            print!("{results}");
            return report::write_in(sh, page, &format!("cargo xtask bench {name}"), &results);
        }
        let results = self.measure(sh, &navel.canonicalize()?)?;
        print!("{results}");
        if self.write || self.workloads.is_empty() && self.size.is_none() && self.tools.is_empty() {
            report::write(sh, &results)?;
        }
        Ok(())
    }

    fn measure(&self, sh: &Shell, navel: &Path) -> Result<String> {
        let wanted = |name: &str| self.workloads.is_empty() || self.workloads.iter().any(|only| only == name);
        let sizes = self.size.as_ref().map_or(Size::value_variants(), std::slice::from_ref);
        let (mut times, mut calls) = (Vec::new(), Vec::new());
        for workload in workload::all()?.iter().filter(|workload| wanted(&workload.name)) {
            for size in sizes {
                let name = format!("{}, {size:?}", workload.name).to_lowercase();
                let [time, seen] = self.compare(navel, &name, &workload.prepare(sh, *size)?)?;
                times.push(time);
                calls.push(seen);
            }
        }
        let mut parts = vec![report::machine(sh)? + "\n"];
        if !times.is_empty() {
            let headings = |first: &[&str]| {
                let tools = self.tools().iter().map(|tool| format!("{tool:?}").to_lowercase());
                Vec::from_iter(first.iter().map(ToString::to_string).chain(tools))
            };
            parts.push(report::table(&headings(&["wall time", "alone"]), &times));
            parts.push(report::table(&headings(&["thousands of calls seen"]), &calls));
        }
        if wanted(COSTS) {
            let costs = costs::measure(sh, navel, self.stopwatch, self.size.unwrap_or(Size::Large))?;
            parts.push(report::table(&["other costs".into(), String::new()], &costs));
        }
        Ok(parts.join("\n"))
    }

    /// A row of slowdowns, and a row of the calls that each tool saw for that price.
    fn compare(&self, navel: &Path, name: &str, job: &Job) -> Result<[Vec<String>; 2]> {
        let alone = self.stopwatch.time(job, &job.command, 0)?;
        let Timing::Took(bare) = alone else { bail!("{name}, with no tracer: {alone}") };
        let (mut times, mut calls) = (vec![name.into(), alone.to_string()], vec![name.into()]);
        for tool in self.tools() {
            let timing = self.stopwatch.time(job, &tool.command(navel, job), 0)?;
            eprintln!("{name}, {tool:?}: {timing}");
            times.push(timing.over(bare));
            calls.push(match timing {
                Timing::Took(_) => format!("{:.1}", tool.calls_seen(navel, job)? as f64 / 1000.0),
                _ => "-".into(),
            });
        }
        Ok([times, calls])
    }

    fn tools(&self) -> &[Tool] {
        if self.tools.is_empty() { Tool::value_variants() } else { &self.tools }
    }
}
