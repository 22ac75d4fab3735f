//! The inline engine: patches jumps into a process's memory, and never into a file.

pub mod arena;
mod lifeline;
pub mod retirement;

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use navel_binary::Binary;
use navel_profile::fold::{Module, Retired};
use navel_stubs::ring::PAGE;
use navel_stubs::{BOOT_BYTES, Boot, Edit, FAR_BYTES, Image};

use crate::maps::Mapping;
use crate::{Id, snapshot};
use arena::Arena;

/// How far a patch can jump, with a margin.
const REACH: u64 = (1 << 31) - (1 << 20);
/// Where the stubs of a program linked for a fixed address end: clear of its heap, and of a sanitizer's shadow.
const FIXED_STUBS_END: u64 = 0x7f00_0000;

/// Why a process that has just started `executable` can't be entered.
pub fn hazard(pid: Id, executable: &Binary) -> Option<String> {
    static OWN_FILTERS: LazyLock<Option<String>> =
        LazyLock::new(|| seccomp_filters(std::process::id() as Id));
    let limited = |resource| {
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: it only writes `limit`.
        unsafe {
            libc::prlimit(pid, resource, std::ptr::null(), &raw mut limit) == 0
                && limit.rlim_cur != libc::RLIM_INFINITY
        }
    };
    let reason = if executable.analysis.is_go {
        "it is a Go program"
    } else if limited(libc::RLIMIT_AS) {
        "its address space is limited"
    } else if seccomp_filters(pid) != *OWN_FILTERS {
        "it starts under a seccomp filter"
    } else if std::fs::read(format!("/proc/{pid}/environ")).is_ok_and(|environment| {
        let mut settings = environment
            .split(|byte| *byte == 0)
            .filter_map(|setting| setting.strip_prefix(b"GLIBC_TUNABLES="));
        settings.any(|tunables| String::from_utf8_lossy(tunables).contains("SHSTK"))
    }) {
        "it asks for a shadow stack"
    } else {
        return executable.analysis.inline_hazard.clone();
    };
    Some(reason.into())
}

fn seccomp_filters(pid: Id) -> Option<String> {
    let status = snapshot::text(pid, "status").ok()?;
    Some(status.lines().filter(|line| line.starts_with("Seccomp")).collect())
}

pub fn memory(tid: Id) -> io::Result<File> {
    File::options().read(true).write(true).open(format!("/proc/{tid}/mem"))
}

/// A process that is running the boot code.
pub struct Booting {
    memory: File,
    pub code: Range<u64>,
    near: Range<u64>,
}

impl Booting {
    /// Writes the boot code into the unused end of some executable page. The caller sends the process there.
    pub fn prepare(
        pid: Id,
        mappings: &[Mapping],
        executable: &Binary,
        bias: u64,
        stub_bytes: u64,
        entry: u64,
    ) -> io::Result<Self> {
        let memory = memory(pid)?;
        let is_unused = |start: &u64| {
            let mut bytes = [1; BOOT_BYTES + 16];
            memory.read_exact_at(&mut bytes, start - 16).is_ok() && bytes.iter().all(|byte| *byte == 0)
        };
        let ends = mappings.iter().rev().map(|mapping| mapping.end - BOOT_BYTES as u64);
        let start = ends.filter(|start| !executable.file.is_code(start.wrapping_sub(bias))).find(is_unused);
        let start = start.ok_or_else(|| io::Error::other("no room for the boot code"))?;
        let lowest =
            executable.file.loads.iter().map(|load| load.address.wrapping_add(bias)).min().unwrap_or(0);
        let end = if executable.file.fixed {
            FIXED_STUBS_END
        } else {
            (lowest & !(PAGE as u64 - 1)).saturating_sub(1 << 21)
        };
        let near = end.saturating_sub(stub_bytes.next_multiple_of(PAGE as u64))..end;
        memory.write_all_at(&Boot { near: near.clone(), entry }.code(), start)?;
        Ok(Self { memory, code: start..start + BOOT_BYTES as u64, near })
    }

    /// Takes what the boot code has made: its two stub areas, the arena's descriptor and the arena's address.
    pub fn finish(self, pid: Id, [near, far, descriptor, arena]: [u64; 4]) -> io::Result<Patched> {
        let checked = |returned: u64| {
            if (returned as i64) < 0 {
                Err(io::Error::from_raw_os_error(-(returned as i32)))
            } else {
                Ok(returned)
            }
        };
        let file = snapshot::folder(pid).join(format!("fd/{}", checked(descriptor)?));
        let arena = Arena::adopt(&file, checked(arena)?)?;
        let areas = [
            (near == self.near.start).then_some(self.near),
            checked(far).ok().map(|far| far..far + FAR_BYTES),
        ];
        Ok(Patched {
            memory: Some(self.memory),
            arena,
            boot: self.code,
            free: areas.into_iter().flatten().collect(),
            images: Vec::new(),
            detours: Vec::new(),
            keeps_detours: false,
        })
    }
}

#[derive(Clone)]
struct Placed {
    image: Arc<Image>,
    module: Module,
    base: u64,
    first: u32,
}

/// What is patched into one process.
pub struct Patched {
    /// Opened when it is first needed, which for most forks is never.
    memory: Option<File>,
    pub arena: Arc<Arena>,
    pub boot: Range<u64>,
    /// What is left of each stub area.
    free: Vec<Range<u64>>,
    images: Vec<Placed>,
    /// The probes that are switched off, but still jumped to.
    detours: Vec<Retired>,
    /// Whether they must stay so, because something may run or resume the code unseen.
    pub keeps_detours: bool,
}

impl Patched {
    pub fn fork(&self) -> Self {
        Self {
            memory: None,
            arena: self.arena.clone(),
            boot: self.boot.clone(),
            free: self.free.clone(),
            images: self.images.clone(),
            detours: self.detours.clone(),
            keeps_detours: self.keeps_detours,
        }
    }

    fn memory(&mut self, tid: Id) -> io::Result<&File> {
        let memory = self.memory.take().map_or_else(|| memory(tid), Ok)?;
        Ok(self.memory.insert(memory))
    }

    /// Puts an image's stubs into the process, and then its patches. Returns where the stubs are.
    pub fn place(
        &mut self,
        tid: Id,
        module: &Module,
        image: &Arc<Image>,
        first: u32,
    ) -> Result<Range<u64>, &'static str> {
        let binary = &module.binary;
        if binary.analysis.text_relocations || binary.analysis.is_go {
            return Err("its file can't be patched");
        }
        let bounds = binary.file.loads.iter().flat_map(|load| [load.address, load.address + load.size]);
        let in_reach = |area: &Range<u64>| {
            bounds
                .clone()
                .all(|address| address.wrapping_add(module.bias).abs_diff(area.start) + image.size() < REACH)
        };
        let area = self
            .free
            .iter_mut()
            .find(|area| area.start + image.size() <= area.end && in_reach(area))
            .ok_or("no room for stubs nearby")?;
        let base = area.start;
        area.start += image.size().next_multiple_of(64);
        let is_first = self
            .images
            .iter()
            .all(|placed| placed.module.bias != module.bias || placed.module.binary.key != binary.key);
        self.images.push(Placed { image: image.clone(), module: module.clone(), base, first });
        let written = self.memory(tid).and_then(|memory| {
            memory.write_all_at(&image.code(base, module.bias, first), base)?;
            let write =
                |address: u64, bytes: &[u8]| memory.write_all_at(bytes, address.wrapping_add(module.bias));
            image.patch(binary, base.wrapping_sub(module.bias), is_first, write)
        });
        written.map(|()| base..base + image.size()).map_err(|_| "its memory can't be written")
    }

    /// Forgets the image whose functions are numbered from `first`, since its file is no longer mapped.
    pub fn forget(&mut self, first: u32) {
        if let Some(gone) = self.images.extract_if(.., |placed| placed.first == first).last() {
            // A plug-in that is loaded over and over gets the same room each time.
            let end = gone.base + gone.image.size().next_multiple_of(64);
            self.free.iter_mut().filter(|area| area.start == end).for_each(|area| area.start = gone.base);
        }
    }

    /// Puts the code back as it was. Every thread must be stopped.
    pub fn restore(&mut self, tid: Id) -> io::Result<()> {
        let images = std::mem::take(&mut self.images);
        let memory = self.memory(tid)?;
        images.iter().try_for_each(|Placed { image, module, .. }| {
            let write =
                |edit: Edit| memory.write_all_at(edit.bytes(), edit.address.wrapping_add(module.bias));
            image.unpatching(&module.binary).try_for_each(write)
        })
    }

    fn image_at(&self, address: u64) -> Option<(&Placed, u64)> {
        self.images
            .iter()
            .map(|placed| (placed, address.wrapping_sub(placed.base)))
            .find(|(placed, offset)| *offset < placed.image.size())
    }

    /// Where a thread at `address` must start again, if a signal has caught it writing an event.
    pub fn restart(&self, address: u64) -> Option<u64> {
        let (placed, offset) = self.image_at(address)?;
        Some(placed.base + placed.image.restart(offset)?)
    }

    /// Takes out the instruction at `address` if it reads the clock, which strict seccomp forbids.
    pub fn stop_clock(&self, tid: Id, address: u64) -> bool {
        let bytes = self.image_at(address).and_then(|(placed, offset)| placed.image.without_clock(offset));
        bytes.is_some_and(|bytes| memory(tid).and_then(|memory| memory.write_all_at(&bytes, address)).is_ok())
    }

    /// Where the instruction at `address` was moved from, and whether a thread can go on from there.
    pub fn origin(&self, address: u64) -> Option<(u64, bool)> {
        let (placed, offset) = self.image_at(address)?;
        placed
            .image
            .origin(offset)
            .map(|(origin, resumable)| (origin.wrapping_add(placed.module.bias), resumable))
    }
}

/// Converts the processor's time-stamp counter, which stubs read, to nanoseconds.
pub fn nanos(ticks: u64) -> u64 {
    static NANOS_PER_TICK: LazyLock<f64> = LazyLock::new(|| {
        // SAFETY: every x86-64 processor has the counter.
        let read = || unsafe { std::arch::x86_64::_rdtsc() };
        // Of a few tries, the one that was not preempted between the two clocks.
        let sample = || {
            (0..5)
                .map(|_| (read(), Instant::now(), read()))
                .min_by_key(|(before, _, after)| after.wrapping_sub(*before))
        };
        let first = sample();
        std::thread::sleep(Duration::from_millis(2));
        first.zip(sample()).map_or(1.0, |(first, last)| {
            (last.1 - first.1).as_nanos() as f64 / last.0.wrapping_sub(first.0) as f64
        })
    });
    (ticks as f64 * *NANOS_PER_TICK) as u64
}
