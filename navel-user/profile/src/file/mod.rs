//! The profile file: one Parquet table, with the header as JSON in its metadata.
//!
//! The table starts with one row of kind `function` for each function that a name
//! refers to, in order. Every later row is a feature.

mod pages;
mod read;
mod write;

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use parquet::schema::parser::parse_message_type;
use parquet::schema::types::TypePtr;

pub use read::Counted;

/// The version of the file format that this build writes.
pub const FORMAT_VERSION: u32 = 1;

const VERSION_KEY: &str = "navel.version";
const HEADER_KEY: &str = "navel.header";
const FUNCTION_KIND: &str = "function";

const COLUMNS: &str = "message profile {
    required int32 segment;
    required binary kind (STRING);
    required int32 object;
    required int64 id;
    required int32 function;
    required binary name (STRING);
    required int32 depth;
    required int64 count;
    required boolean exact;
    required int64 nanos;
    required binary detail (STRING);
    required int64 address;
    required int64 shape;
}";

static SCHEMA: LazyLock<TypePtr> =
    LazyLock::new(|| Arc::new(parse_message_type(COLUMNS).expect("the schema is valid")));

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("can't read {path}: {error}")]
    Read { path: PathBuf, error: io::Error },
    #[error("can't write {path}: {error}")]
    Write { path: PathBuf, error: io::Error },
    #[error("{0} is not a Navel profile")]
    Foreign(PathBuf),
    #[error("{path} is cut off or damaged: {reason}")]
    Damaged { path: PathBuf, reason: String },
    #[error(
        "{path} is a profile of format {version}, and this Navel reads up to {FORMAT_VERSION}: upgrade Navel"
    )]
    TooNew { path: PathBuf, version: u32 },
}
