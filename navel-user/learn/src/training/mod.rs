//! Training: which questions could be asked, which are, the trees, and how far to believe them.

mod calibration;
mod forest;
mod habits;
mod linfa_tree;
mod questions;
mod runs;
mod thresholds;

use std::collections::BTreeMap;

use navel_profile::{Kind, Kinds};
use rayon::prelude::*;

use crate::data::{Cell, Column, Symbols, stem};
use crate::model::{Forest, Id, Level, Named};
use crate::{DataSet, Error, Evidence, Model, UNKNOWN};

/// Longer names are cut short in the model; a deep call tree's can take kilobytes.
const LONGEST_NAME: usize = 160;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    pub kinds: Kinds,
    /// Use only features that survive another build and another kernel.
    pub portable: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { kinds: Kinds::ALL, portable: false }
    }
}

/// The same data give the same model, whatever their files are called.
pub fn train(data: &DataSet, options: &Options) -> Result<Model, Error> {
    let lesson = Lesson::new(data, options)?;
    let mut model = lesson.model();
    model.landmarks = habits::landmarks(&lesson);
    for object in data.table.runs.iter().flat_map(|run| &run.header.objects) {
        let known = model.builds.entry(stem(&object.name).into()).or_default();
        known.insert(object.build_id.clone());
    }
    model.several_builds = !data.table.symbols.is_empty();
    model.symbols = data.table.symbols.clone();
    name_features(&mut model, data)?;
    Ok(model)
}

/// Fills in the names of the model's features, and the symbols of the functions in them.
fn name_features(model: &mut Model, data: &DataSet) -> Result<(), Error> {
    let ids = model.features.keys().chain(model.landmarks.iter().flatten());
    let described = data.table.describe(ids.map(|id| id.0), |profile, feature| {
        let mut symbols = Symbols::default();
        profile.functions_in(feature).for_each(|function| symbols.insert(profile, function));
        (Evidence::present(profile, feature), symbols)
    })?;
    for (id, (Evidence { kind, mut name, detail, .. }, symbols)) in described {
        if let Some((end, _)) = name.char_indices().nth(LONGEST_NAME) {
            name.replace_range(end.., "…");
        }
        model.features.entry(Id(id)).and_modify(|named| *named = Named { kind, name, detail });
        model.symbols = std::mem::take(&mut model.symbols).merge(symbols, u64::min);
    }
    Ok(())
}

/// The part of a data set that a model may learn from. Nothing in training looks past it.
#[derive(Clone)]
pub(crate) struct Lesson<'a> {
    pub data: &'a DataSet,
    /// Each run's label, or none if it is held out.
    pub label_of: Vec<Option<usize>>,
    /// The kinds of each level to train, the fullest first.
    pub levels: Vec<Kinds>,
    portable: bool,
}

impl<'a> Lesson<'a> {
    pub fn new(data: &'a DataSet, options: &Options) -> Result<Self, Error> {
        let mut by_label = vec![Kinds::default(); data.labels().len()];
        for (run, &label) in data.table.runs.iter().zip(&data.label_of) {
            by_label[label] = by_label[label].union(run.observed());
        }
        let recorded = by_label.into_iter().fold(Kinds::ALL, Kinds::intersection);
        let kinds = recorded.intersection(options.kinds);
        if kinds.is_empty() {
            return Err(Error::NoKinds { wanted: options.kinds, recorded });
        }
        let label_of = data.label_of.iter().copied().map(Some).collect();
        let mut lesson = Self { data, label_of, levels: vec![kinds], portable: options.portable };
        // A kind with nothing to teach must not make a level out of reach.
        let used = lesson.columns().fold(Kinds::default(), |used, it| used.union(Kinds::of(&[it.kind])));
        lesson.levels = levels(if used.is_empty() { kinds } else { used });
        Ok(lesson)
    }

    /// The same lesson with only the runs that `keep` accepts.
    pub fn only(&self, keep: impl Fn(usize) -> bool) -> Self {
        let label_of = self.label_of.iter().enumerate().map(|(run, label)| label.filter(|_| keep(run)));
        Self { label_of: label_of.collect(), ..self.clone() }
    }

    /// Each run with its label.
    pub fn runs(&self) -> impl Iterator<Item = (usize, usize)> + Clone {
        self.label_of.iter().enumerate().filter_map(|(run, label)| Some((run, (*label)?)))
    }

    /// A model without names, which is enough to judge the table's own rows.
    pub fn model(&self) -> Model {
        let mut model = self.trees();
        calibration::calibrate(self, &mut model.levels);
        (model.classes, model.seen) = habits::of(self);
        let blank = |id: Id| {
            let kind = self.data.table.column(id.0).expect("it was found in the table").kind;
            (id, Named { kind, name: String::new(), detail: String::new() })
        };
        model.features = model.asked().into_iter().map(blank).collect();
        model
    }

    /// A model that can only vote.
    pub fn trees(&self) -> Model {
        let candidates = questions::candidates(self);
        let level = |&kinds: &Kinds| {
            let lesson = self.only(|run| kinds.without(self.data.table.runs[run].observed()).is_empty());
            let usable: Vec<_> =
                candidates.iter().filter(|candidate| kinds.contains(candidate.kind)).collect();
            let forests = self.classes().into_par_iter().map(|label| {
                let trees = forest::grow(&lesson, label, &usable);
                Forest { label: self.data.labels()[label].clone(), trees, truth: BTreeMap::new() }
            });
            Level { kinds, sharpness: 1.0, forests: forests.collect() }
        };
        Model { levels: self.levels.par_iter().map(level).collect(), ..Model::default() }
    }

    /// The labels that a model can answer with.
    pub fn classes(&self) -> Vec<usize> {
        let sizes = self.sizes(Kinds::default());
        (0..sizes.len()).filter(|&label| sizes[label] > 0 && self.data.labels()[label] != UNKNOWN).collect()
    }

    /// The number of features that it may use.
    pub fn features(&self) -> usize {
        self.columns().count()
    }

    /// For each label, the number of runs in which `kinds` were observed.
    fn sizes(&self, kinds: Kinds) -> Vec<usize> {
        let mut sizes = vec![0; self.data.labels().len()];
        for (run, label) in self.runs() {
            sizes[label] += usize::from(kinds.without(self.data.table.runs[run].observed()).is_empty());
        }
        sizes
    }

    fn columns(&self) -> impl Iterator<Item = &'a Column> {
        self.data.table.columns.iter().filter(|column| {
            self.levels[0].contains(column.kind) && (column.source.is_portable() || !self.portable)
        })
    }

    /// The column's cells with their labels.
    fn cells(&self, column: &Column) -> impl Iterator<Item = (Cell, usize)> + Clone {
        column.cells.iter().filter_map(|&cell| Some((cell, self.label_of[cell.run()]?)))
    }
}

/// The sets of kinds that a run can be left with: by default recording, without root, without probes.
fn levels(all: Kinds) -> Vec<Kinds> {
    let (kernel, system) = (Kinds::of(&[Kind::Kernel]), Kinds::of(&[Kind::Kernel, Kind::Syscall]));
    let default = all.intersection(Kinds::DEFAULT);
    let unprobed = default.without(Kinds::CONTROL_FLOW);
    let mut levels = vec![all];
    for kinds in
        [default, default.without(kernel), unprobed, unprobed.without(kernel), unprobed.without(system)]
    {
        if !kinds.is_empty() && !levels.contains(&kinds) {
            levels.push(kinds);
        }
    }
    levels
}
