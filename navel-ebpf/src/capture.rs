//! Which of a system call's strings and buffers are worth copying.
//!
//! This runs in the kernel where Navel may load eBPF, and in a `ptrace` stop where it may not.

/// The most that one chunk holds.
pub const CHUNK_BYTES: u64 = 4096;
/// How much of the stack is copied for unwinding.
pub const STACK_CHUNKS: u64 = 8;
/// How many of a process's writes to standard error come with its stack.
const STACKS: u32 = 128;
const MAX_VECTORS: u64 = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Part {
    Path,
    Address,
    Data,
    /// Whole pages, from the one that the stack pointer is in. An empty chunk stands for an unreadable one.
    Stack,
}

/// The memory of the thread that made the call.
pub trait Memory {
    /// The word at `address`, or 0.
    fn word(&mut self, address: u64) -> u64;
    /// Sends up to [`CHUNK_BYTES`] on. False if they can't be read.
    fn copy(&mut self, part: Part, address: u64, length: u64) -> bool;
    /// Sends a string on; an empty one if it can't be read.
    fn copy_string(&mut self, part: Part, address: u64);
}

/// What is remembered of a process between its calls.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
#[cfg_attr(not(target_arch = "bpf"), derive(zerocopy::FromBytes, zerocopy::Immutable, zerocopy::IntoBytes))]
pub struct Watch {
    /// Its netlink and datagram sockets, one bit for each descriptor modulo 64.
    sockets: u64,
    pub stacks_copied: u32,
    /// A new copy of standard error, or 0. On a terminal or a socket, `perror` writes once through one.
    pub error_copy: u32,
    /// 0 if all its calls are sent. For the monitor it counts them down, to [`FAILURES_ONLY`].
    pub ration: u64,
    /// The second in which it has had this many failing calls and faults.
    pub second: u64,
    pub failures: u64,
    pub faults: u64,
}

/// The [`Watch::ration`] at which only failing calls and writes to standard error are sent.
pub const FAILURES_ONLY: u64 = 1;

/// The x86-64 numbers of the calls that are looked into.
mod number {
    pub const READ: u64 = 0;
    pub const WRITE: u64 = 1;
    pub const CLOSE: u64 = 3;
    pub const IOCTL: u64 = 16;
    pub const WRITEV: u64 = 20;
    pub const DUP: u64 = 32;
    pub const SOCKET: u64 = 41;
    pub const CONNECT: u64 = 42;
    pub const SENDTO: u64 = 44;
    pub const RECVFROM: u64 = 45;
    pub const SENDMSG: u64 = 46;
    pub const RECVMSG: u64 = 47;
    pub const BIND: u64 = 49;
    pub const SETSOCKOPT: u64 = 54;
    pub const GETSOCKOPT: u64 = 55;
    pub const FCNTL: u64 = 72;
    pub const MOUNT: u64 = 165;
    pub const SENDMMSG: u64 = 307;
    pub const FSCONFIG: u64 = 431;
}
use number::*;
pub use number::{DUP, SOCKET, WRITE, WRITEV};

/// One bit for each argument that is a path. Few calls have theirs copied on success.
#[inline(always)]
fn path_arguments(number: u64, failed: bool) -> u32 {
    match number {
        // open, chdir, creat; openat, openat2
        2 | 80 | 85 => 0b1,
        257 | 437 => 0b10,
        _ if !failed => 0,
        // stat, lstat, access, execve, truncate, mkdir, rmdir, unlink, readlink, chmod, chown, lchown
        4 | 6 | 21 | 59 | 76 | 83 | 84 | 87 | 89 | 90 | 92 | 94 => 0b1,
        // utime, mknod, statfs, chroot, umount2, swapon, setxattr, utimes, fsopen
        132 | 133 | 137 | 161 | 166 | 167 | 188 | 235 | 430 => 0b1,
        // rename, link, symlink, pivot_root
        82 | 86 | 88 | 155 => 0b11,
        // inotify_add_watch, and the `at` forms of the calls with one path
        254 | 258..=260 | 262 | 263 | 267..=269 | 280 | 322 | 332 | 439 | 452 => 0b10,
        // renameat, linkat, renameat2, move_mount; symlinkat
        264 | 265 | 316 | 429 => 0b1010,
        266 => 0b101,
        MOUNT => 0b111,
        FSCONFIG => 0b1100,
        _ => 0,
    }
}

impl Watch {
    #[inline(always)]
    fn is_socket(&self, descriptor: u64) -> bool {
        self.sockets >> (descriptor & 63) & 1 == 1
    }

    /// Whether the kernel functions that this call goes through should be noted.
    #[inline(always)]
    pub fn follows_into_kernel(&self, number: u64, descriptor: u64) -> bool {
        match number {
            SENDTO | SENDMSG => self.is_socket(descriptor),
            SETSOCKOPT | BIND | CONNECT | MOUNT | FSCONFIG => true,
            _ => false,
        }
    }

    /// Copies what matters of a call that has returned. True if that includes the stack.
    ///
    /// A write through a new copy of standard error is turned into one to standard error.
    #[inline(always)]
    pub fn capture(
        &mut self,
        memory: &mut impl Memory,
        number: u64,
        args: &mut [u64; 6],
        result: i64,
        stack: u64,
    ) -> bool {
        let failed = result < 0;
        let paths = path_arguments(number, failed);
        if paths != 0 {
            for (index, address) in args.iter().enumerate().take(4) {
                if paths >> index & 1 == 1 {
                    memory.copy_string(Part::Path, *address);
                }
            }
            if number == MOUNT {
                memory.copy_string(Part::Data, args[4]);
            }
            return false;
        }
        if matches!(number, WRITE | CLOSE) && self.error_copy != 0 && self.error_copy == args[0] as u32 {
            self.error_copy = 0;
            if number == WRITE {
                args[0] = 2;
            }
        }
        let descriptor = args[0] & 0xffff_ffff;
        let (done, on_socket) = (if failed { 0 } else { result as u64 }, self.is_socket(descriptor));
        let prints = matches!(descriptor, 1 | 2);
        let (address, length) = match number {
            SOCKET if !failed => {
                // AF_NETLINK, or SOCK_DGRAM
                self.sockets |= u64::from(args[0] == 16 || args[1] & 0xff == 2) << (done & 63);
                return false;
            }
            DUP if descriptor == 2 => {
                self.error_copy = done as u32;
                return false;
            }
            CLOSE if descriptor < 64 => {
                self.sockets &= !(1 << descriptor);
                return false;
            }
            CONNECT | BIND => {
                memory.copy(Part::Address, args[1], args[2] & 0xff);
                return false;
            }
            READ if descriptor == 0 || on_socket => (args[1], done),
            WRITE if prints || on_socket => (args[1], done),
            WRITEV if prints && !failed => {
                for vector in 0..MAX_VECTORS {
                    if vector < args[2] {
                        let (address, length) =
                            (memory.word(args[1] + 16 * vector), memory.word(args[1] + 16 * vector + 8));
                        memory.copy(Part::Data, address, length);
                    }
                }
                (0, 0)
            }
            SENDTO | RECVFROM if on_socket || failed && number == SENDTO => {
                memory.copy(Part::Address, args[4], SOCKET_ADDRESS_BYTES);
                (args[1], done.min(args[2]))
            }
            // A TLS library reads five bytes, of which the first is a type of record from 20 to 23.
            READ | RECVFROM if args[2] == 5 && done == 5 && memory.word(args[1]) & 0xfc != 20 => (args[1], 5),
            // Only the first vector of the first message: a `msghdr` starts with the name and then the vectors.
            SENDMSG | RECVMSG | SENDMMSG if on_socket => {
                let (name, vector) = (memory.word(args[1]), memory.word(args[1] + 16));
                memory.copy(Part::Address, name, SOCKET_ADDRESS_BYTES);
                let length = memory.word(vector + 8);
                (memory.word(vector), if number == RECVMSG { done.min(length) } else { length })
            }
            // SOL_SOCKET and SO_ERROR, which is how a non-blocking `connect` fails.
            GETSOCKOPT if args[1] == 1 && args[2] == 4 => (args[3], 4),
            GETSOCKOPT if failed => (args[3], 32),
            SETSOCKOPT if failed => (args[3], args[4] & 0xffff_ffff),
            FCNTL if failed => (args[2], 32),
            // The socket and tun requests, which take an `ifreq`.
            IOCTL if failed && (args[1] >> 8 & 0xff == 0x89 || args[1] & 0xffff == 0x54ca) => (args[2], 40),
            _ => return false,
        };
        memory.copy(Part::Data, address, length);
        let reports = matches!(number, WRITE | WRITEV) && descriptor == 2 && self.stacks_copied < STACKS;
        if reports {
            self.stacks_copied += 1;
            copy_stack(memory, stack);
        }
        reports
    }
}

#[inline(always)]
pub fn copy_stack(memory: &mut impl Memory, stack: u64) {
    for page in 0..STACK_CHUNKS {
        if !memory.copy(Part::Stack, (stack & !(CHUNK_BYTES - 1)) + page * CHUNK_BYTES, CHUNK_BYTES) {
            // A large buffer on the stack may never have been touched.
            memory.copy_string(Part::Stack, 0);
        }
    }
}

/// The size of a `sockaddr_in6`.
const SOCKET_ADDRESS_BYTES: u64 = 28;
