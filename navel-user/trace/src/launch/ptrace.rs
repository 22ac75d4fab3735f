//! The `ptrace` requests that Navel makes, and what is particular to x86-64 in them.
//!
//! A thread can be killed at any moment, even while it is stopped. A request to it then fails,
//! and `wait` reports its end, so most failures here need no handling.

use std::mem::offset_of;

use libc::user_regs_struct;
use navel_binary::Registers;
use nix::sys::ptrace::{self, Options};
use nix::unistd::Pid;

use crate::Id;

/// The code segment of a 64-bit thread.
const USER_CS: u64 = 0x33;

pub fn seize(tid: Id) -> nix::Result<()> {
    let follow = Options::PTRACE_O_TRACEFORK | Options::PTRACE_O_TRACEVFORK | Options::PTRACE_O_TRACECLONE;
    ptrace::seize(
        Pid::from_raw(tid),
        follow | Options::PTRACE_O_TRACEEXEC | Options::PTRACE_O_TRACEEXIT | Options::PTRACE_O_TRACESYSGOOD,
    )
}

/// A request that takes only a signal. nix's own take no real-time signals.
pub fn request(request: libc::c_uint, tid: Id, signal: i32) {
    // SAFETY: none of the requests that come here reads or writes memory.
    unsafe { libc::ptrace(request as _, tid, 0usize, signal as usize) };
}

pub fn event_message(tid: Id) -> Option<i32> {
    ptrace::getevent(Pid::from_raw(tid)).ok().map(|message| message as i32)
}

/// The next thread that has stopped or ended, with its status.
pub fn wait() -> Option<(Id, i32)> {
    let mut status = 0;
    // SAFETY: it only writes `status`.
    let tid = unsafe { libc::waitpid(-1, &raw mut status, libc::__WALL | libc::WNOHANG | libc::WUNTRACED) };
    (tid > 0).then_some((tid, status))
}

/// The registers of a stopped thread.
pub struct Stopped {
    tid: Id,
    registers: user_regs_struct,
}

impl Stopped {
    pub fn read(tid: Id) -> Option<Self> {
        ptrace::getregs(Pid::from_raw(tid)).ok().map(|registers| Self { tid, registers })
    }

    pub fn is_native(&self) -> bool {
        self.registers.cs == USER_CS
    }

    pub fn unwinding(&self) -> Registers {
        Registers { instruction: self.registers.rip, stack: self.registers.rsp, frame: self.registers.rbp }
    }

    /// The number and the arguments of the system call that it is in.
    pub fn call(&self) -> (u64, [u64; 6]) {
        let user_regs_struct { orig_rax, rdi, rsi, rdx, r10, r8, r9, .. } = self.registers;
        (orig_rax, [rdi, rsi, rdx, r10, r8, r9])
    }

    /// Whether the call that has just made a process surely gave it memory of its own.
    pub fn has_forked(&self) -> bool {
        let (number, [flags, ..]) = self.call();
        number as i64 == libc::SYS_fork
            || number as i64 == libc::SYS_clone && flags & libc::CLONE_VM as u64 == 0
    }

    pub fn result(&self) -> i64 {
        self.registers.rax as i64
    }

    /// What the boot code leaves in its registers.
    pub fn boot_results(&self) -> [u64; 4] {
        [self.registers.r12, self.registers.r13, self.registers.r14, self.registers.r15]
    }

    pub fn ring(&self) -> u64 {
        self.registers.gs_base
    }

    pub fn jump(&mut self, address: u64) {
        self.registers.rip = address;
        _ = write_register(self.tid, offset_of!(user_regs_struct, rip), address);
    }
}

/// Tells a stopped thread's stubs where its ring is.
pub fn set_ring(tid: Id, address: u64) -> nix::Result<()> {
    write_register(tid, offset_of!(user_regs_struct, gs_base), address)
}

fn write_register(tid: Id, offset: usize, value: u64) -> nix::Result<()> {
    ptrace::write_user(Pid::from_raw(tid), std::ptr::without_provenance_mut(offset), value as libc::c_long)
}

/// Stops a thread that nobody follows, for as long as `look` takes.
pub fn while_stopped<T>(tid: Id, look: impl FnOnce(Registers) -> T) -> Option<T> {
    ptrace::seize(Pid::from_raw(tid), Options::empty()).ok()?;
    request(libc::PTRACE_INTERRUPT, tid, 0);
    let mut status = 0;
    // SAFETY: it only writes `status`.
    unsafe { libc::waitpid(tid, &raw mut status, libc::__WALL) };
    let seen = Stopped::read(tid).map(|stopped| look(stopped.unwinding()));
    // It may have stopped for a signal first, which it must still get.
    request(libc::PTRACE_DETACH, tid, if status >> 16 == 0 { libc::WSTOPSIG(status) } else { 0 });
    seen
}
