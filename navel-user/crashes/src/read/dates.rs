//! Times as people and programs write them. One without a zone is taken as UTC.

use std::sync::LazyLock;

use jiff::civil::{Date, DateTime, Time};
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};
use regex::{Captures, Regex};

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const FILLERS: [&str; 17] = [
    "mon", "tue", "wed", "thu", "fri", "sat", "sun", "t", "at", "utc", "gmt", "z", "st", "nd", "rd", "th",
    "of",
];
/// Common zones, with their hours east of Greenwich. CST, IST and BST are left out: each has several usual meanings.
const ZONES: [(&str, i8); 22] = [
    ("wet", 0),
    ("west", 1),
    ("cet", 1),
    ("cest", 2),
    ("eet", 2),
    ("eest", 3),
    ("msk", 3),
    ("sast", 2),
    ("hkt", 8),
    ("jst", 9),
    ("kst", 9),
    ("aest", 10),
    ("aedt", 11),
    ("nzst", 12),
    ("nzdt", 13),
    ("est", -5),
    ("edt", -4),
    ("cdt", -5),
    ("mst", -7),
    ("mdt", -6),
    ("pst", -8),
    ("pdt", -7),
];
/// The day of 1970-01-01 in a spreadsheet's count.
const SPREADSHEET_EPOCH: f64 = 25_569.0;

static CLOCK: LazyLock<Regex> = LazyLock::new(|| {
    let clock = r"([0-9]{1,2}):([0-9]{2})(?::([0-9]{2})(?:[.,]([0-9]+))?)?";
    let zone = r"(?:(?:utc|gmt)?\s*([+-])([0-9]{1,2}):?([0-9]{2})?\b)?";
    Regex::new(&format!(r"{clock}\s*(?:([ap])\.?m\b\.?)?\s*{zone}")).expect("the pattern is valid")
});
static PART: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[0-9]+|\pL+").expect("the pattern is valid"));

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
}

/// A time, which may depend on whether the day or the month comes first.
#[derive(Clone, Debug)]
pub enum When {
    Certain(Timestamp),
    Either { text: String, month_first: Option<Timestamp>, day_first: Option<Timestamp> },
}

impl When {
    pub fn parse(text: &str) -> Result<Self, String> {
        let certain = text.parse().ok().or_else(|| from_number(text)).or_else(|| {
            let civil = text.parse::<DateTime>().ok();
            civil.and_then(|civil| Offset::UTC.to_timestamp(civil).ok())
        });
        let when = certain.map(Self::Certain).or_else(|| from_words(text));
        when.ok_or_else(|| format!("{text:?} is not a time; write it like 2024-02-01T13:30:00+01:00"))
    }

    /// Whether it is a time in this order alone.
    pub fn needs(&self, order: DateOrder) -> bool {
        match self {
            Self::Either { month_first: None, .. } => order == DateOrder::DayFirst,
            Self::Either { day_first: None, .. } => order == DateOrder::MonthFirst,
            _ => false,
        }
    }

    pub fn settle(self, order: Option<DateOrder>) -> Result<Timestamp, String> {
        let (text, month_first, day_first) = match self {
            Self::Certain(time) => return Ok(time),
            Self::Either { text, month_first, day_first } => (text, month_first, day_first),
        };
        match order {
            Some(DateOrder::MonthFirst) => {
                month_first.ok_or(format!("{text:?} is no date with the month first"))
            }
            Some(DateOrder::DayFirst) => day_first.ok_or(format!("{text:?} is no date with the day first")),
            None => month_first.xor(day_first).or(month_first.filter(|_| month_first == day_first)).ok_or(
                format!(
                    "{text:?} can be read two ways; say --date-order day-first or --date-order month-first"
                ),
            ),
        }
    }
}

/// A spreadsheet's count of days, or Unix time in the unit that puts it between 1973 and 5138.
fn from_number(text: &str) -> Option<Timestamp> {
    let number: f64 = text.parse().ok()?;
    let micros = match number {
        20_000.0..80_000.0 => ((number - SPREADSHEET_EPOCH) * 86_400.0).round() * 1e6,
        1e8..1e11 => number * 1e6,
        1e11..1e13 => number * 1e3,
        1e14..1e16 => number,
        1e18..1e19 => number / 1e3,
        _ => return None,
    };
    Timestamp::from_microsecond(micros.round() as i64).ok()
}

fn from_words(text: &str) -> Option<When> {
    let lower = text.to_lowercase();
    let (time, offset) =
        CLOCK.captures(&lower).map_or(Some((Time::midnight(), None)), |found| clock(&found))?;
    let zone = |word: &str| Offset::from_hours(ZONES.iter().find(|(name, _)| *name == word)?.1).ok();
    let offset =
        offset.or_else(|| PART.find_iter(&lower).find_map(|part| zone(part.as_str()))).unwrap_or(Offset::UTC);
    let at = |year: &str, month: i8, day: &str| {
        let year = match (year.len(), year.parse::<i16>().ok()?) {
            (4, year) => year,
            (2, year) => year + if year < 69 { 2000 } else { 1900 },
            _ => return None,
        };
        offset.to_timestamp(Date::new(year, month, day.parse().ok()?).ok()?.to_datetime(time)).ok()
    };
    let date = CLOCK.replace(&lower, " ");
    let (mut numbers, mut month) = (Vec::new(), None);
    for part in PART.find_iter(&date).map(|part| part.as_str()) {
        if part.starts_with(|c: char| c.is_ascii_digit()) {
            numbers.push(part);
        } else if let Some(index) = MONTHS.iter().position(|name| part.len() > 2 && name.starts_with(part)) {
            month = Some(index as i8 + 1);
        } else if !FILLERS.contains(&part) && !part.ends_with("day") && zone(part).is_none() {
            return None;
        }
    }
    match (month, &numbers[..]) {
        (Some(month), &[year, day]) if year.len() == 4 => at(year, month, day).map(When::Certain),
        (Some(month), &[day, year]) => at(year, month, day).map(When::Certain),
        (None, &[year, month, day]) if year.len() == 4 => {
            at(year, month.parse().ok()?, day).map(When::Certain)
        }
        (None, &[first, second, year]) => {
            let month_first = at(year, first.parse().ok()?, second);
            let day_first = at(year, second.parse().ok()?, first);
            month_first.or(day_first).map(|_| When::Either { text: text.into(), month_first, day_first })
        }
        _ => None,
    }
}

fn clock(found: &Captures) -> Option<(Time, Option<Offset>)> {
    let text = |group| found.get(group).map(|part| part.as_str());
    let number = |group| text(group).map_or(Some(0), |digits| digits.parse::<i8>().ok());
    let hour = match text(5) {
        Some(half) => number(1)? % 12 + if half == "p" { 12 } else { 0 },
        None => number(1)?,
    };
    let fraction = SignedDuration::from_secs_f64(format!("0.{}", text(4).unwrap_or("0")).parse().ok()?);
    let east =
        (i32::from(number(7)?) * 60 + i32::from(number(8)?)) * if text(6) == Some("-") { -60 } else { 60 };
    Some((
        Time::new(hour, number(2)?, number(3)?, fraction.subsec_nanos()).ok()?,
        text(6).map(|_| Offset::from_seconds(east)).transpose().ok()?,
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_gives_the_same_time() {
        let spellings = [
            "2024-02-13T13:30:00Z",
            "2024-02-13 14:30:00+01:00",
            "2024-02-13 13:30",
            "2024/02/13 1:30 PM",
            "Tue Feb 13 13:30:00 2024",
            "Tue, 13 Feb 2024 08:30:00 -0500",
            "Tue 2024-02-13 13:30:00 UTC",
            "February 13th, 2024 at 1:30 p.m.",
            "Tue 2024-02-13 14:30:00 CET",
            "Tue Feb 13 05:30:00 PST 2024",
            "13-Feb-24 13:30",
            "13.02.2024 13:30",
            "2/13/24 13:30",
            "1707831000",
            "1707831000000",
            "1707831000000000",
            "45335.5625",
        ];
        for text in spellings {
            let time = When::parse(text).and_then(|when| when.settle(None));
            assert_eq!(time.map(|time| time.as_second()), Ok(1_707_831_000), "{text}");
        }
    }

    #[test]
    fn what_is_no_time_is_refused() {
        for text in ["yesterday", "13/13/2024", "2024-02-30", "12", "13:30", "2024-02-13 13:30 CST"] {
            assert!(When::parse(text).is_err(), "{text}");
        }
    }
}
