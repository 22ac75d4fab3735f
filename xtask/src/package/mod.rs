//! Makes what is released: a `.deb`, one statically linked binary, and the crates.

mod binary;
mod deb;
mod notices;

use anyhow::Result;
use clap::ValueEnum;
use xshell::{Shell, cmd};

use crate::setup::{self, Purpose};

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// Where cargo puts its crates too.
const OUTPUT: &str = "target/package";

#[derive(Clone, Copy, ValueEnum)]
enum Form {
    /// A Debian package, with man pages, completions and the monitor's unit
    Deb,
    /// One binary that needs no library
    Static,
    /// The source of each crate, as a registry takes it
    Crates,
}

#[derive(clap::Args)]
pub struct Args {
    /// What to make, in target/package [default: all]
    forms: Vec<Form>,
}

impl Args {
    pub fn execute(self, sh: &Shell) -> Result<()> {
        setup::install(sh, &[Purpose::Build])?;
        let output = sh.create_dir(OUTPUT)?;
        for form in if self.forms.is_empty() { Form::value_variants() } else { &self.forms } {
            match form {
                Form::Deb => deb::make(sh, &output)?,
                Form::Static => {
                    let path = output.join(format!("navel-{VERSION}-x86_64-linux"));
                    binary::link_statically(sh, &path)?;
                    sh.write_file(output.join("NOTICES"), notices::of_dependencies(sh)?)?;
                    eprintln!("Made {}", path.display());
                }
                // To verify would be to compile polars again for each crate above it.
                Form::Crates => cmd!(sh, "cargo package --workspace --locked --no-verify --allow-dirty")
                    .args(["--exclude=xtask", "--exclude=navel-tests", "--exclude=navel-fuzz"])
                    .run()?,
            }
        }
        Ok(())
    }
}
