//! `navel record`: traces a command and writes its profile.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use navel_profile::{Header, Kinds, Profile};
use navel_trace::{Engine, Options, Target};

use crate::tracing::{self, Interruption, Launch, Service};
use crate::{packs, terminal};

#[derive(clap::Args)]
#[command(
    mut_arg("command", |command| command.required(false).required_unless_present("service").conflicts_with("service")),
    mut_arg("user", |user| user.conflicts_with("service"))
)]
pub struct Args {
    /// Where to write the profile
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// What this run is an example of, for `train`; `normal` for a healthy run
    #[arg(long, value_name = "TEXT")]
    label: Option<String>,
    /// The base input that this run was made from, which `eval` keeps in one fold
    #[arg(long, value_name = "TEXT")]
    group: Option<String>,
    /// What to record: fc, ctp, pp, exit, syscall, kernel, site, message, fact; or all
    #[arg(long, value_name = "LIST", default_value_t = Kinds::DEFAULT, value_parser = some_kinds)]
    kinds: Kinds,
    /// Probe only the functions whose name, or object:name, matches
    #[arg(long, value_name = "GLOB")]
    only: Vec<String>,
    /// Count every call, however much that slows the program
    #[arg(long)]
    exact: bool,
    /// The deepest call trees to count
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u8).range(..=6))]
    depth: u8,
    /// How to probe
    #[arg(long, default_value = "auto", value_parser = PossibleValuesParser::new(["auto", "inline", "uprobe"]).try_map(|name| name.parse::<Engine>()))]
    engine: Engine,
    /// Also store the error message, with numbers and names masked
    #[arg(long)]
    with_text: bool,
    /// How long to trace what is attached to; without it, until Ctrl-C
    #[arg(long, value_name = "TIME", requires = "service", value_parser = tracing::duration)]
    duration: Option<Duration>,
    /// Catch every failing system call of what is attached to, even if that slows a busy service by a tenth
    #[arg(long, requires = "service")]
    every_failure: bool,
    #[command(flatten)]
    service: Service,
    #[command(flatten)]
    launch: Launch,
}

fn some_kinds(list: &str) -> Result<Kinds, String> {
    list.parse().and_then(
        |kinds: Kinds| if kinds.is_empty() { Err("name at least one kind".into()) } else { Ok(kinds) },
    )
}

impl Args {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        tracing::check_output(&self.output)?;
        let Self {
            output,
            label,
            group,
            kinds,
            only,
            exact,
            depth,
            engine,
            with_text,
            duration,
            every_failure,
            service,
            launch,
        } = self;
        let narrowed = !only.is_empty();
        let options = Options {
            kinds,
            only,
            exact,
            every_failure,
            depth,
            engine,
            with_text,
            ..tracing::default_options()
        };
        let (profile, status) = if let Some(target) = service.target() {
            anyhow::ensure!(
                engine != Engine::Inline,
                "the inline engine is only for programs that Navel launches"
            );
            (Some(attach(target, &options, duration)?), ExitCode::SUCCESS)
        } else {
            let recording = launch.trace(options, &packs::library(None)?)?;
            let status = tracing::status(&recording);
            (recording.not_started.is_none().then_some(recording.profile), status)
        };
        if let Some(mut profile) = profile {
            (profile.header.label, profile.header.group) = (label, group);
            shortfalls(&profile.header, narrowed).iter().for_each(|shortfall| terminal::warn(shortfall));
            profile.write(&output)?;
            // The process is about to end, and freeing a large profile row by row takes a while.
            std::mem::forget(profile);
        }
        Ok(status)
    }

    pub fn launches(&self) -> bool {
        self.service.target().is_none()
    }
}

fn attach(target: Target, options: &Options, duration: Option<Duration>) -> anyhow::Result<Profile> {
    let interruption = Interruption::catch()?;
    let mut attachment = tracing::attach(target, options, &interruption)?;
    let started = Instant::now();
    let until = duration
        .map_or("until Ctrl-C".into(), |duration| format!("for {}", humantime::format_duration(duration)));
    let processes = attachment.processes();
    terminal::note(&format!(
        "tracing {processes} {} {until}",
        if processes == 1 { "process" } else { "processes" }
    ));
    if !attachment
        .watch(|| interruption.has_come() || duration.is_some_and(|duration| started.elapsed() >= duration))
    {
        terminal::note("it has ended");
    }
    Ok(attachment.take())
}

/// What the user might expect in the profile and won't find.
fn shortfalls(header: &Header, narrowed: bool) -> Vec<String> {
    let mut lines: Vec<String> =
        header.gaps.iter().map(|(gap, count)| format!("not in the profile: {gap} ({count})")).collect();
    if header.lost_events > 0 {
        lines.push(format!("{} events were lost", header.lost_events));
    }
    if narrowed && header.functions_probed() == 0 {
        lines.push("--only matched no function".into());
    }
    let runtimes = header.objects.iter().filter_map(|object| object.runtime.as_ref());
    lines.extend(
        runtimes.map(|runtime| format!("only native code is seen, not the {runtime} code that it runs")),
    );
    lines
}
