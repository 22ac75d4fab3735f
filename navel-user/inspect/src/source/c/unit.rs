//! A source file with the project's own headers in their places, and ways to move among its tokens.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use navel_scene::Scene;

use super::complaint::{Complaint, Site};
use super::tokens::{File, TAGS, Token, is_name};
use crate::source::{MAX_INCLUDED_BYTES, Place, STANDARD_INPUT, arguments, read_text};

const MAX_FILES: usize = 200;
/// How many tokens of a statement count on each side of a place. A table may have a million.
const REACH: usize = 100;

#[derive(Debug, Default)]
pub struct Unit {
    pub tokens: Vec<Token>,
    /// The tokens of each `#define`, from the macro's name on.
    pub macros: Vec<Vec<Token>>,
    /// Each `#include`: the header's name, the directive's place, and the number of tokens before it.
    pub includes: Vec<(String, Place, usize)>,
    /// The folders that `-I` names.
    pub search_path: Vec<PathBuf>,
    read: HashSet<PathBuf>,
    bytes_read: usize,
}

impl Unit {
    pub fn read(scene: &Scene, complaint: &Complaint) -> Option<Self> {
        let is_source = |file: &&str| file.ends_with(".c") && scene.cwd.join(file).is_file();
        let files = || complaint.sites.iter().rev().map(|site| &*site.place.file);
        // Errors in a preprocessed file bear the names of the files that it was made from.
        let main = (arguments(scene).find(|file| file.ends_with(".i")))
            .or_else(|| files().chain(arguments(scene)).find(is_source))
            .or_else(|| files().find(|file| file.ends_with(".h") || *file == STANDARD_INPUT))?;
        let words: Vec<_> = arguments(scene).collect();
        let apart = words.windows(2).filter(|pair| ["-I", "-iquote"].contains(&pair[0])).map(|pair| pair[1]);
        let joined =
            words.iter().filter_map(|word| word.strip_prefix("-I")).filter(|folder| !folder.is_empty());
        let mut unit =
            Self { search_path: apart.chain(joined).map(PathBuf::from).collect(), ..Self::default() };
        match main {
            STANDARD_INPUT => {
                unit.append(&scene.cwd, Path::new(main), &String::from_utf8_lossy(&scene.stdin))
            }
            _ => unit.include(&scene.cwd, Path::new(main))?,
        }
        Some(unit)
    }

    /// The unit of one file by itself.
    pub fn of(file: File) -> Self {
        Self {
            macros: file.macros().map(<[Token]>::to_vec).collect(),
            tokens: file.tokens,
            ..Self::default()
        }
    }

    fn include(&mut self, cwd: &Path, name: &Path) -> Option<()> {
        let path = cwd.join(name).canonicalize().ok()?;
        if self.read.len() < MAX_FILES
            && self.bytes_read < MAX_INCLUDED_BYTES
            && self.read.insert(path.clone())
        {
            self.append(cwd, name, &read_text(&path)?);
        }
        Some(())
    }

    fn append(&mut self, cwd: &Path, name: &Path, text: &str) {
        self.bytes_read += text.len();
        let file = File::parse(&name.to_string_lossy(), text);
        self.macros.extend(file.macros().map(<[Token]>::to_vec));
        let mut done = 0;
        for (position, line) in &file.directives {
            let Some((_, rest)) = line.split_first().filter(|(first, _)| &*first.text == "include") else {
                continue;
            };
            self.tokens.extend_from_slice(&file.tokens[done..*position]);
            done = *position;
            let written: String = rest.iter().map(|token| &*token.text).collect();
            let header = written.trim_matches(['"', '<', '>']);
            self.includes.push((header.into(), line[0].place.clone(), self.tokens.len()));
            let beside = name.parent().filter(|_| written.starts_with('"')).map(PathBuf::from);
            let folders: Vec<_> = beside.into_iter().chain(self.search_path.clone()).collect();
            folders.iter().find_map(|folder| self.include(cwd, &folder.join(header)));
        }
        self.tokens.extend_from_slice(&file.tokens[done..]);
    }

    /// The token at `site` or else the next one, which may be one past the last.
    pub fn token_at(&self, site: &Site) -> Option<usize> {
        let same_file = |place: &Place| plain(&place.file) == plain(&site.place.file);
        let include =
            self.includes.iter().find(|(_, place, _)| same_file(place) && place.line == site.place.line);
        let in_file = || self.tokens.iter().enumerate().filter(|(_, token)| same_file(&token.place));
        let order = |token: &Token| (token.place.line, token.column).cmp(&(site.place.line, site.column));
        (include.map(|include| include.2))
            .or_else(|| Some(in_file().find(|(_, token)| order(token).is_eq())?.0))
            .or_else(|| Some(in_file().rfind(|(_, token)| order(token).is_lt())?.0 + 1))
            .or_else(|| Some(in_file().next()?.0))
    }

    /// The text of a token; empty past either end.
    pub fn text(&self, at: usize) -> &str {
        self.tokens.get(at).map_or("", |token| &token.text)
    }

    pub fn before(&self, at: usize) -> &str {
        self.text(at.wrapping_sub(1))
    }

    /// The bracket that matches the one at `at`, in either direction.
    pub fn partner(&self, at: usize) -> Option<usize> {
        let (other, step) = match self.text(at) {
            "(" => (")", 1),
            "{" => ("}", 1),
            ")" => ("(", -1),
            "}" => ("{", -1),
            _ => return None,
        };
        self.unmatched(at, step, self.text(at), other)
    }

    /// The `{` of the innermost block around `at`.
    pub fn enclosing_brace(&self, at: usize) -> Option<usize> {
        self.unmatched(at, -1, "}", "{")
    }

    fn unmatched(&self, mut at: usize, step: isize, nests: &str, wanted: &str) -> Option<usize> {
        let mut depth = 1;
        while depth > 0 {
            at = at.checked_add_signed(step).filter(|at| *at < self.tokens.len())?;
            depth += isize::from(self.text(at) == nests) - isize::from(self.text(at) == wanted);
        }
        Some(at)
    }

    /// The tokens of the statement that was under way at `at`, between two of `;`, `{` and `}`.
    pub fn statement(&self, at: usize) -> std::ops::Range<usize> {
        let is_end = |at: &usize| [";", "{", "}"].contains(&self.text(*at));
        let (first, last) = (at.saturating_sub(REACH), self.tokens.len().min(at + REACH));
        (first..at).rfind(is_end).map_or(first, |end| end + 1)..(at..last).find(is_end).unwrap_or(last)
    }

    /// What the `{` at `at` opens: `struct`, `union`, `enum`, `=` for an initialiser, or `None` for statements.
    pub fn data_kind(&self, at: usize) -> Option<&str> {
        let tag = if is_name(self.before(at)) { self.before(at - 1) } else { self.before(at) };
        match self.before(at) {
            "=" | "," => Some("="),
            "{" => {
                let outermost = (0..at).rev().take_while(|at| self.text(*at) == "{").last()?;
                self.data_kind(outermost)
            }
            _ => TAGS.contains(&tag).then_some(tag),
        }
    }

    /// How often `name` is written, other than as a member.
    pub fn uses(&self, name: &str) -> usize {
        let in_code = (0..self.tokens.len()).filter(|at| self.text(*at) == name && !self.is_member(*at));
        in_code.count() + self.macros.iter().flatten().filter(|token| &*token.text == name).count()
    }

    pub fn is_member(&self, at: usize) -> bool {
        [".", "->"].contains(&self.before(at))
    }

    pub fn definition(&self, name: &str) -> Option<&[Token]> {
        self.macros.iter().find(|tokens| &*tokens[0].text == name).map(Vec::as_slice)
    }
}

fn plain(file: &str) -> &Path {
    Path::new(file.trim_start_matches("./"))
}
