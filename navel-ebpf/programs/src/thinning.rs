//! Which of an attached service's system calls are sent, since a busy one can't pay for them all.
//!
//! A thread's first calls of each kind in a round are all sent. After those, one stands for ever
//! more of its like, so that the sum is never off by more than a few percent.

use aya_ebpf::macros::map;
use aya_ebpf::maps::Array;

use crate::records::Thinning;
use crate::task;

const SLOT_BITS: u32 = 14;
const ROUND_SHIFT: u32 = 44;
const EXACT_CALLS: u32 = 256;
/// A call stands for at most this part of those before it.
const RESOLUTION: u32 = 32;

#[repr(C)]
struct Slot {
    key: u64,
    counted: u32,
    to_skip: u32,
}

#[map]
static THINNING: Array<Thinning> = Array::with_max_entries(1, 0);

#[map]
static SLOTS: Array<Slot> = Array::with_max_entries(1 << SLOT_BITS, 0);

/// A hash of so many bits.
#[inline(always)]
pub fn place(key: u64, bits: u32) -> u32 {
    (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - bits)) as u32
}

#[inline(always)]
pub fn round() -> u64 {
    THINNING.get(0).map_or(0, |thinning| thinning.round.into())
}

#[inline(always)]
pub fn lapses() -> u32 {
    THINNING.get(0).map_or(0, |thinning| thinning.lapses)
}

/// How many calls this start stands for; 0 if another has stood for it.
#[inline(always)]
pub fn start_weight(tid: u32, number: u64) -> u32 {
    let Some(thinning) = THINNING.get(0).filter(|thinning| thinning.round != 0) else { return 1 };
    let weight = weight(tid, number, 0) * thinning.start_scale;
    if let Some(state) = task::state().filter(|_| weight != 0) {
        task::add(&mut state.calls, weight.into());
    }
    weight
}

#[inline(always)]
pub fn failure_weight(tid: u32, number: u64, errno: u64) -> u32 {
    weight(tid, number, errno) * THINNING.get(0).map_or(1, |thinning| thinning.failure_scale.max(1))
}

/// Likewise among the calls of one kind. Each errno is a kind of its own.
#[inline(always)]
fn weight(tid: u32, number: u64, errno: u64) -> u32 {
    let key = round() << ROUND_SHIFT | errno << 32 | (number & 0x3ff) << 22 | u64::from(tid);
    let Some(slot) = SLOTS.get_ptr_mut(place(key, SLOT_BITS)).filter(|_| key >> ROUND_SHIFT != 0) else {
        return 1;
    };
    // SAFETY: an array's entry lives as long as the map.
    let slot = unsafe { &mut *slot };
    if slot.key != key {
        // Losing the slot to another kind costs time for a round, and no accuracy.
        if slot.key >> ROUND_SHIFT == key >> ROUND_SHIFT {
            return 1;
        }
        *slot = Slot { key, counted: 0, to_skip: 0 };
    }
    if slot.to_skip > 0 {
        slot.to_skip -= 1;
        return 0;
    }
    let weight = if slot.counted < EXACT_CALLS { 1 } else { slot.counted / RESOLUTION };
    (slot.counted, slot.to_skip) = (slot.counted + weight, weight - 1);
    weight
}
