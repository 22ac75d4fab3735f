//! A document as one text: its inputs in their places, and its comments and verbatim parts blanked.

use std::ops::Range;
use std::path::Path;
use std::rc::Rc;

use navel_scene::Scene;

use super::transcript::TexError;
use crate::pattern;
use crate::source::{MAX_INCLUDED_BYTES, Place, arguments, read_text};

const MAX_FILES: usize = 200;

#[derive(Debug, Default)]
pub struct Document {
    pub text: String,
    lines: Vec<Line>,
    files: Vec<Rc<str>>,
    bytes_read: usize,
}

#[derive(Debug)]
struct Line {
    place: Place,
    /// Where it is in the document's text.
    range: Range<usize>,
    as_written: String,
}

/// An environment that has begun.
pub struct Environment<'a> {
    pub name: &'a str,
    /// Where its `\begin{name}` ends.
    pub start: usize,
}

impl Document {
    pub fn read(scene: &Scene) -> Option<Self> {
        let mut document = Self::default();
        for word in arguments(scene).rev().filter(|word| !word.starts_with('-')) {
            let input = pattern!(r"\\input\s*\{?([^{}\s]+)").captures(word);
            if document.input(&scene.cwd, input.as_ref().map_or(word, |input| &input[1])).is_some() {
                return Some(document);
            }
        }
        None
    }

    fn input(&mut self, cwd: &Path, name: &str) -> Option<()> {
        (self.files.len() < MAX_FILES && self.bytes_read < MAX_INCLUDED_BYTES).then_some(())?;
        let read = |file: String| Some((read_text(&cwd.join(&file))?, Rc::<str>::from(file)));
        let (text, file) = [format!("{name}.tex"), name.into()].into_iter().find_map(read)?;
        (!self.files.contains(&file)).then(|| self.files.push(file.clone()))?;
        self.bytes_read += text.len();
        for ((code, as_written), line) in blank_out(&text).lines().zip(text.lines()).zip(1..) {
            let range = self.text.len()..self.text.len() + code.len();
            self.lines.push(Line {
                place: Place { file: file.clone(), line },
                range,
                as_written: as_written.into(),
            });
            self.text.extend([code, "\n"]);
            for input in pattern!(r"\\(?:input|include)(?:\s*\{([^{}]+)\}|\s+([\w./-]+))").captures_iter(code)
            {
                self.input(cwd, input.extract::<1>().1[0].trim());
            }
        }
        Some(())
    }

    /// How far TeX had read when it stopped.
    pub fn offset(&self, error: &TexError) -> Option<usize> {
        let read = error.read.trim_end();
        let lines =
            self.lines.iter().filter(|line| line.place.line == error.line && line.as_written.contains(read));
        let depth = |line: &&Line| error.files.iter().rposition(|open| open.ends_with(&*line.place.file));
        let line = lines.max_by_key(depth)?;
        let end = if read.is_empty() { line.range.len() } else { line.as_written.find(read)? + read.len() };
        Some(self.text.floor_char_boundary(line.range.end.min(line.range.start + end)))
    }

    pub fn place(&self, at: usize) -> &Place {
        &self.lines[self.lines.partition_point(|line| line.range.start <= at) - 1].place
    }

    /// The environments that are open at `at`, the outermost first.
    pub fn environments(&self, at: usize) -> Vec<Environment<'_>> {
        let mut open = Vec::new();
        for found in pattern!(r"\\(begin|end)\s*\{([^{}]+)\}").captures_iter(&self.text[..at]) {
            match found.extract() {
                (_, ["begin", name]) => open.push(Environment { name, start: found.get_match().end() }),
                (_, [_, name]) => {
                    open.truncate(open.iter().rposition(|open| open.name == name).unwrap_or(open.len()))
                }
            }
        }
        open
    }

    /// The paragraph that holds `at`, or that ends at the blank line there.
    pub fn paragraph(&self, at: usize) -> Range<usize> {
        let (blank, last) = (pattern!(r"\n[ \t]*\n"), self.text[..at].trim_end().len());
        let start = blank.find_iter(&self.text[..last]).last().map_or(0, |gap| gap.end());
        start..blank.find_at(&self.text, last).map_or(self.text.len(), |gap| gap.start())
    }

    /// What is inside the braces that open at `at`.
    pub fn group(&self, at: usize) -> Option<Range<usize>> {
        group(&self.text[at..]).map(|inside| at + 1..at + 1 + inside.len())
    }
}

/// What is inside the braces that `text` starts with.
pub fn group(text: &str) -> Option<&str> {
    let mut depth = 0;
    let mut marks = pattern!(r"(?s)\\.|[{}]").find_iter(text.starts_with('{').then_some(text)?);
    let close = marks.find(|mark| {
        depth += isize::from(mark.as_str() == "{") - isize::from(mark.as_str() == "}");
        depth == 0
    })?;
    Some(&text[1..close.start()])
}

/// Cuts each comment down to its `%`, and overwrites what is not read as commands. Lines and columns stay.
fn blank_out(text: &str) -> String {
    let literal = pattern!(
        r"(?x) %.* | \\verb\*?(?: \|[^|\n]*\| | \+[^+\n]*\+ | ![^!\n]*! | =[^=\n]*= | /[^/\n]*/ | \x22[^\x22\n]*\x22 ) | \\(?:url|href)\{[^{}\n]*\}
        | \\begin\{(?:[vV]erbatim|lstlisting|minted|comment|filecontents)\*?\} (?s:.*?)
          (?: \\end\{(?:[vV]erbatim|lstlisting|minted|comment|filecontents)\*?\} | \z )
        | \\[\\%]"
    );
    let blanked = literal.replace_all(text, |found: &regex::Captures| match &found[0] {
        escape @ (r"\\" | r"\%") => escape.to_owned(),
        comment if comment.starts_with('%') => "%".into(),
        verbatim => verbatim.bytes().map(|byte| if byte == b'\n' { '\n' } else { 'x' }).collect(),
    });
    blanked.into_owned()
}

#[test]
fn verbatim_text_with_no_end_takes_the_rest_of_the_file() {
    assert_eq!(blank_out("a\\begin{comment}\n$"), "axxxxxxxxxxxxxxx\nx");
}

#[test]
fn nothing_more_is_included_once_much_has_been_read() {
    let (folder, mut document) = (tempfile::tempdir().unwrap(), Document::default());
    std::fs::write(folder.path().join("a"), "x".repeat(MAX_INCLUDED_BYTES / 2)).unwrap();
    let included = ["a", "./a", "././a"].map(|name| document.input(folder.path(), name).is_some());
    assert_eq!(included, [true, true, false]);
}
