//! Counting features by label over the whole store: one SQL text, for polars and for Spark.

use polars::prelude::*;
use polars::sql::SQLContext;

use crate::labels::LABELS;
use crate::objects::Objects;
use crate::part::{self, FEATURES};
use crate::store::Marker;
use crate::table::numbers;
use crate::{Error, Location};

const QUERY: &str = include_str!("count.sql");

/// The query, after the lines that tell `spark-sql` where the tables are and where the result goes.
pub const SPARK_SCRIPT: &str = concat!(include_str!("spark.sql"), include_str!("count.sql"));

/// Runs the query on a store, which a hub may be using. There are no counts unless something is labelled.
pub fn count(location: &Location) -> Result<Option<DataFrame>, Error> {
    let objects = location.open()?;
    Marker::read(&*objects)?.ok_or_else(|| Error::Foreign(location.to_string()))?;
    run(&*objects)
}

/// A file at a time, so that memory grows with the result and not with the store.
pub(crate) fn run(objects: &(dyn Objects + 'static)) -> Result<Option<DataFrame>, Error> {
    if objects.list("labels")?.is_empty() {
        return Ok(None);
    }
    let (labelled, labels) = objects.read(LABELS, |table| Ok((numbers(&table, "upload")?, table)))?;
    let files = part::files(objects, FEATURES)?;
    let ends = files.iter().skip(1).map(|(first, _)| *first).chain([u64::MAX]);
    let mut sum: Option<DataFrame> = None;
    for ((first, key), end) in files.iter().zip(ends) {
        let [from, to] = [*first, end].map(|limit| labelled.partition_point(|it| (*it as u64) < limit));
        if from == to {
            continue;
        }
        let mut context = SQLContext::new();
        context.register("features", objects.read(key, Ok)?.lazy());
        context.register("labels", labels.slice(from as i64, to - from).lazy());
        let counts = context.execute(QUERY)?.collect()?;
        sum = Some(match sum {
            Some(sum) => add(&sum, &counts)?,
            None => counts,
        });
    }
    Ok(sum.filter(|sum| sum.height() > 0))
}

fn add(a: &DataFrame, b: &DataFrame) -> PolarsResult<DataFrame> {
    let groups = a.vstack(b)?.lazy().group_by(["pack", "label", "kind", "feature"].map(col));
    groups.agg([col("runs").sum(), col("hits").sum()]).collect()
}
