//! Splits a C file into tokens, without preprocessing it.

use std::rc::Rc;

use crate::pattern;
use crate::source::Place;

pub const TYPES: [&str; 10] =
    ["int", "char", "void", "long", "unsigned", "double", "float", "short", "signed", "_Bool"];
pub const TAGS: [&str; 3] = ["struct", "enum", "union"];
pub const QUALIFIERS: [&str; 8] =
    ["const", "static", "typedef", "extern", "volatile", "inline", "register", "restrict"];
pub const STATEMENTS: [&str; 12] =
    ["if", "for", "while", "switch", "return", "else", "do", "case", "default", "break", "continue", "goto"];

#[derive(Clone, Debug)]
pub struct Token {
    pub text: Box<str>,
    pub place: Place,
    pub column: usize,
    /// The column of the first token on its line.
    pub indent: usize,
}

#[derive(Debug, Default)]
pub struct File {
    pub tokens: Vec<Token>,
    /// The tokens after each `#`, with the number of other tokens before it.
    pub directives: Vec<(usize, Vec<Token>)>,
}

pub fn is_specifier(word: &str) -> bool {
    TYPES.contains(&word) || TAGS.contains(&word) || QUALIFIERS.contains(&word)
}

pub fn is_word(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
}

/// Whether it is a word and not a keyword.
pub fn is_name(text: &str) -> bool {
    is_word(text) && !is_specifier(text) && !STATEMENTS.contains(&text) && text != "sizeof"
}

pub fn is_literal(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit()) || text.len() > 1 && text.starts_with(['"', '\''])
}

/// An `#if` that is still open.
struct Conditional {
    /// Where the current branch began, in tokens and in directives.
    start: (usize, usize),
    never_c: bool,
    /// How many more braces the first branch opened than it closed.
    first_balance: Option<isize>,
}

impl File {
    pub fn parse(name: &str, text: &str) -> Self {
        let token = pattern!(
            r#"(?xs) /\*.*?(?:\*/|\z) | //(?:\\\r?\n|[^\n])* | \\\r?\n | \n | "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])*'
            | [A-Za-z_][A-Za-z0-9_]* | [0-9][A-Za-z0-9_.]* | -> | \+\+ | -- | && | [-+*/%&|^<>=!]= | [^\x00-\x20\u{feff}]"#
        );
        let mut name: Rc<str> = name.into();
        let (mut file, mut open) = (Self::default(), Vec::new());
        let (mut line, mut column, mut done) = (1, 1_usize, 0);
        let mut pending: Vec<Token> = Vec::new();
        for found in token.find_iter(text) {
            for c in text[done..found.start()].chars() {
                (line, column) = match c {
                    '\n' => (line + 1, 1),
                    '\t' => (line, column.next_multiple_of(8) + 1),
                    _ => (line, column + 1),
                };
            }
            done = found.start();
            match found.as_str() {
                "\n" => {
                    if let Some(next) = line_marker(&pending) {
                        (name, line) = (next.file, next.line.saturating_sub(1));
                    }
                    file.end_line(std::mem::take(&mut pending), &mut open);
                }
                text if ["/*", "//", "\\\n", "\\\r"].iter().any(|start| text.starts_with(start)) => {}
                text => {
                    let indent = pending
                        .last()
                        .filter(|last| last.place.line == line)
                        .map_or(column, |last| last.indent);
                    pending.push(Token {
                        text: text.into(),
                        place: Place { file: name.clone(), line },
                        column,
                        indent,
                    });
                }
            }
        }
        file.end_line(pending, &mut open);
        file
    }

    /// Keeps every branch of a conditional, but for those that would count a brace twice or are never C.
    fn end_line(&mut self, mut line: Vec<Token>, open: &mut Vec<Conditional>) {
        if line.first().is_none_or(|first| &*first.text != "#") {
            return self.tokens.append(&mut line);
        }
        let words: Vec<&str> = line[1..].iter().map(|token| &*token.text).collect();
        let mut first_balance = None;
        if let ["else" | "elif" | "endif", ..] = words[..]
            && let Some(branch) = open.pop()
        {
            let balance = brace_balance(&self.tokens[branch.start.0..]);
            if branch.never_c || balance != 0 && branch.first_balance == Some(balance) {
                self.tokens.truncate(branch.start.0);
                self.directives.truncate(branch.start.1);
            }
            first_balance = branch.first_balance.or((!branch.never_c).then_some(balance));
        }
        if let ["if" | "ifdef" | "ifndef" | "else" | "elif", ..] = words[..] {
            let never_c = matches!(
                words[..],
                ["if", "0"] | ["ifdef", "__cplusplus"] | ["if", "defined", "(", "__cplusplus", ")"]
            );
            open.push(Conditional {
                start: (self.tokens.len(), self.directives.len()),
                never_c,
                first_balance,
            });
        }
        self.directives.push((self.tokens.len(), line.split_off(1)));
    }

    /// The tokens of each `#define`, from the macro's name on.
    pub fn macros(&self) -> impl Iterator<Item = &[Token]> {
        self.directives.iter().filter_map(|(_, line)| match &line[..] {
            [define, _, ..] if &*define.text == "define" => Some(&line[1..]),
            _ => None,
        })
    }
}

/// Where the next line is from, if this one is `# 12 "file"` or `#line 12 "file"`.
fn line_marker(tokens: &[Token]) -> Option<Place> {
    let mut words = tokens.iter().map(|token| &*token.text).filter(|word| *word != "line");
    words.next().filter(|first| *first == "#")?;
    let line = words.next()?.parse::<u32>().ok()? as usize;
    Some(Place { file: words.next()?.trim_matches('"').into(), line })
}

pub fn brace_balance(tokens: &[Token]) -> isize {
    tokens.iter().map(|token| isize::from(&*token.text == "{") - isize::from(&*token.text == "}")).sum()
}

/// Were the end sought again from each `/*`, a file of them would take quadratic time.
#[test]
fn a_comment_with_no_end_takes_the_rest_of_the_file() {
    assert_eq!(File::parse("a.c", "int /* x /* y").tokens.len(), 1);
}
