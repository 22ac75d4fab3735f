//! What `top` shows, and how it is laid out.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet, VecDeque};
use std::time::{Duration, Instant};

use navel_learn::Alarm;
use navel_profile::{Feature, Header, Kind, Piece, Profile, pieces};
use navel_trace::Cost;
use nix::time::ClockId;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::Line;
use ratatui::widgets::{Block, Padding, Row, Table};

use crate::terminal::safe;
use crate::view::{Labels, figures};

/// More rows than a pane has.
const ROWS: usize = 100;
const LEGEND: &str = r#"q quits  space pauses  ~123 an estimate  ~1f3a "a string it uses" has no name"#;

/// How much a feature looks like trouble, the most first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Tone {
    Error,
    /// A healthy program has these too, such as a file that is not there.
    Miss,
    Plain,
}

#[derive(Clone)]
struct Entry {
    figures: Vec<String>,
    name: String,
    tone: Tone,
}

#[derive(Default)]
pub struct Screen {
    /// What is on the screen stays there, to be read or copied.
    pub is_paused: bool,
    status: String,
    /// What the latest interval lacks.
    gaps: String,
    functions: Vec<Entry>,
    trees: Vec<Entry>,
    calls: Vec<Entry>,
    /// What ran for the first time, errors and then the latest first, and when.
    novelties: VecDeque<(Instant, Entry)>,
    seen: HashSet<u64>,
    has_begun: bool,
    /// By feature. Finding a function's label takes opening its binary.
    labels: HashMap<u64, String>,
    processor_time: Duration,
}

fn processor_time() -> Duration {
    ClockId::CLOCK_PROCESS_CPUTIME_ID.now().map(Duration::from).unwrap_or_default()
}

impl Tone {
    fn of(feature: &Feature) -> Self {
        match Alarm::of(feature) {
            Some(Alarm::Error | Alarm::Signal) => Self::Error,
            Some(Alarm::Miss) => Self::Miss,
            _ => Self::Plain,
        }
    }

    fn style(self) -> Style {
        match self {
            Self::Error => Style::new().red(),
            Self::Miss => Style::new().yellow(),
            Self::Plain => Style::new(),
        }
    }
}

/// A tree of depth 1, as `caller → first, second`.
fn calls_of(profile: &Profile, tree: &Feature) -> String {
    let name = |piece| match piece {
        Piece::Function(index) => profile.functions.get(index).map(|function| &*function.name),
        Piece::Text(_) => None,
    };
    // The template names the caller twice: as its owner, and as its root.
    let mut names = pieces(&tree.template).filter_map(name).skip(1);
    format!("{} → {}", names.next().unwrap_or_default(), names.collect::<Vec<_>>().join(", "))
}

fn gaps(header: &Header) -> String {
    let lost = (header.lost_events > 0).then(|| figures::plural(header.lost_events as usize, "lost event"));
    let all: Vec<String> = lost.into_iter().chain(header.gaps.keys().cloned()).collect();
    if all.is_empty() { String::new() } else { format!("not seen: {}", all.join("; ")) }
}

impl Screen {
    pub fn new() -> Self {
        let status = "waiting for the first interval".into();
        Self { status, processor_time: processor_time(), ..Self::default() }
    }

    pub fn update(&mut self, profile: &Profile, cost: Cost, processes: usize) {
        let (header, labels) = (&profile.header, Labels::local(profile));
        let seconds = header.duration_ns as f64 / 1e9;
        let mut features = Feature::merge(profile.features.clone());
        features.sort_by_cached_key(|feature| (Tone::of(feature), Reverse(feature.count)));
        let mut entry = |feature: &Feature| {
            let rate = ((feature.count as f64 / seconds).round() as u64).max(1);
            let mut figures = vec![figures::count(rate, feature.exact)];
            let name = match feature.kind {
                Kind::Fc => self.labels.entry(feature.id).or_insert_with(|| labels.feature(feature)).clone(),
                Kind::Ctp => calls_of(profile, feature),
                _ => {
                    let each = feature.nanos.checked_div(feature.count).filter(|nanos| *nanos > 0);
                    figures.push(each.map(figures::time).unwrap_or_default());
                    profile.name(feature)
                }
            };
            Entry { figures, name, tone: Tone::of(feature) }
        };
        let of = |kind| features.iter().filter(move |feature| feature.kind == kind);
        self.functions = of(Kind::Fc).take(ROWS).map(&mut entry).collect();
        let trees = of(Kind::Ctp).filter(|tree| tree.depth == 1 && tree.template.contains(' '));
        self.trees = trees.take(ROWS).map(&mut entry).collect();
        self.calls = of(Kind::Syscall).take(ROWS).map(&mut entry).collect();

        // In the first interval everything is new.
        let is_first = !std::mem::replace(&mut self.has_begun, true);
        let may_be_news = |feature: &&Feature| feature.kind == Kind::Fc || Alarm::of(feature).is_some();
        for feature in features.iter().rev().filter(may_be_news) {
            if self.seen.insert(feature.id) && !is_first {
                self.novelties.push_front((Instant::now(), entry(feature)));
            }
        }
        // An error goes above the functions that handle it.
        self.novelties.make_contiguous().sort_by_key(|(_, entry)| entry.tone);
        self.novelties.truncate(ROWS);
        let own = self.processor_time.abs_diff(processor_time());
        self.processor_time += own;
        self.status = format!(
            "{}: {}, {}; CPU in probes {}, in Navel {}",
            header.program,
            figures::plural(processes, "process"),
            figures::plural(header.functions_probed() as usize, "function"),
            figures::percent(cost.seconds / seconds),
            figures::percent(own.as_secs_f64() / seconds),
        );
        self.gaps = gaps(header);
    }

    pub fn draw(&self, frame: &mut Frame) {
        let (line, pane) = (Constraint::Length(1), Constraint::Fill(1));
        let [status, gaps, upper, lower, legend] =
            Layout::vertical([line, line, pane, pane, line]).areas(frame.area());
        let keys = if self.is_paused { "paused: space goes on" } else { LEGEND };
        for (text, style, area) in [
            (&*self.status, Style::new().bold(), status),
            (&self.gaps, Style::new().yellow(), gaps),
            (keys, if self.is_paused { Style::new().reversed() } else { Style::new().dim() }, legend),
        ] {
            frame.render_widget(fitted(text, area.width).style(style), area);
        }
        let aged = |(at, entry): &(Instant, Entry)| {
            let seconds = at.elapsed().as_secs();
            let age =
                if seconds < 120 { format!("{seconds}s ago") } else { format!("{}m ago", seconds / 60) };
            Entry { figures: vec![age], ..entry.clone() }
        };
        let panes = [
            (" Calls a second ", &self.functions),
            (" Call trees a second ", &self.trees),
            (" System calls a second, time each ", &self.calls),
            (" Ran for the first time ", &self.novelties.iter().map(aged).collect()),
        ];
        let halves = |area| Layout::horizontal([Constraint::Fill(1); 2]).areas::<2>(area);
        for ((title, entries), area) in panes.into_iter().zip([upper, lower].into_iter().flat_map(halves)) {
            draw_pane(frame, area, title, entries);
        }
    }
}

/// A line that shows where it is cut off.
fn fitted(text: &str, width: u16) -> Line<'static> {
    let (text, width) = (safe(text), usize::from(width));
    let most = if text.chars().count() > width { width.saturating_sub(1) } else { width };
    Line::from(figures::shortened(&text, most).into_owned())
}

fn draw_pane(frame: &mut Frame, area: Rect, title: &str, entries: &[Entry]) {
    let block = Block::bordered().border_style(Style::new().dark_gray()).padding(Padding::left(1));
    let inner = block.inner(area);
    let entries = &entries[..entries.len().min(inner.height.into())];
    let columns = entries.first().map_or(0, |entry| entry.figures.len());
    let width =
        |column: usize| entries.iter().map(|entry| entry.figures[column].chars().count() as u16).max();
    let widths: Vec<u16> = (0..columns).filter_map(width).collect();
    let rest = inner.width.saturating_sub(widths.iter().map(|width| width + 1).sum());
    let rows = entries.iter().map(|entry| {
        let figures = entry.figures.iter().map(|figure| Line::from(figure.as_str()).right_aligned());
        Row::new(figures.chain([fitted(&entry.name, rest)])).style(entry.tone.style())
    });
    let widths = widths.into_iter().chain([rest]).map(Constraint::Length);
    frame.render_widget(Table::new(rows, widths).block(block.title(title.bold().cyan())), area);
}

#[test]
fn an_error_is_shown_above_the_routine_on_any_screen() {
    let calls = [("read", 900), ("read:EAGAIN", 500), ("openat:ENOENT", 9), ("connect:ECONNREFUSED", 2)];
    let features = calls.map(|(name, count)| Feature::new(Kind::Syscall, name, count)).into();
    let header = Header { program: "\x1b[2Jserver".into(), duration_ns: 1_000_000_000, ..Header::default() };
    let mut screen = Screen::new();
    screen.update(&Profile { header, features, ..Profile::default() }, Cost::default(), 2);
    let shown = |width, height| {
        let mut terminal = ratatui::Terminal::new(ratatui::backend::TestBackend::new(width, height)).unwrap();
        terminal.draw(|frame| screen.draw(frame)).unwrap();
        terminal.backend().to_string()
    };
    let usual = shown(80, 24);
    let places = ["connect:ECONNREFUSED", "openat:ENOENT", "read ", "read:EAGAIN"]
        .map(|name| usual.find(name).unwrap());
    assert!(places.is_sorted() && usual.contains(LEGEND) && !usual.contains(['…', '\x1b']), "{usual}");
    assert!(shown(40, 24).contains('…') && shown(2, 2).contains('…'));
}
