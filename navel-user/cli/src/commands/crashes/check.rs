//! `navel crashes check`: whether a program would load, on this machine, a library that is known to crash.

use std::env;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use navel_binary::Elf;
use navel_crashes::{Library, Warning, file_name};
use serde_json::json;

use super::options::{Input, print};
use super::tables;
use crate::terminal;
use crate::view::figures::{number, plural};

/// The status that tells a script of a warning, apart from Navel's own failure and wrong usage.
const WARNED: u8 = 3;

#[derive(clap::Args)]
pub struct Args {
    /// The program's name or path. It is not run
    program: PathBuf,
    #[command(flatten)]
    input: Input,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn execute(self) -> Result<ExitCode> {
        let path = locate(&self.program)
            .with_context(|| format!("there is no program {}", self.program.display()))?;
        let (fleet, program) = (self.input.fleet()?, file_name(&path.to_string_lossy()));
        let own = identify(&path).with_context(|| format!("{} is not an ELF executable", path.display()))?;
        let files: Vec<PathBuf> = linked_files(&path)?.into_iter().chain([path]).collect();
        let loaded: Vec<Library> = files.iter().filter_map(|file| identify(file).ok()).collect();
        let warnings = navel_crashes::check(&fleet, &own.name, &[loaded.clone(), packages(&files)].concat());
        if self.json {
            terminal::json(&json!({ "program": program, "libraries": loaded, "warnings": warnings }))?;
        } else if warnings.is_empty() {
            let (libraries, known) = (number(loaded.len() as u64 - 1), plural(fleet.crashes.len(), "crash"));
            print(
                &[format!("Nothing is known against {program} and its {libraries} libraries, in {known}.")],
                &[],
            )?;
        } else {
            print(&warnings.iter().flat_map(|warning| explain(&program, warning)).collect::<Vec<_>>(), &[])?;
        }
        Ok(if warnings.is_empty() { ExitCode::SUCCESS } else { WARNED.into() })
    }
}

fn explain(program: &str, Warning { library, chains, machines, demon }: &Warning) -> Vec<String> {
    let rate = demon.map(|demon| {
        format!("  Programs crash {} as often with it as with its other versions.", tables::ratio(&demon))
    });
    let history = format!(
        "  {program} has crashed in it on {}, on {}.",
        plural(*chains, "occasion"),
        plural(*machines, "machine")
    );
    [Some(format!("{program} would load {library}.")), rate, (*chains > 0).then_some(history)]
        .into_iter()
        .flatten()
        .collect()
}

fn locate(program: &Path) -> Option<PathBuf> {
    let folders = env::var_os("PATH").filter(|_| program.components().count() == 1).unwrap_or_default();
    let candidates = env::split_paths(&folders).map(|folder| folder.join(program)).chain([program.into()]);
    candidates.filter(|path| path.is_file()).find_map(|path| path.canonicalize().ok())
}

/// Names a file as the journal would if a traced program had loaded it.
fn identify(path: &Path) -> Result<Library> {
    let path = path.canonicalize()?;
    Ok(Library::from_file(&path.to_string_lossy()).built_as(&Elf::open(&File::open(&path)?)?.build_id))
}

/// glibc's `ldd` asks the system's own loader, which runs none of the program's code.
fn linked_files(program: &Path) -> Result<Vec<PathBuf>> {
    let listing = Command::new("ldd").arg(program).output().context("can't run ldd")?;
    let path = |line: &str| Some(line.get(line.find('/')?..line.rfind(" (0x")?)?.into());
    Ok(String::from_utf8_lossy(&listing.stdout).lines().filter_map(path).collect())
}

/// The Debian packages that own these files, since apport and many inventories give versions by package.
fn packages(files: &[PathBuf]) -> Vec<Library> {
    let query = |command: &mut Command| {
        command
            .output()
            .map_or_else(|_| String::new(), |output| String::from_utf8_lossy(&output.stdout).into())
    };
    // A package may list a file under /lib, or under /usr/lib where that link leads.
    let spellings = files.iter().flat_map(|file| [Some(file.clone()), file.canonicalize().ok()]).flatten();
    let owners = query(Command::new("dpkg-query").arg("--search").args(spellings));
    let names: Vec<&str> = owners.lines().filter_map(|line| Some(line.split_once(": ")?.0)).collect();
    if names.is_empty() {
        return Vec::new();
    }
    let versions =
        query(Command::new("dpkg-query").args(["--show", "-f", "${Package} ${Version}\n"]).args(names));
    let package =
        |(name, version): (&str, &str)| Library { name: name.into(), version: Some(version.into()) };
    versions.lines().filter_map(|line| line.split_once(' ')).map(package).collect()
}
