//! The hub's store: partitioned Parquet, in a folder or on S3.
//!
//! [`Store::append`] writes a batch of uploads as one small file of the journal. [`Store::compact`]
//! moves the journal into large files by day, which are all that [`count`] or Spark reads.
//!
//! ```text
//! store.json                        the format's version, and which hub is writing
//! journal/N.parquet                 records with their profiles, from upload N on
//! uploads/day=DATE/N.parquet        records
//! profiles/day=DATE/N.parquet       their profiles, as they were sent
//! features/day=DATE/N.parquet       the features of those profiles
//! labels/labels.parquet             what maintainers decided
//! packs/                            signed packs
//! ```

mod census;
mod compaction;
mod count;
mod error;
mod labels;
mod objects;
mod part;
mod record;
mod store;
mod table;
#[cfg(test)]
mod tests;

pub use census::read_counts;
pub use count::{SPARK_SCRIPT, count};
pub use error::Error;
pub use labels::{Label, Labels};
pub use objects::Location;
pub use record::{Record, Upload, read_profile};
pub use store::{Size, Store, Stored};
pub use table::to_parquet;
