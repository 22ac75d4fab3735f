//! The LaTeX document around TeX's first error.

mod commands;
mod document;
mod table;
mod transcript;

use navel_scene::{Fact, Scene};

use crate::pattern;
use document::Document;
use transcript::Transcript;

const LISTS: [&str; 3] = ["itemize", "enumerate", "description"];
const ALIGNED_TEXT: [&str; 3] = ["center", "flushleft", "flushright"];
const FORMULAS: [&str; 9] =
    ["math", "displaymath", "equation", "eqnarray", "align", "alignat", "flalign", "gather", "multline"];

pub(super) fn inspect(scene: &Scene) -> Option<Fact> {
    scene.program.ends_with("tex").then_some(())?;
    let transcript = Transcript::read(scene);
    let document = Document::read(scene)?;
    let Some(error) = transcript.first_error() else {
        return (!scene.outcome.failed()).then(|| swallowed_asterisk(&document, &transcript))?;
    };
    let at = document.offset(&error)?;
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| error.message.contains(phrase));
    if says(&["Undefined control sequence", "not provided in base LaTeX"]) {
        commands::undefined(scene, &document, &transcript, error.command()?, at)
    } else if says(&["Extra alignment tab", "Too many columns", r"Misplaced \noalign", r"Misplaced \omit"]) {
        table::overflow(&document, at)
    } else if says(&["no line here to end"]) {
        dollars(&document, at, false).or_else(|| Some(break_without_line(&document, at)))
    } else if says(&["Missing number"]) {
        bracket_after_break(&document, at)
    } else {
        let misses_math = says(&["Missing $ inserted", "allowed only in math mode"]);
        let is_in_math = says(&[
            "in math mode",
            "forgotten $",
            "Missing } inserted",
            r"Missing \endgroup",
            "Bad math",
            "Double su",
            "Display math",
        ]);
        (footnote_in_title(&document, at).filter(|_| !misses_math))
            .or_else(|| (misses_math || is_in_math).then(|| dollars(&document, at, misses_math))?)
    }
}

fn break_without_line(document: &Document, at: usize) -> Fact {
    let environment = document.environments(at).pop().map_or("document", |open| open.name);
    let name = match environment {
        _ if LISTS.contains(&environment) => "tex.break-without-line-in-list",
        _ if ALIGNED_TEXT.contains(&environment) => "tex.break-without-line-in-aligned-text",
        _ => "tex.break-without-line",
    };
    // TeX looks ahead for an optional argument, and so reports a later line.
    let breaks = pattern!(r"\\\\|\\newline|\\linebreak").find_iter(&document.text[..at]);
    let place = document.place(breaks.last().map_or(at, |last| last.start()));
    place
        .fact(name, format!("a line break comes before any text, in `{environment}`"))
        .with("environment", environment)
}

fn bracket_after_break(document: &Document, at: usize) -> Option<Fact> {
    let brackets = pattern!(r"\\\\\*?[\s%]*(\[([^\]]*)\])").captures_iter(&document.text);
    let found = brackets.take_while(|found| found.get_match().start() < at).last()?;
    let (bracket, inside) = (found.get(1)?, &found[2]);
    // Environments that read their whole body first report the line of their end.
    let between = document.text.get(bracket.end()..at).unwrap_or_default();
    let is_here =
        between.trim().is_empty() || !between.contains("\n\n") && pattern!(r"\}\s*$").is_match(between);
    let is_length = pattern!(r"^[\s+-]*([0-9.,]|\\[a-z]*(skip|width|height|sep|amount|jot|dimexpr|indent))")
        .is_match(inside);
    let text = format!(
        "`[{}]` is the first thing after a `\\\\`",
        inside.split_whitespace().collect::<Vec<_>>().join(" ")
    );
    (is_here && !is_length).then(|| document.place(bracket.start()).fact("tex.bracket-after-break", text))
}

fn footnote_in_title(document: &Document, at: usize) -> Option<Fact> {
    let headings = pattern!(r"\\(part|chapter|(?:sub)*section|(?:sub)?paragraph)\s*\{")
        .captures_iter(&document.text[..at]);
    let heading = headings.last()?;
    let title = document.group(heading.get_match().end() - 1)?;
    // A heading that runs into its paragraph is set only when the text begins.
    let words_after =
        document.text.get(title.end + 1..at).map_or(0, |after| after.split_whitespace().count());
    let is_here = words_after <= if heading[1].ends_with("paragraph") { 2 } else { 0 };
    let mut footnotes = pattern!(r"(\\protect\s*)?\\footnote\b").captures_iter(&document.text[title.clone()]);
    let text = format!("the title of this `\\{}` holds a `\\footnote`", &heading[1]);
    let fact = document.place(title.start).fact("tex.footnote-in-title", text).with("command", &heading[1]);
    (is_here && footnotes.any(|footnote| footnote.get(1).is_none())).then_some(fact)
}

/// What the dollar signs of the paragraph say about an error that has to do with math mode.
fn dollars(document: &Document, at: usize, misses_math: bool) -> Option<Fact> {
    let paragraph = document.paragraph(at);
    let signs = pattern!(r"(?s)\\.|\$").find_iter(&document.text[paragraph.clone()]);
    let signs: Vec<_> = signs.map(|sign| (paragraph.start + sign.start(), sign.as_str())).collect();
    let offsets = |wanted: &[&str]| -> Vec<_> {
        signs.iter().filter(|(_, sign)| wanted.contains(sign)).map(|(offset, _)| *offset).collect()
    };
    let dollars = offsets(&["$"]);
    let earlier = &dollars[..dollars.partition_point(|offset| *offset < at)];
    if dollars.len() % 2 == 1 {
        // After the one that is missing, each pair holds the prose between two formulas.
        let holds_prose = |pair: &&[usize]| match pair {
            [open, close] => {
                let inside =
                    pattern!(r"\\[a-zA-Z]+(\{[^{}]*\})?").replace_all(&document.text[open + 1..*close], "#");
                pattern!(r"\s[a-zA-Z]{2,}[\s,.]|^\S(?s:.*)[\s~(&]$").is_match(&inside)
            }
            _ => true,
        };
        let open = earlier.chunks(2).find(holds_prose)?[0];
        let start: String = document.text[open..].chars().take_while(|c| *c != '\n').take(24).collect();
        return Some(
            document
                .place(open)
                .fact("tex.unpaired-dollar", format!("`{start}` opens a formula that no `$` closes")),
        );
    }
    let delimiters = offsets(&[r"\(", r"\)", r"\[", r"\]"]);
    let is_formula = |name: &str| FORMULAS.contains(&name.trim_end_matches('*'));
    let in_math = earlier.len() % 2 == 1
        || delimiters.partition_point(|offset| *offset < at) % 2 == 1
        || delimiters.len() % 2 == 1
        || document.environments(at).iter().any(|open| is_formula(open.name))
        || document.text[..at].matches("$$").count() % 2 == 1
        || pattern!(r"\\end\{([a-z*]+)\}\s*$")
            .captures(&document.text[paragraph.start..at])
            .is_some_and(|end| is_formula(&end[1]));
    let last = document.text[..at].split_whitespace().next_back()?;
    (misses_math && !in_math).then(|| {
        document.place(at).fact("tex.math-outside-formula", format!("TeX met `{last}` outside any formula"))
    })
}

/// An asterisk that `\\` takes for its starred form, where the layout shows that it was meant as text.
fn swallowed_asterisk(document: &Document, transcript: &Transcript) -> Option<Fact> {
    // With the AMS packages, a space keeps the two apart.
    let skips_space = !transcript.loaded().any(|path| path.ends_with("amsgen.sty"));
    let body = document.text.find(r"\begin{document}")?..document.text.find(r"\end{document}")?;
    let mut breaks = pattern!(r"(?s)\\\\([ \t]*(?:%?\n[ \t]*)?)\*(.?)|\\.")
        .captures_iter(document.text.get(body.clone())?);
    let asterisk = breaks.find_map(|found| {
        let (space, next) = (found.get(1)?, &found[2]);
        let is_text = if space.is_empty() {
            next.starts_with(|c: char| c.is_alphanumeric() || c == '*')
        } else {
            skips_space && next != "["
        };
        is_text.then_some(body.start + space.end())
    })?;
    Some(
        document
            .place(asterisk)
            .fact("tex.asterisk-after-break", "this `*` is the first thing after a `\\\\`"),
    )
}
