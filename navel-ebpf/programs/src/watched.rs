//! What the monitor needs: the start of a watched program, its failing calls, and its faults.

use core::mem::offset_of;

use aya_ebpf::bindings::pt_regs;
use aya_ebpf::helpers::{bpf_get_current_task_btf, bpf_ktime_get_ns, bpf_task_pt_regs};
use aya_ebpf::macros::{map, raw_tracepoint};
use aya_ebpf::maps::{Array, HashMap};
use aya_ebpf::programs::RawTracePointContext;

use crate::capture::{DUP, FAILURES_ONLY, WRITE, WRITEV, Watch};
use crate::records::{Fault, gate, kind};
use crate::syscalls::{self, User};
use crate::task::{self, Ids, field};
use crate::{probe, ring};

/// The processes that wait, at their first instruction, for the monitor to take them up.
#[map]
static STARTING: HashMap<u32, u8> = HashMap::with_max_entries(1024, 0);

/// See [`gate`].
#[map]
static GATE: Array<u64> = Array::with_max_entries(3, 0);

/// How many calls a second are sent of a process that has used up its ration.
const CALLS_PER_SECOND: u64 = 1000;
/// Some runtimes handle faults by the thousand.
const FAULTS_PER_SECOND: u64 = 8;
/// One bit for each of SIGQUIT to SIGFPE, SIGSEGV and SIGSYS.
const FAULTS: u64 = 0b11_1111 << 3 | 1 << 11 | 1 << 31;

#[inline(always)]
fn now() -> u64 {
    // SAFETY: the helper has no preconditions.
    unsafe { bpf_ktime_get_ns() }
}

#[inline(always)]
fn gate(entry: u32) -> Option<&'static mut u64> {
    // SAFETY: an array's entry lives as long as the map.
    GATE.get_ptr_mut(entry).map(|value| unsafe { &mut *value })
}

/// Has a watched program wait until the monitor has looked at it.
#[inline(always)]
pub fn start(ids: Ids, stack: u64) {
    let (Some(patience), Some(missed)) = (gate(gate::PATIENCE), gate(gate::MISSED)) else { return };
    // The monitor can't see a process outside its PID namespace.
    if ids.pid == 0 {
        return;
    }
    let until = now() + *patience;
    if *patience == 0 || STARTING.insert(ids.pid, 1, 0).is_err() {
        return task::add(missed, 1);
    }
    ring::send_value(kind::START, ids, 0, ());
    ring::wake();
    probe::wait(ids.pid, stack, until);
    // No other process waits for a monitor that has kept this one waiting, until it is back.
    if STARTING.remove(ids.pid).is_ok() {
        *patience = 0;
    }
}

#[inline(always)]
pub fn may_start(pid: u32, until: u64) -> bool {
    STARTING.get_ptr(pid).is_none() || now() > until
}

/// Starts the counts of what the process has sent afresh, once a second.
#[inline(always)]
fn this_second(ids: Ids, watch: &mut Watch) -> &mut Watch {
    let second = now() >> 30;
    if watch.second != second {
        if watch.failures > CALLS_PER_SECOND {
            ring::send_value(kind::SKIPPED, ids, (watch.failures - CALLS_PER_SECOND) as u32, ());
        }
        (watch.second, watch.failures, watch.faults) = (second, 0, 0);
    }
    watch
}

/// On `sys_exit`. It runs for every call on the machine, so it first rules out what it can without a look-up.
#[raw_tracepoint]
pub fn failing_call(context: RawTracePointContext) -> u32 {
    let (registers, result) = (context.arg::<u64>(0), context.arg::<u64>(1) as i64);
    let register = |at: usize| field::<u64>(registers, at as u32);
    let Some(error_copy) = gate(gate::ERROR_COPY) else { return 0 };
    let mut copy = 0;
    let matters = match result {
        1.. if matches!(register(offset_of!(pt_regs, orig_rax)), WRITE | WRITEV | DUP) => {
            let descriptor = register(offset_of!(pt_regs, rdi)) & 0xffff_ffff;
            copy = if descriptor > 2 && descriptor == *error_copy { descriptor } else { 0 };
            descriptor == 2 || copy != 0
        }
        // No error, or one that is part of waiting: EINTR, EAGAIN, and the kernel's own for a restart.
        0.. | -4 | -11 | ..=-512 => false,
        _ => true,
    };
    if matters
        && let Some((ids, watch)) = task::traced()
        && watch.ration == FAILURES_ONLY
        && (copy == 0 || copy == watch.error_copy.into())
    {
        this_second(ids, watch).failures += 1;
        if watch.failures <= CALLS_PER_SECOND {
            let before = watch.error_copy;
            syscalls::report(&context, ids, watch, 0, [1, 1]);
            if watch.error_copy != before {
                *error_copy = watch.error_copy.into();
            }
        }
    }
    0
}

/// On `signal_deliver`. Sends where the thread was, with its stack.
#[raw_tracepoint]
pub fn fault(context: RawTracePointContext) -> u32 {
    let signal = context.arg::<u64>(0) as u32;
    if signal < 32
        && FAULTS >> signal & 1 == 1
        && let Some((ids, watch)) = task::traced()
    {
        this_second(ids, watch).faults += 1;
        if watch.faults <= FAULTS_PER_SECOND {
            // SAFETY: the first helper gives what the second takes.
            let registers = unsafe { bpf_task_pt_regs(bpf_get_current_task_btf()) } as u64;
            let register = |at: usize| field::<u64>(registers, at as u32);
            let fault = Fault {
                instruction: register(offset_of!(pt_regs, rip)),
                stack: register(offset_of!(pt_regs, rsp)),
                frame: register(offset_of!(pt_regs, rbp)),
            };
            crate::capture::copy_stack(&mut User(ids), fault.stack);
            ring::send_value(kind::FAULT, ids, signal, fault);
        }
    }
    0
}
