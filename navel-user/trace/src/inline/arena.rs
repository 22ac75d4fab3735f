//! The memory that a process shares with Navel, and the rings in it.
//!
//! The process can write all of it, so nothing read from it is trusted.

use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
use std::fs::File;
use std::io;
use std::num::NonZeroUsize;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use navel_stubs::ring::{
    ARENA_BYTES, COUNTERS_AT, NO_LIMIT, PAGE, RING_BYTES, RINGS, SLOT_BYTES, SLOTS, Slot, field,
};
use nix::fcntl::{FcntlArg, SealFlag, fcntl};
use nix::sys::mman::{MapFlags, ProtFlags, mmap, mmap_anonymous, munmap};

use super::lifeline;

/// A word of the first page that stays zero.
const CUT_LIFELINE: u64 = 8;
/// The ring that all threads share once the others are taken. Nobody reads it.
const SINK: usize = 0;
/// How many events are read before the thread is told that it has more room.
const BATCH: u64 = 4096;
/// How many bytes ahead a ring is fetched from the other processor's cache.
const AHEAD: usize = 1024;

pub struct Arena {
    /// A private page for the lifeline, and then the shared memory.
    mapping: NonNull<AtomicU64>,
    /// Where the process has it.
    address: u64,
    free: Mutex<Vec<usize>>,
}

// SAFETY: the mapping is only ever used through atomics.
unsafe impl Send for Arena {}
// SAFETY: as above.
unsafe impl Sync for Arena {}

impl Arena {
    /// Takes over the empty memory file that the process has mapped at `address`.
    pub fn adopt(path: &Path, address: u64) -> io::Result<Arc<Self>> {
        // The process names the descriptor, which may lead to a file or a device that only Navel could write.
        let handle = File::options().read(true).custom_flags(libc::O_PATH).open(path)?;
        let found = handle.metadata()?;
        if !found.is_file() || found.nlink() != 0 || found.len() != 0 {
            return Err(io::Error::other("its descriptor is not that of an empty memory file"));
        }
        let file =
            &File::options().read(true).write(true).open(format!("/proc/self/fd/{}", handle.as_raw_fd()))?;
        // A file that shrank would kill Navel with SIGBUS. Only a memory file takes a seal.
        fcntl(file, FcntlArg::F_ADD_SEALS(SealFlag::F_SEAL_SHRINK))?;
        file.set_len(ARENA_BYTES as u64)?;
        let size = |bytes| NonZeroUsize::new(bytes).expect("the size is a constant");
        let protection = ProtFlags::PROT_READ | ProtFlags::PROT_WRITE;
        // SAFETY: a new mapping at an address of the kernel's choice.
        let whole = unsafe {
            mmap_anonymous(None, size(PAGE + ARENA_BYTES), ProtFlags::PROT_NONE, MapFlags::MAP_PRIVATE)
        }?;
        let arena =
            Self { mapping: whole.cast(), address, free: Mutex::new((SINK + 1..RINGS).rev().collect()) };
        // SAFETY: both lie within that mapping, which nothing uses yet.
        unsafe {
            nix::sys::mman::mprotect(whole, PAGE, protection)?;
            mmap(
                NonZeroUsize::new(whole.addr().get() + PAGE),
                size(ARENA_BYTES),
                protection,
                MapFlags::MAP_SHARED | MapFlags::MAP_FIXED,
                file,
                0,
            )?;
            lifeline::tie(arena.mapping)?;
        }
        arena.cut_off(SINK);
        Ok(Arc::new(arena))
    }

    /// The words of one ring.
    fn words(&self, ring: usize) -> &[AtomicU64; RING_BYTES / 8] {
        assert!(ring < RINGS);
        // SAFETY: the ring lies within the mapping, which lives as long as `self`.
        unsafe { self.mapping.byte_add(2 * PAGE + ring * RING_BYTES).cast().as_ref() }
    }

    fn field(&self, ring: usize, field: usize) -> &AtomicU64 {
        &self.words(ring)[field / 8]
    }

    fn address_of(&self, ring: usize) -> u64 {
        self.address + (PAGE + ring * RING_BYTES) as u64
    }

    /// What a thread that can't have a ring gets for its GS base.
    pub fn sink(&self) -> u64 {
        self.address_of(SINK)
    }

    /// Makes sure that a ring's thread never waits again.
    fn cut_off(&self, ring: usize) {
        self.field(ring, field::LIFELINE).store(self.address + CUT_LIFELINE, Ordering::Release);
        self.field(ring, field::MINUS_LIMIT).store(NO_LIMIT, Ordering::Release);
    }

    pub fn ring(self: &Arc<Self>) -> Option<Ring> {
        let index = self.free.lock().ok()?.pop()?;
        for (field, value) in [
            (field::HEAD, 0),
            (field::LOOPED, 0),
            (field::ASKING, 0),
            (field::MAY_YIELD, 0),
            (field::SUMMONS, 0),
            (field::MINUS_LIMIT, SLOTS.wrapping_neg()),
            (field::LIFELINE, self.address),
        ] {
            self.field(index, field).store(value, Ordering::Release);
        }
        Some(Ring { door: Door { arena: self.clone(), index }, tail: 0, reusable: true })
    }
}

impl Drop for Arena {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and nothing refers to it once it is untied.
        unsafe {
            lifeline::untie(self.mapping);
            _ = munmap(self.mapping.cast(), PAGE + ARENA_BYTES);
        }
    }
}

/// The part of a ring through which its thread asks for libraries to be patched, and is asked to wait.
#[derive(Clone)]
pub struct Door {
    arena: Arc<Arena>,
    index: usize,
}

impl Door {
    /// Whether the thread has begun to wait since this was last true.
    pub fn is_knocked(&self) -> bool {
        let asking = self.arena.field(self.index, field::ASKING);
        asking.load(Ordering::Relaxed) == 1
            && asking.compare_exchange(1, 2, Ordering::AcqRel, Ordering::Relaxed).is_ok()
    }

    pub fn answer(&self) {
        self.arena.field(self.index, field::ASKING).store(0, Ordering::Release);
    }

    /// Makes the thread wait in a stub at its next event. False if it is summoned already.
    pub fn summon(&self) -> bool {
        static SUMMONSES: AtomicU64 = AtomicU64::new(1);
        let summons = self.arena.field(self.index, field::SUMMONS);
        summons.load(Ordering::Relaxed) == 0
            && summons.swap(SUMMONSES.fetch_add(1, Ordering::Relaxed), Ordering::Release) == 0
    }

    /// Whether the thread waits in a stub, as it will until it is dismissed.
    pub fn has_come(&self) -> bool {
        let [summons, answer] = [field::SUMMONS, field::SUMMONED_BY]
            .map(|field| self.arena.field(self.index, field).load(Ordering::Acquire));
        summons != 0 && answer == summons
    }

    pub fn dismiss(&self) {
        self.arena.field(self.index, field::SUMMONS).store(0, Ordering::Release);
    }

    /// Says whether the thread may make system calls while it waits.
    pub fn allow_yield(&self, allowed: bool) {
        self.arena.field(self.index, field::MAY_YIELD).store(allowed.into(), Ordering::Release);
    }
}

/// A slot in a ring.
pub type Shared = [AtomicU64; SLOT_BYTES / 8];

/// Reads a slot, and starts fetching those that follow.
#[inline(always)]
pub fn load(slot: &Shared) -> Slot {
    // SAFETY: a prefetch reads nothing, whatever the address.
    unsafe { _mm_prefetch(slot.as_ptr().cast::<i8>().wrapping_add(AHEAD), _MM_HINT_T0) };
    Slot(slot.each_ref().map(|half| half.load(Ordering::Relaxed)))
}

/// One thread's events.
pub struct Ring {
    pub door: Door,
    tail: u64,
    reusable: bool,
}

impl Ring {
    /// What its thread gets for its GS base.
    pub fn address(&self) -> u64 {
        self.door.arena.address_of(self.door.index)
    }

    /// How many events the thread has written.
    pub fn head(&self) -> u64 {
        self.door.arena.field(self.door.index, field::HEAD).load(Ordering::Acquire)
    }

    /// Hands `handle` the events up to `head`, in batches. Returns how many it read, and how many were overwritten.
    pub fn read(&mut self, head: u64, mut handle: impl FnMut(&[Shared])) -> (u64, u64) {
        let words = self.door.arena.words(self.door.index);
        let (slots, _) = words[PAGE / 8..COUNTERS_AT / 8].as_chunks();
        let waiting = head.saturating_sub(self.tail);
        let lost = if waiting > SLOTS { waiting } else { 0 };
        let make_room = |tail: u64| {
            words[field::MINUS_LIMIT / 8].store(tail.wrapping_add(SLOTS).wrapping_neg(), Ordering::Release)
        };
        if lost > 0 {
            self.tail = head;
            make_room(head);
        }
        while self.tail < head {
            let length = (head - self.tail).min(BATCH - self.tail % BATCH);
            handle(&slots[(self.tail % SLOTS) as usize..][..length as usize]);
            self.tail += length;
            make_room(self.tail);
        }
        (waiting - lost, lost)
    }

    /// Takes the counts of the first `functions` functions, and leaves zeroes.
    pub fn take_counts(&self, functions: usize) -> impl Iterator<Item = (u32, u64)> {
        let counters = &self.door.arena.words(self.door.index)[COUNTERS_AT / 8..];
        let used =
            (0..).zip(counters).take(functions).filter(|(_, counter)| counter.load(Ordering::Relaxed) != 0);
        used.map(|(function, counter)| (function, counter.swap(0, Ordering::Relaxed)))
    }

    /// Gives the ring up while its thread runs on.
    pub fn abandon(mut self) {
        self.reusable = false;
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        let Door { arena, index } = &self.door;
        arena.cut_off(*index);
        if let (true, Ok(mut free)) = (self.reusable, arena.free.lock()) {
            free.push(*index);
        }
    }
}

#[test]
fn a_file_on_disk_is_refused_and_left_as_it_was() {
    let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    for contents in ["", "kept"] {
        std::fs::write(&path, contents).unwrap();
        assert!(Arena::adopt(&path, 0).is_err());
        assert_eq!(path.metadata().unwrap().len(), contents.len() as u64);
    }
}
