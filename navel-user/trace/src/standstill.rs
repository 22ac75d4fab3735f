//! A look at where a live process's threads are, with no probes.
//!
//! A sleeping thread is not disturbed, since the kernel shows its stack pointer and its address.
//! A busy one is stopped for the moment that it takes to copy its stack.

use std::cell::{OnceCell, RefCell};
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use navel_binary::{Binary, Registers};
use navel_scene::{StackFrame, Standing, Sysno};
use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::unistd::Pid;
use procfs::FromRead;
use procfs::process::{Process, Stat};
use rustc_hash::FxHashMap;

use crate::catalogue::Catalogue;
use crate::launch::ptrace;
use crate::maps::{self, Mapping};
use crate::process::frames;
use crate::{During, Error, Id, Options, Target, snapshot};

const LOOK: Duration = Duration::from_millis(250);
const SAMPLES: usize = 5;
const BETWEEN_SAMPLES: Duration = Duration::from_millis(3);
/// After this long, the threads that are still running go without stacks.
const SAMPLING: Duration = Duration::from_secs(2);
const STACK_BYTES: usize = 256 << 10;

/// The threads of a process and of its descendants.
pub fn standings(pid: Id, options: &Options) -> Result<Vec<Standing>, Error> {
    let catalogue = RefCell::new(Catalogue::new(options)?);
    let processes = Target::Pid(pid).processes()?;
    fs::read(snapshot::folder(pid).join("syscall"))
        .during("reading the process, which takes root or its owner's right to trace it,")?;
    let before: Vec<_> =
        processes.iter().flat_map(|(pid, _)| threads_of(*pid)).filter_map(Tally::of).collect();
    std::thread::sleep(LOOK);
    let mut clocks = Clocks::default();
    let mut standings: Vec<_> = before.iter().filter_map(|before| before.standing(&mut clocks)).collect();
    // The stacks come last, since a binary that is new to Navel can take seconds.
    let mut patience = SAMPLING;
    for threads in standings.chunk_by_mut(|one, next| one.pid == next.pid) {
        let Some(memory) = Memory::of(threads[0].tid, &catalogue) else { continue };
        threads.iter_mut().for_each(|thread| thread.stack = memory.stack(thread, &mut patience));
    }
    Ok(standings)
}

/// A process's ID with that of one of its threads.
type Thread = (Id, Id);

fn threads_of(pid: Id) -> impl Iterator<Item = Thread> {
    let entries = fs::read_dir(snapshot::folder(pid).join("task")).into_iter().flatten().flatten();
    entries.filter_map(move |entry| Some((pid, entry.file_name().to_str()?.parse().ok()?)))
}

/// The path has both IDs, so that a thread's can't have passed to another process.
fn read((pid, tid): Thread, file: &str) -> Option<String> {
    snapshot::text(pid, &format!("task/{tid}/{file}")).ok()
}

/// The last word of the line that starts with `key`.
fn value<T: std::str::FromStr>(text: &str, key: &str) -> Option<T> {
    text.lines().find(|line| line.starts_with(key))?.split_whitespace().next_back()?.parse().ok()
}

/// What the scheduler has counted of a thread so far.
struct Tally {
    thread: Thread,
    inner_id: Id,
    time: Instant,
    sleeps: u64,
    /// In nanoseconds: on a processor, and in the queue for one.
    spent: [u64; 2],
}

impl Tally {
    fn of(thread: Thread) -> Option<Self> {
        let (status, times) = (read(thread, "status")?, read(thread, "schedstat").unwrap_or_default());
        let mut times = times.split_whitespace().filter_map(|time| time.parse().ok());
        Some(Self {
            thread,
            inner_id: value(&status, "NSpid:").unwrap_or(thread.1),
            time: Instant::now(),
            sleeps: value(&status, "voluntary_ctxt_switches:")?,
            spent: std::array::from_fn(|_| times.next().unwrap_or(0)),
        })
    }

    /// How the thread has fared since, and where it is now.
    fn standing(&self, clocks: &mut Clocks) -> Option<Standing> {
        let stat = Stat::from_read(read(self.thread, "stat")?.as_bytes()).ok()?;
        let (now, place) = (Self::of(self.thread).filter(|_| stat.state != 'Z')?, Place::of(self.thread));
        let (look, sleeps) = (now.time - self.time, now.sleeps.saturating_sub(self.sleeps));
        let share = |at: usize| now.spent[at].saturating_sub(self.spent[at]) as f64 / look.as_nanos() as f64;
        let at_least = if sleeps == 0 { look } else { Duration::ZERO };
        let idle_for = (stat.state != 'R').then(|| clocks.idle_for(self.thread, &stat).unwrap_or(at_least));
        Some(Standing {
            pid: self.thread.0,
            tid: self.thread.1,
            inner_id: self.inner_id,
            name: stat.comm,
            state: stat.state,
            call: place.and_then(|place| place.call),
            channel: read(self.thread, "wchan").filter(|channel| channel != "0"),
            sleeps,
            running: share(0).min(1.0),
            queued: share(1).min(1.0),
            idle_for: idle_for.unwrap_or_default(),
            stack: Vec::new(),
        })
    }
}

/// Where a thread sleeps.
#[derive(Clone, Copy, PartialEq)]
struct Place {
    call: Option<(Sysno, [u64; 6])>,
    stack: u64,
    instruction: u64,
}

impl Place {
    fn of(thread: Thread) -> Option<Self> {
        // The call's number, its arguments if there is a call, the stack pointer and the address; or "running".
        let line = read(thread, "syscall")?;
        let mut words = line.split_whitespace();
        let number = words.next()?.parse().ok().and_then(Sysno::new);
        let values: Vec<u64> =
            words.filter_map(|word| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok()).collect();
        let &[stack, instruction] = values.last_chunk()?;
        Some(Self { call: number.zip(values.first_chunk().copied()), stack, instruction })
    }
}

/// The scheduler notes when a thread last ran by the clock of its processor. This has a reading of each.
#[derive(Default)]
struct Clocks(FxHashMap<i32, Option<(f64, Instant)>>);

impl Clocks {
    fn idle_for(&mut self, thread: Thread, stat: &Stat) -> Option<Duration> {
        let processor = stat.processor?;
        let (reading, taken) = (*self.0.entry(processor).or_insert_with(|| Self::visit(processor)))?;
        Duration::try_from_secs_f64((reading + taken.elapsed().as_secs_f64() - last_ran(thread)?).max(0.0))
            .ok()
    }

    /// Navel goes there, and reads when it last ran itself.
    fn visit(processor: i32) -> Option<(f64, Instant)> {
        let (myself, mut there) = (Pid::from_raw(0), CpuSet::new());
        let allowed = sched_getaffinity(myself).ok()?;
        there.set(usize::try_from(processor).ok()?).and_then(|()| sched_setaffinity(myself, &there)).ok()?;
        std::thread::yield_now();
        let reading = last_ran((Pid::this().as_raw(), nix::unistd::gettid().as_raw()));
        let taken = Instant::now();
        sched_setaffinity(myself, &allowed).ok()?;
        Some((reading?, taken))
    }
}

/// In seconds.
fn last_ran(thread: Thread) -> Option<f64> {
    value::<f64>(&read(thread, "sched")?, "se.exec_start").map(|milliseconds| milliseconds / 1e3)
}

/// A binary and its bias, once a stack has led into it.
type Loaded = OnceCell<Option<(Arc<Binary>, u64)>>;

/// A process's memory.
struct Memory<'a> {
    tid: Id,
    file: File,
    code: Vec<(Mapping, Loaded)>,
    catalogue: &'a RefCell<Catalogue>,
}

impl<'a> Memory<'a> {
    fn of(tid: Id, catalogue: &'a RefCell<Catalogue>) -> Option<Self> {
        let code =
            maps::executable(tid).ok()?.into_iter().map(|mapping| (mapping, OnceCell::new())).collect();
        Some(Self { tid, file: File::open(snapshot::folder(tid).join("mem")).ok()?, code, catalogue })
    }

    fn stack(&self, thread: &Standing, patience: &mut Duration) -> Vec<StackFrame> {
        let ids = (thread.pid, thread.tid);
        // Any other could be caught in a call that a stop would break off.
        if thread.is_busy() {
            let samples = (0..SAMPLES).filter_map(|_| spending(patience, || self.sample(thread.tid))?);
            let samples: Vec<_> = samples.collect();
            return samples
                .iter()
                .map(|sample| self.unwind_copy(sample))
                .reduce(common_callers)
                .unwrap_or_default();
        }
        for _ in 0..SAMPLES {
            if let Some(place @ Place { stack, instruction, .. }) = Place::of(ids) {
                let found = self.unwind(Registers { instruction, stack, frame: 0 }, |address| {
                    let mut word = [0; 8];
                    self.file.read_exact_at(&mut word, address).ok().map(|()| u64::from_le_bytes(word))
                });
                if Place::of(ids) == Some(place) {
                    return found;
                }
            } else if spending(patience, || std::thread::sleep(BETWEEN_SAMPLES)).is_none() {
                break;
            }
        }
        Vec::new()
    }

    fn sample(&self, tid: Id) -> Option<(Registers, Vec<u8>)> {
        let mut copy = vec![0; STACK_BYTES];
        let (registers, length) = ptrace::while_stopped(tid, |registers| {
            (registers, self.file.read_at(&mut copy, registers.stack))
        })?;
        copy.truncate(length.ok()?);
        std::thread::sleep(BETWEEN_SAMPLES);
        Some((registers, copy))
    }

    fn unwind_copy(&self, (registers, copy): &(Registers, Vec<u8>)) -> Vec<StackFrame> {
        if self.is_generated(registers.instruction) {
            return vec![StackFrame {
                object: "no file".into(),
                function: "generated code".into(),
                address: 0,
            }];
        }
        self.unwind(*registers, |address| {
            Some(u64::from_le_bytes(
                *copy.get(address.checked_sub(registers.stack)? as usize..)?.first_chunk()?,
            ))
        })
    }

    fn unwind(&self, registers: Registers, read: impl Fn(u64) -> Option<u64>) -> Vec<StackFrame> {
        frames(|address| self.locate(address), registers, read).into_iter().map(|(frame, _)| frame).collect()
    }

    fn code_at(&self, address: u64) -> Option<&(Mapping, Loaded)> {
        self.code.iter().find(|(mapping, _)| (mapping.start..mapping.end).contains(&address))
    }

    /// Whether a JIT has written the code at `address`.
    fn is_generated(&self, address: u64) -> bool {
        let vdso = || Process::new(self.tid).ok()?.auxv().ok()?.remove(&libc::AT_SYSINFO_EHDR);
        self.code_at(address).is_none_or(|(mapping, _)| mapping.inode == 0 && Some(mapping.start) != vdso())
    }

    fn locate(&self, address: u64) -> Option<&(Arc<Binary>, u64)> {
        let (mapping, loaded) = self.code_at(address)?;
        let load = || {
            let binary =
                self.catalogue.borrow_mut().binary(&mapping.open(self.tid).ok()?, &mapping.path).ok()?;
            // A JIT may have split the mapping, and only the first piece tells the bias.
            let pieces = self.code.iter().filter(|(piece, _)| piece.inode == mapping.inode);
            let mut biases = pieces.filter_map(|(piece, _)| piece.bias(&binary));
            let bias = biases.find(|bias| binary.file.is_code(address.wrapping_sub(*bias)))?;
            Some((binary, bias))
        };
        loaded.get_or_init(load).as_ref()
    }
}

/// Does `work` if any `patience` is left, and takes its time off that.
fn spending<T>(patience: &mut Duration, work: impl FnOnce() -> T) -> Option<T> {
    let start = Instant::now();
    let result = (!patience.is_zero()).then(work);
    *patience = patience.saturating_sub(start.elapsed());
    result
}

fn common_callers(mut one: Vec<StackFrame>, other: Vec<StackFrame>) -> Vec<StackFrame> {
    let pairs = one.iter().rev().zip(other.iter().rev());
    let common = pairs.take_while(|(one, other)| one.function == other.function).count();
    one.split_off(one.len() - common)
}
