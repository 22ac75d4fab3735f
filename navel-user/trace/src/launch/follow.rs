//! The loop that handles every `ptrace` stop of the command's threads.

use std::time::{Duration, Instant};

use navel_ebpf::capture::Watch;
use navel_scene::{Outcome, Sysno};
use nix::poll::{PollFd, PollFlags, ppoll};
use rustc_hash::FxHashMap;

use super::divide::{Division, TICK};
use super::ptrace::{self, Stopped};
use super::relay::Relay;
use super::stops;
use crate::ebpf::{CAP_SYS_PTRACE, is_capable};
use crate::space::Probing;
use crate::tracer::Tracer;
use crate::{Id, snapshot};

/// After a stop, the next one tends to come sooner than a sleeping thread wakes.
const SPIN: Duration = Duration::from_micros(100);
const SPIN_WHILE_LOADING: Duration = Duration::from_millis(3);
/// How long the threads of a process that is let go may take to stop.
const PATIENCE: Duration = Duration::from_millis(500);
const SYSCALL_STOP: i32 = libc::SIGTRAP | 0x80;
const FAULTS: [i32; 7] =
    [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGABRT, libc::SIGTRAP, libc::SIGSYS];

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// It has been made, and has yet to report its first stop.
    Starting,
    Running,
    /// It is kept stopped until its process is let go, and is then owed this signal.
    Held(i32),
    Exiting,
}

struct Task {
    pid: Id,
    state: State,
    /// When it entered the system call that it is in, if it stops at those.
    entered: Option<Instant>,
    /// Whether eBPF missed the start of that call, which must then be reported from here.
    owes_report: bool,
    /// Whether it has libraries to be armed at its next stop.
    in_loader: bool,
}

#[derive(Default)]
pub struct Group {
    threads: usize,
    watch: Watch,
    /// Whether its memory is its parent's, until it runs a program.
    borrows_memory: bool,
    leaving: Option<Leaving>,
}

struct Leaving {
    deadline: Instant,
    /// Threads of other processes that wait to trace it.
    waiting: Vec<Id>,
}

pub struct Follower<'a> {
    pub(super) division: Option<Division<'a>>,
    pub tracer: Tracer,
    pub relay: Relay,
    root: Id,
    pub outcome: Option<Outcome>,
    tasks: FxHashMap<Id, Task>,
    pub groups: FxHashMap<Id, Group>,
    /// New threads that stopped before the thread that made them had said so.
    early: FxHashMap<Id, i32>,
    is_privileged: bool,
}

impl Follower<'_> {
    pub fn new(tracer: Tracer, relay: Relay, root: Id, seized: bool) -> Self {
        let (tasks, groups, early) = Default::default();
        let mut follower = Self {
            division: None,
            tracer,
            relay,
            root,
            outcome: None,
            tasks,
            groups,
            early,
            is_privileged: is_capable(&[CAP_SYS_PTRACE]),
        };
        if seized {
            follower.add(root, root, State::Running);
            // Only from a stop can it be made to stop at system calls.
            if !follower.is_privileged {
                ptrace::request(libc::PTRACE_INTERRUPT, root, 0);
            }
        }
        follower
    }

    /// Follows the command until it ends. What it leaves running is let go.
    pub fn run(&mut self) -> Outcome {
        let mut last_stop = Instant::now();
        loop {
            for tid in self.tracer.tools.keeper.iter_mut().flat_map(|keeper| keeper.interrupted.drain(..)) {
                self.tasks.entry(tid).and_modify(|task| task.in_loader = true);
            }
            let stop = ptrace::wait();
            if let Some((tid, status)) = stop {
                self.handle(tid, status);
                last_stop = Instant::now();
            }
            self.tracer.serve().into_iter().for_each(|(pid, tid)| self.loaded(pid, tid));
            self.tend_parts();
            let leaving: Vec<Id> = self
                .groups
                .iter()
                .filter(|(_, group)| group.leaving.is_some())
                .map(|(pid, _)| *pid)
                .collect();
            leaving.iter().for_each(|pid| self.detach_when_stopped(*pid));
            let due = self
                .relay
                .serve(|pid| self.groups.contains_key(&pid))
                .or((!leaving.is_empty()).then_some(PATIENCE / 50))
                .or(self.division.is_some().then_some(TICK));
            if let (Some(outcome), true) = (self.outcome, self.groups.is_empty()) {
                return outcome;
            }
            if last_stop.elapsed() < if self.tracer.loading.is_empty() { SPIN } else { SPIN_WHILE_LOADING } {
                stop.is_none().then(std::thread::yield_now);
                continue;
            }
            // Reading the signals may have taken the news of a stop that came after the wait above.
            if let Some((tid, status)) = ptrace::wait() {
                self.handle(tid, status);
                last_stop = Instant::now();
                continue;
            }
            let mut sources = [self.relay.descriptor(), self.tracer.tools.collector.doorbell()]
                .map(|source| PollFd::new(source, PollFlags::POLLIN));
            _ = ppoll(&mut sources, due.map(Into::into), None);
        }
    }

    fn add(&mut self, pid: Id, tid: Id, state: State) {
        self.tasks.insert(tid, Task { pid, state, entered: None, owes_report: false, in_loader: false });
        self.groups.entry(pid).or_default().threads += 1;
    }

    fn handle(&mut self, tid: Id, status: i32) {
        if !libc::WIFSTOPPED(status) {
            return self.ended(tid, Outcome::from_wait_status(status));
        }
        let (signal, event) = (libc::WSTOPSIG(status), status >> 16);
        let Some(task) = self.tasks.get_mut(&tid) else {
            return if event == 0 && tid == self.root {
                self.relay.note_stopped(signal)
            } else {
                _ = self.early.insert(tid, status)
            };
        };
        let (pid, in_loader) = (task.pid, std::mem::take(&mut task.in_loader));
        if std::mem::replace(&mut task.state, State::Running) == State::Starting {
            self.tracer.start_thread(pid, tid).into_iter().for_each(|ring| _ = ptrace::set_ring(tid, ring));
        }
        if in_loader {
            self.tracer.load(pid, tid, false);
        }
        match event {
            0 if signal == SYSCALL_STOP => self.syscall(pid, tid),
            0 => self.signal(pid, tid, signal),
            libc::PTRACE_EVENT_FORK | libc::PTRACE_EVENT_VFORK | libc::PTRACE_EVENT_CLONE => {
                self.cloned(pid, tid, event)
            }
            libc::PTRACE_EVENT_EXEC => self.exec(pid),
            libc::PTRACE_EVENT_EXIT => self.exiting(pid, tid),
            _ => {
                if tid == self.root {
                    self.relay.note_stopped(signal);
                }
                // Anything but a trap is a stop of the whole process, which must last until it is continued.
                if signal == libc::SIGTRAP || self.is_leaving(pid) {
                    self.resume(tid, 0)
                } else {
                    ptrace::request(libc::PTRACE_LISTEN, tid, 0)
                }
            }
        }
    }

    /// A thread waits in the loader for its new libraries to be armed.
    fn loaded(&mut self, pid: Id, tid: Id) {
        if !self.tracer.is_inline(pid) {
            // A thread that waits in a uprobe holds a lock that linking needs, so it waits at a stop instead.
            if let Some(task) = self.tasks.get_mut(&tid) {
                task.in_loader = true;
                ptrace::request(libc::PTRACE_INTERRUPT, tid, 0);
            }
            self.tracer.release_hold(tid);
        } else if !self.tracer.load(pid, tid, self.groups.get(&pid).is_some_and(|group| group.threads == 1)) {
            self.let_go(pid, Some("a process that was let go, because it loaded a library that the inline engine can't work beside"));
        }
    }

    fn is_leaving(&self, pid: Id) -> bool {
        self.groups.get(&pid).is_some_and(|group| group.leaving.is_some())
    }

    fn reports_calls(&self) -> bool {
        self.tracer.tools.options.wants_syscalls() && !self.tracer.has_kernel()
    }

    fn resume(&mut self, tid: Id, signal: i32) {
        let Some(pid) = self.tasks.get(&tid).map(|task| task.pid) else { return };
        let special = self
            .tracer
            .lives
            .get(&pid)
            .is_some_and(|life| life.traces || matches!(life.space.probing, Probing::Booting(_)));
        let (steps, leaving) = (
            special || self.is_watched(tid) || !self.is_privileged || self.reports_calls(),
            self.is_leaving(pid),
        );
        let Some(task) = self.tasks.get_mut(&tid) else { return };
        if leaving && task.state != State::Exiting {
            return task.state = State::Held(signal);
        }
        let steps = steps || task.owes_report;
        task.entered = task.entered.filter(|_| steps);
        ptrace::request(if steps { libc::PTRACE_SYSCALL } else { libc::PTRACE_CONT }, tid, signal);
    }

    fn cloned(&mut self, pid: Id, tid: Id, event: i32) {
        let Some(new) = ptrace::event_message(tid) else { return };
        // SAFETY: signal 0 only asks whether the thread is in that process.
        let is_thread =
            event == libc::PTRACE_EVENT_CLONE && unsafe { libc::syscall(libc::SYS_tgkill, pid, new, 0) } == 0;
        self.add(if is_thread { pid } else { new }, new, State::Starting);
        self.offer_task(pid, tid, new, is_thread);
        if !is_thread {
            self.tracer.fork(pid, tid, new);
            if Stopped::read(tid).is_none_or(|stopped| !stopped.has_forked()) {
                // After `vfork` the parent waits, for as long as the child has its memory.
                let parent = (event != libc::PTRACE_EVENT_VFORK).then_some(pid);
                for sharer in parent.into_iter().chain([new]) {
                    self.tracer.lives.entry(sharer).and_modify(|life| life.space.freeze());
                }
            }
            let watch = self.groups[&pid].watch;
            self.groups.entry(new).and_modify(|group| {
                (group.watch, group.borrows_memory) = (watch, event == libc::PTRACE_EVENT_VFORK)
            });
            if self.outcome.is_some() {
                self.let_go(new, None);
            }
        }
        self.resume(tid, 0);
        if let Some(status) = self.early.remove(&new) {
            self.handle(new, status);
        }
    }

    fn exec(&mut self, pid: Id) {
        // Whichever thread ran the program has now become the only one.
        let entered = ptrace::event_message(pid).and_then(|former| self.tasks.get(&former)?.entered);
        let (entered, owes_report) = (entered.or(Some(Instant::now())), self.reports_calls());
        self.tasks.retain(|_, task| task.pid != pid);
        self.tasks.insert(pid, Task { pid, state: State::Running, entered, owes_report, in_loader: false });
        let group = self.groups.entry(pid).or_default();
        (group.threads, group.borrows_memory, group.watch.stacks_copied) = (1, false, 0);
        self.offer_program(pid);
        if let Some(mut stopped) = Stopped::read(pid) {
            if self.is_leaving(pid) {
                self.tracer.release(pid, None);
            } else if let Some(boot) = self.tracer.exec(pid, stopped.unwinding().instruction) {
                stopped.jump(boot);
            }
        }
        self.resume(pid, 0);
    }

    fn syscall(&mut self, pid: Id, tid: Id) {
        let (Some(stopped), Some(task)) =
            (Stopped::read(tid).filter(Stopped::is_native), self.tasks.get_mut(&tid))
        else {
            self.tracer.await_kernel();
            self.tasks.entry(tid).and_modify(|task| task.owes_report = false);
            return self.resume(tid, 0);
        };
        if let Some(entered) = task.entered.take() {
            if let (true, Some(group)) = (std::mem::take(&mut task.owes_report), self.groups.get_mut(&pid)) {
                let nanos = entered.elapsed().as_nanos() as u64;
                self.tracer
                    .tools
                    .collector
                    .with(pid, |process| stops::report(process, &mut group.watch, tid, &stopped, nanos));
            }
            return self.resume(tid, 0);
        }
        self.tracer.before_call(pid, stopped.unwinding().instruction);
        task.entered = Some(Instant::now());
        task.owes_report = self.tracer.tools.options.wants_syscalls() && !self.tracer.has_kernel();
        self.offer_call(tid, &stopped);
        let booting =
            self.tracer.lives.get(&pid).is_some_and(|life| matches!(life.space.probing, Probing::Booting(_)));
        if booting && stopped.call().0 == Sysno::close as u64 {
            if self
                .tracer
                .booted(pid, stopped.boot_results())
                .is_some_and(|ring| ptrace::set_ring(tid, ring).is_ok())
            {
                self.tracer.start_inline(pid);
            }
        } else if let Some((other, reason)) = stops::conflict(tid, &stopped, self.is_privileged)
            && let Some(other) = self.tasks.get(&other).map(|task| task.pid)
        {
            self.let_go(other, Some(reason));
            if let Some(leaving) =
                self.groups.get_mut(&other).filter(|_| other != pid).and_then(|group| group.leaving.as_mut())
            {
                return leaving.waiting.push(tid);
            }
        }
        self.resume(tid, 0);
    }

    fn signal(&mut self, pid: Id, tid: Id, signal: i32) {
        if pid == self.root {
            self.relay.note_delivered(signal);
        }
        let Some(mut stopped) = Stopped::read(tid) else { return };
        let mut place = stopped.unwinding();
        let is_fault = FAULTS.contains(&signal);
        if let Some(Probing::Inline(patched)) =
            self.tracer.lives.get_mut(&pid).map(|life| &mut life.space.probing)
        {
            // A handler may resume a fault at any address.
            patched.keeps_detours |= is_fault;
            if signal == libc::SIGSEGV && patched.stop_clock(tid, place.instruction) {
                self.tracer.gap("the times of functions in a process that may not read the clock");
                return self.resume(tid, 0);
            } else if let Some(start) = patched.restart(place.instruction) {
                stopped.jump(start);
            } else if let Some((origin, resumable)) = patched.origin(place.instruction).filter(|_| is_fault) {
                // Handlers and core dumps should see the address that the program knows.
                let is_caught =
                    || snapshot::status(tid).is_some_and(|status| status.sigcgt >> (signal - 1) & 1 == 1);
                let is_sent = nix::sys::ptrace::getsiginfo(nix::unistd::Pid::from_raw(tid))
                    .is_ok_and(|found| found.si_code <= 0);
                if !is_sent && (resumable || !is_caught()) {
                    stopped.jump(origin);
                }
                place.instruction = origin;
            } else if !is_fault && let Some(stub) = patched.destination(tid, place.instruction) {
                stopped.jump(stub);
            }
        }
        self.tracer.signal(pid, tid, signal, is_fault.then_some(place));
        self.resume(tid, signal);
    }

    fn exiting(&mut self, pid: Id, tid: Id) {
        self.tasks.entry(tid).and_modify(|task| task.state = State::Exiting);
        let threads = self.groups.get_mut(&pid).map_or(0, |group| {
            group.threads = group.threads.saturating_sub(1);
            group.threads
        });
        if let (Some(status), Some(stopped)) = (ptrace::event_message(tid), Stopped::read(tid)) {
            let (outcome, number) = (Outcome::from_wait_status(status), stopped.call().0);
            let alone = number == Sysno::exit as u64 && threads > 0;
            if self.is_watched(pid) {
                self.tracer.mark_lane(pid, tid, stopped.unwinding());
            }
            if alone && self.is_watched(pid) {
                self.tracer.end_lane(pid, Some(tid));
            }
            if alone && tid == pid {
                self.tracer.lose_first_thread(pid);
            }
            if !alone && (outcome.failed() || threads == 0 || number == Sysno::exit_group as u64) {
                self.tracer.examine(pid, tid, outcome, stopped.unwinding());
            }
        }
        self.resume(tid, 0);
    }

    fn ended(&mut self, tid: Id, outcome: Outcome) {
        self.early.remove(&tid);
        match self.tasks.remove(&tid) {
            // The kernel reports a process's first thread last.
            Some(task) if task.pid == tid => {
                let waiting =
                    self.groups.remove(&tid).and_then(|group| group.leaving).map(|leaving| leaving.waiting);
                waiting.into_iter().flatten().for_each(|waiting| self.resume(waiting, 0));
                self.tasks.retain(|_, task| task.pid != tid);
                if tid != self.root {
                    self.tracer.end(tid, outcome);
                }
            }
            Some(task) => {
                _ = self.tracer.tools.collector.with_current(task.pid, |process| process.end_thread(tid))
            }
            None => {}
        }
        if tid == self.root {
            self.outcome = Some(outcome);
            self.groups
                .keys()
                .copied()
                .collect::<Vec<_>>()
                .into_iter()
                .for_each(|pid| self.let_go(pid, None));
        }
    }

    /// Begins to stop following a process. `gap` says why, if the profile misses something by it.
    pub(super) fn let_go(&mut self, pid: Id, gap: Option<&str>) {
        let Some(group) = self.groups.get_mut(&pid).filter(|group| group.leaving.is_none()) else { return };
        group.leaving = Some(Leaving { deadline: Instant::now() + PATIENCE, waiting: Vec::new() });
        gap.into_iter().for_each(|gap| self.tracer.gap(gap));
        for (tid, _) in self.tasks.iter().filter(|(_, task)| task.pid == pid && task.state == State::Running)
        {
            ptrace::request(libc::PTRACE_INTERRUPT, *tid, 0);
        }
    }

    /// Takes the probes out of a process that is leaving and lets it go, once all its threads have stopped.
    fn detach_when_stopped(&mut self, pid: Id) {
        let Some(Group { leaving: Some(Leaving { deadline, .. }), borrows_memory, .. }) =
            self.groups.get(&pid)
        else {
            return;
        };
        let own = || self.tasks.iter().filter(|(_, task)| task.pid == pid);
        let held: Vec<(Id, i32)> = own()
            .filter_map(
                |(tid, task)| if let State::Held(signal) = task.state { Some((*tid, signal)) } else { None },
            )
            .collect();
        let all_stopped = own().all(|(_, task)| matches!(task.state, State::Held(_) | State::Exiting));
        // One that is only exiting will say so itself. While the command runs, there is time for a slow one.
        if (!all_stopped || held.is_empty()) && (self.outcome.is_none() || Instant::now() < *deadline) {
            return;
        }
        self.tracer
            .release(pid, held.first().map(|(tid, _)| *tid).filter(|_| all_stopped && !borrows_memory));
        held.into_iter().for_each(|(tid, signal)| ptrace::request(libc::PTRACE_DETACH, tid, signal));
        self.tasks.retain(|_, task| task.pid != pid);
        let waiting = self.groups.remove(&pid).and_then(|group| group.leaving).map(|leaving| leaving.waiting);
        waiting.into_iter().flatten().for_each(|waiting| self.resume(waiting, 0));
    }
}
