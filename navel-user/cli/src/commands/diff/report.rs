//! A comparison in words, for the terminal, for JSON and for the page.

use std::io::{self, Write};

use navel_learn::{Change, Comparison, Evidence, Finding, Level};
use navel_profile::{Feature, Kind, Profile};
use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::terminal::{self, BAD, BOLD, DIM, WARN};
use crate::view::figures::{number, time};
use crate::view::{Labels, Wording};

const RELATED_SHOWN: usize = 3;

#[derive(Serialize)]
pub struct Report<'a> {
    summary: String,
    load: f64,
    features: Vec<Entry<'a>>,
}

#[derive(Serialize)]
struct Entry<'a> {
    #[serde(flatten)]
    feature: Named,
    #[serde(flatten)]
    finding: &'a Finding<'a>,
    figures: String,
    /// The features that changed with it.
    related: Vec<Named>,
}

#[derive(Serialize)]
struct Named {
    kind: Kind,
    name: String,
    /// The name with its kind, as the terminal shows it.
    text: String,
}

impl<'a> Report<'a> {
    pub fn of(comparison: &'a Comparison) -> Self {
        let named = |&(profile, feature): &(&Profile, &Feature)| {
            let evidence = Evidence::present(profile, feature);
            Named { kind: feature.kind, text: evidence.subject(), name: evidence.name }
        };
        let entry = |finding: &'a Finding| Entry {
            feature: named(&finding.features[0]),
            finding,
            figures: figures(finding, comparison),
            related: finding.features[1..].iter().map(named).collect(),
        };
        Self {
            summary: summary(comparison),
            load: comparison.load,
            features: comparison.findings.iter().map(entry).collect(),
        }
    }
}

pub fn print<'a>(comparison: &Comparison<'a>, limit: usize) -> io::Result<()> {
    let (mut labels, mut wording) = (FxHashMap::default(), Wording::default());
    let mut text = |&(profile, feature): &(&'a Profile, &Feature)| {
        let labels = labels.entry(std::ptr::from_ref(profile)).or_insert_with(|| Labels::local(profile));
        wording.of(&Evidence { name: labels.feature(feature), ..Evidence::present(profile, feature) })
    };
    let mut out = terminal::stdout();
    writeln!(out, "{}", summary(comparison))?;
    for finding in comparison.findings.iter().take(limit) {
        let (style, change) = match finding.change {
            Change::New => (BAD, "new"),
            Change::Slower => (BAD, "slower"),
            Change::More => (WARN, "more"),
            Change::Gone => (BOLD, "gone"),
            Change::Less => (BOLD, "less"),
        };
        let (score, lead) = (finding.score, text(&finding.features[0]));
        writeln!(out, "\n{score:.2} {style}{change:<6}{style:#} {BOLD}{lead}{BOLD:#}")?;
        writeln!(out, "{:12}{}", "", figures(finding, comparison))?;
        for related in finding.features[1..].iter().take(RELATED_SHOWN) {
            writeln!(out, "{:12}{DIM}with {}{DIM:#}", "", text(related))?;
        }
        if let more @ 1.. = finding.features.len().saturating_sub(1 + RELATED_SHOWN) {
            writeln!(out, "{:12}{DIM}and {more} more{DIM:#}", "")?;
        }
    }
    if let more @ 1.. = comparison.findings.len().saturating_sub(limit) {
        writeln!(out, "\n{DIM}Lesser findings: {more}. Raise -n to see them.{DIM:#}")?;
    }
    wording.footnote(&mut out)?;
    out.flush()
}

fn summary(comparison: &Comparison) -> String {
    let [good, bad] = comparison.samples;
    let mut summary = format!("Compared {good} good with {bad} bad.");
    if !(0.8..1.25).contains(&comparison.load) {
        summary += &format!(" The bad did {:.2} times the work, which is allowed for.", comparison.load);
    }
    if comparison.findings.is_empty() {
        summary += " Nothing differs by more than noise.";
    }
    summary
}

fn figures(finding: &Finding, comparison: &Comparison) -> String {
    let Finding { good, bad, .. } = finding;
    let about = if finding.features[0].1.exact { "" } else { "about " };
    let times = |level: &Level| match level.count {
        1.0 => "once".into(),
        ..10.0 if level.count.fract() > 0.0 => format!("{:.1} times", level.count),
        _ => format!("{about}{} times", number(level.count.round() as u64)),
    };
    let [good_size, bad_size] = comparison.samples;
    match finding.change {
        Change::New if bad_size == 1 => format!("{} when bad, never when good", times(bad)),
        Change::Gone if good_size == 1 => format!("never when bad, {} when good", times(good)),
        Change::New => format!("in {} of {bad_size} bad, {} on average; in no good", bad.samples, times(bad)),
        Change::Gone => {
            format!("in {} of {good_size} good, {} on average; in no bad", good.samples, times(good))
        }
        Change::More | Change::Less => format!("{} when bad, {} when good", times(bad), times(good)),
        Change::Slower => {
            format!(
                "{} each when bad ({}), {} when good",
                time(bad.nanos as u64),
                times(bad),
                time(good.nanos as u64)
            )
        }
    }
}
