//! The first row of a table that has more cells than the table has columns.

use std::ops::Range;

use navel_scene::Fact;

use super::document::{Document, Environment, group};
use crate::pattern;

/// The environments that take a column specification, with the number of arguments before it.
const TABLES: [(&str, usize); 6] =
    [("tabular", 0), ("array", 0), ("longtable", 0), ("tabular*", 1), ("tabularx", 1), ("tabulary", 1)];

pub fn overflow(document: &Document, at: usize) -> Option<Fact> {
    // Some tables are read whole, and reported at their `\end`.
    let within = pattern!(r"\\end\{[^{}]*\}$").find(&document.text[..at]).map_or(at, |end| end.start());
    let tables = document.environments(within).into_iter().rev();
    let (columns, body) = tables.filter_map(|table| layout(document, &table)).next()?;
    let row_facts = rows(&document.text, body).into_iter().take_while(|row| row[0].start <= at);
    row_facts
        .filter_map(|row| stray_rule(document, &row, columns).or_else(|| long_row(document, &row, columns)))
        .next()
}

/// A table's number of columns, and where its rows begin.
fn layout(document: &Document, table: &Environment) -> Option<(usize, usize)> {
    if table.name.starts_with("eqnarray") {
        return Some((3, table.start));
    }
    let (_, skipped) = TABLES.iter().find(|(name, _)| *name == table.name)?;
    let mut argument = table.start..table.start;
    for _ in 0..=*skipped {
        argument = document.group(argument.end + document.text[argument.end..].find('{')?)?;
    }
    Some((count_columns(&document.text[argument.clone()], 0)?, argument.end + 1))
}

fn count_columns(mut specification: &str, depth: usize) -> Option<usize> {
    let mut columns: usize = 0;
    while let Some(first) =
        pattern!(r"^(?s:\*\s*\{?([0-9]+)\}?\s*|\[[^\]]*\]|\\[a-zA-Z]+|.)").captures(specification)
    {
        let mut length = first[0].len();
        if let Some(times) = first.get(1) {
            let repeated = group(&specification[length..]).filter(|_| depth < 8)?;
            columns = columns.checked_add(
                times.as_str().parse::<usize>().ok()?.checked_mul(count_columns(repeated, depth + 1)?)?,
            )?;
            length += repeated.len() + 2;
        } else if &first[0] == "{" {
            length += group(specification)?.len() + 1;
        } else if first[0].starts_with(|c: char| c.is_ascii_alphabetic()) {
            columns += 1;
        }
        specification = &specification[length..];
    }
    Some(columns)
}

/// The cells of each row, from `start` to the table's end.
fn rows(text: &str, start: usize) -> Vec<Vec<Range<usize>>> {
    let marks = pattern!(r"(?s)\\\\\*?(?:\[[^\]]*\])?|\\(?:begin|end|tabularnewline|cr)\b|\\.|[{}&]")
        .find_iter(&text[start..]);
    let (mut rows, mut row, mut cell, mut depth) = (Vec::new(), Vec::new(), start, 0);
    for mark in marks {
        let ends_row = mark.as_str().starts_with(r"\\")
            || [r"\tabularnewline", r"\cr", r"\end"].contains(&mark.as_str());
        if depth == 0 && (ends_row || mark.as_str() == "&") {
            row.push(cell..start + mark.start());
            cell = start + mark.end();
            rows.extend(ends_row.then(|| std::mem::take(&mut row)));
        }
        match mark.as_str() {
            "{" | r"\begin" => depth += 1,
            "}" | r"\end" if depth == 0 => break,
            "}" | r"\end" => depth -= 1,
            _ => {}
        }
    }
    rows
}

fn stray_rule(document: &Document, row: &[Range<usize>], columns: usize) -> Option<Fact> {
    let rules = pattern!(r"\\cline\s*\{\s*([0-9]+)\s*-\s*([0-9]+)\s*\}")
        .captures_iter(&document.text[row[0].clone()]);
    let is_beyond = |column: &str| column.parse().is_ok_and(|column: usize| column > columns);
    let rule = rules.into_iter().find(|rule| is_beyond(&rule[1]) || is_beyond(&rule[2]))?;
    let text = format!("`{}` is in a table of {columns} columns", &rule[0]);
    let place = document.place(row[0].start + rule.get_match().start());
    Some(place.fact("tex.rule-beyond-columns", text).with("columns", columns))
}

fn long_row(document: &Document, row: &[Range<usize>], columns: usize) -> Option<Fact> {
    let text = &document.text;
    let width = |cell: &Range<usize>| {
        let span = pattern!(r"\\multicolumn\s*\{?\s*([0-9]{1,4})").captures_iter(&text[cell.clone()]);
        span.filter_map(|span| span[1].parse::<usize>().ok()).sum::<usize>().max(1)
    };
    let cells: usize = row.iter().map(width).sum();
    let rules = pattern!(r"^(?:[\s%]|\\(?:hline|(?:top|mid|bottom)rule|c(?:line|midrule)[^{]*\{[^}]*\}))*");
    let start = row[0].start + rules.find(&text[row[0].clone()])?.end();
    let indent = |at: usize| {
        text[text[..at].rfind('\n').map_or(0, |end| end + 1)..]
            .bytes()
            .take_while(u8::is_ascii_whitespace)
            .count()
    };

    // Where two rows run together, the last cell of one and the first of the next are one cell.
    let mut before = 0;
    for (index, cell) in row.iter().enumerate() {
        let from = cell.start.max(start);
        let inside = &text[from..cell.end];
        before += width(cell);
        // These can only come first in a row or a cell.
        let rule = pattern!(r"\\(?:hline|cline|(?:c?mid|bottom)rule)|[^\s%][\s%]*\\multicolumn").find(inside);
        let backslash = pattern!(r"(?m)[^\\]\\[ \t]*%?$").find(inside);
        let line_end = pattern!(r"[^\s%][ \t]*%?\n[\s%]*").find_iter(inside).last().filter(|end| {
            let next = from + end.end();
            // A line that only continues the row is set further in, or begins with `&` as the others do.
            let begins_with_tab = next == cell.end && text[start..from].contains('\n');
            index + 1 < row.len()
                && !begins_with_tab
                && (indent(next) <= indent(start) + 1
                    || cells + 1 == 2 * columns && (columns > 2 || next == cell.end))
        });
        let fits =
            cells > columns && (before == columns || before < columns && cells - before + 1 == columns);
        let has_two_parts =
            inside.trim().contains([' ', '\n']) && (columns > 2 || pattern!(r"[^\\]\\ ").is_match(inside));
        let in_one_line = cells + 1 == 2 * columns && before == columns && has_two_parts;
        let joint = rule
            .or(backslash.or(line_end).filter(|_| fits))
            .map(|joint| joint.start())
            .or(in_one_line.then_some(0));
        if let Some(joint) = joint {
            return Some(
                document
                    .place(from + joint)
                    .fact("tex.rows-run-together", "a row seems to end here, with no `\\\\`"),
            );
        }
    }
    let text = format!("this row has {cells} cells, and the table has {columns} columns");
    (cells > columns)
        .then(|| document.place(start).fact("tex.more-cells-than-columns", text).with("columns", columns))
}
