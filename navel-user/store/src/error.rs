//! What can go wrong with a store.

use std::io;
use std::path::PathBuf;

use polars::error::PolarsError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("can't use {path}: {error}")]
    Folder { path: PathBuf, error: io::Error },
    #[error("S3 failed: {0}")]
    S3(#[from] object_store::Error),
    #[error("a store on S3 needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY in the environment")]
    NoCredentials,
    #[error("can't start the threads that talk to S3: {0}")]
    Threads(io::Error),
    #[error("{0} is not a hub's store")]
    Foreign(String),
    #[error("{0} holds other files: a new store needs an empty place")]
    NotEmpty(String),
    #[error("the store is of format {0}, which this Navel does not read")]
    Format(u32),
    #[error("another hub is using this store")]
    Taken,
    #[error("the store's file {key} is damaged: {reason}")]
    Damaged { key: String, reason: String },
    #[error("{path} does not hold counts of features by label: {reason}")]
    NotCounts { path: PathBuf, reason: String },
    #[error(transparent)]
    Table(#[from] PolarsError),
    #[error(transparent)]
    Profile(#[from] navel_profile::Error),
}

impl Error {
    pub(crate) fn damaged(key: &str, reason: impl ToString) -> Self {
        Self::Damaged { key: key.into(), reason: reason.to_string() }
    }
}
