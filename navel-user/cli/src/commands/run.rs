//! `navel run`: runs a command once and, if it fails, says why.

use std::path::PathBuf;
use std::process::ExitCode;

use navel_diagnose::Status;
use navel_trace::{Error, Recording};

use super::fix::Offer;
use crate::last::Last;
use crate::tracing::{self, Launch};
use crate::{journal, packs, report, terminal};

#[derive(clap::Args)]
pub struct Args {
    /// Also write the diagnosis to this file, as JSON
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Use this pack, whatever the program
    #[arg(long, value_name = "NAME|DIR")]
    pack: Option<String>,
    #[command(flatten)]
    launch: Launch,
}

impl Args {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        self.report.as_deref().map(tracing::check_output).transpose()?;
        let library = packs::library(self.pack.as_deref())?;
        let confined = self.launch.changes_user();
        let recording = self.launch.trace(tracing::default_options(), &library)?;
        journal::record(journal::event(&recording, false));
        let diagnosis = library.diagnose_recording(&recording)?;
        let status = tracing::status(&recording);
        if diagnosis.status != Status::Ok {
            // With standard error closed, the status is all there is to give.
            _ = report::print(&mut terminal::stderr(), &diagnosis);
            if diagnosis.status == Status::Unknown && diagnosis.advice.is_empty() {
                how_to_see_more(&recording).iter().for_each(|hint| terminal::warn(hint));
            }
            let fix = Offer::of(&diagnosis, &recording.scene, &library, confined);
            let is_signed = fix.as_ref().is_ok_and(|offer| offer.script(&diagnosis).is_ok());
            // A user with no home to write in loses only `fix` and `feedback`.
            if Last::new(diagnosis.clone(), recording.profile, fix).save().is_ok() && is_signed {
                terminal::note("`navel fix` runs that command, after asking");
            }
        }
        if let Some(path) = &self.report {
            report::save(&diagnosis, path)?;
        }
        Ok(status)
    }
}

fn how_to_see_more(recording: &Recording) -> Option<String> {
    Some(match recording.without_ebpf.as_ref().filter(|_| recording.not_started.is_none())? {
        Error::Unprivileged => {
            "run as root (sudo navel run --user \"$USER\" -- ...) to see the kernel's own reasons too".into()
        }
        other => format!("the kernel's own reasons were not seen, because {other}; see `navel doctor`"),
    })
}
