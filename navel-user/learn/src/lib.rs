//! Training, evaluation and prediction over Navel profiles.
//!
//! [`DataSet`] reads a folder into a sparse table, [`train`] grows a few small trees for each
//! cause, and [`Model::predict`] lets them vote and then looks for reasons to doubt them.

mod cluster;
mod data;
mod diff;
mod error;
mod evaluation;
mod folds;
mod model;
mod similar;
mod source;
mod training;

pub use cluster::{Clustering, Group, Mark, cluster};
pub use data::{DataSet, Table, profile_files};
pub use diff::{Alarm, Change, Comparison, Finding, Level, diff, match_builds, split_at};
pub use error::Error;
pub use evaluation::{Answers, Band, ClassScore, CurvePoint, Evaluation, LeftOut, Plan, evaluate};
pub use model::{Cause, Doubt, Drawing, Evidence, Model, Prediction, Seen, Verdict};
pub use similar::{Match, Matches, similar};
pub use training::{Options, train};

/// The label of healthy runs.
pub const NORMAL: &str = "normal";
/// The label of failures that have none of the other labels' causes. They teach a model what to refuse.
pub const UNKNOWN: &str = "unknown";

/// Told how many steps of how many are done.
pub type Progress<'a> = &'a (dyn Fn(usize, usize) + Sync);

/// To three decimals, which keeps a stored model short and the same on every machine.
fn rounded(number: f64) -> f64 {
    (number * 1e3).round() / 1e3
}
