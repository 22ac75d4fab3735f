//! The sparse table of counts: a row for each run, a column for each feature.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::path::PathBuf;

use navel_profile::{Counted, Feature, Header, Kind, Kinds, Profile};
use rayon::prelude::*;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::{Count, Reading, Symbols, Totals, files};
use crate::source::Source;
use crate::{Error, Progress};

/// Files are read this many at a time, which bounds the memory beside the table itself.
const BATCH: usize = 16;
/// Columns are filled in shards, each on one thread and small enough for its cache.
const SHARDS: usize = 61;

type Shard = FxHashMap<u64, Column>;

/// The subject segments of many profiles.
pub struct Table {
    /// By label, then group, then contents.
    pub(crate) runs: Vec<Run>,
    /// By identity.
    pub(crate) columns: Vec<Column>,
    /// Empty unless the runs come from several builds.
    pub(crate) symbols: Symbols,
}

pub(crate) struct Run {
    pub path: PathBuf,
    pub header: Header,
    pub totals: Totals,
    /// Set where there is no file to read again.
    profile: Option<Box<Profile>>,
    /// A hash of its features that ignores their order.
    pub digest: u64,
}

pub(crate) struct Column {
    pub id: u64,
    pub kind: Kind,
    pub source: Source,
    /// The runs that have the feature, in order. There is at least one.
    pub cells: Vec<Cell>,
}

#[derive(Clone, Copy)]
pub(crate) struct Cell {
    run: u32,
    pub count: Count,
}

impl Cell {
    pub fn run(self) -> usize {
        self.run as usize
    }
}

impl Run {
    fn new(path: PathBuf, header: Header, profile: Option<Box<Profile>>) -> Self {
        Self { path, header, profile, totals: Totals::default(), digest: 0 }
    }

    pub fn observed(&self) -> Kinds {
        self.header.subject().map(|segment| segment.observed).unwrap_or_default()
    }

    pub fn failed(&self) -> bool {
        self.header.subject().is_some_and(|segment| segment.outcome.failed())
    }

    fn profile(&self, symbols: &Symbols) -> Result<Cow<'_, Profile>, Error> {
        let mut profile = match &self.profile {
            Some(profile) => Cow::Borrowed(&**profile),
            None => Cow::Owned(Profile::read(&self.path)?),
        };
        if !symbols.is_empty() {
            symbols.apply(profile.to_mut());
        }
        Ok(profile)
    }

    /// Reads its features, sums them up, and deals them out to the shards.
    fn read(&mut self, symbols: &Symbols) -> Result<Vec<Vec<Reading>>, Error> {
        let readings: Vec<_> = if self.profile.is_some() || !symbols.is_empty() {
            self.profile(symbols)?.subject_features().map(Reading::of).collect()
        } else {
            Counted::read(&self.path)?.into_iter().map(Reading::of).collect()
        };
        let mut by_shard = vec![Vec::new(); SHARDS];
        for reading in readings.into_iter().filter(|reading| reading.count != Count::default()) {
            self.totals.add(&reading);
            self.digest =
                self.digest.wrapping_add(FxBuildHasher.hash_one((reading.id, reading.count.exact())));
            by_shard[reading.id as usize % SHARDS].push(reading);
        }
        Ok(by_shard)
    }
}

impl Table {
    /// Reads the files among `paths`, and every profile in the folders among them.
    pub fn load(paths: &[PathBuf], progress: Progress) -> Result<Self, Error> {
        let runs = files::headers(paths)?.into_iter().map(|(path, header)| Run::new(path, header, None));
        Self::assemble(runs.collect(), progress)
    }

    /// Where a path is called for, the profiles go by their positions.
    pub fn from_profiles(profiles: Vec<Profile>) -> Result<Self, Error> {
        let runs = profiles.into_iter().enumerate().map(|(index, profile)| {
            Run::new(format!("profile {index}").into(), profile.header.clone(), Some(profile.into()))
        });
        Self::assemble(runs.collect(), &|_, _| ())
    }

    fn assemble(runs: Vec<Run>, progress: Progress) -> Result<Self, Error> {
        let headers: Vec<_> = runs.iter().map(|run| &run.header).collect();
        let as_recorded = |run: usize| runs[run].profile(&Symbols::default()).map(|it| Symbols::of(&it));
        let mut table =
            Self { symbols: Symbols::disputed(&headers, as_recorded)?, runs, columns: Vec::new() };
        let mut shards: Vec<Shard> = (0..SHARDS).map(|_| Shard::default()).collect();
        let total = table.runs.len();
        for (batch, start) in table.runs.chunks_mut(BATCH).zip((0..).step_by(BATCH)) {
            progress(start, total);
            let read: Vec<_> =
                batch.par_iter_mut().map(|run| run.read(&table.symbols)).collect::<Result<_, _>>()?;
            shards.par_iter_mut().enumerate().for_each(|(at, shard)| {
                read.iter().zip(start..).for_each(|(by_shard, run)| add(shard, run, &by_shard[at]));
            });
        }
        table.columns = shards.into_iter().flat_map(Shard::into_values).collect();
        table.sort();
        let by_name =
            table.columns.iter().filter(|column| matches!(column.kind, Kind::Syscall | Kind::Kernel));
        let sources = table.describe(by_name.map(|column| column.id), |_, feature| Source::of(feature))?;
        for column in &mut table.columns {
            column.source = sources.get(&column.id).copied().unwrap_or(column.source);
        }
        Ok(table)
    }

    /// Takes the files' names and order out of everything that follows.
    fn sort(&mut self) {
        let mut runs: Vec<_> = self.runs.drain(..).enumerate().collect();
        runs.sort_by_cached_key(|(_, run)| {
            let header = &run.header;
            (header.label.clone(), header.group.clone(), run.digest, run.failed(), run.observed().to_string())
        });
        let mut moved_to = vec![0; runs.len()];
        for (new, (old, run)) in (0..).zip(runs) {
            moved_to[old] = new;
            self.runs.push(run);
        }
        self.columns.par_sort_unstable_by_key(|column| column.id);
        self.columns.par_iter_mut().for_each(|column| {
            column.cells.iter_mut().for_each(|cell| cell.run = moved_to[cell.run()]);
            column.cells.sort_unstable_by_key(|cell| cell.run);
        });
    }

    pub(crate) fn column(&self, id: u64) -> Option<&Column> {
        self.columns.binary_search_by_key(&id, |column| column.id).ok().map(|at| &self.columns[at])
    }

    /// Shows `look` each of these features in full, as the first run that has it holds it.
    pub(crate) fn describe<T: Send>(
        &self,
        ids: impl Iterator<Item = u64>,
        look: impl Fn(&Profile, &Feature) -> T + Sync,
    ) -> Result<BTreeMap<u64, T>, Error> {
        let mut by_run: BTreeMap<usize, FxHashSet<u64>> = BTreeMap::new();
        for column in ids.filter_map(|id| self.column(id)) {
            by_run.entry(column.cells[0].run()).or_default().insert(column.id);
        }
        let described = by_run.into_par_iter().map(|(run, ids)| {
            let profile = self.runs[run].profile(&self.symbols)?;
            let wanted = profile.subject_features().filter(|feature| ids.contains(&feature.id));
            Ok(wanted.map(|feature| (feature.id, look(&profile, feature))).collect::<Vec<_>>())
        });
        Ok(described.collect::<Result<Vec<_>, Error>>()?.into_iter().flatten().collect())
    }
}

fn add(shard: &mut Shard, run: usize, readings: &[Reading]) {
    for &Reading { id, kind, depth, count } in readings {
        let blank =
            || Column { id, kind, source: Source::of_name(kind, depth, ""), cells: Vec::with_capacity(1) };
        let cells = &mut shard.entry(id).or_insert_with(blank).cells;
        match cells.last_mut() {
            Some(cell) if cell.run() == run => cell.count.add(count),
            _ => cells.push(Cell { run: run as u32, count }),
        }
    }
}
