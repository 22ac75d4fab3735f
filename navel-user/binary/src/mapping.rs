//! A file in memory that may be cut short at any time, as `cp` does to a library that it overwrites.
//!
//! Reading a mapped page past the end of its file raises `SIGBUS`. Here the lost part reads as zeros.

use std::ffi::{c_int, c_void};
use std::fs::File;
use std::io;
use std::ops::{Deref, Range};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

use memmap2::Mmap;
use nix::libc;
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};

const PAGE: usize = 4096;

#[derive(Debug)]
pub(crate) struct Mapping(Mmap);

impl Mapping {
    pub fn of(file: &File) -> io::Result<Self> {
        static HANDLER: Once = Once::new();
        HANDLER.call_once(|| {
            let action =
                SigAction::new(SigHandler::SigAction(fill_with_zeros), SaFlags::SA_ONSTACK, SigSet::empty());
            // SAFETY: the handler makes only system calls, and takes a lock that its thread can't hold.
            _ = unsafe { sigaction(Signal::SIGBUS, &action) };
        });
        // SAFETY: the map is only read, through bounds-checked slices, and its length never changes.
        let mapping = Self(unsafe { Mmap::map(file) }?);
        mapped().push(mapping.addresses());
        Ok(mapping)
    }

    fn addresses(&self) -> Range<usize> {
        let Range { start, end } = self.as_ptr_range();
        start.addr()..end.addr()
    }
}

impl Deref for Mapping {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        mapped().retain(|addresses| *addresses != self.addresses());
    }
}

/// The addresses of every [`Mapping`]. None of them is read while this is held.
fn mapped() -> MutexGuard<'static, Vec<Range<usize>>> {
    static MAPPED: Mutex<Vec<Range<usize>>> = Mutex::new(Vec::new());
    MAPPED.lock().unwrap_or_else(PoisonError::into_inner)
}

extern "C" fn fill_with_zeros(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    // SAFETY: the kernel hands over a valid `siginfo_t`, which has an address for this code.
    let fault = unsafe { ((*info).si_code == libc::BUS_ADRERR).then(|| (*info).si_addr().addr()) };
    let lost = fault.and_then(|at| Some(at / PAGE * PAGE..mapped().iter().find(|it| it.contains(&at))?.end));
    let is_filled = lost.is_some_and(|lost| {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED;
        // SAFETY: the pages are the end of a mapping that this thread is reading, so it is still there.
        unsafe { libc::mmap(lost.start as _, lost.len(), libc::PROT_READ, flags, -1, 0) != libc::MAP_FAILED }
    });
    if !is_filled {
        // SAFETY: both calls may be made in a handler. The signal then ends the process, as without one.
        unsafe {
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }
}
