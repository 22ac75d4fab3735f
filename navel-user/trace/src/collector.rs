//! The thread that reads every ring and feeds each process's fold and witness.

use std::mem::take;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use navel_ebpf::records::{ExtendedAck, Fault, Header, Probe, Syscall, cookie, kind};
use navel_scene::{KernelEvent, Outcome, Scene};
use nix::sys::eventfd::{EfdFlags, EventFd};
use rustc_hash::FxHashMap;
use zerocopy::FromBytes;

use crate::ebpf::{Kernel, Records};
use crate::inline::retirement::Progress;
use crate::process::Process;
use crate::{During, Error, Id};

/// How many of the kernel's records are read before others get a turn.
const RECORDS_PER_PASS: usize = 1 << 14;
/// The pause between passes adapts so that a pass finds about this many events.
const EVENTS_PER_PASS: u64 = 1 << 13;
const SHORTEST_PAUSE: Duration = Duration::from_micros(25);
const LONGEST_BUSY_PAUSE: Duration = Duration::from_micros(800);
const LONGEST_PAUSE: Duration = Duration::from_millis(4);
const LONGEST_WOKEN_PAUSE: Duration = Duration::from_millis(100);

/// What the tracer is asked to do.
#[derive(Clone, Copy, Debug)]
pub enum Request {
    /// A thread waits in the loader until its new libraries are armed.
    Load {
        pid: Id,
        tid: Id,
    },
    /// Some of a process's probes have used up their budget.
    Retire {
        pid: Id,
    },
    /// A watched program waits at its first instruction.
    Started {
        pid: Id,
    },
    /// The news of processes that no `ptrace` follows.
    Forked {
        pid: Id,
        child: Id,
    },
    Executed {
        pid: Id,
    },
    Exited {
        pid: Id,
        outcome: Outcome,
    },
}

#[derive(Default)]
pub struct Gathered {
    pub records: Option<Records>,
    pub processes: FxHashMap<Id, Process>,
    requests: Vec<Request>,
    /// Whether forks, `exec`s, exits and signals are known only from eBPF.
    pub reports_lives: bool,
    /// Whether the driver is woken for all that is urgent, so that the collector may sleep for longer.
    pub is_woken: bool,
}

struct Shared {
    gathered: Mutex<Gathered>,
    /// How many wait for the lock. The collector, which could hold it all the time, stands back for them.
    waiting: AtomicUsize,
    has_requests: AtomicBool,
    doorbell: EventFd,
    hurry: AtomicBool,
    finished: AtomicBool,
}

pub struct Collector {
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

impl Collector {
    pub fn start() -> Result<Self, Error> {
        let shared = Arc::new(Shared {
            gathered: Mutex::default(),
            waiting: AtomicUsize::new(0),
            has_requests: AtomicBool::new(false),
            doorbell: EventFd::from_flags(EfdFlags::EFD_CLOEXEC | EfdFlags::EFD_NONBLOCK)
                .during("eventfd")?,
            hurry: AtomicBool::new(false),
            finished: AtomicBool::new(false),
        });
        let own = shared.clone();
        let thread = std::thread::Builder::new()
            .name("fold".into())
            .spawn(move || own.collect_or_abort())
            .during("starting the fold")?;
        Ok(Self { shared, thread: Some(thread) })
    }

    pub fn lock(&self) -> MutexGuard<'_, Gathered> {
        self.shared.waiting.fetch_add(1, Ordering::AcqRel);
        let gathered = self.shared.gathered.lock().unwrap_or_else(PoisonError::into_inner);
        self.shared.waiting.fetch_sub(1, Ordering::AcqRel);
        gathered
    }

    /// Works on a process once all that it has done so far is folded.
    pub fn with_current<T>(&self, pid: Id, work: impl FnOnce(&mut Process) -> T) -> Option<T> {
        self.lock().catch_up(pid).map(work)
    }

    pub fn with<T>(&self, pid: Id, work: impl FnOnce(&mut Process) -> T) -> Option<T> {
        self.lock().processes.get_mut(&pid).map(work)
    }

    /// Says that events are about to come.
    pub fn hurry(&self) {
        self.shared.hurry.store(true, Ordering::Release);
        self.thread.iter().for_each(|thread| thread.thread().unpark());
    }

    /// Readable when there are requests.
    pub fn doorbell(&self) -> BorrowedFd<'_> {
        self.shared.doorbell.as_fd()
    }

    pub fn requests(&self) -> Vec<Request> {
        if !self.shared.has_requests.load(Ordering::Acquire) {
            return Vec::new();
        }
        let mut gathered = self.lock();
        self.shared.has_requests.store(false, Ordering::Release);
        _ = self.shared.doorbell.read();
        take(&mut gathered.requests)
    }

    /// The requests of all the records that were sent before now.
    pub fn all_requests(&self) -> Vec<Request> {
        self.lock().catch_up(0);
        self.shared.has_requests.store(true, Ordering::Release);
        self.requests()
    }

    /// Whether there are requests, for which the doorbell may not have rung yet.
    pub fn is_asked(&self) -> bool {
        !self.lock().requests.is_empty()
    }
}

/// Puts this thread, and those that it starts, ahead of the processes that spin while they wait for it.
pub fn raise_priority() {
    // SAFETY: it only changes this thread's priority, if it may.
    unsafe { libc::setpriority(libc::PRIO_PROCESS, 0, libc::getpriority(libc::PRIO_PROCESS, 0) - 10) };
}

impl Drop for Collector {
    fn drop(&mut self) {
        self.shared.finished.store(true, Ordering::Release);
        self.hurry();
        _ = self.thread.take().map(JoinHandle::join);
    }
}

impl Shared {
    /// Traced threads wait for room for as long as Navel lives, so it must not outlive this thread.
    fn collect_or_abort(&self) {
        if std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| self.collect())).is_err() {
            std::process::abort();
        }
    }

    fn collect(&self) {
        // Threads whose ring is full spin, and must not keep the processor from the one thread that can help them.
        raise_priority();
        let mut pause = SHORTEST_PAUSE;
        while !self.finished.load(Ordering::Acquire) {
            if self.waiting.load(Ordering::Acquire) > 0 {
                std::thread::park_timeout(SHORTEST_PAUSE);
                continue;
            }
            let mut gathered = self.gathered.lock().unwrap_or_else(PoisonError::into_inner);
            let events = gathered.pass();
            if !gathered.requests.is_empty() && !self.has_requests.swap(true, Ordering::AcqRel) {
                _ = self.doorbell.write(1);
            }
            let longest = if gathered.is_woken { LONGEST_WOKEN_PAUSE } else { LONGEST_PAUSE };
            drop(gathered);
            pause = match events {
                _ if self.hurry.swap(false, Ordering::AcqRel) || events > 2 * EVENTS_PER_PASS => {
                    SHORTEST_PAUSE
                }
                0 => longest.min(pause + pause / 2),
                1..EVENTS_PER_PASS if longest == LONGEST_WOKEN_PAUSE => longest.min(pause + pause / 2),
                1..EVENTS_PER_PASS => LONGEST_BUSY_PAUSE.min(pause + pause / 2),
                _ => pause,
            };
            if events <= 2 * EVENTS_PER_PASS {
                std::thread::park_timeout(pause);
            }
        }
    }
}

impl Gathered {
    /// Reads a share of everything. Returns how many events that was.
    fn pass(&mut self) -> u64 {
        let Self { records, processes, requests, reports_lives, .. } = self;
        // A system call says where in its thread's ring it came, so the ring must not be read past one that is still unread.
        for thread in processes.values_mut().flat_map(|process| process.threads.values_mut()) {
            thread.readable = thread.ring.as_ref().map_or(0, |ring| ring.head());
        }
        let handle = |kernel: &mut Kernel, header: &Header, body: &[u8]| {
            dispatch(processes, requests, *reports_lives, kernel, header, body)
        };
        let read = records.as_mut().map_or(0, |records| records.read(RECORDS_PER_PASS, handle));
        let mut events = 2 * read as u64;
        for (&pid, process) in processes {
            for (&tid, thread) in process.threads.iter_mut().filter(|_| read < RECORDS_PER_PASS) {
                events += thread.read(&mut process.fold, thread.readable);
                if thread.ring.as_ref().is_some_and(|ring| ring.door.is_knocked()) {
                    requests.push(Request::Load { pid, tid });
                }
            }
            let retired = process.lanes.take_retired(&mut process.fold);
            process.retired.extend(retired);
            match process.advance_retirement() {
                Progress::None => {}
                // It comes at once, so the next pass should too.
                Progress::Summoned => events += 3 * EVENTS_PER_PASS,
                Progress::Due => requests.push(Request::Retire { pid }),
            }
        }
        events + if read == RECORDS_PER_PASS { EVENTS_PER_PASS } else { 0 }
    }

    /// Moves what `helper` has witnessed so far into its parent's story.
    pub fn pass_on(&mut self, helper: Id, parent: Id) {
        let Some(scene) = self.catch_up(helper).map(|helper| &mut helper.witness.scene) else { return };
        let (calls, dns, stderr) = (take(&mut scene.calls), take(&mut scene.dns), take(&mut scene.stderr));
        let told = Scene { calls, dns, stderr, ..Scene::default() };
        self.processes.get_mut(&parent).into_iter().for_each(|parent| parent.witness.absorb(&told));
    }

    /// Folds all that process `pid` has done so far.
    pub fn catch_up(&mut self, pid: Id) -> Option<&mut Process> {
        let Self { records, processes, requests, reports_lives, .. } = self;
        if let Some(records) = records {
            records.read_all(|kernel, header, body| {
                dispatch(processes, requests, *reports_lives, kernel, header, body)
            });
        }
        let process = processes.get_mut(&pid)?;
        process.read_rings();
        Some(process)
    }
}

fn dispatch(
    processes: &mut FxHashMap<Id, Process>,
    requests: &mut Vec<Request>,
    reports_lives: bool,
    kernel: &mut Kernel,
    header: &Header,
    body: &[u8],
) {
    let (pid, tid) = (header.pid as Id, header.tid as Id);
    let hit = Probe::ref_from_bytes(body).ok().filter(|_| header.kind == kind::PROBE);
    if hit.is_some_and(|hit| hit.cookie & cookie::HOLD != 0) {
        return requests.push(Request::Load { pid, tid });
    }
    if header.kind == kind::START {
        return requests.push(Request::Started { pid });
    }
    let Some(process) = processes.get_mut(&pid) else { return };
    let bytes = &body[..body.len().min(header.length.into())];
    let text = || String::from_utf8_lossy(bytes).trim_end().to_owned();
    match header.kind {
        kind::PROBE => hit.into_iter().for_each(|hit| process.hit(tid, hit)),
        kind::SYSCALL => Syscall::ref_from_bytes(body)
            .into_iter()
            .for_each(|call| process.call(tid, call, Some(&mut *kernel))),
        kind::CHUNK => process.threads.entry(tid).or_default().pending.add(header.value, bytes),
        kind::KERNEL_SITE => {
            process.threads.entry(tid).or_default().pending.trail.sites.extend(u64::read_from_bytes(body))
        }
        kind::ERROR_ORIGIN => {
            process.threads.entry(tid).or_default().pending.trail.origin =
                u64::read_from_bytes(body).ok().map(|function| (function, header.value as i32))
        }
        kind::CAPABILITY_REFUSED => {
            process.threads.entry(tid).or_default().pending.trail.capabilities.push(header.value)
        }
        kind::EXTENDED_ACK => ExtendedAck::ref_from_bytes(body)
            .into_iter()
            .for_each(|ack| process.witness.extended_ack(ack, kernel)),
        // That one is about other lines, which the kernel held back.
        kind::LOG if text().ends_with("callbacks suppressed") => {}
        kind::LOG => process.witness.kernel_event(|sequence| KernelEvent::Log { sequence, text: text() }),
        kind::MODULE_REQUEST => {
            process.witness.kernel_event(|sequence| KernelEvent::ModuleRequest { sequence, name: text() })
        }
        kind::SAMPLE => process.samples.extend(u64::read_from_bytes(body)),
        kind::SIGNAL => process.witness.signal(header.value as i32),
        kind::FAULT => Fault::ref_from_bytes(body)
            .into_iter()
            .for_each(|fault| process.fault(tid, header.value as i32, fault)),
        kind::SKIPPED => process.fold.lost += u64::from(header.value),
        kind::FORK if reports_lives => {
            // It must be there for its own records, which follow at once.
            let (child, forked) = (header.value as Id, process.fork(tid, header.value as Id));
            processes.insert(child, forked);
            requests.push(Request::Forked { pid, child });
        }
        kind::EXEC if reports_lives => requests.push(Request::Executed { pid }),
        kind::EXIT if reports_lives && header.length == 0 => process.end_thread(tid),
        kind::EXIT if reports_lives => {
            requests.push(Request::Exited { pid, outcome: Outcome::from_wait_status(header.value as i32) })
        }
        // This is all that is heard of the end of a process that was let go.
        kind::EXIT if header.length == 1 && process.witness.scene.outcome == Outcome::Running => {
            process.witness.scene.outcome = Outcome::from_wait_status(header.value as i32);
        }
        _ => {}
    }
}
