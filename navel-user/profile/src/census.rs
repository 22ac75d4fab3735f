//! Counts of features by label over a great many runs, as a hub's query gives them.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::Kind;

/// The query's identity for the runs in which a kind was observed.
const OBSERVED: u64 = 0;

/// By label and feature, the runs that have it and its hits in them.
#[derive(Debug, Default)]
pub struct Census(BTreeMap<String, FxHashMap<(Kind, u64), [f64; 2]>>);

impl Census {
    pub fn insert(&mut self, label: &str, kind: Kind, feature: u64, runs: u64, hits: u64) {
        self.0.entry(label.into()).or_default().insert((kind, feature), [runs as f64, hits as f64]);
    }

    pub fn has(&self, label: &str) -> bool {
        self.0.contains_key(label)
    }

    /// The share of the label's runs that have the feature, and its hits in an average run.
    pub fn rates(&self, label: &str, kind: Kind, feature: u64) -> Option<[f64; 2]> {
        let counts = self.0.get(label)?;
        let [runs, _] = counts.get(&(kind, OBSERVED))?;
        Some(counts.get(&(kind, feature))?.map(|sum| sum / runs))
    }
}
