//! The overhead budget of an attached service, which is a rate.
//!
//! Functions are armed a shard at a time. Rare ones stay armed, and are counted exactly. Those that
//! cost too much are retired in every process, and then armed again now and then for an estimate.

mod rests;
mod trial;

use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::activity::Activity;
use super::debt::Debt;
use super::deference::{self, Deference};
use super::estimator::Estimator;
use super::window::{self, Window};
use crate::Id;
use crate::process::Hit;
use crate::tracer::Tracer;
use crate::uprobe::{Admission, FunctionKey};

/// The share of one processor that the exactly counted functions may cost.
const ALLOWANCE: f64 = 0.004;
const FRUGAL_ALLOWANCE: f64 = 0.001;
/// For how many seconds they can save it up.
const SAVING_TIME: f64 = 0.5;
/// Hits that cost no more than this many seconds get nothing retired, however short the time.
const HARMLESS_BURST: f64 = 1e-4;
/// The seconds that the hits of estimates may take before the profile starts.
const FIRST_ESTIMATES: f64 = 0.15;
/// For how long after a fork more are expected.
const FORKING: Duration = Duration::from_millis(250);
/// How long the newest probes must have been calm before more go in.
const SETTLE: Duration = Duration::from_millis(10);
/// Rates of exact functions are measured over at most this long.
const LONGEST_MEASURE: Duration = Duration::from_secs(4);
/// How soon to look again: at a window that may be costly, at new probes, and while there is linking to do.
const WINDOW_TICK: Duration = Duration::from_micros(200);
const SETTLING_TICK: Duration = Duration::from_millis(2);
const BUSY_TICK: Duration = Duration::from_millis(10);
/// Otherwise. A function that turns hot holds the service up for this long, and each look takes some 40 µs from it.
const CALM_TICK: Duration = Duration::from_millis(40);
const FRUGAL_TICK: Duration = Duration::from_millis(80);

/// What tracing has cost.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cost {
    /// The time that the hits took from the service, as far as it can be told.
    pub seconds: f64,
}

/// The hits on one function's probes.
#[derive(Clone, Copy, Default)]
struct Meter {
    hits: u64,
    calls: u64,
    seconds: f64,
}

pub struct Pacer {
    unlimited: bool,
    has_spare_processor: bool,
    pub deference: Option<Deference>,
    /// Whether probes are still going in for the first time.
    arming: bool,
    /// Whether the profile can start: the probes are in, and the busiest functions have an estimate.
    pub is_ready: bool,
    admission: Admission,
    /// The processes in the order in which they get new probes, each with the processors that it keeps busy.
    busiest: Vec<(Id, f64)>,
    /// The hits since `measuring` began.
    recent: FxHashMap<FunctionKey, Meter>,
    measuring: Instant,
    /// What the exact counts may still spend, in seconds.
    savings: f64,
    last_tick: Instant,
    /// What must be made up for before the next window, and before the next link.
    estimates_debt: Debt,
    linking_debt: Debt,
    /// The processor time of Navel and of its keeper, as far as it is booked.
    worked: Option<[Duration; 2]>,
    /// When new probes last went in.
    linked: Instant,
    /// When a process last forked.
    pub forked: Option<Instant>,
    estimator: Estimator,
    activity: Activity,
    window: Option<Window>,
    /// What the windows have cost in all.
    estimating: f64,
    cost: Cost,
}

impl Pacer {
    pub fn new(unlimited: bool) -> Self {
        let now = Instant::now();
        Self {
            unlimited,
            has_spare_processor: false,
            deference: None,
            arming: true,
            is_ready: false,
            admission: Admission::default(),
            busiest: Vec::new(),
            recent: FxHashMap::default(),
            measuring: now,
            savings: 0.0,
            last_tick: now,
            estimates_debt: Debt::new(now),
            linking_debt: Debt::new(now),
            worked: None,
            linked: now,
            forked: None,
            estimator: Estimator::default(),
            activity: Activity::default(),
            window: None,
            estimating: 0.0,
            cost: Cost::default(),
        }
    }

    pub fn with_spare_processor(self, has_spare_processor: bool) -> Self {
        Self { has_spare_processor, ..self }
    }

    pub fn sleep(&self, pause: Duration) {
        deference::sleep(self.deference.as_ref(), pause);
    }

    /// Does what is due, and says how soon to come back.
    pub fn tick(&mut self, tracer: &mut Tracer) -> Duration {
        let (spent, now, frugal) = (self.account(tracer), Instant::now(), tracer.tools.options.frugal);
        let allowance = allowance(tracer);
        let earned = allowance * (now - std::mem::replace(&mut self.last_tick, now)).as_secs_f64();
        self.savings = (SAVING_TIME * allowance).min(self.savings + earned - spent);
        if self.savings < 0.0 && !self.unlimited {
            self.retire_costliest(tracer, now);
            self.savings = self.savings.max(-SAVING_TIME * allowance);
        } else if self.arming && self.savings >= SAVING_TIME * allowance {
            (self.measuring, _) = (now, self.recent.clear());
        }
        if now - self.measuring > LONGEST_MEASURE {
            (self.measuring, _) = (now, self.recent.clear());
        }
        self.close_window(tracer, now);
        tracer.retire_all(&self.admission);
        let has_settled = now - self.linked >= SETTLE.mul_f64(self.held_up_by_linking());
        if self.unlimited || has_settled && self.linking_debt.is_repaid(now) {
            self.arm_more(tracer);
        }
        self.is_ready |=
            !self.arming && (self.estimating >= FIRST_ESTIMATES || self.estimator.has_tried_all());
        if !frugal
            && let Some(factor) = self.activity.change(tracer.lives.keys().copied(), now)
            && self.is_ready
        {
            self.estimator.rescale(factor, now);
        }
        if self.estimates_debt.is_repaid(now) && self.window.is_none() && !self.arming && !frugal {
            self.open_window(tracer);
        }
        match &self.window {
            Some(window) => (window.opened.elapsed() / 2).clamp(WINDOW_TICK, CALM_TICK),
            // Hot functions show right after their shard is linked.
            None if self.linked.elapsed() < SETTLE => SETTLING_TICK,
            None if frugal => FRUGAL_TICK,
            None if !self.is_ready || self.is_forking() => BUSY_TICK,
            None => CALM_TICK,
        }
    }

    /// Links one more shard. The busiest process gets all of its own first, so the others are spared what is hot.
    fn arm_more(&mut self, tracer: &mut Tracer) {
        let place = |pid: &Id| self.busiest.iter().position(|(other, _)| other == pid);
        let Some(pid) = tracer.stale().min_by_key(place) else {
            self.arming = false;
            return;
        };
        tracer.link_shard(pid);
        log::debug!("linked a shard in process {pid}");
        self.linked = Instant::now();
        if self.arming {
            // Over a longer time, the new probes would seem cheaper than they are.
            (self.measuring, _) = (self.linked, self.recent.clear());
        }
    }

    fn is_forking(&self) -> bool {
        self.forked.is_some_and(|at| at.elapsed() < FORKING)
    }

    /// Books each new hit. Returns what those of exactly counted functions cost.
    fn account(&mut self, tracer: &mut Tracer) -> f64 {
        let (mut exact, mut estimated) = (0.0, 0.0);
        for hit in tracer.read_hits() {
            let in_window = self.window.as_mut().is_some_and(|window| window.add(hit));
            if in_window || self.admission.is_retired(hit.function) {
                estimated += hit.seconds();
            } else {
                let meter = self.recent.entry(hit.function).or_default();
                (meter.hits, meter.calls) = (meter.hits + 1, meter.calls + u64::from(hit.is_entry));
                (meter.seconds, exact) = (meter.seconds + hit.seconds(), exact + hit.seconds());
            }
        }
        self.cost.seconds += exact + estimated;
        self.pay(tracer, exact, estimated);
        exact
    }

    /// Books the hits that came while links were being made or closed, which tell no rate.
    fn pass_over(&mut self, tracer: &mut Tracer) {
        if self.arming {
            let seconds = tracer.read_hits().iter().map(Hit::seconds).sum();
            self.pay(tracer, 0.0, seconds);
        } else {
            self.savings -= self.account(tracer);
        }
    }

    /// Retires functions until the rest cost half the allowance. False if none is hot.
    fn retire_costliest(&mut self, tracer: &Tracer, now: Instant) -> bool {
        let length = (now - self.measuring).as_secs_f64();
        let total: f64 = self.recent.values().map(|meter| meter.seconds).sum();
        // What runs once or twice a second is never hot, however many such functions there are.
        let hot = self.recent.iter().filter(|(_, meter)| meter.hits as f64 >= 3.0 + 2.0 * length);
        let mut hot: Vec<_> =
            hot.map(|(function, meter)| (tracer.is_favoured(*function), *function, *meter)).collect();
        hot.sort_by(|one, other| one.0.cmp(&other.0).then(other.2.seconds.total_cmp(&one.2.seconds)));
        // The first process to be armed must leave room for those that are as busy.
        let alike = self.busiest.iter().filter(|(_, load)| self.arming && *load > self.busiest[0].1 / 2.0);
        let affordable = allowance(tracer) / 2.0 * length / alike.count().max(1) as f64;
        let (mut excess, mut saved) = (total - affordable - HARMLESS_BURST, 0.0);
        for (_, function, meter) in hot {
            if excess > 0.0 {
                (excess, saved) = (excess - meter.seconds, saved + meter.seconds);
                self.recent.remove(&function);
                let (seconds, each) = (window::running(length, total), meter.seconds / meter.hits as f64);
                self.admission.retire(function, meter.seconds / seconds);
                self.estimator.add(function, meter.calls, seconds, each);
            }
        }
        if saved > 0.0 {
            log::debug!("retired functions that took {saved:.4} s of {length:.4} s");
            self.savings = 0.5 * SAVING_TIME * allowance(tracer);
        }
        saved > 0.0
    }

    fn open_window(&mut self, tracer: &mut Tracer) {
        let functions = self.estimator.choose();
        if !functions.is_empty() {
            let links = tracer.link_entries(&functions);
            self.pass_over(tracer);
            self.window = Some(Window::new(functions, links));
        }
    }

    fn close_window(&mut self, tracer: &mut Tracer, now: Instant) {
        let length = (now - self.measuring).as_secs_f64();
        let exact =
            |function| Some(self.recent.get(&function).filter(|it| it.calls >= 20)?.calls as f64 / length);
        if let Some(window) = self.window.take_if(|window| self.estimator.conclude(window, now, exact)) {
            window.links.into_iter().for_each(|link| tracer.close_link(link));
        }
    }

    /// The estimated calls of each retired function since this was last asked.
    pub fn take_estimates(&mut self) -> Vec<(FunctionKey, u64)> {
        self.estimator.take_calls()
    }

    pub fn take_cost(&mut self) -> Cost {
        std::mem::take(&mut self.cost)
    }
}

fn allowance(tracer: &Tracer) -> f64 {
    if tracer.tools.options.frugal { FRUGAL_ALLOWANCE } else { ALLOWANCE }
}
