//! Where the marks of the dendrogram and the timeline go. Across is in per cent, and down is in rows.

use std::collections::BTreeMap;

use jiff::Timestamp;
use navel_crashes::{Fleet, Grouping, Tree};
use serde::Serialize;

use super::tables::minute;
use crate::view::figures::plural;

/// The groups that get a row of their own.
const GROUPS: usize = 30;
/// Chains in the same five-hundredth of the timeline are drawn as one.
const SLOTS: f64 = 500.0;
const TICKS: u32 = 4;

#[derive(Serialize)]
pub struct Chart {
    rows: Vec<Label>,
    /// Each from one point to another.
    lines: Vec<[f64; 4]>,
    marks: Vec<Mark>,
    ticks: Vec<(f64, String)>,
}

#[derive(Serialize)]
struct Label {
    id: String,
    title: String,
    crashes: usize,
}

#[derive(Serialize)]
struct Mark {
    across: f64,
    row: usize,
    radius: f64,
    is_chain: bool,
    text: String,
}

fn label(grouping: &Grouping, group: usize) -> Label {
    let group = &grouping.groups[group];
    Label { id: group.id.clone(), title: group.title.clone(), crashes: group.members.len() }
}

fn ticks(text: impl Fn(f64) -> String) -> Vec<(f64, String)> {
    (0..=TICKS)
        .map(|tick| f64::from(tick) / f64::from(TICKS))
        .map(|share| (100.0 * share, text(share)))
        .collect()
}

fn leaves_under(tree: &Tree, node: usize) -> Vec<usize> {
    match node.checked_sub(tree.leaves) {
        None => vec![node],
        Some(step) => tree.merges[step].parts.iter().flat_map(|part| leaves_under(tree, *part)).collect(),
    }
}

/// How the largest groups would go on merging. It takes two.
pub fn dendrogram(grouping: &Grouping) -> Option<Chart> {
    let tree = grouping.tree(GROUPS);
    let tallest = tree.merges.last()?.distance.max(f64::EPSILON);
    // Groups of stacks are all far apart, so the axis starts a little short of the nearest two.
    let start = (1.25 * tree.merges[0].distance - 0.25 * tallest).clamp(0.0, 0.9 * tallest);
    let order = leaves_under(&tree, tree.leaves + tree.merges.len() - 1);
    let mut points = vec![(0.0, 0.0); tree.leaves];
    order.iter().enumerate().for_each(|(row, leaf)| points[*leaf].1 = row as f64);
    let mut lines = Vec::new();
    for merge in &tree.merges {
        let ([a, b], across) = (
            merge.parts.map(|part| points[part]),
            (1000.0 * (merge.distance - start) / (tallest - start)).round() / 10.0,
        );
        lines.extend([[a.0, a.1, across, a.1], [b.0, b.1, across, b.1], [across, a.1, across, b.1]]);
        points.push((across, a.1.midpoint(b.1)));
    }
    let rows = order.iter().map(|group| label(grouping, *group)).collect();
    Some(Chart {
        rows,
        lines,
        marks: Vec::new(),
        ticks: ticks(|share| format!("{:.2}", start + share * (tallest - start))),
    })
}

/// When each group crashed, a mark for each chain. It takes a crash with a time.
pub fn timeline(fleet: &Fleet, grouping: &Grouping) -> Option<Chart> {
    let first = grouping.groups.iter().filter_map(|group| group.first_seen).min()?;
    let span = grouping.groups.iter().filter_map(|group| group.last_seen).max()?.duration_since(first);
    let slot = |time: Timestamp| {
        (time.duration_since(first).as_secs_f64() / span.as_secs_f64() * SLOTS).round() as u32
    };
    let mut rows: Vec<Label> =
        (0..grouping.groups.len().min(GROUPS)).map(|group| label(grouping, group)).collect();
    if grouping.groups.len() > GROUPS {
        let crashes = grouping.groups[GROUPS..].iter().map(|group| group.members.len()).sum();
        rows.push(Label {
            id: String::new(),
            title: plural(grouping.groups.len() - GROUPS, "smaller group"),
            crashes,
        });
    }
    // By row and slot: when the first of its chains began, and the crashes in each.
    let mut slots: BTreeMap<(usize, u32), (Timestamp, BTreeMap<usize, usize>)> = BTreeMap::new();
    for (number, group) in grouping.groups.iter().enumerate() {
        for chain in group.members.iter().map(|crash| fleet.chains.timings[*crash].chain) {
            if let Some(start) = fleet.crashes[fleet.chains.members[chain][0]].time {
                let (_, chains) =
                    slots.entry((number.min(GROUPS), slot(start))).or_insert((start, BTreeMap::new()));
                *chains.entry(chain).or_default() += 1;
            }
        }
    }
    let fullest = slots.values().map(|(_, chains)| chains.values().sum::<usize>()).fold(8, usize::max);
    let mark = |((row, slot), (start, chains)): ((usize, u32), (Timestamp, BTreeMap<usize, usize>))| {
        let crashes: usize = chains.values().sum();
        Mark {
            across: f64::from(slot) * 100.0 / SLOTS,
            row,
            radius: (20.0 + 70.0 * ((crashes - 1) as f64 / fullest as f64).sqrt()).round() / 10.0,
            is_chain: chains.keys().any(|chain| fleet.chains.members[*chain].len() > 1),
            text: format!(
                "{}: {} in {}",
                minute(start),
                plural(crashes, "crash"),
                plural(chains.len(), "chain")
            ),
        }
    };
    let ticks = ticks(|share| minute(first.saturating_add(span.mul_f64(share)).unwrap_or(first)));
    Some(Chart { rows, lines: Vec::new(), marks: slots.into_iter().map(mark).collect(), ticks })
}
