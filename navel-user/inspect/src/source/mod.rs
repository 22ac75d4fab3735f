//! What a program's input holds where the program gave up on it: C, LaTeX and MPEG audio.
//!
//! A compiler words a dozen mistakes alike, and reports each where it noticed and not where it was
//! made. The text around that place tells them apart.

mod c;
mod mpeg;
mod tex;

use std::fmt::Display;
use std::path::Path;
use std::rc::Rc;

use navel_scene::{Fact, Scene};

use crate::inputs::whole;
use crate::namespace::in_files;

/// Nothing is said about a longer text file.
const MAX_TEXT_BYTES: u64 = 4 << 20;
/// Once this much has been read, no further file is included.
const MAX_INCLUDED_BYTES: usize = 4 << 20;
/// What a compiler calls it.
const STANDARD_INPUT: &str = "<stdin>";

pub fn inspect(scene: &Scene) -> Vec<Fact> {
    let look = || [c::inspect, tex::inspect, mpeg::inspect].iter().find_map(|inspector| inspector(scene));
    in_files(scene, look).into_iter().flatten().collect()
}

/// A line of a file, which is named as the program named it.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Place {
    file: Rc<str>,
    line: usize,
}

impl Place {
    fn fact(&self, name: &'static str, text: impl Display) -> Fact {
        let Self { file, line } = self;
        let fact = Fact::new(name, format!("{file}:{line}: {text}"));
        if &**file == STANDARD_INPUT { fact } else { fact.with("file", &**file).with("line", line) }
    }
}

fn read_text(path: &Path) -> Option<String> {
    let bytes = whole(path, MAX_TEXT_BYTES)?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

fn arguments(scene: &Scene) -> impl DoubleEndedIterator<Item = &str> {
    scene.argv.iter().skip(1).filter_map(|word| word.to_str())
}

/// How many slips of the hand lie between two words, if few enough for one to be meant for the other.
///
/// Names in programs are shorter than those of files, so this allows more than [`crate::spelling`] does.
fn slips(typed: &str, meant: &str) -> Option<usize> {
    let allowed = match (typed.len(), meant.len()) {
        _ if typed == meant || typed.len().abs_diff(meant.len()) > 2 => return None,
        (1, _) => 0,
        (2, 2) if !typed.chars().eq(meant.chars().rev()) => 0,
        (..6, ..6) => 1,
        (6.., 6..) => 2,
        _ => 1,
    };
    Some(strsim::osa_distance(&typed.to_lowercase(), &meant.to_lowercase())).filter(|slips| *slips <= allowed)
}

#[cfg(test)]
mod tests;
