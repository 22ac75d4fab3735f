//! What is kept of one run of one test, beside its profile.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use navel_profile::Outcome;
use serde::{Deserialize, Serialize};

/// How much of the start and of the end of a test's output is kept.
const EXCERPT_BYTES: usize = 4096;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TestId {
    /// The program that holds the test, where a runner has several.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub binary: String,
    pub name: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    #[default]
    Passed,
    Skipped,
    Failed,
    TimedOut,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    #[serde(flatten)]
    pub id: TestId,
    /// How many times the test had run before.
    pub attempt: usize,
    pub verdict: Verdict,
    /// How its process ended; `Running` if that went on to the next test.
    pub outcome: Outcome,
    pub seconds: f64,
    /// The start and the end of what it printed, if it failed.
    pub output: String,
    /// How many processes it left running.
    pub leftovers: usize,
    /// The binaries that were probed.
    pub files: Vec<Stamp>,
}

/// A file as it was when a test ran.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Stamp {
    pub path: PathBuf,
    modified_ns: i64,
}

/// The start and the end of a text of any length.
#[derive(Default)]
pub struct Excerpt {
    head: Vec<u8>,
    tail: Vec<u8>,
    length: usize,
}

impl TestId {
    /// Whether it has the form that pytest gives its tests' names.
    pub(crate) fn is_pythons(&self) -> bool {
        self.name.split_once(".py::").is_some_and(|(file, _)| !file.contains(' '))
    }
}

impl Verdict {
    pub fn failed(self) -> bool {
        matches!(self, Self::Failed | Self::TimedOut)
    }
}

impl Stamp {
    pub fn of(path: &Path) -> Self {
        let modified =
            |found: std::fs::Metadata| found.mtime().wrapping_mul(1_000_000_000) + found.mtime_nsec();
        Self {
            path: path.to_string_lossy().as_ref().into(),
            modified_ns: path.metadata().map_or(0, modified),
        }
    }

    pub fn is_current(&self) -> bool {
        *self == Self::of(&self.path)
    }
}

impl Excerpt {
    pub fn of(text: &str) -> String {
        let mut excerpt = Self::default();
        excerpt.add(text.as_bytes());
        excerpt.text()
    }

    pub fn add(&mut self, bytes: &[u8]) {
        let (head, rest) = bytes.split_at(bytes.len().min(EXCERPT_BYTES - self.head.len()));
        self.head.extend(head);
        self.tail.extend(&rest[rest.len().saturating_sub(EXCERPT_BYTES)..]);
        self.tail.drain(..self.tail.len().saturating_sub(EXCERPT_BYTES));
        self.length += bytes.len();
    }

    /// The text, without colours.
    pub fn text(&self) -> String {
        let left_out = self.length - self.head.len() - self.tail.len();
        let gap = if left_out == 0 { String::new() } else { format!("\n[{left_out} bytes left out]\n") };
        let bytes = [&self.head, gap.as_bytes(), &self.tail].concat();
        anstream::adapter::strip_str(&String::from_utf8_lossy(&bytes)).to_string()
    }
}

impl io::Write for Excerpt {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.add(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_both_ends_of_a_flood() {
        let mut excerpt = Excerpt::default();
        excerpt.add(b"first\n");
        (0..1000).for_each(|_| excerpt.add(&[b'y'; 1000]));
        excerpt.add(b"\x1b[31mlast\x1b[m");
        let text = excerpt.text();
        assert!(text.starts_with("first\n") && text.ends_with("ylast") && text.len() < 3 * EXCERPT_BYTES);
        assert!(text.contains("[991826 bytes left out]"), "{text}");
    }
}
