//! `navel suite`: profiles each test, groups the failures by cause, and points at the code.

mod junit;
mod markdown;
mod phrases;
mod publish;
mod text;
mod workers;

use std::ffi::OsString;
use std::io::ErrorKind;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use navel_scene::Scene;
use navel_suite::{Folder, Journal, Record, Runner, Settings, Sources, TestId};

use crate::view::figures::plural;
use crate::{folders, journal, terminal, tracing};
use publish::{Audience, Output};

const RUNNERS: &str = "cargo test, nextest, CTest, Automake, GoogleTest or pytest";
const COMMAND_TIMEOUT: Duration = Duration::from_secs(60);
/// Most runners have a limit of their own, which should come first.
const RUNNER_TIMEOUT: Duration = Duration::from_secs(600);

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
#[command(group(clap::ArgGroup::new("tests").required(true).args(["commands", "runner"])))]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    output: Option<Output>,
    /// A file with one shell command a line, each a test; - is standard input
    #[arg(long, value_name = "FILE")]
    commands: Option<PathBuf>,
    /// How many commands to run at once [default: one for each processor]
    #[arg(short, long, value_name = "N", conflicts_with = "runner")]
    jobs: Option<NonZeroUsize>,
    /// Run only every Nth command, from the Kth on
    #[arg(long, value_name = "K/N", value_parser = shard, conflicts_with = "runner")]
    shard: Option<(usize, usize)>,
    /// Kill a test that takes longer [default: 60s for a command, 10m under a runner]
    #[arg(long, value_name = "TIME", value_parser = tracing::duration)]
    timeout: Option<Duration>,
    /// Run each test this many times, to find the flaky ones
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
    repeat: u16,
    /// Start again, even if this job was stopped half-way
    #[arg(long)]
    fresh: bool,
    /// Don't count paths: quicker, but blind to a wrong branch that changes no call
    #[arg(long)]
    no_paths: bool,
    /// Lift the overhead budget
    #[arg(long)]
    exact: bool,
    /// Probe only the functions whose name or object:name matches
    #[arg(long, value_name = "GLOB")]
    only: Vec<String>,
    /// cargo test, cargo nextest run, ctest, Automake's make check, pytest, a GoogleTest program, or anything that starts them
    #[arg(last = true, value_name = "RUNNER")]
    runner: Vec<OsString>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Make one report of the folders that several machines have filled
    Merge {
        #[command(flatten)]
        output: Output,
        /// The folders that `navel suite -o` filled
        #[arg(required = true, value_name = "SHARD")]
        shards: Vec<PathBuf>,
    },
    /// Give a group a name, by which later runs will call it
    Label {
        /// The folder that holds the report
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        /// The group's number in the report
        group: usize,
        /// An empty text takes the label away
        text: String,
        /// Keep the label in this file too
        #[arg(long, value_name = "FILE")]
        labels: Option<PathBuf>,
    },
    /// Run the commands that the job which started this process hands over
    #[command(hide = true)]
    Work,
}

impl Args {
    pub fn execute(mut self) -> Result<ExitCode> {
        match self.action.take() {
            Some(Action::Merge { output, shards }) => merge(&output, &shards)?,
            Some(Action::Label { folder, group, text, labels }) => {
                publish::label(&folder, group, &text, labels)?
            }
            Some(Action::Work) => workers::work()?,
            None => return self.run(),
        }
        Ok(ExitCode::SUCCESS)
    }

    pub fn runs_tests(&self) -> bool {
        self.action.is_none()
    }

    fn run(mut self) -> Result<ExitCode> {
        let output = self.output.take().context("-o DIR is needed")?;
        let commands = self.commands.as_deref().map(navel_suite::read_commands).transpose()?;
        let (folder, history) = (output.folder()?, output.history()?);
        let words: Vec<_> = self.runner.iter().map(|word| word.to_string_lossy()).collect();
        let here = std::env::current_dir().unwrap_or_default().into_os_string();
        let job = (&commands, words, here, self.shard, self.repeat, self.no_paths, self.exact, &self.only);
        let mut journal = Journal::open(&folder, &job, !self.fresh)?;
        let resumed = journal.records().len();
        if resumed > 0 {
            terminal::note(&format!("resuming after {}; --fresh starts again", plural(resumed, "test")));
        }
        let settings = Settings {
            folder,
            timeout: self.timeout.unwrap_or(if commands.is_some() {
                COMMAND_TIMEOUT
            } else {
                RUNNER_TIMEOUT
            }),
            paths: !self.no_paths,
            exact: self.exact,
            only: self.only.clone(),
            cache: folders::cache(),
        };
        let failed = |journal: &Journal| u8::from(journal.records().any(|record| record.verdict.failed()));
        let (status, audience) = if let Some(commands) = commands {
            let jobs = self.jobs.map_or_else(std::thread::available_parallelism, Ok)?;
            workers::run(self.waiting(commands, &journal), jobs.get(), &settings, &mut journal)?;
            (failed(&journal), Audience::Stdout)
        } else {
            // A runner that resumes knows nothing of the failures before.
            let failed_before = failed(&journal);
            match self.wrap(&settings, &mut journal, output.json)? {
                (status, true) => (if status == 0 { failed_before } else { status }, Audience::Stderr),
                (status, false) => return Ok(status.into()),
            }
        };
        if journal.records().len() == 0 && matches!(audience, Audience::Stderr) {
            output.publish_nothing(&mut journal)?;
            return Ok(status.into());
        }
        let sources = Sources::survey(journal.records(), settings.cache.as_deref());
        output.publish(&mut journal, &sources, history, audience)?;
        Ok(status.into())
    }

    /// The runs of this shard that the journal lacks.
    fn waiting(&self, commands: Vec<String>, journal: &Journal) -> Vec<Record> {
        let (first, step) = self.shard.unwrap_or((1, 1));
        let tests: Vec<TestId> = commands
            .into_iter()
            .skip(first - 1)
            .step_by(step)
            .map(|name| TestId { name, ..TestId::default() })
            .collect();
        let runs =
            (0..usize::from(self.repeat)).flat_map(|attempt| tests.iter().map(move |id| (id, attempt)));
        runs.filter(|(id, attempt)| !journal.has(id, *attempt))
            .map(|(id, attempt)| Record { id: id.clone(), attempt, ..Record::default() })
            .collect()
    }

    /// Returns the runner's status, and whether it ran to its end.
    fn wrap(&self, settings: &Settings, journal: &mut Journal, diverted: bool) -> Result<(u8, bool)> {
        let runner = Runner { words: &self.runner, repeat: self.repeat.into(), diverted, crashes: log_crash };
        let wrapped = runner.run(settings, journal)?;
        let (status, name) = (wrapped.outcome.shell_status(), Path::new(&self.runner[0]).display());
        match &wrapped.not_started {
            Some(error) if error.kind() == ErrorKind::NotFound => {
                terminal::warn(&format!("{name}: command not found"))
            }
            Some(error) => terminal::warn(&format!("{name}: {error}")),
            None if wrapped.interrupted => terminal::note("stopped; the same command goes on from here"),
            None if wrapped.missed_pytest => terminal::warn(
                "a pytest ran unseen, because Navel's folder was not on its path; set PYTHONPATH=yours:$PYTHONPATH, and leave out -I and -E",
            ),
            None if journal.records().len() == 0 && status != 0 => {
                terminal::warn(&format!("{name} failed, and started no test of {RUNNERS}"))
            }
            None if journal.records().len() == 0 => terminal::warn(&format!(
                "{name} started no test of {RUNNERS}; list other tests with --commands"
            )),
            None if status != 0 && !journal.records().any(|record| record.verdict.failed()) => {
                terminal::warn(&format!(
                    "{name} failed, but in none of the tests below; its own output says where"
                ))
            }
            None if wrapped.rescued > 0 => {
                terminal::note(&format!(
                    "ran {} that {name} did not get to",
                    plural(wrapped.rescued, "test")
                ));
            }
            None => {}
        }
        Ok((status, wrapped.not_started.is_none() && !wrapped.interrupted))
    }
}

fn merge(output: &Output, shards: &[PathBuf]) -> Result<()> {
    let (folder, history, mut sources) = (output.folder()?, output.history()?, Sources::default());
    let mut found = Vec::new();
    for path in shards {
        let (shard, name) = (Folder::at(path), path.display());
        ensure!(shard.is_used(), "{name} is not a folder that navel suite has filled");
        let is_output =
            output.path.canonicalize().is_ok_and(|own| path.canonicalize().is_ok_and(|path| path == own));
        ensure!(!is_output, "{name} can't be both a shard and the output");
        let contents = shard.contents()?;
        if !contents.finished {
            terminal::warn(&format!("the job in {name} did not finish, so some of its tests are missing"));
        }
        sources.absorb(&shard)?;
        found.push((shard, contents));
    }
    let mut journal = Journal::open(&folder, &(), false)?;
    found.into_iter().try_for_each(|(shard, contents)| journal.absorb(&shard, contents))?;
    output.publish(&mut journal, &sources, history, Audience::Stdout)
}

fn log_crash(scene: &Scene, used: Duration, hung: bool) {
    journal::record([journal::describe(scene, used, hung)]);
}

fn shard(text: &str) -> Result<(usize, usize), &'static str> {
    let numbers = text.split_once('/').and_then(|(own, all)| own.parse().ok().zip(all.parse().ok()));
    numbers.filter(|(own, all)| (1..=*all).contains(own)).ok_or("write it as 2/4, for the second of four")
}
