//! The summary in the terminal.

use std::io::{self, Write};
use std::path::Path;

use super::phrases::{Finding, Lead, Summary};
use crate::terminal::{BAD, BOLD, DIM, GOOD, WARN, safe};
use crate::view::figures::shortened;

const ROWS: usize = 10;
const SUSPECTS: usize = 5;
const LINE: usize = 160;
const NAME: usize = 60;

pub fn print(out: &mut impl Write, summary: &Summary, page: &Path) -> io::Result<()> {
    let style = if summary.groups.is_empty() && summary.flaky.is_empty() { GOOD } else { BAD };
    writeln!(out, "{style}{}{style:#}", summary.headline)?;
    for (findings, what) in [(&summary.groups, "groups"), (&summary.flaky, "flaky tests")] {
        findings.iter().take(ROWS).try_for_each(|one| finding(out, one))?;
        if findings.len() > ROWS {
            writeln!(out, "\n{DIM}… and {} more {what}{DIM:#}", findings.len() - ROWS)?;
        }
    }
    writeln!(out)?;
    for gone in summary.gone.iter().take(ROWS) {
        writeln!(out, "{GOOD}Gone:{GOOD:#} {}", cut(gone, LINE))?;
    }
    for (test, growth) in summary.more_work.iter().take(ROWS) {
        writeln!(out, "{WARN}More work:{WARN:#} {}: {}", cut(test, LINE), cut(growth, LINE))?;
    }
    for warning in &summary.warnings {
        writeln!(out, "{WARN}Note:{WARN:#} {}", safe(warning))?;
    }
    writeln!(out, "{}. The whole report is {}", summary.coverage, safe(&page.to_string_lossy()))?;
    out.flush()
}

fn finding(out: &mut impl Write, finding: &Finding) -> io::Result<()> {
    let style = if finding.is_new { BAD } else { BOLD };
    writeln!(out, "\n{style}{}{style:#}", safe(&finding.title))?;
    for (field, text) in
        [("example", finding.example), ("says", finding.message)].iter().filter(|(_, text)| !text.is_empty())
    {
        writeln!(out, "  {DIM}{field:8}{DIM:#}  {}", cut(text, LINE))?;
    }
    let suspects = || finding.suspects.iter().take(SUSPECTS);
    let width =
        |text: fn(&Lead) -> &String| suspects().map(|lead| text(lead).chars().count().min(NAME + 1)).max();
    let [names, places] =
        [width(|lead| &lead.function), width(|lead| &lead.place)].map(Option::unwrap_or_default);
    for (lead, field) in suspects().zip(["suspects"].into_iter().chain(std::iter::repeat(""))) {
        let (function, place, evidence) =
            (cut(&lead.function, NAME), safe(&lead.place), cut(&lead.evidence, NAME));
        writeln!(
            out,
            "  {DIM}{field:8}{DIM:#}  {BOLD}{function:names$}{BOLD:#}  {place:places$}  {DIM}{evidence} ({}){DIM:#}",
            lead.counts
        )?;
    }
    Ok(())
}

fn cut(text: &str, most: usize) -> String {
    shortened(&safe(text), most).into()
}
