//! `navel diagnose`: names the cause of a recorded failure.

use std::path::PathBuf;
use std::process::ExitCode;

use navel_learn::Model;
use navel_profile::Profile;

use crate::{packs, report, terminal};

#[derive(clap::Args)]
pub struct Args {
    /// A profile from `navel record`
    profile: PathBuf,
    /// Use this model from `navel train` in place of a pack's
    #[arg(long, value_name = "FILE")]
    model: Option<PathBuf>,
    /// Use this pack, whatever the program
    #[arg(long, value_name = "NAME|DIR")]
    pack: Option<String>,
    /// Print the diagnosis as JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        let library = packs::library(self.pack.as_deref())?;
        let profile = Profile::read(&self.profile)?;
        let diagnosis = match &self.model {
            Some(model) => library.diagnose_by_model(&profile, &Model::read(model)?)?,
            None => library.diagnose_profile(&profile)?,
        };
        if self.json {
            terminal::json(&diagnosis)?;
        } else {
            report::print(&mut terminal::stdout(), &diagnosis)?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
