//! How busy a service is, so that the estimates can follow it at once when its load comes or goes.

use std::time::{Duration, Instant};

use nix::time::ClockId;
use nix::unistd::Pid;
use rustc_hash::FxHashMap;

use super::brake::processor_time;
use crate::Id;

const PERIOD: Duration = Duration::from_millis(400);
/// Below this share of a processor, a service is simply idle.
const IDLE: f64 = 0.002;
/// A smaller factor is left to the windows.
const LARGE_CHANGE: f64 = 2.5;

#[derive(Default)]
pub struct Activity {
    read: Option<(Instant, FxHashMap<Id, Duration>)>,
    /// The processors that it kept busy at the last large change.
    level: Option<f64>,
}

impl Activity {
    /// The factor by which the work of these processes has changed, if that is large.
    pub fn change(&mut self, processes: impl Iterator<Item = Id>, now: Instant) -> Option<f64> {
        if self.read.as_ref().is_some_and(|(then, _)| now - *then < PERIOD) {
            return None;
        }
        let time = |pid| Some((pid, processor_time(ClockId::pid_cpu_clock_id(Pid::from_raw(pid)).ok()?)));
        let times: FxHashMap<Id, Duration> = processes.filter_map(time).collect();
        let (then, before) = self.read.replace((now, times.clone()))?;
        let used = times.iter().filter_map(|(pid, time)| time.checked_sub(*before.get(pid)?));
        let load = used.sum::<Duration>().div_duration_f64(now - then).max(IDLE);
        let factor = load / *self.level.get_or_insert(load);
        (factor.max(1.0 / factor) > LARGE_CHANGE).then(|| {
            self.level = Some(load);
            factor
        })
    }
}
