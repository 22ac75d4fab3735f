//! The system calls of traced processes, with the strings and buffers that matter.

use core::ffi::c_void;

use aya_ebpf::bindings::pt_regs;
use aya_ebpf::helpers::{bpf_ktime_get_ns, bpf_probe_read_kernel, bpf_probe_read_user, generated};
use aya_ebpf::macros::{map, raw_tracepoint};
use aya_ebpf::maps::{Array, HashMap};
use aya_ebpf::programs::RawTracePointContext;

use crate::capture::{CHUNK_BYTES, FAILURES_ONLY, Memory, Part, SOCKET, Watch};
use crate::records::{Syscall, kind};
use crate::task::{self, Ids, field, offset};
use crate::{origin, ring, thinning};

/// The code segment of a 64-bit thread. Others number their calls differently.
const USER_CS: u64 = 0x33;
/// How many places in the kernel are noted for one call.
const KERNEL_SITES: u64 = 512;
/// Most chunks are small, and take no more of the ring than this.
const SMALL: usize = 256;
const LARGE: usize = CHUNK_BYTES as usize;
const STARTED_BITS: u32 = 12;
/// `exit` and `exit_group`.
const NEVER_RETURN: [u64; 2] = [60, 231];

#[repr(C)]
pub struct InCall {
    /// When the call began; 0 between calls.
    pub since: u64,
    /// 0 if its way through the kernel is not noted; else it counts down to 1.
    pub sites_left: u64,
    pub last_site: u64,
    /// How many calls it stands for.
    weight: u32,
    /// After a further lapse, the end that is seen may be that of a later call.
    lapses: u32,
}

#[map]
pub static THREADS: HashMap<u32, InCall> = HashMap::with_max_entries(8192, 0);

/// How many threads have a start in [`THREADS`], by a hash of where their registers are saved.
#[map]
static STARTED: Array<u64> = Array::with_max_entries(1 << STARTED_BITS, 0);

/// It takes no helper to find, which spares most calls on the machine all further work.
#[inline(always)]
fn started(context: &RawTracePointContext) -> Option<&'static mut u64> {
    let count = STARTED.get_ptr_mut(thinning::place(context.arg(0), STARTED_BITS))?;
    // SAFETY: an array's entry lives as long as the map.
    Some(unsafe { &mut *count })
}

#[inline(always)]
pub fn in_call(ids: Ids) -> Option<&'static mut InCall> {
    // SAFETY: the map is preallocated, and only the thread itself uses its entry.
    THREADS.get_ptr_mut(ids.tid).map(|call| unsafe { &mut *call })
}

#[raw_tracepoint]
pub fn sys_enter(context: RawTracePointContext) -> u32 {
    let Some((ids, watch)) = task::traced() else { return 0 };
    match watch.ration {
        0 => {}
        FAILURES_ONLY => return 0,
        left => watch.ration = left - 1,
    }
    let weight = thinning::start_weight(ids.tid, context.arg(1));
    let Some(started) = started(&context) else { return 0 };
    if weight == 0 || NEVER_RETURN.contains(&context.arg(1)) {
        return 0;
    }
    let descriptor = field(context.arg(0), core::mem::offset_of!(pt_regs, rdi) as u32);
    let sites_left = if watch.follows_into_kernel(context.arg(1), descriptor) { KERNEL_SITES } else { 0 };
    // SAFETY: the helper has no preconditions.
    let since = unsafe { bpf_ktime_get_ns() };
    let call = InCall { since, sites_left, last_site: 0, weight, lapses: thinning::lapses() };
    let is_counted = match in_call(ids) {
        Some(known) => core::mem::replace(known, call).since != 0,
        None if THREADS.insert(ids.tid, call, 0).is_ok() => false,
        None => {
            ring::count_lost();
            return 0;
        }
    };
    task::add(started, (!is_counted).into());
    if let Some(state) = task::state().filter(|_| sites_left != 0) {
        task::add(&mut state.followed, 1);
    }
    0
}

#[raw_tracepoint]
pub fn sys_exit(context: RawTracePointContext) -> u32 {
    let errno = context.arg::<u64>(1).wrapping_neg();
    let failed = (1..4096).contains(&errno);
    let Some(started) = started(&context).filter(|started| failed || **started != 0) else { return 0 };
    let Some((ids, watch)) = task::traced() else { return 0 };
    // A call that was passed over has no start, and nor has the one that a new thread returns from.
    let (mut nanos, mut weights) = (0, [0, 0]);
    if let Some(call) = in_call(ids).filter(|call| call.since != 0) {
        if call.lapses == thinning::lapses() {
            // SAFETY: the helper has no preconditions.
            (nanos, weights[0]) = (unsafe { bpf_ktime_get_ns() } - call.since, call.weight);
        }
        if let Some(state) = task::state().filter(|_| call.sites_left != 0) {
            task::add(&mut state.followed, -1);
        }
        (call.since, call.sites_left) = (0, 0);
        task::add(started, -1);
        origin::conclude(ids);
    }
    // A rare error is counted exactly, however busy its call is.
    if failed && (weights[0] != 0 || thinning::round() != 0) {
        let number = field(context.arg(0), core::mem::offset_of!(pt_regs, orig_rax) as u32);
        weights[1] = thinning::failure_weight(ids.tid, number, errno);
    }
    if weights[0] | weights[1] == 0 { 0 } else { report(&context, ids, watch, nanos, weights) }
}

/// Sends the call that is returning, after its strings and buffers.
#[inline(always)]
pub fn report(
    context: &RawTracePointContext,
    ids: Ids,
    watch: &mut Watch,
    nanos: u64,
    weights: [u32; 2],
) -> u32 {
    // SAFETY: the helper checks the address, and the registers are plain integers.
    let Ok(registers) = (unsafe { bpf_probe_read_kernel(context.arg::<u64>(0) as *const pt_regs) }) else {
        return 0;
    };
    if registers.cs & 0xffff != USER_CS {
        return 0;
    }
    let (number, result) = (registers.orig_rax, context.arg::<u64>(1) as i64);
    let mut args = [registers.rdi, registers.rsi, registers.rdx, registers.r10, registers.r8, registers.r9];
    let with_stack = watch.capture(&mut User(ids), number, &mut args, result, registers.rsp);
    let inline_position =
        if with_stack { User(ids).word(field(task::current(), offset!(task_gs_base))) } else { 0 };
    let mut network = 0;
    if number == SOCKET {
        let namespace = field(field(task::current(), offset!(task_nsproxy)), offset!(nsproxy_net));
        network = field::<u32>(namespace, offset!(net_inode)).into();
    }
    let (instruction, stack, frame) = (registers.rip, registers.rsp, registers.rbp);
    let body =
        Syscall { number, args, result, nanos, instruction, stack, frame, inline_position, network, weights };
    ring::send_value(kind::SYSCALL, ids, 0, body);
    0
}

pub struct User(pub Ids);

impl User {
    /// Sends a chunk of at most `N` bytes, which `read` copies and counts.
    #[inline(always)]
    fn chunk<const N: usize>(&self, part: Part, read: impl FnOnce(*mut c_void) -> Option<u16>) -> bool {
        // What room is left is for the calls themselves.
        if ring::eighths_used() >= 6 {
            ring::count_lost();
            return false;
        }
        ring::send(kind::CHUNK, self.0, part as u32, |body: *mut [u8; N]| read(body.cast()))
    }

    #[inline(always)]
    fn bytes<const N: usize>(&self, part: Part, address: u64, length: u64) -> bool {
        self.chunk::<N>(part, |body| {
            // A mask is a bound that the verifier of Linux 6.1 still sees after the value was spilled.
            // The value is read back from memory, or the compiler would drop the mask.
            let last = length.min(N as u64) - 1;
            // SAFETY: `last` is a local.
            let length = (unsafe { core::ptr::read_volatile(&last) } & (N as u64 - 1)) + 1;
            // SAFETY: `body` has room for `N` bytes, and the helper checks the address.
            let failure =
                unsafe { generated::bpf_probe_read_user(body, length as u32, address as *const c_void) };
            (failure == 0).then_some(length as u16)
        })
    }

    /// Sends a string if it is shorter than `N`, or else `N` bytes of it if it `may_be_cut`.
    #[inline(always)]
    fn string<const N: usize>(&self, part: Part, address: u64, may_be_cut: bool) -> bool {
        self.chunk::<N>(part, |body| {
            // SAFETY: `body` has room for `N` bytes, and the helper checks the address.
            let copied =
                unsafe { generated::bpf_probe_read_user_str(body, N as u32, address as *const c_void) };
            (may_be_cut || copied < N as i64).then_some((copied.max(1) - 1) as u16)
        })
    }
}

impl Memory for User {
    #[inline(always)]
    fn word(&mut self, address: u64) -> u64 {
        // SAFETY: the helper checks the address.
        unsafe { bpf_probe_read_user(address as *const u64) }.unwrap_or(0)
    }

    #[inline(always)]
    fn copy(&mut self, part: Part, address: u64, length: u64) -> bool {
        match length {
            0 => false,
            _ if length <= SMALL as u64 => self.bytes::<SMALL>(part, address, length),
            _ => self.bytes::<LARGE>(part, address, length),
        }
    }

    #[inline(always)]
    fn copy_string(&mut self, part: Part, address: u64) {
        if !self.string::<SMALL>(part, address, false) {
            self.string::<LARGE>(part, address, true);
        }
    }
}
