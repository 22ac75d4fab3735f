//! A diagnosis for people to read: what happened, the evidence, then help with something to paste.

use std::io::{self, Write};
use std::path::Path;

use anstyle::Style;
use anyhow::Context;
use navel_diagnose::{Diagnosis, EvidenceKind, Status};
use textwrap::{Options, WordSeparator, WordSplitter};

use crate::terminal::{BAD, BOLD, DIM, GOOD, WARN, safe};

/// The column in which labels end.
const GUTTER: usize = 9;
const MAX_WIDTH: usize = 100;

pub fn print(out: &mut impl Write, diagnosis: &Diagnosis) -> io::Result<()> {
    Page::new(out).report(diagnosis)
}

/// The headline and the help, for someone who has seen the rest.
pub fn print_advice(out: &mut impl Write, diagnosis: &Diagnosis) -> io::Result<()> {
    let mut page = Page::new(out);
    page.headline(diagnosis)?;
    page.help(diagnosis)
}

/// A further paragraph, in line with those of a diagnosis.
pub fn field(out: &mut impl Write, label: &str, text: &str) -> io::Result<()> {
    Page::new(out).paragraph(label, BOLD, text)
}

/// A command or a script under a paragraph. It is never wrapped, so that it can be pasted.
pub fn code(out: &mut impl Write, text: &str) -> io::Result<()> {
    text.lines().try_for_each(|line| writeln!(out, "{:GUTTER$}    {BOLD}{}{BOLD:#}", "", safe(line)))
}

/// Writes the JSON of `--report`.
pub fn save(diagnosis: &Diagnosis, path: &Path) -> anyhow::Result<()> {
    let written = navel_profile::write_atomically(path, |out| {
        serde_json::to_writer_pretty(&mut *out, diagnosis)?;
        writeln!(out)
    });
    written.with_context(|| format!("can't write {}", path.display()))
}

struct Page<'a, W> {
    out: &'a mut W,
    width: usize,
}

impl<'a, W: Write> Page<'a, W> {
    fn new(out: &'a mut W) -> Self {
        Self { out, width: textwrap::termwidth().clamp(40, MAX_WIDTH) }
    }

    fn report(&mut self, diagnosis: &Diagnosis) -> io::Result<()> {
        self.headline(diagnosis)?;
        self.paragraph("", DIM, &diagnosis.explanation)?;
        let mut previous = None;
        for evidence in &diagnosis.evidence {
            let repeated = previous.replace(evidence.kind) == Some(evidence.kind);
            // Only a change of label shows where a wrapped sentence ends.
            self.paragraph(if repeated { "and" } else { label(evidence.kind) }, BOLD, &evidence.text)?;
        }
        for candidate in &diagnosis.candidates {
            let text =
                format!("{} ({}, {:.0}%).", candidate.title, candidate.cause, candidate.confidence * 100.0);
            self.paragraph("maybe", WARN, &format!("{text} {}", candidate.fix))?;
        }
        self.help(diagnosis)
    }

    fn help(&mut self, diagnosis: &Diagnosis) -> io::Result<()> {
        self.paragraph("help", GOOD, &diagnosis.advice)?;
        code(self.out, diagnosis.command.as_deref().unwrap_or_default())?;
        self.paragraph("warning", WARN, diagnosis.warning.as_deref().unwrap_or_default())?;
        self.out.flush()
    }

    fn headline(&mut self, diagnosis: &Diagnosis) -> io::Result<()> {
        let (program, title) = (safe(&diagnosis.program), safe(&diagnosis.title));
        let style = match diagnosis.status {
            Status::Diagnosed => BAD,
            Status::Unknown => WARN,
            Status::Ok => GOOD,
        };
        write!(self.out, "{style}navel:{style:#} {BOLD}{program}: {title}{BOLD:#}")?;
        if let Some(cause) = &diagnosis.cause {
            // Rounded down, so that nothing short of certainty reads as 100%.
            write!(self.out, " {DIM}[{}, {}%]{DIM:#}", safe(cause), (diagnosis.confidence * 100.0).floor())?;
        }
        writeln!(self.out)
    }

    fn paragraph(&mut self, label: &str, style: Style, text: &str) -> io::Result<()> {
        let options = Options::new(self.width - GUTTER - 2)
            .break_words(false)
            .word_separator(WordSeparator::AsciiSpace)
            .word_splitter(WordSplitter::NoHyphenation);
        let text = safe(text);
        for (index, line) in textwrap::wrap(&text, options).iter().filter(|line| !line.is_empty()).enumerate()
        {
            match (index, label) {
                (0, label) if !label.is_empty() => {
                    writeln!(self.out, "{style}{label:>GUTTER$}:{style:#} {line}")?
                }
                _ => writeln!(self.out, "{:GUTTER$}  {line}", "")?,
            }
        }
        Ok(())
    }
}

fn label(kind: EvidenceKind) -> &'static str {
    match kind {
        EvidenceKind::Command => "command",
        EvidenceKind::Outcome => "process",
        EvidenceKind::Fact => "found",
        EvidenceKind::Kernel => "kernel",
        EvidenceKind::Call => "call",
        EvidenceKind::Stack => "stack",
        EvidenceKind::Feature => "trace",
    }
}

#[cfg(test)]
mod tests {
    use navel_diagnose::{Candidate, Evidence};

    use super::*;

    fn render(diagnosis: &Diagnosis) -> String {
        let mut out = anstream::StripStream::new(Vec::new());
        Page { out: &mut out, width: 72 }.report(diagnosis).unwrap();
        String::from_utf8(out.into_inner()).unwrap()
    }

    #[test]
    fn a_known_cause() {
        let diagnosis = Diagnosis {
            status: Status::Diagnosed,
            program: "ip".into(),
            cause: Some("route-conflict".into()),
            confidence: 0.996,
            title: "another route to 10.9.0.0/24 is in the way".into(),
            explanation: "A table holds one route for each prefix and metric, and `add` never replaces one."
                .into(),
            advice: "Replace the old route.".into(),
            command: Some("ip route replace 10.9.0.0/24 via 192.0.2.1 dev eth0 metric 100 table main".into()),
            warning: Some("This could cut off a remote login.".into()),
            evidence: vec![
                Evidence::new(EvidenceKind::Fact, "The table has 10.9.0.0/24 dev \x1b[2Jeth1"),
                Evidence::new(EvidenceKind::Kernel, "returned EEXIST first from fib_table_insert"),
            ],
            ..Diagnosis::default()
        };
        insta::assert_snapshot!(render(&diagnosis), @r"
        navel: ip: another route to 10.9.0.0/24 is in the way [route-conflict, 99%]
                   A table holds one route for each prefix and metric, and `add`
                   never replaces one.
            found: The table has 10.9.0.0/24 dev \u{1b}[2Jeth1
           kernel: returned EEXIST first from fib_table_insert
             help: Replace the old route.
                     ip route replace 10.9.0.0/24 via 192.0.2.1 dev eth0 metric 100 table main
          warning: This could cut off a remote login.
        ");
    }

    #[test]
    fn causes_that_look_alike() {
        let candidate = |cause: &str, title: &str, fix: &str| Candidate {
            cause: cause.into(),
            confidence: 0.45,
            title: title.into(),
            fix: fix.into(),
        };
        let diagnosis = Diagnosis {
            status: Status::Unknown,
            program: "curl".into(),
            title: "the trace doesn't settle the cause".into(),
            candidates: vec![
                candidate("proxy-down", "the proxy is down", "Start it."),
                candidate("connection-refused", "nothing listens there", "Check the port."),
            ],
            evidence: vec![
                Evidence::new(EvidenceKind::Outcome, "exited with status 7"),
                Evidence::new(EvidenceKind::Call, "connect([::1]:80) failed with ECONNREFUSED"),
                Evidence::new(EvidenceKind::Call, "connect(127.0.0.1:80) failed with ECONNREFUSED"),
            ],
            ..Diagnosis::default()
        };
        insta::assert_snapshot!(render(&diagnosis), @r"
        navel: curl: the trace doesn't settle the cause
          process: exited with status 7
             call: connect([::1]:80) failed with ECONNREFUSED
              and: connect(127.0.0.1:80) failed with ECONNREFUSED
            maybe: the proxy is down (proxy-down, 45%). Start it.
            maybe: nothing listens there (connection-refused, 45%). Check the
                   port.
        ");
    }
}
