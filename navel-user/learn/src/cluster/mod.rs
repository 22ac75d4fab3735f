//! Grouping runs without their labels: thresholded features, then spherical k-means.

mod kmeans;
mod vectors;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::PathBuf;

use navel_profile::Kinds;
use serde::Serialize;

use crate::{Error, Evidence, Seen, Table};
use vectors::Trait;

const MOST_MARKS: usize = 4;
/// A mark is at least this much commoner inside its group than outside.
const LEAST_CONTRAST: f64 = 0.4;

#[derive(Clone, Debug, Serialize)]
pub struct Clustering {
    /// The largest first.
    pub groups: Vec<Group>,
    /// How distinct the groups are, from -1 to 1.
    pub silhouette: f64,
}

#[derive(Clone, Debug, Serialize)]
pub struct Group {
    /// The most typical first.
    pub members: Vec<PathBuf>,
    /// The labels that its members have, with how many have each.
    pub labels: BTreeMap<String, usize>,
    /// The label that the whole group presumably deserves: the one that most of its labelled members have.
    pub label: Option<String>,
    /// What sets it apart from the other groups.
    pub marks: Vec<Mark>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Mark {
    #[serde(flatten)]
    pub evidence: Evidence,
    /// The share of the group's runs that it holds for.
    pub inside: f64,
    pub outside: f64,
}

/// Cuts the runs into at most `groups` groups, or into as many as suits them best. Labels play no part.
pub fn cluster(table: &Table, kinds: Kinds, groups: Option<usize>) -> Result<Clustering, Error> {
    let recorded = table.runs.iter().fold(Kinds::default(), |all, run| all.union(run.observed()));
    if recorded.intersection(kinds).is_empty() {
        return Err(Error::NoKinds { wanted: kinds, recorded });
    }
    let traits = vectors::traits(table, kinds);
    // The table is in order of label, which must not steer the random choices.
    let mut order: Vec<usize> = (0..table.runs.len()).collect();
    order.sort_by_key(|&run| table.runs[run].digest);
    let points = vectors::project(&traits, table.runs.len()).select(ndarray::Axis(0), &order);
    let partition = kmeans::partition(&points, groups.unwrap_or_else(|| kmeans::best_count(&points)));

    let mut members = partition.members(&points);
    members.iter_mut().flatten().for_each(|point| *point = order[*point]);
    members.sort_by_key(|runs| Reverse(runs.len()));
    let groups = members.iter().map(|runs| describe(table, &traits, runs));
    Ok(Clustering { groups: groups.collect::<Result<_, _>>()?, silhouette: partition.silhouette(&points) })
}

fn describe(table: &Table, traits: &[Trait], runs: &[usize]) -> Result<Group, Error> {
    let mut labels = BTreeMap::new();
    for label in runs.iter().filter_map(|&run| table.runs[run].header.label.clone()) {
        *labels.entry(label).or_default() += 1;
    }
    let labelled: usize = labels.values().sum();
    Ok(Group {
        members: runs.iter().map(|&run| table.runs[run].path.clone()).collect(),
        label: labels.iter().find(|(_, runs)| **runs * 2 > labelled).map(|(label, _)| label.clone()),
        labels,
        marks: if runs.len() < table.runs.len() { marks(table, traits, runs)? } else { Vec::new() },
    })
}

/// The best mark from each source, so that they do not all say the same.
fn marks(table: &Table, traits: &[Trait], runs: &[usize]) -> Result<Vec<Mark>, Error> {
    let mut is_member = vec![false; table.runs.len()];
    runs.iter().for_each(|&run| is_member[run] = true);
    let mut best: BTreeMap<_, (f64, &Trait, f64, f64)> = BTreeMap::new();
    for it in traits {
        let members = it.runs().filter(|&run| is_member[run]).count();
        let inside = members as f64 / runs.len() as f64;
        let outside = (it.runs().count() - members) as f64 / (table.runs.len() - runs.len()) as f64;
        let merit =
            (inside - outside).max((outside - inside) * 0.6) * it.column.source.trust() * it.weight().sqrt();
        let kept = best.get(&it.column.source).map_or(0.0, |(merit, ..)| *merit);
        if (inside - outside).abs() >= LEAST_CONTRAST && merit > kept {
            best.insert(it.column.source, (merit, it, inside, outside));
        }
    }
    let mut best: Vec<_> = best.into_values().collect();
    best.sort_by(|a, b| b.0.total_cmp(&a.0));

    let mut named = table.describe(best.iter().map(|it| it.1.column.id), Evidence::present)?;
    let mark = |(_, it, inside, outside): (f64, &Trait, f64, f64)| {
        let yes = if it.least == 1 { Seen::Present } else { Seen::AtLeast(it.least) };
        let (seen, inside, outside) = if inside > outside {
            (yes, inside, outside)
        } else {
            (yes.opposite(), 1.0 - inside, 1.0 - outside)
        };
        Some(Mark { evidence: Evidence { seen, ..named.remove(&it.column.id)? }, inside, outside })
    };
    let mut marks: Vec<Mark> = best.into_iter().filter_map(mark).collect();
    marks.dedup_by(|a, b| a.evidence == b.evidence);
    marks.truncate(MOST_MARKS);
    Ok(marks)
}
