//! The overhead budget of an attached service, which is a rate.
//!
//! Functions are armed a shard at a time. Rare ones stay armed, and are counted exactly. Those that
//! cost too much are retired in every process, and then armed again now and then for an estimate.

use std::time::{Duration, Instant};

use nix::time::ClockId;
use rustc_hash::{FxHashMap, FxHashSet};

use super::activity::Activity;
use super::brake::processor_time;
use super::debt::Debt;
use super::estimator::Estimator;
use super::window::{self, Window};
use crate::Id;
use crate::process::Hit;
use crate::tracer::Tracer;
use crate::uprobe::keeper::Keeper;
use crate::uprobe::{Admission, FunctionKey};

/// The share of one processor that the exactly counted functions may cost.
const ALLOWANCE: f64 = 0.006;
const FRUGAL_ALLOWANCE: f64 = 0.001;
/// For how many seconds they can save it up.
const SAVING_TIME: f64 = 0.5;
/// Hits that cost no more than this many seconds get nothing retired, however short the time.
const HARMLESS_BURST: f64 = 1e-4;
/// The share for estimates, until each function has one and after that. It covers Navel's own work on them.
const ESTIMATES_ALLOWANCE: [f64; 2] = [0.006, 0.003];
/// The seconds that the hits of estimates may take before the profile starts.
const FIRST_ESTIMATES: f64 = 0.06;
/// The share for all that happens before then, and for linking at any time. Where no processor is spare,
/// the service loses up to twice as much, to interrupts and cold caches that no clock of Navel's shows.
const ARMING_ALLOWANCE: f64 = 0.07;
const SPARE_ARMING_ALLOWANCE: f64 = 0.12;
const FRUGAL_ARMING_ALLOWANCE: f64 = 0.0025;
/// The most seconds of cost that a rest makes up for.
const LARGEST_DEBT: f64 = 0.08;
/// For how long after a fork more are expected.
const FORKING: Duration = Duration::from_millis(250);
/// How long the newest probes must have been calm before more go in.
const SETTLE: Duration = Duration::from_millis(10);
/// Rates of exact functions are measured over at most this long.
const LONGEST_MEASURE: Duration = Duration::from_secs(4);
const SAMPLE_PERIOD: Duration = Duration::from_micros(250);
const SAMPLE_TIME: Duration = Duration::from_millis(200);
const TRIAL_COST: f64 = 0.002;
/// How soon to look again: at a window that may be costly, at new probes, and while there is linking to do.
const WINDOW_TICK: Duration = Duration::from_micros(200);
const SETTLING_TICK: Duration = Duration::from_millis(2);
const BUSY_TICK: Duration = Duration::from_millis(5);
/// Otherwise. A function that turns hot holds the service up for this long, and each look takes some 40 µs from it.
const CALM_TICK: Duration = Duration::from_millis(20);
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

    /// Sees where the service runs. Returns its processes, the busiest first, and the functions that may be hot.
    pub fn look(&mut self, tracer: &mut Tracer) -> (Vec<Id>, FxHashSet<FunctionKey>) {
        let start = |program: &_| super::sampler::start(program, SAMPLE_PERIOD.as_nanos() as u64);
        let samples = tracer.sample(start, SAMPLE_TIME);
        let load = |samples: usize| samples as f64 * SAMPLE_PERIOD.div_duration_f64(SAMPLE_TIME);
        self.busiest = samples.iter().map(|(pid, samples, _)| (*pid, load(*samples))).collect();
        let order = self.busiest.iter().map(|(pid, _)| *pid).collect();
        (order, samples.into_iter().flat_map(|(.., functions)| functions).collect())
    }

    /// Arms the suspects for a moment, and retires the hot ones. In a shard they would be far slower to take out.
    pub fn try_out(&mut self, tracer: &mut Tracer, mut suspects: FxHashSet<FunctionKey>) {
        while !self.unlimited && !suspects.is_empty() {
            let links = tracer.link_entries(&suspects);
            self.pass_over(tracer);
            (self.measuring, _) = (Instant::now(), self.recent.clear());
            let mut spent = 0.0;
            while spent < TRIAL_COST && self.measuring.elapsed() < SETTLE {
                std::thread::sleep(WINDOW_TICK);
                spent += self.account(tracer);
            }
            links.into_iter().for_each(|link| tracer.close_link(link));
            if !self.retire_costliest(tracer, Instant::now()) {
                suspects.clear();
            }
            suspects.retain(|function| !self.admission.is_retired(*function));
            while !self.linking_debt.is_repaid(Instant::now()) {
                std::thread::sleep(BUSY_TICK);
                self.pass_over(tracer);
            }
        }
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

    /// For each probe, the kernel holds up every fork, and every running process that has the file.
    fn held_up_by_linking(&self) -> f64 {
        // How busy the service is, is known only from the look before arming.
        if self.is_forking() || !self.arming || self.busiest.is_empty() {
            1.0
        } else {
            self.busiest.iter().map(|(_, load)| load).sum::<f64>().min(1.0)
        }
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

    /// Books the seconds that hits have taken, and the work that Navel has done since the last call.
    fn pay(&mut self, tracer: &Tracer, exact: f64, estimated: f64) {
        let keeper = tracer.tools.keeper.as_ref().map_or(Duration::ZERO, Keeper::processor_time);
        let worked = [processor_time(ClockId::CLOCK_PROCESS_CPUTIME_ID), keeper];
        let before = self.worked.replace(worked).unwrap_or(worked);
        let [own, linking] = [0, 1].map(|which| worked[which].saturating_sub(before[which]).as_secs_f64());
        // At other times it works on something else, such as a screen or a diagnosis.
        let (frugal, is_ready) = (tracer.tools.options.frugal, self.is_ready);
        let is_felt = !frugal && !self.has_spare_processor && (!is_ready || self.window.is_some());
        let own = if is_felt { own } else { 0.0 };
        let (now, taken) = (Instant::now(), estimated + (own + linking) * self.held_up_by_linking());
        let share = match (frugal, self.has_spare_processor) {
            (true, _) => FRUGAL_ARMING_ALLOWANCE,
            (false, true) => SPARE_ARMING_ALLOWANCE,
            (false, false) => ARMING_ALLOWANCE,
        };
        self.linking_debt.book(now, taken + exact, share, LARGEST_DEBT);
        let share =
            if is_ready { ESTIMATES_ALLOWANCE[usize::from(self.estimator.has_tried_all())] } else { share };
        self.estimates_debt.book(now, taken, share, LARGEST_DEBT);
        self.estimating += if self.arming { 0.0 } else { estimated };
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
