//! Words that the compiler took for something other than what was meant.

use navel_scene::{Fact, Scene};

use super::Failure;
use super::headers::{Header, Wanted};
use super::tokens::{QUALIFIERS, STATEMENTS, TAGS, TYPES, is_literal, is_name, is_specifier, is_word};
use super::unit::Unit;
use crate::pattern;
use crate::source::slips;

/// Names that are often typed in the wrong case, which is too far for the compiler to suggest them.
const STANDARD_NAMES: [&str; 4] = ["NULL", "FILE", "EOF", "DIR"];

impl Failure {
    /// A name that the compiler doesn't know: the header that has it, or the name that it is close to.
    pub(super) fn unknown_name(&self, scene: &Scene) -> Option<Fact> {
        if let Some((name, header)) = &self.complaint.header {
            return self.in_header(name, Header::System(header.clone()));
        }
        let wanted = self.wanted()?;
        let found = |header| self.in_header(wanted.name, header);
        (wanted.in_usual_headers(scene, &self.unit).and_then(found))
            .or_else(|| self.near_keyword())
            .or_else(|| self.near_name(self.complaint.unknown_name()?))
            .or_else(|| wanted.in_other_headers(scene, &self.unit).and_then(found))
    }

    fn wanted(&self) -> Option<Wanted<'_>> {
        let (complaint, unit) = (&self.complaint, &self.unit);
        if let Some(name) = complaint.unknown_name() {
            return Some(Wanted { name, is_tag: false });
        }
        let statement = unit.statement(self.at);
        if complaint.says(&["incomplete", "undefined type", "storage size"]) {
            let named =
                pattern!("'(?:const )?(?:struct|union|enum) ([A-Za-z0-9_]+)").captures(&complaint.message);
            let written = || {
                (statement.start..=self.at)
                    .rfind(|at| TAGS.contains(&unit.before(*at)))
                    .map(|at| unit.text(at))
            };
            let name = named.and_then(|named| named.get(1)).map(|name| name.as_str()).or_else(written)?;
            return Some(Wanted { name, is_tag: true });
        }
        // An unknown macro among the words of a declaration.
        let name = unit.before(self.at);
        let is_macro = statement.start + 1 == self.at || !name.contains(char::is_lowercase);
        let declares =
            (statement.start..=self.at).all(|at| is_name(unit.text(at)) || is_specifier(unit.text(at)));
        (is_macro
            && is_name(name)
            && declares
            && unit.enclosing_brace(self.at).and_then(|brace| unit.data_kind(brace)) != Some("enum")
            && !self.ends_before(statement.start)
            && complaint.says(&["expected"]))
        .then_some(Wanted { name, is_tag: false })
    }

    fn in_header(&self, name: &str, header: Header) -> Option<Fact> {
        let place = &self.unit.tokens.get(self.at)?.place;
        let mut earlier = self.unit.includes.iter().map(|(_, include, _)| include);
        let last = earlier.rfind(|include| include.file == place.file && include.line < place.line);
        let fact = place
            .fact("c.declared-in-header", format!("`{name}` comes from {header}, which is not included"));
        Some(
            fact.with("name", name)
                .with("header", header.to_string())
                .with("include_line", last.map_or(1, |last| last.line + 1)),
        )
    }

    /// A name that is written only once, and is close to one that is in use.
    fn near_name(&self, name: &str) -> Option<Fact> {
        let unit = &self.unit;
        (unit.uses(name) == 1).then_some(())?;
        let is_value =
            |at: &usize| is_name(unit.text(*at)) && !unit.is_member(*at) && unit.text(at + 1) != "(";
        let earlier = (0..self.at).rev().filter(is_value).map(|at| unit.text(at));
        // The compiler also knows the system's names, among which a short word is always close to some.
        let suggested = self.complaint.suggestion().filter(|meant| name.len() > 3 || unit.uses(meant) > 0);
        let standard = STANDARD_NAMES.into_iter().filter(|meant| meant.eq_ignore_ascii_case(name));
        let known = suggested
            .into_iter()
            .chain(standard)
            .chain(earlier)
            .chain(unit.macros.iter().map(|tokens| &*tokens[0].text));
        let (_, meant) =
            known.filter_map(|meant| Some((slips(name, meant)?, meant))).min_by_key(|(slips, _)| *slips)?;
        let typed = unit.tokens.iter().chain(unit.macros.iter().flatten());
        let typed = typed
            .filter(|token| &*token.text == name)
            .min_by_key(|token| Some(&token.place) != unit.tokens.get(self.at).map(|at| &at.place))?;
        let fact = typed
            .place
            .fact("c.near-name", format!("`{name}` is written nowhere else, and is close to `{meant}`"));
        Some(fact.with("name", name).with("meant", meant))
    }

    /// A word that is close to a keyword, and stands where that keyword could.
    pub(super) fn near_keyword(&self) -> Option<Fact> {
        let unit = &self.unit;
        let unknown = self.complaint.unknown_name();
        let words = unit.statement(self.at).filter(|at| is_name(unit.text(*at)) && !unit.is_member(*at));
        let words =
            words.filter(|at| unknown.map_or_else(|| unit.is_one_off(*at), |name| name == unit.text(*at)));
        let keywords = || STATEMENTS.iter().chain(&TYPES).chain(&TAGS).chain(&QUALIFIERS).chain(&["sizeof"]);
        let pairs = words.flat_map(|at| keywords().map(move |keyword| (at, *keyword)));
        let near =
            pairs.filter_map(|(at, keyword)| Some((keyword_slips(unit.text(at), keyword)?, at, keyword)));
        let rival = unknown.zip(self.complaint.suggestion()).and_then(|(name, meant)| slips(name, meant));
        let near = near.filter(|(slips, ..)| rival.is_none_or(|rival| *slips <= rival));
        let (_, at, keyword) =
            near.filter(|(_, at, keyword)| unit.would_fit(*at, keyword)).min_by_key(|near| near.0)?;
        let name = unit.text(at);
        let fact = unit.tokens[at]
            .place
            .fact("c.near-keyword", format!("`{name}` stands where the keyword `{keyword}` would fit"));
        Some(fact.with("name", name).with("meant", keyword))
    }
}

/// A keyword's place in the statement says so much that even the shortest may have a slip.
fn keyword_slips(typed: &str, keyword: &str) -> Option<usize> {
    slips(typed, keyword).or_else(|| (strsim::levenshtein(typed, keyword) == 1).then_some(1))
}

impl Unit {
    /// Whether the name at `at` is written nowhere else, or at least called nowhere else.
    fn is_one_off(&self, at: usize) -> bool {
        let is_call = |other: &usize| self.text(*other) == self.text(at) && self.text(other + 1) == "(";
        self.uses(self.text(at)) == 1
            || self.text(at).len() == 1 && (0..self.tokens.len()).filter(is_call).eq([at])
    }

    /// Whether `keyword` would make sense in the place of the word at `at`.
    fn would_fit(&self, at: usize, keyword: &str) -> bool {
        let (before, next) = (self.before(at), self.text(at + 1));
        let starts = [";", "{", "}", ")", ":", "else", "do"].contains(&before);
        let close = self.partner(at + 1).filter(|_| next == "(");
        let is_operand = is_word(next) || is_literal(next) || ["-", "!", "&", "*", "(", "~"].contains(&next);
        match keyword {
            "for" => close.is_some_and(|close| (at..close).any(|at| self.text(at) == ";")),
            "switch" => close.is_some_and(|close| self.text(close + 1) == "{"),
            "if" | "while" => {
                starts && close.is_some_and(|close| self.text(close + 1) != ";" || before == "}")
            }
            "else" => {
                [";", "}"].contains(&before)
                    && (next == "{" || is_word(next) || ["*", "++", "--", "("].contains(&next))
            }
            "do" => starts && (next == "{" || is_word(next)),
            "break" | "continue" => starts && next == ";",
            "return" => starts && (is_operand || next == ";"),
            "case" => starts && is_operand && (at..self.statement(at).end).any(|at| self.text(at) == ":"),
            "goto" => starts && is_name(next) && self.text(at + 2) == ";",
            "default" => starts && next == ":",
            "sizeof" => is_operand && (!starts || before == ")"),
            _ if TAGS.contains(&keyword) => is_name(next) || next == "{",
            _ if QUALIFIERS.contains(&keyword) && keyword != "const" => is_word(next),
            _ => {
                let is_alone_in_brackets =
                    next == ")" && (before == "(" && !is_name(self.before(at - 1)) || is_specifier(before));
                let points =
                    next == "*" && (starts || is_specifier(before) || ["", "(", ","].contains(&before));
                is_word(next) || points || is_alone_in_brackets || next == "(" && self.text(at + 2) == "*"
            }
        }
    }
}
