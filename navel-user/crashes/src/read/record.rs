//! One report as text under known columns, and how it becomes events.

use std::sync::{Arc, LazyLock};

use rustc_hash::FxHashMap;
use strum::{EnumCount, EnumString};

use super::dates::When;
use super::{Batch, MAX_COPIED_BYTES, MAX_EVENTS, backtrace, values};
use crate::{Event, Kind, Library, file_name};

/// What people write for a value that they lack.
const MISSING: [&str; 11] = ["", "-", "?", "??", "n/a", "na", "nan", "null", "none", "unknown", "#n/a"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumCount, EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Column {
    Id,
    Kind,
    Time,
    Date,
    Machine,
    User,
    Program,
    Version,
    Category,
    Library,
    LibraryVersion,
    Signal,
    Code,
    Stack,
    Libraries,
    Count,
    Hours,
    Minutes,
    Seconds,
    Milliseconds,
    /// Seconds before a crash, which unlike the other durations never make a row one of usage.
    Uptime,
}

/// A column, and how far down the list of its names a heading stands. The earliest name wins.
pub type Heading = (Column, usize);

pub fn heading(text: &str) -> Option<Heading> {
    static HEADINGS: LazyLock<FxHashMap<String, Heading>> = LazyLock::new(|| {
        let lists = include_str!("columns.txt").lines().filter_map(|line| line.split_once(':'));
        let headings = lists.flat_map(|(column, names)| {
            let column = column.parse().expect("columns.txt names only columns");
            names.split(',').enumerate().map(move |(rank, name)| (letters(name), (column, rank)))
        });
        headings.collect()
    });
    HEADINGS.get(&letters(text)).copied()
}

fn letters(text: &str) -> String {
    text.chars().filter(|c| c.is_alphanumeric()).map(|c| c.to_ascii_lowercase()).collect()
}

#[derive(Default)]
pub struct Record {
    fields: [Option<(usize, String)>; Column::COUNT],
    /// The columns that it has a place for, filled or not.
    is_offered: [bool; Column::COUNT],
}

impl Record {
    /// Fills a column, unless it is filled.
    pub fn set(&mut self, column: Column, value: &str) {
        self.offer((column, 0), value);
    }

    pub fn offer(&mut self, (column, rank): Heading, value: &str) {
        let (field, value) = (&mut self.fields[column as usize], value.trim());
        self.is_offered[column as usize] = true;
        let is_missing = match column {
            Column::Id => value.is_empty(),
            _ => MISSING.iter().any(|missing| value.eq_ignore_ascii_case(missing)),
        };
        if !is_missing && field.as_ref().is_none_or(|(best, _)| rank < *best) {
            *field = Some((rank, value.into()));
        }
    }

    pub fn get(&self, column: Column) -> Option<&str> {
        self.fields[column as usize].as_ref().map(|(_, value)| value.as_str())
    }

    pub fn is_report(&self) -> bool {
        [Column::Id, Column::Program, Column::Library, Column::Stack]
            .iter()
            .any(|key| self.get(*key).is_some())
    }

    /// Whether it is a row of usage that lacks its duration, which must not pass for a crash.
    fn is_blank_usage(&self) -> bool {
        use Column::{Code, Count, Hours, Kind, Library, Milliseconds, Minutes, Seconds, Signal, Stack};
        let has = |columns: &[Column]| columns.iter().any(|column| self.get(*column).is_some());
        let offers = |columns: &[Column]| columns.iter().any(|column| self.is_offered[*column as usize]);
        let durations = [Hours, Minutes, Seconds, Milliseconds];
        let has_failed = has(&[Signal, Code, Count]) || has(&[Library]) && offers(&[Signal, Code]);
        offers(&durations) && !has(&durations) && !has(&[Kind]) && !has_failed && !offers(&[Stack])
    }

    fn when(&self) -> Result<Option<When>, String> {
        match (self.get(Column::Date), self.get(Column::Time)) {
            (Some(date), Some(time)) => {
                When::parse(&format!("{date} {time}")).or_else(|_| When::parse(time)).map(Some)
            }
            (date, time) => date.or(time).map(When::parse).transpose(),
        }
    }

    /// Its duration as written, and the milliseconds in that column's unit.
    fn duration(&self) -> Option<(&str, f64)> {
        let units = [
            (Column::Hours, 3.6e6),
            (Column::Minutes, 6e4),
            (Column::Seconds, 1e3),
            (Column::Milliseconds, 1.0),
            (Column::Uptime, 1e3),
        ];
        units.iter().find_map(|(column, unit)| Some((self.get(*column)?, *unit)))
    }

    fn kind(&self, has_duration: bool) -> Kind {
        let has = |column| self.get(column).is_some();
        let said = self.get(Column::Kind).map(letters).unwrap_or_default();
        let is_hung = self.get(Column::Library).is_some_and(|name| name.eq_ignore_ascii_case("hungapp"));
        if is_hung
            || said.contains("hang") && !said.contains("change")
            || ["hung", "freeze", "anr"].contains(&&*said)
        {
            return Kind::Hang;
        }
        let is_usage = match &*said {
            "usage" | "use" | "session" | "run" | "heartbeat" | "ok" => true,
            "" => {
                has_duration
                    && ![Column::Signal, Column::Code, Column::Uptime, Column::Count].into_iter().any(has)
            }
            _ => false,
        };
        if is_usage && !has(Column::Stack) { Kind::Usage } else { Kind::Crash }
    }

    fn event(&self, used_ms: Option<u64>) -> Event {
        let owned = |column| self.get(column).map(String::from);
        // Windows gives this version to what has none.
        let version = |column| owned(column).filter(|version| version != "0.0.0.0");
        let library =
            self.get(Column::Library).filter(|name| !name.eq_ignore_ascii_case("hungapp")).map(|name| {
                let named = Library::from_file(name);
                Library { version: version(Column::LibraryVersion).or(named.version), ..named }
            });
        let (kind, mut libraries) =
            (self.kind(used_ms.is_some()), values::libraries(self.get(Column::Libraries)));
        // In a row of usage, the one library named is the one in use.
        let (library, in_use) = if kind == Kind::Usage { (None, library) } else { (library, None) };
        libraries.extend(in_use.map(Arc::new));
        let code =
            self.get(Column::Signal).map(values::signal).or_else(|| self.get(Column::Code).map(values::code));
        let mut event = Event {
            id: owned(Column::Id),
            kind,
            machine: owned(Column::Machine),
            user: owned(Column::User),
            program: self.get(Column::Program).map(file_name),
            version: version(Column::Version),
            category: self.get(Column::Category).map(str::to_lowercase),
            library,
            code,
            used_ms,
            stack: self.get(Column::Stack).map(backtrace::failing_stack).unwrap_or_default(),
            libraries,
            ..Event::default()
        };
        event.library = event.faulting_library();
        event
    }
}

impl Batch<'_> {
    /// Adds a record's events, or says what is wrong with it.
    pub(super) fn add(&mut self, line: usize, record: &Record) {
        if !record.is_report() {
            return self.problem(line, "it names no ID, program, library or stack");
        }
        if record.is_blank_usage() {
            return self.problem(
                line,
                "it has no duration and no sign of a crash; a column \"kind\" can say which it is",
            );
        }
        let has_stack = record.get(Column::Stack).is_some();
        let (when, duration) = (record.when(), record.duration());
        let used_ms = duration.map(|(text, unit)| values::milliseconds(text, unit)).transpose();
        duration.filter(|_| used_ms.is_ok()).into_iter().for_each(|(text, _)| self.marks.note(line, text));
        let count = record.get(Column::Count).filter(|_| !has_stack).map(values::count).transpose();
        if let Some(fault) = when.as_ref().err().or(used_ms.as_ref().err()).or(count.as_ref().err()) {
            if !has_stack {
                return self.problem(line, fault);
            }
            self.problem(line, format!("{fault}; the report is kept without it"));
        }
        let (when, mut event) = (when.unwrap_or_default(), record.event(used_ms.unwrap_or_default()));
        if has_stack && event.stack.is_empty() {
            self.problem(line, "its stack has no frames; the report is kept without one");
        }
        let Ok(Some(count)) = count else { return self.push(line, event, when) };
        // A row of totals: so many crashes, in so much use.
        let text: usize = record.fields.iter().flatten().map(|(_, value)| value.len()).sum();
        self.copied_bytes = self.copied_bytes.saturating_add(count.saturating_mul(text));
        if count > MAX_EVENTS.saturating_sub(self.entries.len()) || self.copied_bytes > MAX_COPIED_BYTES {
            self.overflow.get_or_insert(line);
            return;
        }
        let id = event.id.take();
        if let Some(used_ms) = event.used_ms.take() {
            let libraries =
                event.libraries.iter().cloned().chain(event.library.clone().map(Arc::new)).collect();
            let usage = Event { kind: Kind::Usage, library: None, code: None, ..event.clone() };
            self.push(
                line,
                Event { used_ms: Some(used_ms), libraries, id: id.clone(), ..usage },
                when.clone(),
            );
        }
        for copy in 1..=count {
            let id = id.as_ref().map(|id| if copy == 1 { id.clone() } else { format!("{id}-{copy}") });
            self.push(line, Event { id, ..event.clone() }, when.clone());
        }
    }
}
