//! A profile as people read it, whether in a terminal or on a page.

mod call_graph;
mod call_tree;
mod evidence;
mod exits;
pub mod figures;
mod labels;
mod overview;
mod selection;
mod stacks;
mod table;
mod tables;

pub use evidence::Wording;
pub use labels::Labels;
pub use overview::Overview;
pub use selection::{Scope, Selection, total};
pub use stacks::{Measure, Stacks};
pub use table::{Align, Row, Table};
pub use tables::tables;
