//! `navel pack list`: the packs at hand, or the causes of one.

use std::io::{self, Write};

use navel_bundle::Seal;
use navel_diagnose::Pack;
use serde::Serialize;

use crate::packs;
use crate::terminal::{self, BOLD, DIM, safe};

const BUILT_IN: &str = "built in";

#[derive(clap::Args)]
pub struct Args {
    /// Show the causes of this pack, by name or folder
    pack: Option<String>,
    /// Print the packs as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Entry {
    name: String,
    description: String,
    programs: Vec<String>,
    /// `built in`, `built in, calibrated`, or its folder.
    origin: String,
    /// Those that its signature gives, if it has one.
    version: Option<u64>,
    signer: Option<String>,
    causes: Vec<CauseEntry>,
}

#[derive(Serialize)]
struct CauseEntry {
    name: String,
    title: String,
}

impl Args {
    pub fn execute(self) -> anyhow::Result<()> {
        let library = packs::library(None)?;
        let entries = match &self.pack {
            Some(pack) => vec![Entry::of(&library.find(pack)?)?],
            None => {
                let entries = library.packs().iter().map(Entry::of);
                entries.filter_map(|entry| entry.inspect_err(terminal::error).ok()).collect()
            }
        };
        if self.json {
            return Ok(terminal::json(&serde_json::json!({ "packs": entries }))?);
        }
        let mut out = terminal::stdout();
        match (&self.pack, &entries[..]) {
            (Some(_), [entry]) => entry.print_causes(&mut out)?,
            _ => print_packs(&mut out, &entries)?,
        }
        Ok(out.flush()?)
    }
}

fn print_packs(out: &mut impl Write, entries: &[Entry]) -> io::Result<()> {
    let width = entries.iter().map(|entry| entry.name.len()).max().unwrap_or_default();
    writeln!(out, "{DIM}{:width$}  causes  about{DIM:#}", "pack")?;
    for entry in entries {
        let (name, description) = (safe(&entry.name), safe(&entry.description));
        write!(out, "{BOLD}{name:width$}{BOLD:#}  {:6}  {description}", entry.causes.len())?;
        if entry.origin != BUILT_IN {
            write!(out, " {DIM}({}){DIM:#}", safe(&entry.source()))?;
        }
        writeln!(out)?;
    }
    Ok(())
}

impl Entry {
    fn source(&self) -> String {
        self.version.map(|version| format!("version {version}, ")).unwrap_or_default() + &self.origin
    }

    fn print_causes(&self, out: &mut impl Write) -> io::Result<()> {
        let programs = match self.programs.join(", ") {
            list if list.is_empty() || list == "*" => "any program".into(),
            list => list,
        };
        writeln!(out, "{BOLD}{}{BOLD:#}  {}", safe(&self.name), safe(&self.description))?;
        writeln!(out, "{DIM}for {}; {}{DIM:#}\n", safe(&programs), safe(&self.source()))?;
        let width = self.causes.iter().map(|cause| cause.name.len()).max().unwrap_or_default();
        self.causes
            .iter()
            .try_for_each(|it| writeln!(out, "  {:width$}  {}", safe(&it.name), safe(&it.title)))
    }

    fn of(pack: &Pack) -> anyhow::Result<Self> {
        let origin = match (pack.folder(), pack.calibrated_model()) {
            (Some(folder), _) => folder.display().to_string(),
            (None, Some(_)) => "built in, calibrated".into(),
            (None, None) => BUILT_IN.into(),
        };
        let seal = pack.folder().and_then(|folder| Seal::read(folder).ok());
        let causes = pack.manifest()?.causes.into_iter();
        Ok(Self {
            name: pack.name.clone(),
            description: pack.head.description.clone(),
            programs: pack.head.programs.clone(),
            origin,
            version: seal.as_ref().map(|seal| seal.release().version),
            signer: seal.map(|seal| seal.signer().to_string()),
            causes: causes.map(|cause| CauseEntry { title: cause.plain_title(), name: cause.name }).collect(),
        })
    }
}
