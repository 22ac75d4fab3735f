//! What a hub's counts, over far more runs than a data set holds, say of its features.

use navel_profile::{Census, Kind};
use rustc_hash::FxHashMap;

use super::{Column, DataSet};

/// Labels whose figures for a feature lie within this factor do not differ in it.
const ALIKE: f64 = 1.25;

impl DataSet {
    /// Keeps the trees from asking about features that are alike under every label in the census,
    /// however telling they look in these few runs. Returns how many those are.
    pub fn consult(&mut self, census: &Census) -> usize {
        let mut observed: FxHashMap<(usize, Kind), f64> = FxHashMap::default();
        for (run, &label) in self.table.runs.iter().zip(&self.label_of) {
            run.observed().iter().for_each(|kind| *observed.entry((label, kind)).or_default() += 1.0);
        }
        // The share of a label's runs that have the feature, and its hits in an average run.
        let figures = |column: &Column, label: usize| {
            if census.has(&self.labels[label]) {
                return census.rates(&self.labels[label], column.kind, column.id);
            }
            let runs = observed.get(&(label, column.kind))?;
            Some(self.sums(column, label)?.map(|sum| sum / runs))
        };
        let is_accident = |column: &&Column| {
            // Runs of several builds have had their functions matched, which changes identities.
            let is_comparable = self.table.symbols.is_empty() || !column.source.is_control_flow();
            let all: Option<Vec<_>> = (0..self.labels.len()).map(|label| figures(column, label)).collect();
            let alike = |a: &[f64; 2], b: &[f64; 2]| a[0] <= b[0] * ALIKE && a[1] <= b[1] * ALIKE;
            is_comparable && all.is_some_and(|all| all.iter().all(|a| all.iter().all(|b| alike(a, b))))
        };
        self.accidents = self.table.columns.iter().filter(is_accident).map(|column| column.id).collect();
        self.accidents.len()
    }

    /// A label's runs that have the feature, and its hits in them if those are exact.
    fn sums(&self, column: &Column, label: usize) -> Option<[f64; 2]> {
        let mut cells = column.cells.iter().filter(|cell| self.label_of[cell.run()] == label);
        cells.try_fold([0.0; 2], |[runs, hits], cell| {
            Some([runs + 1.0, hits + f64::from(cell.count.exact()?)])
        })
    }
}
