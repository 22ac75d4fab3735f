//! Has the scheduler take Navel for idle time, for as long as that does not starve it.
//!
//! A thread that wakes to find Navel on its processor moves to another, and a service can then share one with
//! its client for a second. Under the idle policy it stays. But a starved Navel can't take out a hot probe, so a
//! thread of the normal policy waits for it to be late.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use nix::sys::timerfd::{ClockId, Expiration, TimerFd, TimerFlags, TimerSetTimeFlags};
use nix::unistd::gettid;
use procfs::process::Process;

use crate::Id;
use crate::ebpf::is_capable;

const LATE: Duration = Duration::from_millis(40);
/// How long Navel keeps the normal policy once it has been late.
const RESPITE: Duration = Duration::from_secs(3);
/// It takes this to leave the idle policy.
const CAP_SYS_NICE: u32 = 23;

struct Shared {
    timer: TimerFd,
    keeper: OnceLock<Id>,
    /// When they go back to the idle policy, unless they have it.
    due: Mutex<Option<Instant>>,
}

pub struct Deference {
    shared: Arc<Shared>,
    guard: Id,
}

impl Deference {
    pub fn start() -> Option<Self> {
        is_capable(&[CAP_SYS_NICE]).then_some(())?;
        let shared = Arc::new(Shared {
            timer: TimerFd::new(ClockId::CLOCK_MONOTONIC, TimerFlags::TFD_CLOEXEC).ok()?,
            keeper: OnceLock::new(),
            due: Mutex::new(Some(Instant::now())),
        });
        let (own, (tell, told)) = (shared.clone(), std::sync::mpsc::channel());
        let guard = move || {
            _ = tell.send(gettid().as_raw());
            while Arc::strong_count(&own) > 1 && own.timer.wait().is_ok() {
                // Before the lock, whose holder may be starved, and again in case it was just setting the other.
                own.set_policy(libc::SCHED_OTHER, None);
                *own.due.lock().unwrap_or_else(PoisonError::into_inner) = Some(Instant::now() + RESPITE);
                own.set_policy(libc::SCHED_OTHER, None);
            }
        };
        std::thread::Builder::new().name("guard".into()).spawn(guard).ok()?;
        Some(Self { shared, guard: told.recv().ok()? })
    }

    pub fn include_keeper(&self, pid: Id) {
        _ = self.shared.keeper.set(pid);
    }

    /// Promises the next call after `pause`.
    pub fn expect_in(&self, pause: Duration) {
        let Shared { timer, due, .. } = &*self.shared;
        // It goes on ringing, so that the guard also finds out when this is dropped.
        let late = Expiration::IntervalDelayed((pause + LATE).into(), RESPITE.into());
        let mut due = due.lock().unwrap_or_else(PoisonError::into_inner);
        if timer.set(late, TimerSetTimeFlags::empty()).is_ok()
            && due.take_if(|due| *due <= Instant::now()).is_some()
        {
            self.shared.set_policy(libc::SCHED_IDLE, Some(self.guard));
        }
    }
}

impl Shared {
    fn set_policy(&self, policy: i32, except: Option<Id>) {
        let processes = self.keeper.get().copied().into_iter().chain([std::process::id() as Id]);
        let threads = processes.filter_map(|pid| Process::new(pid).ok()?.tasks().ok()).flatten();
        threads
            .flatten()
            .filter(|thread| Some(thread.tid) != except)
            .for_each(|thread| set_policy(thread.tid, policy));
    }
}

/// Sleeps for `pause`, and promises to be back then.
pub fn sleep(deference: Option<&Deference>, pause: Duration) {
    deference.inspect(|deference| deference.expect_in(pause));
    std::thread::sleep(pause);
}

/// For the keeper, once Navel has ended: if it was under the idle policy, it must now guard itself.
pub fn take_over() -> Option<Deference> {
    // SAFETY: it only reads this thread's policy.
    (unsafe { libc::sched_getscheduler(0) } == libc::SCHED_IDLE).then_some(())?;
    set_policy(0, libc::SCHED_OTHER);
    Deference::start()
}

/// Thread 0 is the caller.
fn set_policy(tid: Id, policy: i32) {
    // SAFETY: the parameter outlives the call.
    unsafe { libc::sched_setscheduler(tid, policy, &libc::sched_param { sched_priority: 0 }) };
}
