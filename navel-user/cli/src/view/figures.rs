//! Numbers and outcomes in the words that tables use.

use std::borrow::Cow;
use std::time::Duration;

use navel_profile::Outcome;
use nix::sys::signal::Signal;

/// `1,234,567`.
pub fn number(value: u64) -> String {
    match value {
        ..1000 => value.to_string(),
        _ => format!("{},{:03}", number(value / 1000), value % 1000),
    }
}

/// A count, with `~` before one that is a lower bound or an estimate.
pub fn count(value: u64, exact: bool) -> String {
    format!("{}{}", if exact { "" } else { "~" }, number(value))
}

/// `1 test`, `2 tests`, `1,000 crashes`.
pub fn plural(value: usize, noun: &str) -> String {
    let ending = if noun.ends_with("sh") || noun.ends_with('s') { "es" } else { "s" };
    format!("{} {noun}{}", number(value as u64), if value == 1 { "" } else { ending })
}

pub fn percent(share: f64) -> String {
    if share > 0.0 && share < 0.001 { "<0.1%".into() } else { format!("{:.1}%", share * 100.0) }
}

pub fn time(nanos: u64) -> String {
    format!("{:.1?}", Duration::from_nanos(nanos))
}

/// The text, or its first `most` characters and an ellipsis.
pub fn shortened(text: &str, most: usize) -> Cow<'_, str> {
    text.char_indices().nth(most).map_or(text.into(), |(end, _)| format!("{}…", &text[..end]).into())
}

pub fn outcome(outcome: Outcome) -> String {
    match outcome {
        Outcome::Running => "still running".into(),
        Outcome::Exit(code) => format!("exited with {code}"),
        Outcome::Signal(number) => match Signal::try_from(number) {
            Ok(signal) => format!("killed by {signal}"),
            Err(_) => format!("killed by signal {number}"),
        },
    }
}
