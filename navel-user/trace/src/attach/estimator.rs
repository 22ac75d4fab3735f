//! The rates of retired functions, from windows in which they are armed again.

use std::time::{Duration, Instant};

use rustc_hash::{FxHashMap, FxHashSet};

use super::window::{Basis, MILD, Reading, Window};
use crate::uprobe::FunctionKey;

/// A window ends once its hits have cost this many seconds, or after this long.
const USUAL_COST: f64 = 0.001;
const LONGEST: Duration = Duration::from_millis(250);
/// What one may cost that still waits for its anchor.
const MOST_COST: f64 = 0.04;
const MOST_FUNCTIONS: usize = 2048;
/// A window should give each of its functions about this many hits.
const ENOUGH_HITS: f64 = 30.0;
/// The share of a thread's time that an anchor's probe may take.
const ANCHOR_LOAD: f64 = 0.16;
/// The fewest hits from which a rate is known well enough for an anchor.
const ANCHOR_HITS: f64 = 100.0;
/// How much of its weight an estimate keeps at each new window, so that it follows the load.
const MEMORY: f64 = 0.7;

struct Estimate {
    calls: f64,
    seconds: f64,
    basis: Basis,
    hit_seconds: f64,
    windows: u32,
    /// The highest rate that it had before any change of the service's load.
    peak: f64,
    /// The calls that it is thought to have had from the start of the profile until that time.
    booked: (f64, Instant),
}

impl Estimate {
    fn rate(&self) -> f64 {
        self.calls / self.seconds
    }

    /// The share of a thread's time that its probe would take.
    fn load(&self) -> f64 {
        self.rate() * self.hit_seconds
    }

    fn book(&mut self, now: Instant) {
        self.booked = (self.booked.0 + self.rate() * (now - self.booked.1).as_secs_f64(), now);
    }

    fn can_anchor(&self) -> bool {
        self.basis == Basis::Clock && self.calls >= ANCHOR_HITS
    }
}

#[derive(Default)]
pub struct Estimator {
    estimates: FxHashMap<FunctionKey, Estimate>,
}

impl Estimator {
    /// Takes on a function, with the calls that got it retired as a first guess.
    pub fn add(&mut self, function: FunctionKey, calls: u64, seconds: f64, hit_seconds: f64) {
        let (calls, booked) = (calls as f64, (0.0, Instant::now()));
        let guess =
            Estimate { calls, seconds, basis: Basis::Guess, hit_seconds, windows: 0, peak: 0.0, booked };
        self.estimates.insert(function, guess);
    }

    /// The service does `factor` times its former work. That makes a guess of each rate, to be measured anew.
    pub fn rescale(&mut self, factor: f64, now: Instant) {
        for estimate in self.estimates.values_mut() {
            estimate.book(now);
            estimate.peak = estimate.peak.max(estimate.rate());
            estimate.calls = (estimate.calls * factor).min(estimate.peak * estimate.seconds);
            (estimate.basis, estimate.windows) = (Basis::Guess, 0);
        }
    }

    /// Whether every function has had a window.
    pub fn has_tried_all(&self) -> bool {
        self.estimates.values().all(|estimate| estimate.windows > 0)
    }

    /// The functions for the next window: those that have had the fewest, the busiest first, and an anchor.
    pub fn choose(&self) -> FxHashSet<FunctionKey> {
        let light = || self.estimates.iter().filter(|(_, estimate)| estimate.load() <= ANCHOR_LOAD);
        let by_rate = |one: &(_, &Estimate), other: &(_, &Estimate)| one.1.rate().total_cmp(&other.1.rate());
        let anchor = light().filter(|(_, estimate)| estimate.can_anchor()).max_by(by_rate);
        let untried =
            light().filter(|(_, estimate)| estimate.windows == 0 && anchor.is_none()).max_by(by_rate);
        let mut queue: Vec<_> = self.estimates.iter().collect();
        // What was too hot for the clock gets its second chance as soon as there is an anchor.
        let turn = |it: &Estimate| match it.basis {
            Basis::Guess if it.windows == 1 => u32::from(anchor.is_none()),
            _ => 2 * it.windows,
        };
        queue.sort_unstable_by(|one, other| turn(one.1).cmp(&turn(other.1)).then(by_rate(other, one)));
        // Without an anchor, the busiest can't be measured yet.
        let first = untried.and_then(|(function, _)| queue.iter().position(|(other, _)| *other == function));
        let mut chosen = FxHashSet::from_iter(anchor.map(|(function, _)| *function));
        let mut load = 0.0;
        for (function, estimate) in queue.into_iter().skip(first.unwrap_or(0)).take(MOST_FUNCTIONS) {
            let is_first = load == 0.0;
            load += estimate.load().max(f64::MIN_POSITIVE);
            if !is_first && load > MILD / 2.0 {
                break;
            }
            chosen.insert(*function);
        }
        chosen
    }

    /// Reads a window into the estimates, unless it should stay open. `exact` has the rates of other functions.
    pub fn conclude(
        &mut self,
        window: &Window,
        now: Instant,
        exact: impl Fn(FunctionKey) -> Option<f64>,
    ) -> bool {
        let length = now - window.opened;
        if window.cost < USUAL_COST && length < LONGEST {
            return false;
        }
        let known = |function| match self.estimates.get(&function) {
            Some(estimate) => estimate.can_anchor().then(|| estimate.rate()),
            None => exact(function),
        };
        let reading = window.read(length, known);
        let own = || window.functions.iter().map(|function| &self.estimates[function]);
        let wants_more = match reading.basis {
            Basis::Guess if window.cost < 2.0 * MILD * length.as_secs_f64() => false,
            // A function waits in vain only once. Without an anchor in the window, it first waits for one to be found.
            Basis::Guess => {
                let chance = u32::from(!own().any(Estimate::can_anchor));
                own().any(|estimate| estimate.windows == chance || estimate.basis == Basis::Anchor)
            }
            _ => (reading.calls.values().sum::<u64>() as f64) < ENOUGH_HITS * window.functions.len() as f64,
        };
        if wants_more && window.cost < MOST_COST && length < LONGEST {
            return false;
        }
        let (functions, Reading { basis, seconds, .. }) = (window.functions.len(), &reading);
        log::debug!(
            "{functions} functions for {length:.1?} cost {:.4} s: {seconds:.5} s by {basis:?}",
            window.cost
        );
        window.functions.iter().for_each(|function| self.revise(*function, &reading, now));
        true
    }

    fn revise(&mut self, function: FunctionKey, reading: &Reading, now: Instant) {
        let Some(estimate) = self.estimates.get_mut(&function) else { return };
        estimate.windows += 1;
        // To have missed one window is not to be gone.
        let calls = reading.calls.get(&function).map_or(0.5, |calls| *calls as f64);
        let kept = match reading.basis {
            // An anchor learns nothing of itself, and a guess is only a lower bound.
            Basis::Anchor if estimate.can_anchor() && estimate.load() <= ANCHOR_LOAD => return,
            Basis::Guess if calls / reading.seconds <= estimate.rate() => return,
            Basis::Anchor | Basis::Clock if estimate.basis != Basis::Guess => MEMORY,
            _ => 0.0,
        };
        (estimate.calls, estimate.basis) = (kept * estimate.calls + calls, reading.basis);
        estimate.seconds = kept * estimate.seconds + reading.seconds;
        estimate.book(now);
    }

    /// Each function's calls since this was last asked.
    pub fn take_calls(&mut self) -> Vec<(FunctionKey, u64)> {
        let now = Instant::now();
        let take = |(function, estimate): (&FunctionKey, &mut Estimate)| {
            estimate.book(now);
            (*function, std::mem::take(&mut estimate.booked.0).ceil() as u64)
        };
        self.estimates.iter_mut().map(take).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_follows_the_load_down_and_back_but_not_beyond_what_was_seen() {
        let (mut estimator, function) = (Estimator::default(), (0, 1));
        estimator.add(function, 64_000, 1.0, 1e-6);
        let rates = [1.0 / 64.0, 8.0, 100.0].map(|factor| {
            estimator.rescale(factor, Instant::now());
            estimator.estimates[&function].rate()
        });
        assert_eq!(rates, [1_000.0, 8_000.0, 64_000.0]);
    }
}
