//! `navel why`: explains the caller's last failure without running anything again, or a live process.

use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use navel_diagnose::{Diagnosis, ending};
use navel_monitor::Stored;
use navel_monitor::socket::{self, Answer, Question};
use navel_profile::Profile;
use nix::unistd::{Uid, User, geteuid};
use serde::Serialize;

use crate::last::Last;
use crate::report;
use crate::terminal::{self, BOLD, DIM, safe};

/// Far more memory than the profile of one process takes.
const PROFILE_ROOM: usize = 1 << 30;

#[derive(clap::Args)]
pub struct Args {
    /// Say what this live process and its descendants wait for
    #[arg(short, long, group = "subject", value_parser = clap::value_parser!(i32).range(1..))]
    pid: Option<i32>,
    /// List your latest failures that the monitor has kept; as root, everyone's
    #[arg(long, group = "subject")]
    list: bool,
    /// Explain this one of them
    #[arg(long, group = "subject")]
    id: Option<u64>,
    /// Also write the failure's profile to this file
    #[arg(short, long, value_name = "FILE", conflicts_with_all = ["pid", "list"])]
    output: Option<PathBuf>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Explained<'a> {
    #[serde(flatten)]
    diagnosis: &'a Diagnosis,
    time: Option<Timestamp>,
    #[serde(skip)]
    age: String,
    /// `None` if it failed under `navel run`.
    watched: Option<Watched<'a>>,
}

#[derive(Serialize)]
struct Watched<'a> {
    id: u64,
    user: String,
    unit: Option<&'a str>,
    command_line: &'a str,
    ending: String,
}

#[derive(Serialize)]
struct Listed<'a> {
    failures: Vec<Explained<'a>>,
}

impl Args {
    pub fn execute(self) -> Result<ExitCode> {
        match (self.pid, self.id) {
            (Some(pid), _) => return super::waits::explain(pid, self.json),
            _ if self.list => self.list(&ask(Question::List)?.failures)?,
            (_, Some(id)) => {
                let answer = ask(Question::Id(id))?;
                ensure!(!answer.failures.is_empty(), "the monitor has no failure {id} of yours");
                self.explain(answer, Last::load().unwrap_or_default())?
            }
            _ => self.explain_last()?,
        }
        Ok(ExitCode::SUCCESS)
    }

    fn explain_last(&self) -> Result<()> {
        // Had the monitor a newer failure, an older one must not pass for the last.
        let answer = socket::ask(&socket::path(), Question::Last)?;
        let watched = answer.as_ref().and_then(|answer| answer.failures.first()).map(|stored| stored.time);
        let saved = if watched.is_some() { Last::load().unwrap_or_default() } else { Last::load()? };
        match (answer, saved) {
            (_, Some(saved)) if watched < Some(saved.time) => {
                self.show(&Explained::new(&saved.diagnosis, saved.time, None), Some(&saved))
            }
            (Some(answer), saved) if watched.is_some() => self.explain(answer, saved),
            (Some(_), _) if geteuid().is_root() => {
                bail!(
                    "the monitor has seen no failure of root's or of a unit's; `navel why --list` has other users'"
                )
            }
            (Some(_), _) => bail!(
                "the monitor has seen no failure of yours; for a command under sudo, use `sudo navel why`"
            ),
            (None, _) => bail!(
                "no failure of yours is known: none came under `navel run`, and no monitor runs at {}",
                socket::path().display()
            ),
        }
    }

    /// Shows the monitor's failure, and makes it the one that `navel fix` and `navel feedback` refer to.
    fn explain(&self, mut answer: Answer, saved: Option<Last>) -> Result<()> {
        warn_of_namespace(&mut answer.failures[0]);
        let stored = &answer.failures[0];
        let last = match saved {
            // It remembers whether its fix has been run.
            Some(saved) if saved.time == stored.time => Some(saved),
            _ if answer.profile.is_empty() => {
                Last::forget().unwrap_or_else(|error| terminal::warn(&format!("{error:#}")));
                None
            }
            _ => {
                let profile = Profile::from_bytes(answer.profile.into(), PROFILE_ROOM)?;
                let fix = serde_json::from_value(stored.fix.clone());
                let fix = fix.unwrap_or_else(|_| Err("another version of Navel diagnosed it".into()));
                let mut last = Last::new(stored.diagnosis.clone(), profile, fix);
                last.time = stored.time;
                // A user with no home to write in loses only `fix` and `feedback`.
                _ = last.save();
                Some(last)
            }
        };
        self.show(&Explained::of(stored), last.as_ref())
    }

    fn show(&self, explained: &Explained, last: Option<&Last>) -> Result<()> {
        if let Some(path) = &self.output {
            last.context("only root may have the profile of that failure")?.profile.write(path)?;
        }
        if self.json {
            return Ok(terminal::json(explained)?);
        }
        let mut out = terminal::stdout();
        let what = match &explained.watched {
            Some(watched) => format!("`{}`{} {}", watched.command_line, watched.place(), watched.ending),
            None => format!("{} failed", explained.diagnosis.program),
        };
        writeln!(out, "{DIM}{} ago, {}{DIM:#}", explained.age, safe(&what))?;
        Ok(report::print(&mut out, explained.diagnosis)?)
    }

    fn list(&self, failures: &[Stored]) -> Result<()> {
        let failures: Vec<_> = failures.iter().map(Explained::of).collect();
        if self.json {
            return Ok(terminal::json(&Listed { failures })?);
        }
        if failures.is_empty() {
            terminal::note("the monitor has seen no failure of yours");
        }
        let mut out = terminal::stdout();
        for Explained { diagnosis, age, watched, .. } in failures.iter().rev() {
            let Some(watched @ Watched { id, user, command_line, .. }) = watched else { continue };
            let about = format!("{age} ago, as {user}{}", watched.place());
            writeln!(out, "{BOLD}{id:>6}{BOLD:#}  {}  {DIM}({}){DIM:#}", safe(command_line), safe(&about))?;
            writeln!(out, "        {}: {}", watched.ending, safe(&diagnosis.title))?;
        }
        Ok(out.flush()?)
    }
}

/// A command that is pasted into another network namespace than it was worded for changes the wrong one.
fn warn_of_namespace(Stored { diagnosis, network, .. }: &mut Stored) {
    let is_it = |path: &Path| path.metadata().is_ok_and(|found| Some((found.dev(), found.ino())) == *network);
    if diagnosis.command.is_none() || network.is_none() || is_it(Path::new("/proc/self/ns/net")) {
        return;
    }
    let named =
        std::fs::read_dir("/run/netns").into_iter().flatten().flatten().find(|entry| is_it(&entry.path()));
    let place = named
        .map_or("that the command was started from".into(), |entry| entry.file_name().display().to_string());
    let warning = format!("This is for the network namespace {place}, and you are in another.");
    diagnosis.fix = format!("{}\n{warning}", diagnosis.fix);
    diagnosis.warning =
        Some(diagnosis.warning.take().map_or(warning.clone(), |other| format!("{warning} {other}")));
}

fn ask(question: Question) -> Result<Answer> {
    let path = socket::path();
    socket::ask(&path, question)?.with_context(|| format!("no monitor runs at {}", path.display()))
}

impl<'a> Explained<'a> {
    fn new(diagnosis: &'a Diagnosis, time: SystemTime, watched: Option<Watched<'a>>) -> Self {
        let age = Duration::from_secs(time.elapsed().unwrap_or_default().as_secs());
        let (time, age) = (Timestamp::try_from(time).ok(), humantime::format_duration(age).to_string());
        Self { diagnosis, time, age, watched }
    }

    fn of(stored: &'a Stored) -> Self {
        let uid = Uid::from_raw(stored.origin.uid);
        let watched = Watched {
            id: stored.id,
            user: User::from_uid(uid).ok().flatten().map_or_else(|| uid.to_string(), |user| user.name),
            unit: stored.origin.unit.as_deref(),
            command_line: &stored.command,
            ending: ending(stored.outcome),
        };
        Self::new(&stored.diagnosis, stored.time, Some(watched))
    }
}

impl Watched<'_> {
    fn place(&self) -> String {
        self.unit.map(|unit| format!(" in {unit}")).unwrap_or_default()
    }
}
