//! Features as lines of evidence in a terminal.

use std::io::{self, Write};

use navel_learn::Evidence;
use navel_profile::Kind;

use super::figures::shortened;
use crate::terminal::{DIM, safe};

/// A call tree's name can take kilobytes.
const LONGEST_NAME: usize = 100;

/// Words evidence, and then explains what in it a reader can't make out.
#[derive(Default)]
pub struct Wording {
    has_hash: bool,
}

impl Wording {
    pub fn of(&mut self, evidence: &Evidence) -> String {
        self.has_hash |= evidence.kind == Kind::Message && evidence.detail.is_empty();
        let name = if evidence.kind == Kind::Ctp { without_root(&evidence.name) } else { &evidence.name };
        let name = shortened(name, LONGEST_NAME).into_owned();
        safe(&Evidence { name, ..evidence.clone() }.to_string()).into_owned()
    }

    pub fn footnote(&self, out: &mut impl Write) -> io::Result<()> {
        if self.has_hash {
            writeln!(
                out,
                "{DIM}Messages are stored as hashes. Record with --with-text to read them here.{DIM:#}"
            )?;
        }
        Ok(())
    }
}

/// `(main (A B))` of `main:(main (A B))`. A function's name may hold `:(` too.
fn without_root(tree: &str) -> &str {
    let colon = tree.match_indices(":(").find(|(at, _)| tree[at + 2..].starts_with(&tree[..*at]));
    colon.map_or(tree, |(at, _)| &tree[at + 1..])
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_tree_names_its_root_once() {
        assert_eq!(
            super::without_root("a::(anonymous)::b:(a::(anonymous)::b (c))"),
            "(a::(anonymous)::b (c))"
        );
    }
}
