//! Many profiles as one sparse table, and that table with its labels.

mod census;
mod files;
mod reading;
mod symbols;
mod table;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use navel_profile::Profile;

pub use files::profile_files;
pub(crate) use files::{is_stray, walk};
pub(crate) use reading::{Count, Reading, Totals};
pub(crate) use symbols::{Symbols, stem};
pub use table::Table;
pub(crate) use table::{Cell, Column};

use crate::{Error, Progress};

/// Labelled runs. Their order depends on their contents alone.
pub struct DataSet {
    pub(crate) table: Table,
    labels: Vec<String>,
    /// For each run, an index into `labels`.
    pub(crate) label_of: Vec<usize>,
    /// For each run, the first run that was made from the same base input.
    pub(crate) group_of: Vec<usize>,
    /// Features that a census has shown to tell nothing.
    pub(crate) accidents: BTreeSet<u64>,
}

impl DataSet {
    /// Reads every profile in `folder` and below it.
    pub fn load(folder: &Path, progress: Progress) -> Result<Self, Error> {
        Self::from_files(&[folder.into()], progress)
    }

    /// Reads the files among `paths`, and every profile in the folders among them.
    pub fn from_files(paths: &[PathBuf], progress: Progress) -> Result<Self, Error> {
        Self::new(Table::load(paths, progress)?)
    }

    pub fn from_profiles(profiles: Vec<Profile>) -> Result<Self, Error> {
        Self::new(Table::from_profiles(profiles)?)
    }

    fn new(table: Table) -> Result<Self, Error> {
        let mut labels: Vec<String> = Vec::new();
        let mut groups = BTreeMap::new();
        let (mut label_of, mut group_of) = (Vec::new(), Vec::new());
        for (index, run) in table.runs.iter().enumerate() {
            let label = run.header.label.as_ref().ok_or_else(|| Error::Unlabelled(run.path.clone()))?;
            if labels.last() != Some(label) {
                labels.push(label.clone());
            }
            label_of.push(labels.len() - 1);
            group_of
                .push(run.header.group.as_ref().map_or(index, |name| *groups.entry(name).or_insert(index)));
        }
        match &labels[..] {
            [] => Err(Error::Empty("the data set".into())),
            [label] => Err(Error::OneLabel(label.clone())),
            _ => Ok(Self { table, labels, label_of, group_of, accidents: BTreeSet::new() }),
        }
    }

    /// In alphabetical order.
    pub fn labels(&self) -> &[String] {
        &self.labels
    }

    /// The number of runs.
    pub fn len(&self) -> usize {
        self.label_of.len()
    }

    pub fn is_empty(&self) -> bool {
        self.label_of.is_empty()
    }

    pub fn runs_of(&self, label: &str) -> usize {
        self.label_of.iter().filter(|&&index| self.labels[index] == label).count()
    }

    /// The number of distinct features.
    pub fn features(&self) -> usize {
        self.table.columns.len()
    }
}
