//! Keeps Navel's own start from taking processors that a busy service needs.
//!
//! A low priority won't do: it counts only within one session or control group, and the service is in another.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::sys::signal::{SaFlags, SigAction, SigEvent, SigHandler, SigSet, SigevNotify, Signal, sigaction};
use nix::sys::timer::{Expiration, Timer, TimerSetTimeFlags};
use nix::time::ClockId;
use procfs::process::Process;
use procfs::{CurrentSI, KernelStats};

use super::deference::Deference;
use crate::{During, Error, Id};

/// The share of one processor that Navel takes where none is spare.
const SHARE: f64 = 0.08;
/// A processor that is busy for no more of the time than this counts as spare.
const NEARLY: f64 = 0.12;
/// A service that uses less of one than this can wait its turn.
const BUSY: f64 = 0.3;
/// On a machine with this many processors, one thread is no more than the scheduler can spread.
const MANY: usize = 12;
/// The kernel counts time in ticks of 10 ms.
const SHORTEST_MEASURE: Duration = Duration::from_millis(150);
const STINT: Duration = Duration::from_millis(2);
/// No probe is in yet, so Navel may be held up for this long.
const LONGEST_STEP: Duration = Duration::from_millis(250);
const POLL: Duration = Duration::from_millis(50);

static RELEASED: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// The processor time that this thread has rested for.
    static PAID: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

/// The ticks so far of the machine's idle processors, and of the service.
struct Ticks {
    at: Instant,
    idle: u64,
    service: u64,
}

impl Ticks {
    fn read(service: &[(Id, u64)]) -> Self {
        let idle = KernelStats::current().map_or(0, |all| all.total.idle + all.total.iowait.unwrap_or(0));
        let stats = service.iter().filter_map(|(pid, _)| Process::new(*pid).ok()?.stat().ok());
        let own = stats.map(|stat| stat.utime + stat.stime + (stat.cutime + stat.cstime) as u64);
        Self { at: Instant::now(), idle, service: own.sum() }
    }
}

pub struct Brake {
    /// How many processors the service keeps busy.
    pub load: f64,
    threads: usize,
    /// Whether no processor is spare.
    pub is_on: bool,
    /// Where none is.
    pub deference: Option<Deference>,
    /// When Navel's processor time was last made up for, and how much that was.
    paid: (Instant, Duration),
}

impl Brake {
    /// Sees how busy the service is, and how many processors are spare.
    pub fn fit(service: &[(Id, u64)]) -> Self {
        let before = Ticks::read(service);
        std::thread::sleep(SHORTEST_MEASURE);
        let after = Ticks::read(service);
        let each = (after.at - before.at).as_secs_f64() * procfs::ticks_per_second() as f64;
        let load = after.service.saturating_sub(before.service) as f64 / each;
        // Navel may be in the service's container, and share its quota.
        let allowed = std::thread::available_parallelism().map_or(1, usize::from);
        let spare = (after.idle.saturating_sub(before.idle) as f64 / each).min(allowed as f64 - load);
        let threads = if load < BUSY { allowed } else { (spare + NEARLY) as usize };
        log::debug!("the service keeps {load:.1} processors busy, and {spare:.1} are spare");
        let paid = (before.at, Duration::ZERO);
        let is_on = threads == 0 && allowed < MANY;
        let deference = is_on.then(Deference::start).flatten();
        deference.iter().for_each(|deference| deference.expect_in(LONGEST_STEP));
        Self { load, threads: threads.max(1), is_on, deference, paid }
    }

    /// Makes up for what Navel has done since the last rest.
    pub fn rest(&mut self) {
        let used = processor_time(ClockId::CLOCK_PROCESS_CPUTIME_ID);
        if self.is_on {
            let rest = (used - self.paid.1).div_f64(SHARE).saturating_sub(self.paid.0.elapsed());
            self.deference.iter().for_each(|deference| deference.expect_in(rest + LONGEST_STEP));
            std::thread::sleep(rest);
        }
        self.paid = (Instant::now(), used);
    }

    /// Does `work`, which may use rayon, on the processors that can be spared. Once `interrupted`, it rests no more.
    pub fn run(&mut self, work: impl FnOnce() + Send, interrupted: &dyn Fn() -> bool) -> Result<(), Error> {
        let action = SigAction::new(SigHandler::Handler(rest_thread), SaFlags::SA_RESTART, SigSet::empty());
        // SAFETY: the handler only reads a clock and sleeps.
        unsafe { sigaction(Signal::SIGPROF, &action) }.during("sigaction")?;
        let (pool, is_on) = (rayon::ThreadPoolBuilder::new().num_threads(self.threads), self.is_on);
        let serve = move |thread: rayon::ThreadBuilder| {
            let _timer = is_on.then(start_timer);
            thread.run();
        };
        let watch = |pool: &rayon::ThreadPool| {
            let (working, ended) = mpsc::channel::<()>();
            pool.in_place_scope(|scope| {
                scope.spawn(move |_| {
                    work();
                    drop(working);
                });
                while ended.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
                    self.deference.iter().for_each(|deference| deference.expect_in(LONGEST_STEP));
                    RELEASED.store(interrupted(), Ordering::Relaxed);
                }
            });
        };
        pool.build_scoped(serve, watch).map_err(std::io::Error::other).during("starting threads")
    }
}

pub fn processor_time(clock: ClockId) -> Duration {
    clock.now().map_or(Duration::ZERO, Duration::from)
}

/// Has this thread rest after each stint, until the timer is dropped.
fn start_timer() -> nix::Result<Timer> {
    let thread_id = nix::unistd::gettid().as_raw();
    let event = SigEvent::new(SigevNotify::SigevThreadId { signal: Signal::SIGPROF, thread_id, si_value: 0 });
    let mut timer = Timer::new(ClockId::CLOCK_THREAD_CPUTIME_ID, event)?;
    timer.set(Expiration::Interval(STINT.into()), TimerSetTimeFlags::empty())?;
    Ok(timer)
}

extern "C" fn rest_thread(_: i32) {
    let (errno, used) = (Errno::last_raw(), processor_time(ClockId::CLOCK_THREAD_CPUTIME_ID));
    if !RELEASED.load(Ordering::Relaxed) {
        std::thread::sleep(used.saturating_sub(PAID.replace(used)).mul_f64(1.0 / SHARE - 1.0));
    }
    Errno::set_raw(errno);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_under_the_brake_is_made_to_rest() {
        let mut brake = Brake {
            load: 1.0,
            threads: 1,
            is_on: true,
            deference: None,
            paid: (Instant::now(), Duration::ZERO),
        };
        let mut paid = Duration::ZERO;
        let spin = || {
            while paid.is_zero() && processor_time(ClockId::CLOCK_THREAD_CPUTIME_ID) < 1000 * STINT {
                paid = std::hint::black_box(&PAID).get();
            }
        };
        brake.run(spin, &|| false).unwrap();
        assert!(paid >= STINT, "{paid:?}");
    }
}
