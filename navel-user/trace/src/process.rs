//! Everything that is gathered of one process between two `exec`s.

use std::ops::Range;
use std::sync::Arc;

use navel_binary::{Binary, Meaning, Registers, unwind};
use navel_ebpf::capture::CHUNK_BYTES;
use navel_ebpf::records::{Fault, Probe, Syscall, cookie};
use navel_profile::fold::{self, Event, Fold, Retired, Site};
use navel_scene::{MappedObject, Outcome, Scene, StackFrame};
use navel_stubs::ring::Said;
use rustc_hash::FxHashMap;

use crate::Id;
use crate::ebpf::Kernel;
use crate::inline;
use crate::inline::arena::{self, Ring};
use crate::inline::retirement::Retirement;
use crate::parts::lanes::{Lane, Lanes};
use crate::uprobe::{Numbered, price};
use crate::witness::{Pending, Report, Witness};

#[derive(Default)]
pub struct Thread {
    pub fold: fold::Thread,
    /// Where its calls are counted, if not in its process's fold.
    pub lane: Option<Arc<Lane>>,
    pub ring: Option<Ring>,
    /// The ring's head when the collector last looked, before it read the kernel's records.
    pub readable: u64,
    /// The top of the value that the next return event has no room for.
    result_top: u64,
    last_cookie: u64,
    pub pending: Pending,
}

/// A hit on a uprobe, for the budget of an attached service.
#[derive(Clone, Copy)]
pub struct Hit<Function> {
    pub function: Function,
    pub tid: Id,
    pub stepped: bool,
    pub is_entry: bool,
}

impl<Function> Hit<Function> {
    pub fn seconds(&self) -> f64 {
        price::hit_seconds(self.stepped)
    }
}

/// Where a thread was at some moment.
pub struct Place {
    pub site: Site,
    pub stack: Vec<StackFrame>,
}

pub struct Process {
    pub fold: Fold,
    pub lanes: Lanes,
    pub witness: Witness,
    pub threads: FxHashMap<Id, Thread>,
    /// The uprobes, by the numbers in their cookies.
    pub points: Vec<Numbered>,
    /// Each mapped binary with its bias.
    pub mapped: Vec<(Arc<Binary>, u64)>,
    /// Navel's own code in the process, whose system calls are not the program's.
    pub own_code: Vec<Range<u64>>,
    /// Probes that the tracer has yet to take out.
    pub retired: Vec<Retired>,
    pub retirement: Retirement,
    /// Those that the pacer has yet to book, where the budget is a rate.
    pub hits: Option<Vec<Hit<u32>>>,
    /// The addresses at which a timer found it.
    pub samples: Vec<u64>,
    /// The most telling write to standard error so far.
    reported: (Report, Option<Place>),
    /// Where each signal that stands for a fault first came.
    pub faults: Vec<(i32, Place)>,
}

impl Process {
    pub fn new(fold: Fold, witness: Witness) -> Self {
        Self {
            fold,
            lanes: Lanes::default(),
            witness,
            threads: FxHashMap::default(),
            points: Vec::new(),
            mapped: Vec::new(),
            own_code: Vec::new(),
            retired: Vec::new(),
            retirement: Retirement::default(),
            hits: None,
            samples: Vec::new(),
            reported: (Report::None, None),
            faults: Vec::new(),
        }
    }

    /// A process with the same code, probes and descriptors, of which nothing is counted yet.
    fn continuation(&self, pid: Id, threads: impl Iterator<Item = (Id, fold::Thread)>) -> Self {
        let Scene { program, executable, argv, .. } = &self.witness.scene;
        let mut witness = self.witness.inherit();
        witness.scene = Scene {
            pid,
            program: program.clone(),
            executable: executable.clone(),
            argv: argv.clone(),
            ..Scene::default()
        };
        Self {
            threads: threads.map(|(tid, fold)| (tid, Thread { fold, ..Thread::default() })).collect(),
            points: self.points.clone(),
            mapped: self.mapped.clone(),
            own_code: self.own_code.clone(),
            retired: self.retired.clone(),
            hits: self.hits.as_ref().map(|_| Vec::new()),
            ..Self::new(self.fold.fork(), witness)
        }
    }

    /// The process `child`, which thread `tid` has just forked.
    pub fn fork(&self, tid: Id, child: Id) -> Self {
        let thread = self.threads.get(&tid).map(|thread| thread.fold.fork()).unwrap_or_default();
        self.continuation(child, [(child, thread)].into_iter())
    }

    /// Takes all that is counted so far, and goes on from nothing. Only for uprobes.
    pub fn cut(&mut self) -> Self {
        let threads = self.threads.iter().map(|(tid, thread)| (*tid, thread.fold.fork()));
        let mut next = self.continuation(self.witness.scene.pid, threads);
        next.hits = self.hits.take();
        std::mem::replace(self, next)
    }

    pub fn end_thread(&mut self, tid: Id) {
        if self.lane_of(tid).is_some() {
            self.move_thread(tid, None);
        }
        if let Some(mut thread) = self.threads.remove(&tid) {
            thread.take_ring(&mut self.fold);
            self.fold.end_thread(thread.fold);
        }
    }

    /// Folds all that the inline engine's threads have written.
    pub fn read_rings(&mut self) {
        self.threads.values_mut().for_each(|thread| _ = thread.read(&mut self.fold, u64::MAX));
    }

    pub fn hit(&mut self, tid: Id, hit: &Probe) {
        let found = self.points.iter().find_map(|plan| Some((plan, plan.index(hit.cookie)?)));
        let Some((plan, index)) = found else { return };
        let thread = self.threads.entry(tid).or_default();
        let last = std::mem::replace(&mut thread.last_cookie, hit.cookie);
        // While a link replaces another, the newer one reports each hit first.
        let older_by = (last >> cookie::GENERATION_SHIFT)
            .wrapping_sub(hit.cookie >> cookie::GENERATION_SHIFT)
            & cookie::GENERATION_MASK;
        if last as u32 == hit.cookie as u32 && (1..cookie::GENERATION_MASK / 2).contains(&older_by) {
            return;
        }
        if hit.nanos != 0 {
            thread.fold.now = hit.nanos;
        }
        if let Some(hits) = &mut self.hits {
            let point = &plan.points.points[index];
            let (function, is_entry) = (plan.first_function + point.function, plan.points.is_entry(point));
            hits.push(Hit { function, tid, stepped: point.stepped, is_entry });
        }
        for event in plan.points.events(index, plan.first_function, hit) {
            self.fold.feed(&mut thread.fold, event);
        }
    }

    pub fn call(&mut self, tid: Id, call: &Syscall, kernel: Option<&mut Kernel>) {
        let thread = self.threads.entry(tid).or_default();
        // `execve` returns to the very start of the boot code.
        let is_ours = self.own_code.iter().any(|code| code.contains(&call.instruction.wrapping_sub(1)));
        let report =
            if is_ours { Report::None } else { self.witness.call(call, &mut thread.pending, kernel) };
        let stack =
            if report > self.reported.0 { std::mem::take(&mut thread.pending.stack) } else { Vec::new() };
        thread.pending.clear();
        if !stack.is_empty() {
            thread.read(&mut self.fold, call.inline_position);
            let registers = Registers { instruction: call.instruction, stack: call.stack, frame: call.frame };
            self.reported = (report, Some(self.place_in_copy(tid, registers, &stack)));
        }
    }

    /// Takes in a signal that stands for a fault, which eBPF has told of.
    pub fn fault(&mut self, tid: Id, signal: i32, &Fault { instruction, stack, frame }: &Fault) {
        let copy = std::mem::take(&mut self.threads.entry(tid).or_default().pending.stack);
        if !self.has_fault(signal) {
            let place = self.place_in_copy(tid, Registers { instruction, stack, frame }, &copy);
            self.note_fault(signal, place);
        }
    }

    /// `copy` is of the stack, from the page that its pointer is in.
    fn place_in_copy(&mut self, tid: Id, registers: Registers, copy: &[u8]) -> Place {
        let start = registers.stack & !(CHUNK_BYTES - 1);
        self.place(tid, registers, |address| {
            Some(u64::from_le_bytes(*copy.get(address.checked_sub(start)? as usize..)?.first_chunk()?))
        })
    }

    pub fn objects(&self) -> Vec<MappedObject> {
        let object =
            |binary: &Binary| MappedObject { name: binary.name(), build_id: binary.file.build_id.clone() };
        self.mapped.iter().map(|(binary, _)| object(binary)).collect()
    }

    /// Unwinds a thread's stack, which `read` gives the words of, and notes what it had just done.
    pub fn place(&mut self, tid: Id, registers: Registers, read: impl Fn(u64) -> Option<u64>) -> Place {
        let locate = |address: u64| {
            self.mapped.iter().find(|(binary, bias)| binary.file.is_code(address.wrapping_sub(*bias)))
        };
        let (stack, functions): (_, Vec<_>) = frames(locate, registers, read).into_iter().unzip();
        let functions = functions.into_iter().flatten().collect();
        let thread = self.threads.entry(tid).or_default();
        let Some(lane) = &thread.lane else {
            return Place { site: self.fold.site(&thread.fold, functions), stack };
        };
        // A site means something only to the fold that it was taken from.
        let mut counts = lane.counts(&self.fold);
        counts.place = Some(Place { site: counts.fold.site(&thread.fold, functions), stack: stack.clone() });
        Place { site: Site::default(), stack }
    }

    pub fn has_fault(&self, signal: i32) -> bool {
        self.faults.iter().any(|(known, _)| *known == signal)
    }

    pub fn note_fault(&mut self, signal: i32, place: Place) {
        self.faults.push((signal, place));
    }

    /// The place that says most about how it ended: the fatal signal, or else the error report.
    pub fn take_place(&mut self, outcome: Outcome) -> Option<Place> {
        let fatal = self.faults.drain(..).find(|(signal, _)| outcome == Outcome::Signal(*signal));
        let (report, reported) = std::mem::replace(&mut self.reported, (Report::Error, None));
        fatal.map(|(_, place)| place).or(reported.filter(|_| outcome.failed() || report == Report::Error))
    }
}

/// A file, and one of its functions.
type Located = (Arc<Binary>, u32);

/// Unwinds a stack, which `read` gives the words of, with the binary and bias that `locate` gives for an address.
pub fn frames<'a>(
    locate: impl Fn(u64) -> Option<&'a (Arc<Binary>, u64)>,
    registers: Registers,
    read: impl Fn(u64) -> Option<u64>,
) -> Vec<(StackFrame, Option<Located>)> {
    let addresses =
        unwind(registers, |address| locate(address).map(|(binary, bias)| (&**binary, *bias)), read);
    let frame = |address: u64| {
        let (binary, bias) = locate(address)?;
        let address = address.wrapping_sub(*bias);
        let index = binary.analysis.function_at(address);
        let function =
            index.map_or_else(|| "??".into(), |index| binary.analysis.functions[index as usize].name());
        Some((
            StackFrame { object: binary.name(), function, address },
            index.map(|index| (binary.clone(), index)),
        ))
    };
    addresses.into_iter().filter_map(frame).collect()
}

impl Thread {
    /// Folds all that is left in its ring, and takes the ring away.
    pub fn take_ring(&mut self, fold: &mut Fold) -> Option<Ring> {
        self.read(fold, u64::MAX);
        let ring = self.ring.take()?;
        if fold.only_counts() {
            ring.take_counts(fold.functions()).for_each(|(function, calls)| fold.add_calls(function, calls));
        }
        Some(ring)
    }

    /// Folds its ring's events up to position `until`, and says how many there were.
    pub fn read(&mut self, fold: &mut Fold, until: u64) -> u64 {
        match self.lane.clone() {
            Some(lane) => self.read_into(&mut lane.counts(fold).fold, until),
            None => self.read_into(fold, until),
        }
    }

    fn read_into(&mut self, fold: &mut Fold, until: u64) -> u64 {
        let Self { fold: thread, ring: Some(ring), result_top, .. } = self else { return 0 };
        let (read, lost) = ring.read(ring.head().min(until), |mut slots| {
            while let [slot, rest @ ..] = &slots[sprint(fold, thread, slots)..] {
                slots = rest;
                match arena::load(slot).decode() {
                    Said::Entry { function, stack, return_address: value } => {
                        fold.feed(thread, Event { meaning: Meaning::Entry, function, stack, value })
                    }
                    Said::Looped { stack } => thread.looped(stack),
                    Said::Event { meaning, function, stack, value } => {
                        let value = if meaning == Meaning::Return { value | *result_top } else { value };
                        fold.feed(thread, Event { meaning, function, stack, value });
                    }
                    Said::Clock { ticks, result_top: top } => {
                        (thread.now, *result_top) = (inline::nanos(ticks), top)
                    }
                    Said::Garbage => fold.lost += 1,
                }
            }
        });
        fold.lost += lost;
        read
    }
}

/// Folds the first of `slots` by the short cut, and says how many.
#[inline(never)]
fn sprint(fold: &mut Fold, thread: &mut fold::Thread, slots: &[arena::Shared]) -> usize {
    let take = |sprint: &mut fold::Sprint, slot: &arena::Shared| match arena::load(slot).decode() {
        Said::Entry { function, stack, return_address } => sprint.enter(function, stack, return_address),
        Said::Looped { stack } => sprint.looped(stack),
        Said::Event { meaning: Meaning::TailCall, function, stack, value } => {
            sprint.tail_call(function, stack, value as u32)
        }
        _ => None,
    };
    // SAFETY: `take` gives the sprint one event.
    unsafe { fold.sprint(thread, slots, take) }
}
