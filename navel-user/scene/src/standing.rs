//! Where a live thread stands.

use std::time::Duration;

use crate::{StackFrame, Sysno};

/// One thread, over a short look at it.
#[derive(Clone, Debug)]
pub struct Standing {
    pub pid: i32,
    pub tid: i32,
    /// Its ID as it sees it, which differs in a container.
    pub inner_id: i32,
    pub name: String,
    /// The kernel's letter for its state: `R`, `S`, `D`, `T`.
    pub state: char,
    /// The system call that it sleeps in, with the arguments.
    pub call: Option<(Sysno, [u64; 6])>,
    /// The kernel function that it sleeps in, where the kernel tells.
    pub channel: Option<String>,
    /// How often it went to sleep during the look.
    pub sleeps: u64,
    /// The shares of the look that it spent on a processor, and in the queue for one.
    pub running: f64,
    pub queued: f64,
    /// How long ago it last ran.
    pub idle_for: Duration,
    /// Innermost first. For a busy thread, the frames that every sample had.
    pub stack: Vec<StackFrame>,
}

impl Standing {
    /// Whether it never, or hardly ever, waits for anything but a processor.
    pub fn is_busy(&self) -> bool {
        self.state == 'R' && self.sleeps == 0 || self.running > 0.9
    }
}
