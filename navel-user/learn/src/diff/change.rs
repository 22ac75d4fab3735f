//! Whether one feature changed, and how much that tells.

use navel_profile::Outcome;
use serde::Serialize;

use super::Finding;
use super::series::{Amount, Sample, Series, Sides, mean};
use super::signs::{Alarm, Home, Trouble};
use crate::source::Source;

/// The noise taken for granted in the logarithm of a count and of a latency, since one run a side shows none.
const COUNT_NOISE: f64 = 0.1;
const LATENCY_NOISE: f64 = 0.35;
/// How long a busy machine can hold up any one call, in nanoseconds. Only more runs tell that from a slow call.
const STALL: f64 = 1e8;
/// Calls in which a program waits for work, and so waits longer when it has less.
const IDLE: [&str; 10] = [
    "epoll_wait",
    "epoll_pwait",
    "epoll_pwait2",
    "poll",
    "ppoll",
    "select",
    "pselect6",
    "accept4",
    "pause",
    "rt_sigsuspend",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Change {
    New,
    Gone,
    More,
    Less,
    Slower,
}

/// A feature on one side.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Level {
    /// How many of the side's samples have it.
    pub samples: usize,
    /// Its mean count in a sample.
    pub count: f64,
    /// The mean time of one occurrence, where that is measured.
    pub nanos: f64,
}

impl Level {
    /// `size` is the number of the side's samples, with those that lack the feature.
    fn of(amounts: &[Amount], size: usize) -> Self {
        let (count, nanos) = amounts.iter().fold((0.0, 0.0), |sum, it| (sum.0 + it.count, sum.1 + it.nanos));
        Self {
            samples: amounts.len(),
            count: count / size.max(1) as f64,
            nanos: nanos / f64::max(count, 1.0),
        }
    }
}

/// The feature's most telling change, if it has one.
pub(super) fn of<'a>(series: &Series<'a>, sides: &Sides) -> Option<Finding<'a>> {
    let [good_size, bad_size] = sides.sizes();
    let [good, bad] = series.by_side(sides);
    let [good, bad] = [Level::of(good, good_size), Level::of(bad, bad_size)];
    let (change, strength) = match (good.samples, bad.samples) {
        (0, _) => (Change::New, one_sided(bad, bad_size, good_size as f64 / sides.load())),
        // What is gone is more often an effect than the cause.
        (_, 0) => (Change::Gone, 0.6 * one_sided(good, good_size, bad_size as f64 * sides.load())),
        _ => [frequency(series, sides), latency(series, sides, good, bad)]
            .into_iter()
            .flatten()
            .max_by(|a, b| a.1.total_cmp(&b.1))?,
    };
    if strength == 0.0 {
        return None;
    }
    let feature = series.example.1;
    let telling = match Source::of(feature) {
        // Where runs fail, what they did matters more than how long it took.
        _ if change == Change::Slower && sides.start_to_fail => 0.4,
        _ if change == Change::Slower => 1.0,
        Source::FailedCall => match Alarm::of(feature) {
            Some(Alarm::Exit) => 0.5,
            Some(Alarm::Routine) => 0.75,
            Some(Alarm::Signal) if sides.start_to_err => 0.9,
            // Beside a real error, misses mostly come from the workers that start again after it.
            Some(Alarm::Miss) if sides.start_to_err => 0.75,
            _ => 1.0,
        },
        Source::Fact | Source::Reason => 1.0,
        Source::Function if Home::of(series.example) != Home::Program => 0.8,
        // An error names a cause, where a function may only be the one that handles it.
        Source::Function => match Trouble::of(series.example) {
            Trouble::Condition => 0.96,
            Trouble::Failure => 0.93,
            Trouble::Unsaid => 0.9,
        },
        Source::Path => 0.8,
        // A busy service's calls that succeed are only sampled, so a rare one may have gone unseen.
        Source::Call if !series.exact => 0.4,
        Source::Message | Source::Tree | Source::Call => 0.75,
        Source::Site | Source::KernelPath | Source::DeepTree => 0.6,
    };
    Some(Finding { change, score: strength * telling, good, bad, features: vec![series.example] })
}

/// For a feature of one side only. `exposure` is the other side's work, in samples of this one.
fn one_sided(level: Level, size: usize, exposure: f64) -> f64 {
    let presence = level.samples as f64 / size as f64;
    // Had the other side been the same, it would have shown about this many.
    let expected = level.count * exposure;
    presence * (1.0 - 0.5 * (-expected / 2.0).exp()) * (0.9 + 0.1 * saturate(level.count.ln_1p(), 4.0))
}

/// Some features follow the load, some the clock, and some happen once a run: a change must show in all three.
fn frequency(series: &Series, sides: &Sides) -> Option<(Change, f64)> {
    let amounts = series.filled(sides);
    let chance: f64 =
        series.by_side(sides).iter().map(|side| 1.0 / side.iter().map(|it| it.count).sum::<f64>()).sum();
    let per = |unit: fn(&Sample) -> f64| {
        let rate = |at: usize| Some(((amounts[at].count + 0.5) / unit(&sides.samples[at])).ln());
        shift(sides, rate, COUNT_NOISE.powi(2) * if series.exact { 1.0 } else { 9.0 } + chance / 2.0)
    };
    let by_run = Some(per(|_| 1.0)).filter(|shift| *shift != 0.0)?;
    let by_load = per(|sample| sample.load);
    // A run that takes longer because it does more of something must not hide that.
    let follows_clock = series.example.0.header.outcome == Outcome::Running && per(|it| it.seconds) == 0.0;
    let fold =
        if follows_clock || by_load * by_run <= 0.0 { return None } else { by_load.abs().min(by_run.abs()) };
    let strength = saturate(fold, 0.7);
    Some(if by_load > 0.0 { (Change::More, 0.95 * strength) } else { (Change::Less, 0.5 * strength) })
}

/// A longer latency matters as far as it accounts for the bad runs' time.
fn latency(series: &Series, sides: &Sides, good: Level, bad: Level) -> Option<(Change, f64)> {
    let amounts = (good.nanos > 0.0).then(|| series.filled(sides))?;
    let each = |at: usize| Some(amounts[at]).filter(|it| it.nanos > 0.0).map(|it| (it.nanos / it.count).ln());
    let fold = shift(sides, each, LATENCY_NOISE.powi(2));
    let [_, bad_side] = sides.ranges();
    let seconds = mean(sides.samples[bad_side].iter().map(|sample| sample.seconds));
    let chance = if bad.samples == 1 { STALL } else { 0.0 };
    let added = ((bad.nanos - good.nanos) * bad.count - chance) / 1e9 / seconds;
    let call = series.example.1.template.split(':').next().unwrap_or_default();
    let idle = if IDLE.contains(&call) { 0.3 } else { 1.0 };
    // Most of an `execve` is the time for which Navel holds the new program.
    (fold > 0.0 && added > 0.0 && call != "execve")
        .then(|| (Change::Slower, idle * saturate(fold, 0.3) * saturate(added, 0.05)))
}

/// The bad side's mean value less the good side's, brought two standard errors closer to zero.
fn shift(sides: &Sides, value: impl Fn(usize) -> Option<f64>, least_variance: f64) -> f64 {
    let [(good, good_error), (bad, bad_error)] = sides.ranges().map(|side| {
        let values: Vec<f64> = side.filter_map(&value).collect();
        let centre = mean(values.iter().copied());
        let variance = mean(values.iter().map(|value| (value - centre).powi(2)));
        (centre, variance / (values.len().max(2) - 1) as f64)
    });
    let margin = 2.0 * (good_error + bad_error + least_variance).sqrt();
    ((bad - good).abs() - margin).max(0.0).copysign(bad - good)
}

/// From 0 towards 1, and halfway at `half`.
fn saturate(value: f64, half: f64) -> f64 {
    value / (value + half)
}
