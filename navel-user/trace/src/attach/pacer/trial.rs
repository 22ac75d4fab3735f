//! Finding the hottest functions before the shards go in.

use std::time::{Duration, Instant};

use rustc_hash::FxHashSet;

use super::{BUSY_TICK, Pacer, SETTLE, WINDOW_TICK};
use crate::Id;
use crate::attach::sampler;
use crate::tracer::Tracer;
use crate::uprobe::FunctionKey;

const SAMPLE_PERIOD: Duration = Duration::from_micros(250);
const SAMPLE_TIME: Duration = Duration::from_millis(200);
const TRIAL_COST: f64 = 0.002;

impl Pacer {
    /// Sees where the service runs. Returns its processes, the busiest first, and the functions that may be hot.
    pub fn look(&mut self, tracer: &mut Tracer) -> (Vec<Id>, FxHashSet<FunctionKey>) {
        let start = |program: &_| sampler::start(program, SAMPLE_PERIOD.as_nanos() as u64);
        self.deference.iter().for_each(|deference| deference.expect_in(SAMPLE_TIME));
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
                self.sleep(WINDOW_TICK);
                spent += self.account(tracer);
            }
            links.into_iter().for_each(|link| tracer.close_link(link));
            if !self.retire_costliest(tracer, Instant::now()) {
                suspects.clear();
            }
            suspects.retain(|function| !self.admission.is_retired(*function));
            while !self.linking_debt.is_repaid(Instant::now()) {
                self.sleep(BUSY_TICK);
                self.pass_over(tracer);
            }
        }
    }
}
