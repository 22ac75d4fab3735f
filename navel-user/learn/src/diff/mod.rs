//! What differs between good runs and bad ones, beyond their load and their noise.

mod change;
mod series;
mod signs;
mod windows;

use std::collections::BTreeMap;
use std::convert::Infallible;

use navel_profile::{Feature, Kind, Kinds, Profile};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

pub use change::{Change, Level};
pub use windows::split_at;

use crate::data::Symbols;
use crate::source::Source;
use series::{Series, Sides};
pub use signs::Alarm;
use signs::{Home, Trouble};

/// Changes that score less are noise.
const LEAST_SCORE: f64 = 0.08;
/// Features move together if their amounts keep within this factor of one another.
const TOGETHER: f64 = 1.5;

#[derive(Debug)]
pub struct Comparison<'a> {
    /// The most telling first.
    pub findings: Vec<Finding<'a>>,
    /// How much work a bad run did for each unit that a good one did.
    pub load: f64,
    /// The runs or windows of time on the good and on the bad side.
    pub samples: [usize; 2],
    /// What both sides observed, and so was compared.
    pub kinds: Kinds,
}

/// Features that changed together.
#[derive(Debug, Serialize)]
pub struct Finding<'a> {
    pub change: Change,
    /// From 0 to 1.
    pub score: f64,
    pub good: Level,
    pub bad: Level,
    /// The one that the figures are of, then the others.
    #[serde(skip)]
    pub features: Vec<(&'a Profile, &'a Feature)>,
}

/// Gives a function that has one symbol in several builds one identity in all these profiles.
pub fn match_builds(sides: [&mut [Profile]; 2]) {
    let all: Vec<&Profile> = sides.iter().flat_map(|side| side.iter()).collect();
    let headers: Vec<_> = all.iter().map(|profile| &profile.header).collect();
    let Ok(symbols) = Symbols::disputed(&headers, |run| Ok::<_, Infallible>(Symbols::of(all[run])));
    sides.into_iter().flatten().for_each(|profile| symbols.apply(profile));
}

/// Compares all that the profiles' processes did. Each window of time counts as a run of its own.
pub fn diff<'a>(good: &'a [Profile], bad: &'a [Profile], kinds: Kinds) -> Comparison<'a> {
    let sides = Sides::new(good, bad, kinds);
    let judge = |series| Some((series, change::of(series, &sides).filter(|it| it.score >= LEAST_SCORE)?));
    let mut together: BTreeMap<_, Vec<(&Series, Finding)>> = BTreeMap::new();
    for (series, finding) in sides.series.par_iter().filter_map(judge).collect::<Vec<_>>() {
        // The system's view and the program's view of one event are both worth a line.
        let is_control_flow = Source::of(series.example.1).is_control_flow();
        let one_sided =
            series.amounts.iter().filter(|_| matches!(finding.change, Change::New | Change::Gone));
        let samples = Vec::from_iter(one_sided.map(|amount| amount.sample));
        together.entry((finding.change, is_control_flow, samples)).or_default().push((series, finding));
    }
    let mut findings: Vec<Finding> =
        together.into_par_iter().flat_map_iter(|(_, alike)| fold(alike)).collect();
    findings.sort_by(|a, b| b.score.total_cmp(&a.score));
    Comparison { findings, load: sides.load(), samples: sides.sizes(), kinds: sides.kinds }
}

/// Merges findings whose features move in step. They are of one change and, if one-sided, in the same samples.
fn fold<'a>(mut findings: Vec<(&Series, Finding<'a>)>) -> Vec<Finding<'a>> {
    findings.sort_by(|a, b| b.1.score.total_cmp(&a.1.score));
    let mut groups: Vec<(&Series, Vec<Finding>)> = Vec::new();
    for (series, finding) in findings {
        let in_step = |(first, members): &&mut (&Series, Vec<Finding>)| {
            let (near, lead) = (|a: f64, b: f64| a <= b * TOGETHER && b <= a * TOGETHER, &members[0]);
            match finding.change {
                Change::New | Change::Gone => series.counts().zip(first.counts()).all(|(a, b)| near(a, b)),
                Change::More | Change::Less => {
                    near(finding.bad.count / finding.good.count, lead.bad.count / lead.good.count)
                }
                Change::Slower => near(finding.added_nanos(), lead.added_nanos()),
            }
        };
        match groups.iter_mut().find(in_step) {
            Some((_, members)) => members.push(finding),
            None => groups.push((series, vec![finding])),
        }
    }
    groups.into_iter().map(|(_, members)| merge(members)).collect()
}

/// One finding of several that each have one feature, with the score of the first.
///
/// It leads with what a reader can act on: a real error, or a function of the program itself that the rest mention.
fn merge(mut members: Vec<Finding>) -> Finding {
    let score = members[0].score;
    let mut mentions: FxHashMap<u64, usize> = FxHashMap::default();
    for (profile, feature) in members.iter().map(|member| member.features[0]) {
        profile.functions_in(feature).for_each(|it| *mentions.entry(it.fingerprint).or_default() += 1);
    }
    members.sort_by_cached_key(|member| {
        let example @ (profile, feature) = member.features[0];
        let function = feature.function.map(|index| &profile.functions[index as usize]);
        let (kinds, alarm) = ([Kind::Exit, Kind::Fc], Alarm::of(feature));
        (
            kinds.iter().position(|kind| *kind == feature.kind).unwrap_or(kinds.len()),
            alarm.filter(|alarm| *alarm >= Alarm::Routine),
            // A message's name is a hash, which tells a reader the least.
            feature.kind == Kind::Message,
            (Source::of(feature), alarm),
            Home::of(example),
            function.is_some_and(|it| it.symbol().is_none()),
            Trouble::of(example),
            std::cmp::Reverse(function.and_then(|it| mentions.get(&it.fingerprint))),
        )
    });
    // A shallow call tree is the same under each depth bound.
    let mut names = FxHashSet::default();
    let features = members.iter().map(|member| member.features[0]);
    let features = features.filter(|(profile, it)| names.insert((it.kind, profile.name(it)))).collect();
    Finding { score, features, ..members[0] }
}

impl Finding<'_> {
    fn added_nanos(&self) -> f64 {
        (self.bad.nanos - self.good.nanos) * self.bad.count
    }
}
