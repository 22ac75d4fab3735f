//! `navel cluster`.

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use navel_learn::{Clustering, Group, Table};
use navel_profile::{Header, Kinds, Profile};

use crate::progress;
use crate::terminal::{self, BOLD, DIM, safe};
use crate::view::Wording;

const MEMBERS_SHOWN: usize = 4;

#[derive(clap::Args)]
pub struct Args {
    /// A folder of profiles
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// The number of groups [default: the one that fits best]
    #[arg(short = 'k', value_name = "N")]
    groups: Option<NonZeroUsize>,
    /// Compare these kinds only: fc, ctp, pp, exit, syscall, kernel, site, message, fact
    #[arg(long, value_name = "LIST", default_value = "all")]
    kinds: Kinds,
    /// Write each group's label into those of its profiles that have none
    #[arg(long)]
    spread: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        let folder = std::slice::from_ref(&self.folder);
        let table = progress::shown("Reading profiles", |progress| Table::load(folder, progress))?;
        let wanted = self.groups.map(NonZeroUsize::get);
        let mut clustering =
            progress::timed("Grouping", || navel_learn::cluster(&table, self.kinds, wanted))?;
        if let Some(wanted) = wanted.filter(|wanted| *wanted > clustering.groups.len()) {
            terminal::warn(&format!("the profiles do not differ enough to make {wanted} groups"));
        }
        if self.spread {
            let labelled: usize = clustering.groups.iter().map(spread).sum::<anyhow::Result<_>>()?;
            terminal::note(&format!("profiles that were given their group's label: {labelled}"));
        }
        for member in clustering.groups.iter_mut().flat_map(|group| &mut group.members) {
            *member = super::similar::within(&self.folder, member).into();
        }
        if self.json {
            terminal::json(&clustering)?
        } else {
            print(&clustering)?
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Labels the group's unlabelled members, and returns their number.
fn spread(group: &Group) -> anyhow::Result<usize> {
    let mut labelled = 0;
    for path in &group.members {
        if group.label.is_some() && Header::read(path)?.label.is_none() {
            let mut profile = Profile::read(path)?;
            profile.header.label.clone_from(&group.label);
            profile.write(path)?;
            labelled += 1;
        }
    }
    Ok(labelled)
}

fn print(clustering: &Clustering) -> io::Result<()> {
    let (mut out, mut wording) = (terminal::stdout(), Wording::default());
    for (group, index) in clustering.groups.iter().zip(1..) {
        let size = group.members.len();
        write!(out, "{BOLD}Group {index}: {size} {}{BOLD:#}", if size == 1 { "run" } else { "runs" })?;
        let labels: Vec<_> =
            group.labels.iter().map(|(label, runs)| format!("{runs} {}", safe(label))).collect();
        if !labels.is_empty() {
            write!(out, ", labelled {}", labels.join(", "))?;
        }
        writeln!(out)?;
        for mark in &group.marks {
            let (inside, outside) = (mark.inside * 100.0, mark.outside * 100.0);
            let evidence = wording.of(&mark.evidence);
            writeln!(out, "  {inside:>3.0}% here, {outside:>2.0}% elsewhere  {evidence}")?;
        }
        let names: Vec<_> =
            group.members.iter().take(MEMBERS_SHOWN).map(|path| path.to_string_lossy()).collect();
        let more =
            if size > names.len() { format!(" and {} more", size - names.len()) } else { String::new() };
        writeln!(out, "  {DIM}{}{more}{DIM:#}\n", safe(&names.join(", ")))?;
    }
    if let Clustering { silhouette, groups } = clustering
        && groups.len() > 1
    {
        writeln!(out, "Silhouette {silhouette:.2} (above 0.5 the groups are distinct; near 0 they overlap)")?;
    }
    wording.footnote(&mut out)?;
    out.flush()
}
