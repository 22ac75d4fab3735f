//! What linking and estimating take from the service, and so how long each must rest.

use std::time::{Duration, Instant};

use nix::time::ClockId;

use super::Pacer;
use crate::attach::brake::processor_time;
use crate::tracer::Tracer;
use crate::uprobe::keeper::Keeper;

/// The share for estimates, until each function has one and after that. It covers Navel's own work on them.
const ESTIMATES_ALLOWANCE: [f64; 2] = [0.004, 0.002];
/// The share for all that happens before the profile starts, and for linking at any time. Where no processor is spare,
/// the service loses up to twice as much, to interrupts and cold caches that no clock of Navel's shows.
const ARMING_ALLOWANCE: f64 = 0.07;
const SPARE_ARMING_ALLOWANCE: f64 = 0.12;
const FRUGAL_ARMING_ALLOWANCE: f64 = 0.0025;
/// The first estimates get this part of it, since a short window costs more than its hits.
const FIRST_ESTIMATES_PART: f64 = 0.6;
/// The most seconds of cost that a rest makes up for.
const LARGEST_DEBT: f64 = 0.08;

impl Pacer {
    /// For each probe, the kernel holds up every fork, and every running process that has the file.
    pub(super) fn held_up_by_linking(&self) -> f64 {
        // How busy the service is, is known only from the look before arming.
        if self.is_forking() || !self.arming || self.busiest.is_empty() {
            1.0
        } else {
            self.busiest.iter().map(|(_, load)| load).sum::<f64>().min(1.0)
        }
    }

    /// Books the seconds that hits have taken, and the work that Navel has done since the last call.
    pub(super) fn pay(&mut self, tracer: &Tracer, exact: f64, estimated: f64) {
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
        let share = match is_ready {
            true => ESTIMATES_ALLOWANCE[usize::from(self.estimator.has_tried_all())],
            false => share * FIRST_ESTIMATES_PART,
        };
        self.estimates_debt.book(now, taken, share, LARGEST_DEBT);
        self.estimating += if self.arming { 0.0 } else { estimated };
    }
}
