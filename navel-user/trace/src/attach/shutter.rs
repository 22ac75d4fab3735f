//! How much of an attached service's system calls is seen.
//!
//! Merely passing a tracepoint costs a service that lives on system calls several percent. So while
//! it is busy, the starts of calls are watched for only a part of the time, and each call that is
//! seen stands for those that are not. A failure is caught at the call's end, which costs less: ends
//! are watched for longer, and all the time unless the service is very busy.

use std::time::{Duration, Instant};

use navel_ebpf::records::Thinning;

use crate::Error;
use crate::tracer::Tracer;

pub const STARTS: &str = "sys_enter";
pub const ENDS: &str = "sys_exit";

/// The calls a second, for each processor that the service keeps busy, up to which all starts are watched.
const ALL_STARTS: f64 = 10_000.0;
/// The ends that can be watched in a second, likewise. Each costs about 0.15 µs.
const ALL_ENDS: f64 = 40_000.0;
/// Beyond that, starts are watched for this long at a time, and for one part in this many.
const EXPOSURE: Duration = Duration::from_millis(4);
const SCALE: u32 = 64;
/// Ends are watched for at least one part in this many, so that a call that is seen to start is mostly seen to end.
const MOST_FAILURE_SCALE: u32 = 16;
const LONGEST_CYCLE: Duration = Duration::from_secs(1);
/// While all starts are watched, the rate is taken over this long.
const MEASURE: Duration = Duration::from_millis(100);
/// How often the kernel side starts anew to thin out a thread's busiest calls.
const ROUND: Duration = Duration::from_secs(1);

/// What is watched at present, in a cycle that goes through these in order.
#[derive(Clone, Copy)]
enum Phase {
    /// Since then, when so many calls had been counted.
    Everything(Instant, u64),
    /// The next cycle begins then.
    Ends(Instant),
    Nothing,
}

pub struct Shutter {
    created: Instant,
    every_failure: bool,
    /// How many processors the service keeps busy, and at least 1.
    processors: f64,
    /// The calls a second for each, as last seen.
    rate: f64,
    thinning: Thinning,
    phase: Phase,
    due: Instant,
    /// Whether a failure may have gone unseen since this was last asked.
    has_gaps: bool,
}

/// For one part in how many the starts and the ends of calls are watched, at this rate.
fn scales(rate: f64) -> (u32, u32) {
    let ends = ((rate / ALL_ENDS).ceil() as u32).clamp(1, MOST_FAILURE_SCALE);
    (if rate > ALL_STARTS { SCALE } else { 1 }, ends)
}

impl Shutter {
    pub fn new(processors: f64, every_failure: bool) -> Self {
        let (now, thinning) =
            (Instant::now(), Thinning { round: 0, start_scale: 1, failure_scale: 1, lapses: 0 });
        let (processors, phase) = (processors.max(1.0), Phase::Nothing);
        Self {
            created: now,
            every_failure,
            processors,
            rate: 0.0,
            thinning,
            phase,
            due: now,
            has_gaps: false,
        }
    }

    /// Does what is due, and says how soon to come back.
    pub fn tick(&mut self, tracer: &mut Tracer) -> Result<Duration, Error> {
        let now = Instant::now();
        if now >= self.due {
            // If this fails, it is tried again then.
            self.due = now + LONGEST_CYCLE;
            self.advance(tracer, now)?;
        }
        Ok(self.due.saturating_duration_since(Instant::now()))
    }

    /// Whether it has seen how busy the service is.
    pub fn has_measured(&self) -> bool {
        self.created.elapsed() > MEASURE
    }

    pub fn take_gaps(&mut self) -> bool {
        std::mem::take(&mut self.has_gaps)
    }

    fn advance(&mut self, tracer: &mut Tracer, now: Instant) -> Result<(), Error> {
        let Thinning { start_scale, failure_scale, .. } = self.thinning;
        match self.phase {
            Phase::Everything(since, before) => {
                let calls = (tracer.system_calls() - before) as f64 / f64::from(start_scale);
                self.rate = calls / (now - since).as_secs_f64() / self.processors;
                if start_scale == 1 {
                    return self.begin_cycle(tracer, now);
                }
                tracer.control().switch(STARTS, false)?;
                let cycle = ((now - since) * start_scale).min(LONGEST_CYCLE);
                (self.phase, self.due) = (Phase::Ends(since + cycle), since + cycle / failure_scale);
            }
            Phase::Ends(next) if failure_scale > 1 => {
                tracer.control().switch(ENDS, false)?;
                (self.thinning.lapses, self.has_gaps) = (self.thinning.lapses.wrapping_add(1), true);
                (self.phase, self.due) = (Phase::Nothing, next);
            }
            Phase::Ends(_) | Phase::Nothing => self.begin_cycle(tracer, now)?,
        }
        Ok(())
    }

    fn begin_cycle(&mut self, tracer: &mut Tracer, now: Instant) -> Result<(), Error> {
        let (start_scale, failure_scale) = scales(self.rate);
        self.thinning = Thinning {
            round: (now - self.created).div_duration_f64(ROUND) as u32,
            start_scale,
            failure_scale: if self.every_failure { 1 } else { failure_scale },
            ..self.thinning
        };
        tracer.control().thin(self.thinning)?;
        tracer.control().switch(ENDS, true)?;
        tracer.control().switch(STARTS, true)?;
        let opened = Instant::now();
        self.phase = Phase::Everything(opened, tracer.system_calls());
        self.due = opened + if start_scale == 1 { MEASURE } else { EXPOSURE };
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn failures_are_the_last_to_be_given_up() {
        assert_eq!([0.0, 9e3, 30e3, 110e3, 9e6].map(scales), [(1, 1), (1, 1), (64, 1), (64, 3), (64, 16)]);
    }
}
