//! One module for each subcommand, each with its `Args` and an `execute`.

mod cluster;
mod crashes;
mod diagnose;
mod diff;
mod doctor;
mod eval;
mod export;
mod feedback;
pub mod fix;
mod hub;
mod manual;
mod monitor;
mod pack;
mod record;
mod run;
mod show;
mod similar;
mod suite;
mod top;
mod train;
mod waits;
mod why;

use std::process::ExitCode;

use clap::Subcommand;

#[derive(Subcommand)]
pub enum Command {
    /// Run a command and, if it fails, say why
    Run(run::Args),
    /// Show the signed fix for the last diagnosis, and run it after a yes
    Fix(fix::Args),
    /// Tell a hub whether the last diagnosis was right, or what the cause was
    Feedback(feedback::Args),
    /// Trace a command or a running service, and write its profile
    Record(record::Args),
    /// Explain your last failure, or say what a live process waits for
    Why(why::Args),
    /// Show what a running service calls, and what fails, as it happens
    Top(top::Args),
    /// Name the cause of a recorded failure
    Diagnose(diagnose::Args),
    /// Print a profile
    Show(show::Args),
    /// Write a profile as folded stacks, pprof or an HTML page
    Export(export::Args),
    /// Rank what differs between good runs and bad ones
    Diff(diff::Args),
    /// Train a model on a folder of labelled profiles
    Train(train::Args),
    /// Measure how well a model of these profiles does on runs that it has not seen
    Eval(eval::Args),
    /// Group profiles by behaviour, without labels
    Cluster(cluster::Args),
    /// Find earlier profiles of the same problem
    Similar(similar::Args),
    /// List, make, check, sign and install packs of known causes
    Pack(pack::Args),
    /// Collect a team's failures, and hand out packs
    Hub(hub::Args),
    /// Watch programs and units all the time, and keep their failures for `navel why`
    Monitor(monitor::Args),
    /// Profile each test of a suite, and group the failures by cause
    Suite(suite::Args),
    /// Group crash reports, and find the library to blame
    Crashes(crashes::Args),
    /// Say what this kernel and these privileges allow
    Doctor(doctor::Args),
    /// Write the man pages, or print the reference
    Manual(manual::Manual),
    /// Print the completions for a shell
    Completions(manual::Completions),
    /// Own the uprobes of the Navel that started this process
    #[command(name = navel_trace::KEEPER_COMMAND, hide = true)]
    KeepLinks,
}

impl Command {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Run(args) => args.execute(),
            Self::Fix(args) => args.execute(),
            Self::Feedback(args) => args.execute(),
            Self::Record(args) => args.execute(),
            Self::KeepLinks => Ok(navel_trace::keep_links().map(|()| ExitCode::SUCCESS)?),
            Self::Why(args) => args.execute(),
            Self::Top(args) => args.execute(),
            Self::Diagnose(args) => args.execute(),
            Self::Show(args) => args.execute(),
            Self::Export(args) => args.execute(),
            Self::Diff(args) => args.execute(),
            Self::Train(args) => args.execute(),
            Self::Eval(args) => args.execute(),
            Self::Cluster(args) => args.execute(),
            Self::Similar(args) => args.execute(),
            Self::Pack(args) => args.execute(),
            Self::Hub(args) => args.execute(),
            Self::Monitor(args) => args.execute(),
            Self::Suite(args) => args.execute(),
            Self::Crashes(args) => args.execute(),
            Self::Doctor(args) => args.execute(),
            Self::Manual(args) => args.execute(),
            Self::Completions(args) => args.execute(),
        }
    }

    /// The status for a failure of Navel itself, which must differ from a traced command's.
    pub fn own_failure(&self) -> ExitCode {
        match self {
            Self::Run(_) => ExitCode::from(125),
            Self::Suite(args) if args.runs_tests() => ExitCode::from(125),
            Self::Record(args) if args.launches() => ExitCode::from(125),
            _ => ExitCode::FAILURE,
        }
    }
}
