//! System calls seen at `ptrace` stops: all of them without eBPF, and those that `ptrace` would spoil.

use std::ffi::{CString, OsStr};
use std::io::IoSliceMut;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use navel_ebpf::capture::{CHUNK_BYTES, Memory, Part, SOCKET, Watch};
use navel_ebpf::records::Syscall;
use navel_scene::Sysno;
use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use nix::unistd::Pid;

use super::ptrace::Stopped;
use crate::process::Process;
use crate::{Id, snapshot};

/// Reads up to `length` bytes, as far as they are mapped.
fn read(tid: Id, address: u64, length: u64) -> Vec<u8> {
    let mut bytes = vec![0; length.min(CHUNK_BYTES) as usize];
    let remote = [RemoteIoVec { base: address as usize, len: bytes.len() }];
    let read = process_vm_readv(Pid::from_raw(tid), &mut [IoSliceMut::new(&mut bytes)], &remote);
    bytes.truncate(read.unwrap_or(0));
    bytes
}

/// Reads a whole buffer, or the last MiB of it.
pub fn read_all(tid: Id, address: u64, length: u64) -> Vec<u8> {
    let chunks = (length.saturating_sub(1 << 20)..length).step_by(CHUNK_BYTES as usize);
    chunks.flat_map(|at| read(tid, address.wrapping_add(at), length - at)).collect()
}

fn read_string(tid: Id, address: u64) -> Vec<u8> {
    let mut bytes = read(tid, address, CHUNK_BYTES);
    bytes.truncate(bytes.iter().position(|byte| *byte == 0).unwrap_or(bytes.len()));
    bytes
}

struct Remote {
    tid: Id,
    chunks: Vec<(Part, Vec<u8>)>,
}

impl Memory for Remote {
    fn word(&mut self, address: u64) -> u64 {
        read(self.tid, address, 8).try_into().map_or(0, u64::from_le_bytes)
    }

    fn copy(&mut self, part: Part, address: u64, length: u64) -> bool {
        let bytes = if length == 0 || address == 0 { Vec::new() } else { read(self.tid, address, length) };
        let copied = !bytes.is_empty();
        self.chunks.extend(copied.then_some((part, bytes)));
        copied
    }

    fn copy_string(&mut self, part: Part, address: u64) {
        self.chunks.push((part, read_string(self.tid, address)));
    }
}

/// Tells `process` of the call that its stopped thread has just returned from, as the eBPF program would.
pub fn report(process: &mut Process, watch: &mut Watch, tid: Id, stopped: &Stopped, nanos: u64) {
    let ((number, mut args), result, registers) = (stopped.call(), stopped.result(), stopped.unwinding());
    let mut memory = Remote { tid, chunks: Vec::new() };
    let with_stack = watch.capture(&mut memory, number, &mut args, result, registers.stack);
    let inline_position = if with_stack { memory.word(stopped.ring()) } else { 0 };
    let namespace =
        (number == SOCKET).then(|| snapshot::folder(tid).join("ns/net").metadata().ok()).flatten();
    let pending = &mut process.threads.entry(tid).or_default().pending;
    memory.chunks.iter().for_each(|(part, bytes)| pending.add(*part as u32, bytes));
    let navel_binary::Registers { instruction, stack, frame } = registers;
    let network = namespace.map_or(0, |namespace| namespace.ino());
    process.call(
        tid,
        &Syscall {
            number,
            args,
            result,
            nanos,
            instruction,
            stack,
            frame,
            inline_position,
            network,
            weights: [1, 1],
        },
        None,
    );
}

/// A thread that must not be under `ptrace` when the call that `tid` is starting runs, and why.
pub fn conflict(tid: Id, stopped: &Stopped, is_privileged: bool) -> Option<(Id, &'static str)> {
    const TRACED: &str = "a process that was let go, for another tracer to have it";
    let (number, args) = stopped.call();
    match Sysno::new(number as usize)? {
        Sysno::ptrace => match args[0] as libc::c_uint {
            libc::PTRACE_TRACEME => Some((tid, TRACED)),
            libc::PTRACE_ATTACH | libc::PTRACE_SEIZE => Some((args[1] as Id, TRACED)),
            _ => None,
        },
        // LeakSanitizer stops the world from a task that nobody else may trace.
        Sysno::clone if args[0] & libc::CLONE_UNTRACED as u64 != 0 => Some((tid, TRACED)),
        Sysno::execve if !is_privileged && gains_privileges(tid, &read_string(tid, args[0])) => {
            Some((tid, "a set-user-ID program, which only root can follow"))
        }
        _ => None,
    }
}

fn gains_privileges(tid: Id, path: &[u8]) -> bool {
    let path = Path::new(OsStr::from_bytes(path));
    let file = match path.strip_prefix("/") {
        Ok(relative) => snapshot::folder(tid).join("root").join(relative),
        Err(_) => snapshot::folder(tid).join("cwd").join(path),
    };
    // The process's own view is closed to us after it has changed its user.
    let file = if file.exists() { file } else { path.into() };
    let set_id = file.metadata().is_ok_and(|found| found.mode() & (libc::S_ISUID | libc::S_ISGID) != 0);
    let has_capabilities = |name: CString| {
        // SAFETY: both strings end in a zero, and with no buffer it only reports the size.
        unsafe { libc::getxattr(name.as_ptr(), c"security.capability".as_ptr(), std::ptr::null_mut(), 0) > 0 }
    };
    set_id || CString::new(file.into_os_string().into_vec()).is_ok_and(has_capabilities)
}
