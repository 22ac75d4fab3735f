//! `navel diff`.

mod report;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context;
use minijinja::context;
use navel_profile::{Kinds, Profile};
use rayon::prelude::*;

use crate::page::{self, FlameGraph};
use crate::{output, terminal};
use report::Report;

#[derive(clap::Args)]
#[command(override_usage = "navel diff [OPTIONS] --good <FILE|DIR>... --bad <FILE|DIR>...
       navel diff [OPTIONS] <PROFILE> --at <TIME>")]
pub struct Args {
    /// Profiles of good runs, or folders of them
    #[arg(long, value_name = "FILE|DIR", num_args = 1.., required_unless_present = "profile")]
    good: Vec<PathBuf>,
    /// Profiles of bad runs, or folders of them
    #[arg(long, value_name = "FILE|DIR", num_args = 1.., required_unless_present = "profile")]
    bad: Vec<PathBuf>,
    /// One profile with windows of time, to compare before and after `--at`
    #[arg(conflicts_with_all = ["good", "bad"], requires = "at")]
    profile: Option<PathBuf>,
    /// When things went wrong, from the start of PROFILE: 90s, 5m
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration, requires = "profile")]
    at: Option<Duration>,
    /// Compare these kinds only: fc, ctp, pp, exit, syscall, kernel, site, message, fact
    #[arg(long, value_name = "LIST", default_value = "all")]
    kinds: Kinds,
    /// The most findings to print as text
    #[arg(short = 'n', long, value_name = "N", default_value_t = 10)]
    limit: usize,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Also write a page with a differential flame graph
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

impl Args {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        let [mut good, mut bad] = self.sides()?;
        if !good.iter().any(|good| bad.iter().any(|bad| good.header.program == bad.header.program)) {
            let [good, bad] = [&good, &bad].map(|side| &side[0].header.program);
            terminal::warn(&format!("the good runs are of {good} and the bad ones of {bad}"));
        }
        navel_learn::match_builds([&mut good, &mut bad]);
        let comparison = navel_learn::diff(&good, &bad, self.kinds);
        anyhow::ensure!(
            !comparison.kinds.is_empty(),
            "the profiles have none of the kinds {} in common",
            self.kinds
        );

        if let Some(path) = &self.html {
            let (report, flame) = (Report::of(&comparison), FlameGraph::differential(&good, &bad));
            let page = page::render(include_str!("diff.html"), context! { report, flame })?;
            output::write(path, page.as_bytes())?;
        }
        if self.json {
            terminal::json(&Report::of(&comparison))?;
        } else {
            report::print(&comparison, self.limit)?;
        }
        Ok(ExitCode::SUCCESS)
    }

    /// The good profiles and the bad ones, at least one of each.
    fn sides(&self) -> anyhow::Result<[Vec<Profile>; 2]> {
        if let (Some(path), Some(at)) = (&self.profile, self.at) {
            let halves = navel_learn::split_at(&Profile::read(path)?, at).with_context(|| {
                let (path, at) = (path.display(), humantime::format_duration(at));
                format!("{path} does not have windows of time both before and after {at}")
            })?;
            return Ok(halves.map(|half| vec![half]));
        }
        let read = |paths| -> anyhow::Result<Vec<Profile>> {
            let files = navel_learn::profile_files(paths)?;
            let bar = terminal::progress("Reading profiles", files.len());
            let profiles = files.par_iter().map(|file| Profile::read(file)).inspect(|_| bar.inc(1));
            Ok(profiles.collect::<Result<_, _>>()?)
        };
        Ok([read(&self.good)?, read(&self.bad)?])
    }
}
