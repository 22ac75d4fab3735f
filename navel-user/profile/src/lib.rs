//! Features, the folds that count them, and the profile file.

mod assembly;
mod atomic;
mod census;
mod feature;
mod file;
pub mod fold;
mod header;
mod kind;
mod message;

pub use assembly::Assembly;
pub use atomic::write_atomically;
pub use census::Census;
pub use feature::{Feature, Function, Piece, Profile, pieces};
pub use file::{Counted, Error, FORMAT_VERSION};
pub use header::{Header, Object, Segment};
pub use kind::{Kind, Kinds};
pub use message::{Mask, reports_error};
pub use navel_scene::Outcome;
