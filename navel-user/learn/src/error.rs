//! What can go wrong with a data set, a model or an index.

use std::io;
use std::path::PathBuf;

use navel_profile::Kinds;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Profile(#[from] navel_profile::Error),
    #[error("can't read {path}: {error}")]
    Read { path: PathBuf, error: io::Error },
    #[error("can't write {path}: {error}")]
    Write { path: PathBuf, error: io::Error },
    #[error("{0} holds no profiles: make some with `navel record --label LABEL -o FILE -- COMMAND`")]
    Empty(PathBuf),
    #[error("{0} has no label: record it with `--label`, or move it out of the folder")]
    Unlabelled(PathBuf),
    #[error(
        "every profile is labelled {0:?}, and learning takes two labels or more: \
         add runs of another cause, or healthy runs labelled \"normal\""
    )]
    OneLabel(String),
    #[error("the profiles are of the kinds {recorded:?}, which leaves none of {wanted:?} to learn from", recorded = recorded.to_string(), wanted = wanted.to_string())]
    NoKinds { wanted: Kinds, recorded: Kinds },
    #[error("no label has runs from two inputs, so there is nothing to test on that was not trained on")]
    TooFewRuns,
    #[error("{name} is not a Navel model: {reason}")]
    NotAModel { name: String, reason: String },
    #[error("{name} is a model of format {format}, which this Navel does not read: train it again")]
    ModelFormat { name: String, format: u32 },
}
