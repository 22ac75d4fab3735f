//! Reads crash reports in the formats that fleets have. Each format fills in records, which become events.

mod apport;
mod backtrace;
mod dates;
mod frames;
mod json;
mod paper;
mod record;
mod table;
mod text;
mod values;
mod wer;

use std::fmt;
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

pub use dates::DateOrder;

use crate::{Error, Event, Frame, Library};
use dates::When;
use text::Text;

/// The most events in one reading.
pub const MAX_EVENTS: usize = 5_000_000;
/// The most text that one file's rows of totals may stand for, since each crash gets a copy of its row.
const MAX_COPIED_BYTES: usize = 512 << 20;
/// Further problems are only counted.
const MAX_PROBLEMS: usize = 1000;

/// Something in a file that was left out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub path: PathBuf,
    pub line: usize,
    pub text: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}:{}: {}", self.path.display(), self.line, self.text)
    }
}

/// Gathers the events of several files, each event once.
#[derive(Default)]
pub struct Reader {
    date_order: Option<DateOrder>,
    names_by_place: bool,
    pub events: Vec<Event>,
    /// The first of them.
    pub problems: Vec<Problem>,
    pub problem_count: usize,
    /// How many events had been read before.
    pub repeats: usize,
    seen: FxHashSet<u128>,
    pools: Pools,
}

#[derive(Default)]
struct Pools {
    frames: FxHashSet<Arc<Frame>>,
    libraries: FxHashSet<Arc<Library>>,
    names: FxHashSet<Arc<str>>,
}

fn share<T: Eq + Hash + ?Sized>(pool: &mut FxHashSet<Arc<T>>, item: &mut Arc<T>) {
    match pool.get(item) {
        Some(known) => item.clone_from(known),
        None => _ = pool.insert(item.clone()),
    }
}

/// What one file has given so far.
struct Batch<'a> {
    path: &'a Path,
    names_by_place: bool,
    pools: &'a mut Pools,
    entries: Vec<Entry>,
    problems: Vec<Problem>,
    problem_count: usize,
    marks: values::Marks,
    copied_bytes: usize,
    /// The first row of totals that there was no room for.
    overflow: Option<usize>,
    /// The order of dates that the format itself has.
    usual_order: Option<DateOrder>,
}

struct Entry {
    line: usize,
    event: Event,
    when: Option<When>,
}

impl Batch<'_> {
    fn problem(&mut self, line: usize, text: impl Into<String>) {
        self.problem_count += 1;
        if self.problems.len() < MAX_PROBLEMS {
            self.problems.push(Problem { path: self.path.into(), line, text: text.into() });
        }
    }

    fn push(&mut self, line: usize, mut event: Event, when: Option<When>) {
        event.stack.truncate(backtrace::MAX_FRAMES);
        for frame in &mut event.stack {
            let Frame { function, library, file, .. } = Arc::make_mut(frame);
            [function, library, file]
                .into_iter()
                .flatten()
                .for_each(|name| share(&mut self.pools.names, name));
            share(&mut self.pools.frames, frame);
        }
        event.libraries.iter_mut().for_each(|library| share(&mut self.pools.libraries, library));
        if self.entries.len() <= MAX_EVENTS {
            self.entries.push(Entry { line, event, when });
        }
    }

    /// Gives every event its time, now that all the file's dates have been seen.
    ///
    /// In JSON, whoever gives a stack is promised that no other key can stop the command.
    fn settle_dates(&mut self, given: Option<DateOrder>, is_json: bool) -> Result<(), Error> {
        let shows = |order| {
            self.entries.iter().any(|entry| entry.when.as_ref().is_some_and(|when| when.needs(order)))
        };
        let order = given.or(match (shows(DateOrder::MonthFirst), shows(DateOrder::DayFirst)) {
            (true, false) => Some(DateOrder::MonthFirst),
            (false, true) => Some(DateOrder::DayFirst),
            (false, false) => self.usual_order,
            (true, true) => None,
        });
        let mut faults = Vec::new();
        self.entries.retain_mut(|Entry { line, event, when }| {
            match when.take().map(|when| when.settle(order)).transpose() {
                Ok(time) => {
                    event.time = event.time.or(time);
                    true
                }
                Err(text) => {
                    faults.push((*line, text, is_json && !event.stack.is_empty()));
                    // A stack can be grouped without its time.
                    !event.stack.is_empty()
                }
            }
        });
        for (line, text, is_harmless) in faults {
            if order.is_none() && !is_harmless {
                return Err(Error::Input(Problem { path: self.path.into(), line, text }));
            }
            self.problem(line, text);
        }
        Ok(())
    }
}

impl Reader {
    /// `date_order` says how to read `01/02/2024`. With `names_by_place`, an event that has no ID is named after
    /// its file and line, which suits people but not a journal that must know it again.
    pub fn new(date_order: Option<DateOrder>, names_by_place: bool) -> Self {
        Self { date_order, names_by_place, ..Self::default() }
    }

    /// Reads one file, whose contents say what format it has.
    pub fn read(&mut self, path: &Path) -> Result<(), Error> {
        let mut text = Text::open(path).map_err(Error::reading(path))?;
        let mut batch = Batch {
            path,
            names_by_place: self.names_by_place,
            pools: &mut self.pools,
            entries: Vec::new(),
            problems: Vec::new(),
            problem_count: 0,
            marks: values::Marks::default(),
            copied_bytes: 0,
            overflow: None,
            usual_order: None,
        };
        let head = text.head().to_owned();
        let is_json = json::recognises(&head);
        let read = if is_json {
            json::read(&mut text, &mut batch)
        } else if wer::recognises(&head) {
            wer::read(&mut text, &mut batch)
        } else if apport::recognises(&head) {
            apport::read(&mut text, &mut batch)
        } else if let Some(layout) = table::Layout::find(&head) {
            layout.read(&mut text, &mut batch)
        } else if paper::recognises(&head) {
            paper::read(&mut text, &mut batch)
        } else {
            backtrace::read(&mut text, &mut batch)
        };
        read.map_err(Error::reading(path))?;
        if let Some(line) = text.first_damaged_line {
            batch.problem(line, "this is not UTF-8, so some letters are lost; save the file as UTF-8");
        }
        if let Some(line) = batch.overflow {
            let megabytes = MAX_COPIED_BYTES >> 20;
            let text = format!(
                "these totals stand for more than {MAX_EVENTS} crashes, or {megabytes} MB of reports"
            );
            return Err(Error::Input(Problem { path: path.into(), line, text }));
        }
        if let Some((line, text)) = batch.marks.doubt() {
            return Err(Error::Input(Problem { path: path.into(), line, text }));
        }
        batch.settle_dates(self.date_order, is_json)?;
        let Batch { entries, mut problems, problem_count, .. } = batch;
        if self.events.len() + entries.len() > MAX_EVENTS {
            return Err(Error::Limit(format!("Navel reads at most {MAX_EVENTS} events at a time")));
        }
        problems.sort_by_key(|problem| problem.line);
        self.problems.extend(problems.into_iter().take(MAX_PROBLEMS - self.problems.len()));
        self.problem_count += problem_count;
        self.keep_new(path, entries);
        Ok(())
    }

    fn keep_new(&mut self, path: &Path, entries: Vec<Entry>) {
        let mut alike: FxHashMap<u128, u32> = FxHashMap::default();
        self.events.reserve(entries.len());
        for Entry { line, mut event, .. } in entries {
            let (is_unnamed, mut fingerprint) = (event.id.is_none(), event.fingerprint());
            // Two crashes in one minute can give the same line, so within a file such lines are told apart.
            let copy =
                if is_unnamed { *alike.entry(fingerprint).and_modify(|n| *n += 1).or_insert(1) } else { 1 };
            let suffix = if copy > 1 { format!("-{copy}") } else { String::new() };
            if copy > 1 {
                event.id = Some(event.name() + &suffix);
                fingerprint = event.fingerprint();
            }
            if !self.seen.insert(fingerprint) {
                self.repeats += 1;
                continue;
            }
            if is_unnamed && self.names_by_place {
                event.id = Some(format!("{}:{line}{suffix}", path.display()));
            }
            self.events.push(event);
        }
    }
}
