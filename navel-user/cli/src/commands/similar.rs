//! `navel similar`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use navel_profile::{Header, Profile};
use serde::Serialize;

use crate::folders;
use crate::progress;
use crate::terminal::{self, BOLD, DIM, safe};
use crate::view::figures::{number, outcome};

const PROBLEMS_SHOWN: usize = 5;

#[derive(clap::Args)]
pub struct Args {
    /// The profile to compare the others with
    profile: PathBuf,
    /// A folder of earlier profiles
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// The most matches to list
    #[arg(short = 'n', long, value_name = "N", default_value_t = 10)]
    limit: usize,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Match {
    profile: String,
    score: f64,
    label: Option<String>,
    program: String,
    outcome: String,
}

impl Args {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        let profile = Profile::read(&self.profile)?;
        let found = progress::shown("Indexing profiles", |progress| {
            let most = self.limit.saturating_add(1);
            navel_learn::similar(&profile, &self.folder, folders::cache().as_deref(), most, progress)
        })?;
        found.problems.iter().take(PROBLEMS_SHOWN).for_each(|problem| terminal::warn(&problem.to_string()));
        if let more @ 1.. = found.problems.len().saturating_sub(PROBLEMS_SHOWN) {
            terminal::warn(&format!("{more} more files could not be read"));
        }

        let itself = self.profile.canonicalize().ok();
        let mut matches = Vec::new();
        for it in found.matches.iter().filter(|it| it.profile.canonicalize().ok() != itself).take(self.limit)
        {
            let header = Header::read(&it.profile)?;
            let (profile, outcome) = (within(&self.folder, &it.profile), outcome(header.outcome));
            matches.push(Match {
                profile,
                score: it.score,
                label: header.label,
                program: header.program,
                outcome,
            });
        }
        if self.json {
            terminal::json(&serde_json::json!({ "matches": matches, "searched": found.searched }))?;
            return Ok(ExitCode::SUCCESS);
        }

        let mut out = terminal::stdout();
        let width =
            matches.iter().map(|it| safe(&it.profile).chars().count()).fold("Profile".len(), usize::max);
        writeln!(out, "{BOLD}Score  {:width$}  Run{BOLD:#}", "Profile")?;
        for Match { profile, score, label, program, outcome } in &matches {
            let label = label.as_ref().map(|label| format!(": {label}")).unwrap_or_default();
            writeln!(
                out,
                "{score:>5.2}  {:width$}  {} {outcome}{}",
                safe(profile),
                safe(program),
                safe(&label)
            )?;
        }
        writeln!(out, "{DIM}Profiles searched: {}{DIM:#}", number(found.searched as u64))?;
        out.flush()?;
        Ok(ExitCode::SUCCESS)
    }
}

/// A profile's name within the folder that the user gave.
pub fn within(folder: &Path, profile: &Path) -> String {
    let inside = profile.strip_prefix(folder).ok().filter(|path| !path.as_os_str().is_empty());
    inside.unwrap_or(profile).display().to_string()
}
