//! `navel show`: a profile as tables, or as JSON.

mod json;
pub(super) mod text;

use std::io::Write;
use std::num::NonZeroUsize;
use std::process::ExitCode;

use anyhow::Result;
use navel_profile::{Feature, Kind, Kinds};

use crate::terminal;
use crate::view::{Labels, Overview, Scope, Selection, tables};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    scope: Scope,
    /// Only these kinds: fc, ctp, pp, exit, syscall, kernel, site, message, fact
    #[arg(long = "kind", alias = "kinds", value_name = "KIND")]
    kinds: Vec<Kinds>,
    /// Only the call trees of this depth [default: the deepest; with --json, all]
    #[arg(long, value_name = "N")]
    depth: Option<u8>,
    /// How many rows of each table to print
    #[arg(long, value_name = "N", default_value = "20", conflicts_with_all = ["all", "json"])]
    top: NonZeroUsize,
    /// Print every row
    #[arg(long)]
    all: bool,
    /// Print every feature, as one JSON document
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn execute(self) -> Result<ExitCode> {
        let selection = self.scope.read()?;
        let groups = self.groups(&selection);
        if self.json {
            terminal::json(&json::Document::of(&selection.profile, &groups))?;
            return Ok(ExitCode::SUCCESS);
        }
        let limit = if self.all { usize::MAX } else { self.top.get() };
        let labels = Labels::local(&selection.profile);
        let mut out = terminal::stdout();
        text::overview(&mut out, &Overview::of(&selection, limit))?;
        for table in groups.iter().flat_map(|group| tables(group, &labels, limit)) {
            text::table(&mut out, &table)?;
        }
        out.flush()?;
        Ok(ExitCode::SUCCESS)
    }

    /// The features to print. Warns of what was asked for and never recorded.
    fn groups<'a>(&self, selection: &'a Selection) -> Vec<&'a [Feature]> {
        let recorded = selection.profile.header.kinds;
        let kinds = self.kinds.iter().copied().reduce(Kinds::union).unwrap_or(recorded);
        let missing = kinds.without(recorded);
        if !missing.is_empty() {
            let both = recorded.union(missing);
            terminal::warn(&format!("this profile has no {missing}; record with --kinds {both}"));
        }
        let deepest = selection.deepest();
        if self.depth.is_some_and(|depth| depth > deepest) {
            terminal::warn(&format!("this profile has no call trees deeper than {deepest}"));
        }
        let depth = self.depth.or((!self.json).then_some(deepest));
        let wanted = |feature: &Feature| {
            kinds.contains(feature.kind)
                && (feature.kind != Kind::Ctp || depth.is_none_or(|depth| depth == feature.depth))
        };
        selection.groups().filter(|group| wanted(&group[0])).collect()
    }
}
