//! The result of the counting query, in the form that training takes.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::Path;

use navel_profile::Census;
use polars::prelude::{DataFrame, ParquetReader, PolarsResult, SerReader, polars_err};
use walkdir::WalkDir;

use crate::table::{numbers, texts};
use crate::{Error, Store};

/// By pack.
type Censuses = BTreeMap<String, Census>;

/// Reads each pack's counts from a Parquet file, or from a folder of them as Spark writes it.
pub fn read_counts(path: &Path) -> Result<Censuses, Error> {
    let mut censuses = Censuses::new();
    let is_sparks_note = |name: &[u8]| name.starts_with(b"_") || name.starts_with(b".");
    let entries = WalkDir::new(path).follow_links(true).into_iter();
    for entry in
        entries.filter_entry(|it| it.depth() == 0 || !is_sparks_note(it.file_name().as_encoded_bytes()))
    {
        let unusable = |error| Error::Folder { path: path.into(), error };
        let entry = entry.map_err(|error| {
            unusable(error.into_io_error().unwrap_or_else(|| io::Error::other("it links to itself")))
        })?;
        if entry.file_type().is_file() {
            let table = ParquetReader::new(File::open(entry.path()).map_err(unusable)?).finish();
            let added = table.and_then(|table| add(&mut censuses, &table));
            added.map_err(|error| Error::NotCounts { path: entry.into_path(), reason: error.to_string() })?;
        }
    }
    Ok(censuses)
}

impl Store {
    /// Runs the query, and keeps the counts of one pack.
    pub fn census(&self, pack: &str) -> Result<Census, Error> {
        let mut censuses = Censuses::new();
        if let Some(table) = crate::count::run(&*self.objects)? {
            add(&mut censuses, &table)?;
        }
        Ok(censuses.remove(pack).unwrap_or_default())
    }
}

fn add(censuses: &mut Censuses, table: &DataFrame) -> PolarsResult<()> {
    let (pack, label, kind) = (texts(table, "pack")?, texts(table, "label")?, texts(table, "kind")?);
    let (feature, runs, hits) =
        (numbers(table, "feature")?, numbers(table, "runs")?, numbers(table, "hits")?);
    let mut add_row = |row: usize| {
        let [feature, runs, hits] = [&feature, &runs, &hits].map(|column| Some(*column.get(row)? as u64));
        let census = censuses.entry(pack[row]?.into()).or_default();
        census.insert(label[row]?, kind[row]?.parse().ok()?, feature?, runs?, hits?);
        Some(())
    };
    (0..table.height()).try_for_each(|row| {
        add_row(row)
            .ok_or_else(|| polars_err!(ComputeError: "row {row} lacks a value, or is of an unknown kind"))
    })
}
