//! What TeX said: its first error, and the files that it loaded.

use std::path::Path;

use navel_scene::Scene;

use crate::inputs::opened;
use crate::pattern;
use crate::source::read_text;

/// TeX breaks its lines at this length, even within a path.
const LINE_LENGTH: usize = 79;

pub struct Transcript(String);

pub struct TexError<'a> {
    pub message: &'a str,
    /// The innermost text that was being read, up to the error.
    context: &'a str,
    pub line: usize,
    /// The end of what had been read of that line.
    pub read: &'a str,
    /// The files that were open, the outermost first.
    pub files: Vec<&'a str>,
}

impl Transcript {
    pub fn read(scene: &Scene) -> Self {
        // In batch mode the log is all there is.
        let logs = opened(scene).into_iter().filter(|path| path.extension().is_some_and(|end| end == "log"));
        let log = logs.filter_map(|path| read_text(&path)).find(|log| log.starts_with("This is"));
        let text = log.as_deref().unwrap_or(&scene.stdout);
        let mut lines = text.lines().peekable();
        let mut whole = String::new();
        while let Some(line) = lines.next() {
            whole.push_str(line);
            let starts_error =
                lines.peek().is_some_and(|next| next.starts_with("! ") || next.starts_with("l."));
            if line.len() != LINE_LENGTH || starts_error {
                whole.push('\n');
            }
        }
        Self(whole)
    }

    pub fn first_error(&self) -> Option<TexError<'_>> {
        let found = pattern!(r"(?m)(?:^!|\.\w+:[0-9]+:) (.+)\n").captures(&self.0)?;
        let (before, after) = (&self.0[..found.get_match().start()], &self.0[found.get_match().end()..]);
        let place = pattern!(r"(?m)^l\.([0-9]+) ?(?:\.\.\.)?(.*)").captures(after)?;
        let mut files = Vec::new();
        for mark in pattern!(r"\(([^()\s]*)|\)").captures_iter(before) {
            match mark.get(1) {
                Some(file) => files.push(file.as_str()),
                None => _ = files.pop(),
            }
        }
        // Other characters may be cut in two, or spelt out.
        let read = pattern!(r"\^\^..?|[^ -~]").split(place.get(2)?.as_str()).last()?;
        Some(TexError {
            message: found.get(1)?.as_str(),
            context: after.lines().next()?,
            line: place[1].parse().ok()?,
            read,
            files,
        })
    }

    /// The classes, packages and definition files.
    pub fn loaded(&self) -> impl Iterator<Item = &Path> {
        let paths = pattern!(r"\(([^()\s]+\.(?:cls|sty|clo|def|ldf))").captures_iter(&self.0);
        paths.filter_map(|path| Some(Path::new(path.get(1)?.as_str())))
    }
}

impl TexError<'_> {
    /// The name of the command that the message names, or else of the last one that was read.
    pub fn command(&self) -> Option<&str> {
        let named = pattern!(r"\\([a-zA-Z]+)").captures(self.message);
        Some(named.or_else(|| pattern!(r"\\([a-zA-Z]+) ?$").captures(self.context))?.get(1)?.as_str())
    }
}
