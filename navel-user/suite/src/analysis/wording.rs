//! Clues and endings, as a report tells of them.

use navel_profile::Outcome;
use nix::sys::signal::Signal;
use rustc_hash::FxHashSet;

use super::evidence::{Deed, Evidence};
use super::grouping::message;
use super::spectrum::{Failure, Spectrum};
use super::suspects::{Ranked, Ranking};
use crate::report::Suspect;
use crate::sources::{Locator, Sources};

/// How many of a tree's calls are named.
const CALLS: usize = 8;
/// What is left of the score of a function in a file of tests. Only its own test runs it, so it always stands out.
const IN_TESTS: f64 = 0.5;
/// How many functions are looked up in the source, for each suspect that is wanted.
const CANDIDATES: usize = 5;
/// The most lines of one assertion's message.
const MESSAGE_LINES: usize = 5;

pub struct Wording<'a> {
    evidence: &'a Evidence,
    locator: Locator<'a>,
}

impl<'a> Wording<'a> {
    pub fn new(evidence: &'a Evidence, sources: &'a Sources) -> Self {
        Self { evidence, locator: sources.locator(&evidence.builds) }
    }

    /// The first functions of a ranking, and among them those that were inlined where its best branches lead.
    pub fn suspects(&self, ranking: &Ranking, spectrum: &Spectrum, most: usize) -> Vec<Suspect> {
        let inlined = ranking.branches.iter().filter_map(|ranked| {
            let function = self.locator.inlined(self.evidence.clue(ranked.clue).spot)?;
            let outer = self.suspect(ranked, spectrum);
            let evidence = format!("inlined in {}, which {}", outer.function, outer.evidence);
            (function != outer.function).then_some(Suspect { function, evidence, hint: None, ..outer })
        });
        let whole =
            ranking.functions.iter().take(CANDIDATES * most).map(|ranked| self.suspect(ranked, spectrum));
        let mut suspects: Vec<Suspect> = inlined.chain(whole).collect();
        for suspect in suspects.iter_mut().filter(|suspect| suspect.file.as_deref().is_some_and(holds_tests))
        {
            suspect.score *= IN_TESTS;
        }
        suspects.sort_by(|one, other| other.score.total_cmp(&one.score));
        let mut named = FxHashSet::default();
        suspects.into_iter().filter(|suspect| named.insert(suspect.function.clone())).take(most).collect()
    }

    pub fn suspect(&self, ranked: &Ranked, spectrum: &Spectrum) -> Suspect {
        let (clue, name) = (self.evidence.clue(ranked.clue), |function| self.evidence.name(function));
        let evidence = match &clue.deed {
            Deed::Ran => "runs".into(),
            Deed::Called(callee) => format!("calls {}", name(*callee)),
            Deed::Branched(..) if self.locator.exact_line(clue.spot).is_some() => {
                "branches to this line".into()
            }
            Deed::Branched(_, [_, to]) => format!(
                "branches to {}{:#x}",
                if (*to as i64) < 0 { '-' } else { '+' },
                (*to as i64).unsigned_abs()
            ),
            Deed::Tree(callees) if callees.is_empty() => "calls nothing".into(),
            Deed::Tree(callees) => {
                let names: Vec<&str> = callees.iter().take(CALLS).map(|callee| name(*callee)).collect();
                format!("calls ({}{})", names.join(" "), if callees.len() > CALLS { " …" } else { "" })
            }
            Deed::Path(_) => "takes a certain path".into(),
        };
        let (file, line) = self.locator.line(clue.spot).unzip();
        Suspect {
            function: name(clue.function).into(),
            object: self.evidence.builds[clue.spot.build as usize].name.clone(),
            address: clue.spot.function,
            hint: self.locator.hint(clue.spot),
            file,
            line,
            evidence,
            failing: ranked.failing,
            passing: spectrum.passing(ranked.clue),
            score: (ranked.score * 1000.0).round() / 1000.0,
        }
    }
}

fn holds_tests(file: &str) -> bool {
    let mut parts = file.rsplit('/');
    let (stem, folder) = (parts.next().and_then(|name| name.split('.').next()), parts.next());
    stem.into_iter()
        .flat_map(|stem| stem.split(['_', '-']))
        .chain(folder)
        .any(|word| ["test", "tests"].contains(&word))
}

/// What a failing test says, with the values that Rust and GoogleTest put on the lines after their first.
pub fn saying(output: &str) -> String {
    let first = message(output);
    let mut text = String::from(first);
    if first.starts_with("assertion `left")
        || first.starts_with("Expected equality")
        || first.starts_with("Value of:")
    {
        let after = output.lines().skip_while(|line| line.trim() != first).skip(1);
        let values = after.take_while(|line| line.starts_with(' ') || line.starts_with("Expected: "));
        for line in values.take(MESSAGE_LINES - 1) {
            text.extend([if text.ends_with(':') { " " } else { "; " }, line.trim()]);
        }
    }
    text
}

pub fn ending(failure: &Failure) -> String {
    match failure.run.signal.map_or(failure.record.outcome, Outcome::Signal) {
        _ if failure.hung() => "timed out".into(),
        Outcome::Signal(number) => match Signal::try_from(number) {
            Ok(signal) => format!("killed by {signal}"),
            Err(_) => format!("killed by signal {number}"),
        },
        Outcome::Exit(code @ 1..) => format!("exited with {code}"),
        _ => "failed".into(),
    }
}
