//! Starting the kernel-side programs, and reading what they send.

pub mod events;
mod offsets;
pub mod origin;
mod programs;
pub mod watch;

use std::collections::hash_map::Entry;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;

use aya::maps::{Array, HashMap, MapData, RingBuf};
use navel_binary::Cache;
use navel_ebpf::capture::Watch;
use navel_ebpf::records::{Header, State, Thinning, kind};
use navel_profile::Kind;
use rustc_hash::FxHashMap;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use zerocopy::FromBytes;

pub use programs::{Hook, Programs, descriptor};

use crate::{During, Error, Id, Options};

/// Each is a program, on the tracepoint of its name.
const PROCESSES: [&str; 3] = ["sched_process_fork", "sched_process_exec", "sched_process_exit"];
/// A kernel may lack any of these.
const REASONS: [&str; 4] = ["netlink_extack", "console", "module_request", "cap_capable"];
/// These show a call's way through the kernel, at a price that a service would pay for each packet.
const ALLOCATIONS: [&str; 2] = ["kmalloc", "kfree"];

pub const CAP_SYS_PTRACE: u32 = 19;
const CAP_PERFMON: u32 = 38;
const CAP_BPF: u32 = 39;

/// The side that the tracer uses.
pub struct Control {
    pub programs: Arc<Programs>,
    traced: HashMap<MapData, u32, [u8; size_of::<Watch>()]>,
    holds: HashMap<MapData, u32, u8>,
    /// The programs are attached for as long as these are open.
    links: Vec<OwnedFd>,
    /// The programs of [`Control::switch`], each with its link while it is on.
    switched: FxHashMap<&'static str, (OwnedFd, Option<OwnedFd>)>,
}

/// The side that the collector uses.
pub struct Records {
    ring: RingBuf<MapData>,
    mark: OwnedFd,
    pub kernel: Kernel,
}

/// What can be asked of the kernel side.
pub struct Kernel {
    programs: Arc<Programs>,
    state: Array<MapData, [u8; size_of::<State>()]>,
    namer: Option<OwnedFd>,
    names: FxHashMap<u64, String>,
}

pub(crate) fn refused(what: &str, error: impl std::error::Error) -> Error {
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    let reason = causes.map(ToString::to_string).collect::<Vec<_>>().join(": ");
    let lockdown = std::fs::read_to_string("/sys/kernel/security/lockdown").unwrap_or_default();
    if lockdown.contains("[confidentiality]") {
        Error::Lockdown
    } else {
        Error::Refused { what: what.into(), reason }
    }
}

/// Whether this process has all of these capabilities.
pub(crate) fn is_capable(capabilities: &[u32]) -> bool {
    let status = procfs::process::Process::myself().and_then(|myself| myself.status());
    status.is_ok_and(|status| capabilities.iter().all(|capability| status.capeff >> capability & 1 == 1))
}

pub fn load(options: &Options, cache: &Cache) -> Result<(Control, Records), Error> {
    // Capabilities within a user namespace don't count for eBPF.
    let map = std::fs::read_to_string("/proc/self/uid_map").unwrap_or_default();
    let confined = !map.is_empty() && !map.split_whitespace().eq(["0", "0", "4294967295"]);
    if confined || !is_capable(&[CAP_BPF, CAP_PERFMON, CAP_SYS_PTRACE]) {
        return Err(Error::Unprivileged);
    }
    let programs = Arc::new(Programs::prepare(&offsets::find(cache)?)?);
    programs::run(&programs.load("find_namespace", Hook::Tracepoint)?, 0)
        .during("finding Navel's PID namespace")?;
    let mut control = Control {
        programs: programs.clone(),
        traced: programs.map("TRACED")?,
        holds: programs.map("HOLDS")?,
        links: Vec::new(),
        switched: FxHashMap::default(),
    };
    // The monitor attaches these only while it needs them.
    let has_calls = options.wants_syscalls() && !options.frugal;
    // An attachment switches these two on and off.
    let is_steady = has_calls && !options.attached;
    let records = std::thread::scope(|scope| {
        // This one takes the verifier as long as all the others.
        let slowest = is_steady.then(|| scope.spawn(|| attach(&programs, "sys_exit")));
        let needed = PROCESSES.into_iter().chain(is_steady.then_some("sys_enter"));
        let reasons = REASONS.into_iter().chain(ALLOCATIONS.into_iter().filter(|_| !options.attached));
        let reasons = reasons.filter(|_| has_calls && options.kinds.contains(Kind::Kernel));
        // Soon after another run, the first attachment waits for the kernel. Loading passes that time.
        let load = |tracepoint| (tracepoint, load_for(&programs, tracepoint));
        let (needed, reasons): (Vec<_>, Vec<_>) = (needed.map(load).collect(), reasons.map(load).collect());
        for (tracepoint, program) in needed {
            control.links.push(link(&program?, tracepoint)?);
        }
        for (tracepoint, program) in reasons {
            let linked = program.and_then(|program| link(&program, tracepoint));
            control.links.extend(linked.inspect_err(|error| log::info!("{error}")));
        }
        let kernel = Kernel {
            programs: programs.clone(),
            state: programs.map("STATE")?,
            namer: None,
            names: FxHashMap::default(),
        };
        let records = Records {
            ring: programs.map("RECORDS")?,
            mark: programs.load("mark", Hook::Tracepoint)?,
            kernel,
        };
        control
            .links
            .extend(slowest.map(|thread| thread.join().expect("loading does not panic")).transpose()?);
        Ok(records)
    });
    if log::log_enabled!(log::Level::Debug) {
        forward_log(&programs)?;
    }
    records.map(|records| (control, records))
}

fn load_for(programs: &Programs, tracepoint: &str) -> Result<OwnedFd, Error> {
    programs.load(if tracepoint == "kfree" { "kmalloc" } else { tracepoint }, Hook::Tracepoint)
}

fn attach(programs: &Programs, tracepoint: &str) -> Result<OwnedFd, Error> {
    link(&load_for(programs, tracepoint)?, tracepoint)
}

fn link(program: &OwnedFd, tracepoint: &str) -> Result<OwnedFd, Error> {
    programs::attach(program, tracepoint)
        .map_err(|error| refused(&format!("the tracepoint {tracepoint}"), error))
}

/// Passes the programs' debug output to the log.
fn forward_log(programs: &Programs) -> Result<(), Error> {
    // aya finds the log's map through a program that uses it.
    let program = programs.load(PROCESSES[0], Hook::Tracepoint)?;
    let id =
        libbpf_rs::Program::id_from_fd(program.as_fd()).map_err(|error| refused("the eBPF log", error))?;
    let logger = aya_log::EbpfLogger::init_from_id(id).map_err(|error| refused("the eBPF log", error))?;
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_io().build().during("starting the eBPF log")?;
    let forward = async {
        // SAFETY: the logger owns its descriptor, and keeps the same one until it is dropped.
        let mut logger = unsafe { AsyncFd::register_with_interest(logger, Interest::READABLE) }?;
        while let Ok(mut ready) = logger.readable_mut().await {
            ready.get_inner_mut().flush();
            ready.clear_ready();
        }
        io::Result::Ok(())
    };
    std::thread::spawn(move || runtime.block_on(forward));
    Ok(())
}

impl Control {
    pub fn attach(&mut self, tracepoint: &str) -> Result<(), Error> {
        attach(&self.programs, tracepoint).map(|link| self.links.push(link))
    }

    /// Starts sending the events of a process and of all that it forks from now on.
    pub fn trace(&mut self, pid: Id) -> Result<(), Error> {
        self.traced.insert(pid as u32, [0; _], 0).map_err(|error| refused("to trace another process", error))
    }

    pub fn forget(&mut self, pid: Id) {
        // It has ended if this fails.
        _ = self.traced.remove(&(pid as u32));
    }

    /// Makes probes drop what finds no room, and go on at once after the loader.
    pub fn never_wait(&mut self) -> Result<(), Error> {
        let mut abandoned: Array<MapData, u32> = self.programs.map("ABANDONED")?;
        abandoned.set(0, 1, 0).map_err(|error| refused("a change to one of Navel's maps", error))
    }

    /// Has each thread's busiest system calls thinned out, anew for each round.
    pub fn thin(&mut self, thinning: Thinning) -> Result<(), Error> {
        let mut map: Array<MapData, [u8; size_of::<Thinning>()]> = self.programs.map("THINNING")?;
        // The kernel side has 20 bits for it, and takes 0 for off.
        let bytes: [u8; size_of::<Thinning>()] =
            zerocopy::transmute!(Thinning { round: 1 + thinning.round % 0xf_ffff, ..thinning });
        map.set(0, bytes, 0).map_err(|error| refused("a change to one of Navel's maps", error))
    }

    /// Begins or ceases to watch a tracepoint. The first call loads its program.
    pub fn switch(&mut self, tracepoint: &'static str, on: bool) -> Result<(), Error> {
        let (program, linked) = match self.switched.entry(tracepoint) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert((load_for(&self.programs, tracepoint)?, None)),
        };
        if on != linked.is_some() {
            *linked = on.then(|| link(program, tracepoint)).transpose()?;
        }
        Ok(())
    }

    /// Lets a thread that waits in the loader go on.
    pub fn release(&mut self, tid: Id) {
        // It has stopped waiting by itself if this fails.
        _ = self.holds.remove(&(tid as u32));
    }
}

impl Records {
    /// Hands `handle` up to `most` records, and says how many there were.
    pub fn read(&mut self, most: usize, mut handle: impl FnMut(&mut Kernel, &Header, &[u8])) -> usize {
        for count in 0..most {
            let Some(record) = self.ring.next() else { return count };
            if let Ok((header, body)) = Header::ref_from_prefix(&record) {
                handle(&mut self.kernel, header, body);
            }
        }
        most
    }

    /// Hands `handle` every record that was sent before now.
    pub fn read_all(&mut self, mut handle: impl FnMut(&mut Kernel, &Header, &[u8])) {
        // A record that another processor is still writing hides those after it, so an empty read proves nothing.
        loop {
            match programs::run(&self.mark, 0) {
                Ok(0) => _ = self.read(1 << 16, &mut handle),
                Ok(_) => break,
                Err(_) => return,
            }
        }
        let mut marked = false;
        while !marked {
            self.read(1, |kernel, header, body| {
                marked = header.kind == kind::MARK;
                handle(kernel, header, body);
            });
        }
    }
}

impl Kernel {
    fn state(&self) -> Option<State> {
        State::read_from_bytes(&self.state.get(&0, 0).ok()?).ok()
    }

    /// The records that found no room in the ring.
    pub fn lost(&self) -> u64 {
        self.state().map_or(0, |state| state.lost)
    }

    /// About how many system calls the processes of an attachment have made.
    pub fn calls(&self) -> u64 {
        self.state().map_or(0, |state| state.calls)
    }

    /// The kernel function at `address`, without what the compiler adds to the names of its copies.
    pub fn function_at(&mut self, address: u64) -> Option<String> {
        if !self.names.contains_key(&address) {
            let namer =
                self.namer.take().or_else(|| self.programs.load("name_address", Hook::Tracepoint).ok())?;
            programs::run(self.namer.insert(namer), address).ok()?;
            let name = self.state()?.name;
            let name = name.split(|byte| matches!(byte, 0 | b'.' | b' ')).next()?;
            self.names.insert(address, String::from_utf8_lossy(name).into());
        }
        self.names.get(&address).filter(|name| !name.is_empty() && !name.starts_with("0x")).cloned()
    }
}
