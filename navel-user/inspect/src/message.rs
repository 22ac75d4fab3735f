//! The error message of a process, and what its lines say about an errno.

use std::io;
use std::sync::LazyLock;

use navel_scene::{Call, Scene};
use nix::errno::Errno;
use regex::Regex;

use crate::translation;

/// Complaints further back than this were survived.
const LINES: usize = 24;

/// How programs and other C libraries put an errno, in lower case.
const PARAPHRASES: &[(Errno, &[&str])] = &[
    (Errno::ENOENT, &["no such", "not found", "not exist", "n't exist", "nonexistent", "no rule to make"]),
    (
        Errno::EACCES,
        &[
            "denied",
            "no permission",
            "insufficient permission",
            "not writable",
            "not readable",
            "readonly",
            "read-only",
        ],
    ),
    (Errno::EPERM, &["not permitted"]),
    (Errno::EEXIST, &["already exists"]),
    (Errno::EISDIR, &["is a directory"]),
    (Errno::ENOTDIR, &["not a directory", "nonexistent"]),
    (Errno::ENOTEMPTY, &["not empty"]),
    (Errno::ELOOP, &["symbolic link loop"]),
    (Errno::ENAMETOOLONG, &["too long"]),
    (Errno::EXDEV, &["cross-device"]),
    (Errno::ETXTBSY, &["file busy"]),
    (Errno::ENOEXEC, &["format error"]),
    (Errno::EROFS, &["readonly", "read-only", "read only"]),
    (Errno::ENOSPC, &["full", "no space", "out of space", "i/o error", "write error", "failure writing"]),
    (Errno::EDQUOT, &["quota"]),
    (Errno::EFBIG, &["too large", "size limit"]),
    (Errno::EMFILE, &["too many open", "error 24"]),
    (Errno::EAGAIN, &["lock", "busy", "in use", "already running", "another instance"]),
    (Errno::EADDRINUSE, &["in use", "bind", "listen"]),
    (Errno::EADDRNOTAVAIL, &["not available", "bind"]),
    (Errno::ECONNREFUSED, &["refused", "connect"]),
    (Errno::ENETUNREACH, &["unreachable", "connect"]),
    (Errno::EHOSTUNREACH, &["unreachable", "connect"]),
    (Errno::ETIMEDOUT, &["timed out", "timeout", "connect"]),
];

/// Each of those errnos, with the C library's words for it and its name.
static SPELLINGS: LazyLock<Vec<(Errno, String, String)>> = LazyLock::new(|| {
    let spell = |errno: Errno| (errno, in_words(errno).to_lowercase(), format!("{errno:?}"));
    PARAPHRASES.iter().map(|(errno, _)| spell(*errno)).collect()
});

static TROUBLE: LazyLock<Regex> = LazyLock::new(|| {
    let verbs = "open|read|access|creat|writ|load|stat|find|locate|exec|remov|cd|chdir|connect|bind";
    Regex::new(&format!(r"(not|n't|unable to|failed to|error) ({verbs})")).expect("a valid pattern")
});

/// What `strerror` says in English.
pub fn in_words(errno: Errno) -> String {
    io::Error::from(errno).to_string().split(" (os error").next().unwrap_or_default().to_owned()
}

/// How clearly a line reports an errno.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Telling {
    /// It says that something could not be done, and not why.
    Vague,
    Paraphrased,
    /// It has the C library's words or the errno's name.
    Exact,
}

#[derive(Debug)]
pub struct Line<'a> {
    pub text: &'a str,
    lower: String,
    /// The errnos that it gives exactly.
    spelt: Vec<Errno>,
    /// Where it ends in standard error.
    end: usize,
}

/// The last lines of standard error, or else of standard output, without warnings.
pub fn lines(scene: &Scene) -> Vec<Line<'_>> {
    let on_stderr = !scene.stderr.trim().is_empty();
    let whole = if on_stderr { &scene.stderr } else { &scene.stdout };
    // Offsets mean nothing in a text whose middle was left out.
    let placed = on_stderr && scene.calls.iter().all(|call| call.stderr_offset <= whole.len());
    let (mut end, survived) = (whole.len(), before_traceback(whole));
    let translations = translation::errors(scene, SPELLINGS.iter().map(|(errno, ..)| *errno));
    let mut lines: Vec<_> = whole[survived..]
        .split_inclusive('\n')
        .rev()
        .map(|text| {
            let line_end = if placed { end } else { usize::MAX };
            end -= text.len();
            Line::new(text.trim_end(), line_end, &translations)
        })
        .filter(|line| !line.text.is_empty() && !line.lower.contains("warning:"))
        .take(LINES)
        .collect();
    lines.reverse();
    lines
}

/// How much of `text` comes before Python's report of the exception that ended it, and those that led to it.
fn before_traceback(text: &str) -> usize {
    let starts = text.rmatch_indices("Traceback (most recent call last):").map(|(start, _)| start);
    let is_chained = |start: &usize| {
        let before = text[..*start].trim_end();
        before.ends_with("another exception occurred:") || before.ends_with("the following exception:")
    };
    starts.into_iter().find(|start| !is_chained(start)).unwrap_or(0)
}

/// Whether the process failed without a word of complaint.
pub fn is_silent(scene: &Scene) -> bool {
    scene.stderr.trim().is_empty()
}

impl<'a> Line<'a> {
    fn new(text: &'a str, end: usize, translations: &[(Errno, String)]) -> Self {
        let lower = text.to_lowercase();
        let spelt = SPELLINGS.iter().filter(|(_, words, name)| lower.contains(words) || text.contains(name));
        let translated = translations.iter().filter(|(_, words)| text.contains(words));
        let spelt = spelt.map(|(errno, ..)| *errno).chain(translated.map(|(errno, _)| *errno)).collect();
        Self { text, spelt, lower, end }
    }

    pub fn follows(&self, call: &Call) -> bool {
        self.end > call.stderr_offset
    }

    /// Whether the line has any of these lower-case phrases.
    pub fn has(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.lower.contains(phrase))
    }

    pub fn tells(&self, errno: Errno) -> Option<Telling> {
        if !self.spelt.is_empty() {
            return self.spelt.contains(&errno).then_some(Telling::Exact);
        }
        let phrases = PARAPHRASES.iter().find(|(known, _)| *known == errno).map_or(&[][..], |entry| entry.1);
        if phrases.iter().any(|phrase| self.starts_word(phrase)) {
            Some(Telling::Paraphrased)
        } else {
            TROUBLE.is_match(&self.lower).then_some(Telling::Vague)
        }
    }

    /// Whether `name` stands in the line by itself, and not as part of a longer name or path.
    pub fn mentions(&self, name: &str) -> bool {
        let joins = |c: char| c.is_alphanumeric() || "_-".contains(c);
        !name.is_empty()
            && self.text.match_indices(name).any(|(start, _)| {
                let before = self.text[..start].trim_end_matches("./").trim_end_matches("//");
                let after = self.text[start + name.len()..].trim_start_matches(['.', '/']);
                !before.ends_with(|c| joins(c) || "./".contains(c)) && !after.starts_with(joins)
            })
    }

    /// So that "block" does not pass for "lock", nor "successfully" for "full".
    fn starts_word(&self, phrase: &str) -> bool {
        self.lower.match_indices(phrase).any(|(start, _)| {
            phrase.starts_with("n't") || !self.lower[..start].ends_with(char::is_alphabetic)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(text: &str) -> Line<'_> {
        Line::new(text, usize::MAX, &[])
    }

    #[test]
    fn a_line_tells_only_its_own_errno() {
        let denied = line("cp: cannot create 'a': Permission denied");
        assert_eq!(denied.tells(Errno::EACCES), Some(Telling::Exact));
        assert_eq!(denied.tells(Errno::ENOENT), None);
        assert_eq!(line("Error: ENOENT, open 'a'").tells(Errno::ENOENT), Some(Telling::Exact));
        assert_eq!(line("database is locked").tells(Errno::EAGAIN), Some(Telling::Paraphrased));
        assert_eq!(line("unable to open a.db").tells(Errno::EISDIR), Some(Telling::Vague));
        assert_eq!(line("bad block number").tells(Errno::EAGAIN), None);
    }

    #[test]
    fn a_name_is_mentioned_only_whole() {
        assert!(line("cannot open ‘a b.txt’.").mentions("a b.txt"));
        assert!(line("sh: ./run: not found").mentions("run"));
        assert!(line("no daemon at unix:///run/a.sock. Is it up?").mentions("/run/a.sock"));
        assert!(!line("cannot open main.c").mentions("main"));
        assert!(!line("cannot open /etc/config").mentions("config"));
    }
}
