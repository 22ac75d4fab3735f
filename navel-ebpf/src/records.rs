//! What the kernel-side programs send, and what they are told.

#[cfg(not(target_arch = "bpf"))]
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// The size of the ring buffer. Probes wait at half of it, which leaves room for
/// tracepoints, which can't wait.
pub const RING_BYTES: u32 = 8 << 20;
pub const KERNEL_FRAMES: usize = 16;
pub const TEXT_BYTES: usize = 256;

macro_rules! plain {
    ($($(#[$doc:meta])* struct $name:ident $fields:tt)*) => {$(
        $(#[$doc])*
        #[repr(C)]
        #[derive(Clone, Copy, Debug)]
        #[cfg_attr(not(target_arch = "bpf"), derive(FromBytes, Immutable, IntoBytes, KnownLayout))]
        pub struct $name $fields
    )*};
}

/// The values of [`Header::kind`], each with what follows the header.
pub mod kind {
    /// A [`Probe`](super::Probe).
    pub const PROBE: u16 = 0;
    /// A [`Syscall`](super::Syscall).
    pub const SYSCALL: u16 = 1;
    /// `length` bytes of the thread's next system call; `value` is a [`Part`](crate::capture::Part).
    pub const CHUNK: u16 = 2;
    /// An [`ExtendedAck`](super::ExtendedAck).
    pub const EXTENDED_ACK: u16 = 3;
    /// `length` bytes of a line of the kernel's log.
    pub const LOG: u16 = 4;
    /// `length` bytes of a module's name.
    pub const MODULE_REQUEST: u16 = 5;
    /// Nothing; `value` is the capability.
    pub const CAPABILITY_REFUSED: u16 = 6;
    /// The address of some kernel code that the thread's next system call went through.
    pub const KERNEL_SITE: u16 = 7;
    /// Nothing; `value` is the signal.
    pub const SIGNAL: u16 = 8;
    /// Nothing; `value` is the new process.
    pub const FORK: u16 = 9;
    pub const EXEC: u16 = 10;
    /// Nothing; `value` is the wait status, and `length` is 1 for the process's last thread.
    pub const EXIT: u16 = 11;
    /// Nothing. Navel sends it to itself, to know when it has read all that came before.
    pub const MARK: u16 = 12;
    /// The kernel function that first returned the error `value` within the thread's next system call.
    pub const ERROR_ORIGIN: u16 = 13;
    /// Nothing. A watched program has started, and waits until its entry in the `STARTING` map is removed.
    pub const START: u16 = 14;
    /// A [`Fault`](super::Fault), after the chunks of its stack; `value` is the signal.
    pub const FAULT: u16 = 15;
    /// Nothing; `value` is how many failing calls came too fast to be sent.
    pub const SKIPPED: u16 = 16;
    /// The address at which a timer found the thread.
    pub const SAMPLE: u16 = 20;
}

/// The bits of a probe's cookie above the 32 that number its probe point.
pub mod cookie {
    /// Where the 16 bits start that say how far above the stack pointer the return address is.
    pub const HEIGHT_SHIFT: u32 = 32;
    /// Where the 12 bits start that tell a link from the one that it replaces.
    pub const GENERATION_SHIFT: u32 = 48;
    pub const GENERATION_MASK: u64 = 0xfff;
    pub const TIMED: u64 = 1 << 60;
    /// The stack may move, so its pointer is given relative to the goroutine.
    pub const GO: u64 = 1 << 61;
    /// The thread waits until its entry in the `HOLDS` map is removed.
    pub const HOLD: u64 = 1 << 62;
    /// It is the first instruction of a watched program.
    pub const START: u64 = 1 << 63;
}

/// The entries of the `GATE` map.
pub mod gate {
    /// How many nanoseconds a watched program may wait at its start. A wait in vain sets it to 0.
    pub const PATIENCE: u32 = 0;
    /// How many have started without waiting.
    pub const MISSED: u32 = 1;
    /// The copy of standard error that a watched process is about to write to, or 0.
    pub const ERROR_COPY: u32 = 2;
}

/// Stands for the process of a link that is for all processes.
pub const EVERY_PROCESS: u32 = u32::MAX;

plain! {
    /// The start of every record. IDs are those of Navel's PID namespace.
    struct Header {
        pub kind: u16,
        pub length: u16,
        pub value: u32,
        pub pid: u32,
        pub tid: u32,
    }

    struct Probe {
        pub cookie: u64,
        pub stack: u64,
        pub return_address: u64,
        pub result: u64,
        pub flags: u64,
        pub nanos: u64,
    }

    /// A system call that has returned.
    struct Syscall {
        pub number: u64,
        pub args: [u64; 6],
        pub result: i64,
        pub nanos: u64,
        pub instruction: u64,
        pub stack: u64,
        pub frame: u64,
        /// How many events the thread had written for the inline engine, if the stack was captured.
        pub inline_position: u64,
        /// The inode of the thread's network namespace, for a call that makes a socket.
        pub network: u64,
        /// How many calls of this number it stands for, and how many with this error. Unless thinned, 1 and 1.
        pub weights: [u32; 2],
    }

    /// Where a thread was when a signal came.
    struct Fault {
        pub instruction: u64,
        pub stack: u64,
        pub frame: u64,
    }

    struct ExtendedAck {
        /// Where the text is: in the kernel's image if it is a constant.
        pub address: u64,
        pub stack: [u64; KERNEL_FRAMES],
        pub text: [u8; TEXT_BYTES],
    }

    /// Where the running kernel keeps the fields that the programs read.
    struct Offsets {
        pub task_thread_pid: u32,
        pub task_group_leader: u32,
        pub task_signal: u32,
        pub task_exit_code: u32,
        pub task_nsproxy: u32,
        pub task_gs_base: u32,
        pub signal_live: u32,
        pub pid_level: u32,
        pub pid_numbers: u32,
        pub nsproxy_net: u32,
        pub net_inode: u32,
        /// From a task to the argument of the trace event's probe that it has hit; 0 if there are no such events.
        pub task_utask: u32,
        pub utask_dispatch: u32,
        pub uprobe_argument: u32,
        pub argument_constant: u32,
    }

    /// The one entry of the `THINNING` map, which Navel sets while it is attached.
    struct Thinning {
        /// Navel advances it. While it is 0, every call is sent.
        pub round: u32,
        /// How many calls each start and each failure stands for, where they are watched for only a part of the time.
        pub start_scale: u32,
        pub failure_scale: u32,
        /// How often the ends of calls have gone unwatched.
        pub lapses: u32,
    }

    /// The one entry of the `STATE` map.
    struct State {
        /// Navel's PID namespace and its depth.
        pub namespace: u64,
        pub level: u64,
        /// Records that found no room.
        pub lost: u64,
        /// How many threads are in a call whose way through the kernel is noted.
        pub followed: u64,
        /// How many calls those that were let through thinning have stood for.
        pub calls: u64,
        /// The answer of the program `name_address`.
        pub name: [u8; 128],
    }
}
