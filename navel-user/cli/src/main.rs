//! The `navel` command.

mod commands;
mod folders;
mod journal;
mod last;
mod name_service;
mod output;
mod packs;
mod page;
mod progress;
mod remote;
mod report;
mod terminal;
mod tracing;
mod view;

use std::io;
use std::process::ExitCode;

use clap::Parser;

use commands::Command;

const EXAMPLES: &str = "\
Examples:
  navel run -- make install                    a command that fails
  navel why -p 1234                            a process that is stuck
  navel top -p 1234                            a service that is slow
  navel suite -o report -- cargo test          a suite with many failures
  navel record -o run.navel -- gzip -k notes   a profile, for `navel show run.navel`";

/// Tells you why a program failed.
#[derive(Parser)]
#[command(name = "navel", version, max_term_width = 100, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

fn main() -> ExitCode {
    if cfg!(target_feature = "crt-static") {
        name_service::use_only_built_in();
    }
    let cli = Cli::parse();
    env_logger::init_from_env(env_logger::Env::new().filter_or("NAVEL_LOG", "off"));
    let own_failure = cli.command.own_failure();
    match cli.command.execute() {
        Ok(status) => status,
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            terminal::error(&error);
            own_failure
        }
    }
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error
        .chain()
        .filter_map(|cause| cause.downcast_ref::<io::Error>())
        .any(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}
