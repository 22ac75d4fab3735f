//! `navel manual` and `navel completions`: man pages and shell completions, made from the command line's own help.

mod markdown;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{fs, io};

use anyhow::Context;
use clap::CommandFactory;
use clap_complete::Shell;
use clap_mangen::Man;

use crate::Cli;

#[derive(clap::Args)]
pub struct Manual {
    /// The folder to write them in, such as ~/.local/share/man/man1
    #[arg(value_name = "DIR", required_unless_present = "markdown")]
    folder: Option<PathBuf>,
    /// Print every command and option as Markdown instead
    #[arg(long, conflicts_with = "folder")]
    markdown: bool,
}

impl Manual {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        let mut navel = Cli::command().disable_help_subcommand(true);
        navel.build();
        match &self.folder {
            Some(folder) => {
                let written = fs::create_dir_all(folder).and_then(|()| write_pages(&navel, folder));
                written.with_context(|| format!("can't write in {}", folder.display()))?;
            }
            None => io::stdout().write_all(markdown::of(&navel).as_bytes())?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn write_pages(command: &clap::Command, folder: &Path) -> io::Result<()> {
    let page = Man::new(command.clone()).source(concat!("Navel ", env!("CARGO_PKG_VERSION"))).manual("Navel");
    navel_profile::write_atomically(&folder.join(page.get_filename()), |out| page.render(out))?;
    shown(command).try_for_each(|command| write_pages(command, folder))
}

/// The subcommands that help lists.
fn shown(command: &clap::Command) -> impl Iterator<Item = &clap::Command> {
    command.get_subcommands().filter(|command| !command.is_hide_set())
}

#[derive(clap::Args)]
pub struct Completions {
    /// The shell to complete in
    shell: Shell,
}

impl Completions {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        // The generator panics on a closed pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "navel", &mut script);
        io::stdout().write_all(&script)?;
        Ok(ExitCode::SUCCESS)
    }
}
