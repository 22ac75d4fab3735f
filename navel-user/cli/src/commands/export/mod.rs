//! `navel export`: a profile in the formats of other tools, or as a page.

mod folded;
mod html;
mod pprof;

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use navel_profile::Kind;

use crate::view::{Measure, Scope, Stacks};
use crate::{output, terminal};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// One line for each stack, for flamegraph.pl, inferno and speedscope
    Folded,
    /// Gzipped protobuf, for `go tool pprof`
    Pprof,
    /// One self-contained page with a flame graph, search and the tables
    Html,
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    scope: Scope,
    /// What to write
    #[arg(long, ignore_case = true)]
    format: Format,
    /// The file to write, or - for standard output
    #[arg(short, long, value_name = "OUT", default_value = "-")]
    output: PathBuf,
    /// What a stack weighs [default: time if the kind `exit` was recorded, else calls]
    #[arg(long, ignore_case = true)]
    measure: Option<Measure>,
}

impl Args {
    pub fn execute(self) -> Result<ExitCode> {
        let selection = self.scope.read()?;
        let file = self.scope.file.display();
        let timed = selection.profile.features.iter().any(|feature| feature.kind == Kind::Exit);
        let measure = self.measure.unwrap_or(if timed { Measure::Time } else { Measure::Calls });
        ensure!(
            timed || measure == Measure::Calls,
            "{file} holds no times: record with --kinds default,exit"
        );
        let stacks = Stacks::of(&selection.profile, measure);
        ensure!(
            self.format == Format::Html || stacks.iter().next().is_some(),
            "{file} holds no function calls, so it has no stacks; `navel show` says what it does hold"
        );
        let bytes = match self.format {
            Format::Folded => folded::encode(&stacks).into_bytes(),
            Format::Pprof => pprof::encode(&stacks)?,
            Format::Html => html::render(&selection, &stacks)?.into_bytes(),
        };
        self.write(&bytes)?;
        // The other formats have a place for this.
        if self.format == Format::Folded {
            terminal::warn(&stacks.caveat());
        }
        Ok(ExitCode::SUCCESS)
    }

    fn write(&self, bytes: &[u8]) -> Result<()> {
        if self.output == Path::new("-") {
            let mut out = io::stdout().lock();
            ensure!(
                self.format != Format::Pprof || !out.is_terminal(),
                "pprof is binary: name a file with -o"
            );
            out.write_all(bytes)?;
            return Ok(out.flush()?);
        }
        output::write(&self.output, bytes)
    }
}
