//! What a live process and each of its threads wait for.

mod descriptors;
mod futexes;
mod locks;
mod machine;
mod named_locks;
mod processes;
mod sockets;

use std::collections::HashSet;
use std::fmt::Display;
use std::fs::File;
use std::os::unix::fs::FileExt;

use navel_scene::{Fact, Standing, Sysno};
use zerocopy::FromBytes;

use crate::holder::Holder;
use futexes::Futexes;
use machine::Machine;
use processes::Findings;

/// A thread that wakes no more often than this during the look is only woken by its timers.
const FEW_SLEEPS: u64 = 4;
const MOST_POLLED: u64 = 1024;
const IDLE: &str = "wait.idle";
const WORKING: &str = "wait.working";

pub struct Waits {
    /// One fact for each thread, in order. Its sentence has the thread as its unspoken subject.
    pub threads: Vec<Fact>,
    /// What no single thread shows.
    pub processes: Vec<Fact>,
}

impl Waits {
    /// Whether a thread's fact is what a healthy service's would be.
    pub fn is_usual(fact: &Fact) -> bool {
        [IDLE, WORKING, "wait.client"].contains(&fact.name)
    }
}

/// The threads of each process must be together.
pub fn waits(threads: &[Standing]) -> Waits {
    let (machine, mut findings) = (Machine::default(), Findings::default());
    threads.chunk_by(|one, next| one.pid == next.pid).for_each(|threads| findings.add(&machine, threads));
    let look = Look { machine, futexes: Futexes::of(threads), servers: &findings.servers };
    let threads = threads.iter().map(|thread| look.wait(thread).with("pid", thread.pid)).collect();
    Waits { threads, processes: findings.into_facts() }
}

struct Look<'a> {
    machine: Machine,
    futexes: Futexes<'a>,
    servers: &'a HashSet<i32>,
}

impl Look<'_> {
    fn wait(&self, thread: &Standing) -> Fact {
        let channel = thread.channel.as_deref().unwrap_or_default();
        let within = if channel.is_empty() { String::new() } else { format!(" in the kernel's {channel}") };
        let is_forking = matches!(thread.call, Some((Sysno::vfork | Sysno::clone | Sysno::clone3, _)));
        match (thread.state, thread.call) {
            ('T' | 't', _) => Fact::new("wait.stopped", "is stopped by a signal or a debugger"),
            // The two versions of control groups have a freezer each, and the second may be inlined.
            _ if ["__refrigerator", "do_freezer_trap", "get_signal"].contains(&channel) => {
                Fact::new("wait.frozen", "is frozen with its control group")
            }
            _ if thread.is_busy() => {
                let function = thread.stack.first().map(|frame| frame.function.clone()).unwrap_or_default();
                let place = if function.is_empty() { String::new() } else { format!(" in {function}") };
                let ever = if thread.sleeps == 0 { "never" } else { "hardly ever" };
                Fact::new("wait.busy", format!("is busy{place}, and {ever} waits")).with("function", function)
            }
            ('D', _) if thread.sleeps == 0 && !is_forking => {
                let file = file_in_use(thread).map(|file| format!(", for {file}")).unwrap_or_default();
                Fact::new(
                    "wait.uninterruptible",
                    format!("waits for a device or a file system{within}{file}"),
                )
            }
            (_, Some((number, args))) if thread.sleeps <= FEW_SLEEPS => {
                let other = || Fact::new("wait.other", format!("waits in {number}{within}"));
                let fact = self.in_call(thread, number, args).unwrap_or_else(other);
                match fact.name {
                    _ if thread.sleeps == 0 && ![IDLE, "wait.other"].contains(&fact.name) => fact,
                    _ if let Some(lock) = named_locks::wait(thread) => lock,
                    _ if thread.sleeps > 0 => {
                        Fact::new(WORKING, format!("wakes now and then, and {}", fact.text))
                    }
                    _ => fact,
                }
            }
            _ if thread.sleeps > FEW_SLEEPS && thread.queued > 0.5 => {
                Fact::new("wait.processor", "spends most of its time waiting for a processor")
            }
            _ => Fact::new(WORKING, "works and waits in turn"),
        }
    }

    fn in_call(&self, thread: &Standing, number: Sysno, args: [u64; 6]) -> Option<Fact> {
        use Sysno::*;
        let (machine, descriptor) = (&self.machine, args[0] as i32);
        match number {
            flock | fcntl => locks::file_lock(machine, thread, descriptor),
            futex => Some(self.futexes.wait(thread, args)),
            read | readv | recvfrom | recvmsg | recvmmsg | splice => {
                descriptors::transfer(machine, thread, descriptor, false)
            }
            write | writev | sendto | sendmsg | sendmmsg | sendfile | connect => {
                descriptors::transfer(machine, thread, descriptor, true)
            }
            accept | accept4 => descriptors::any_of(machine, thread, vec![descriptor]),
            poll | ppoll => descriptors::any_of(machine, thread, polled(thread, args)),
            select | pselect6 => descriptors::any_of(machine, thread, selected(thread, args)),
            epoll_wait | epoll_pwait | epoll_pwait2 => {
                let info =
                    std::fs::read_to_string(format!("/proc/{}/fdinfo/{descriptor}", thread.tid)).ok()?;
                let watched = |line: &str| line.strip_prefix("tfd:")?.split_whitespace().next()?.parse().ok();
                descriptors::any_of(machine, thread, info.lines().filter_map(watched).collect())
            }
            wait4 | waitid | vfork | clone | clone3 => self.children(thread),
            nanosleep | clock_nanosleep | restart_syscall => Some(Fact::new(IDLE, "sleeps")),
            pause | rt_sigsuspend | rt_sigtimedwait => Some(Fact::new(IDLE, "waits for a signal")),
            open | openat if matches!(thread.channel.as_deref(), Some("wait_for_partner" | "fifo_open")) => {
                let path =
                    crate::netlink::text(&peek::<[u8; 256]>(thread, args[usize::from(number == openat)])?);
                let text = format!("waits for someone to open the other end of the named pipe {path}");
                Some(Fact::new("wait.named-pipe", text).with("path", path))
            }
            _ => None,
        }
    }

    fn children(&self, thread: &Standing) -> Option<Fact> {
        let children = self.machine.children(thread.pid);
        if children.iter().any(|child| self.servers.contains(&child.pid)) {
            return Some(Fact::new(IDLE, "waits while its children serve"));
        }
        let text = format!("waits for its child {} to end", some_of(children, children.len()));
        Some(held_by(Fact::new("wait.child", text), Some(children.first()?)))
    }
}

fn polled(thread: &Standing, [entries, count, ..]: [u64; 6]) -> Vec<i32> {
    let entries =
        (0..count.min(MOST_POLLED)).filter_map(|index| peek(thread, entries.wrapping_add(8 * index)));
    entries.filter(|[_, events]: &[i32; 2]| events & 0xffff != 0).map(|[descriptor, _]| descriptor).collect()
}

fn selected(thread: &Standing, [count, reading, writing, ..]: [u64; 6]) -> Vec<i32> {
    let [reading, writing] = [reading, writing].map(|set| peek(thread, set).unwrap_or([0_u8; 128]));
    let is_set = |bit: &usize| (reading[bit / 8] | writing[bit / 8]) >> (bit % 8) & 1 == 1;
    (0..count.min(MOST_POLLED) as usize).filter(is_set).map(|bit| bit as i32).collect()
}

/// The file that a thread's system call is about, if that takes a descriptor.
fn file_in_use(thread: &Standing) -> Option<String> {
    use Sysno::*;
    let (read | readv | pread64 | write | writev | pwrite64 | fsync | fdatasync | getdents64, args) =
        thread.call?
    else {
        return None;
    };
    Some(machine::target(thread.tid, args[0] as i32)?.display().to_string())
}

/// Without a holder its name is empty, so that another fact's can't pass for it.
fn held_by(fact: Fact, holder: Option<&Holder>) -> Fact {
    let name = holder.map(ToString::to_string).unwrap_or_default();
    fact.with("holder", name).with("holder_pid", holder.map(|holder| holder.pid))
}

/// The first few of `count` things, and how many more there are.
fn some_of(items: impl IntoIterator<Item = impl Display>, count: usize) -> String {
    let mut named: Vec<String> = items.into_iter().take(3).map(|item| item.to_string()).collect();
    let more = count - named.len();
    named.extend((more > 0).then(|| format!("one of {more} more")));
    named.join(" or ")
}

/// A value in the thread's memory. What lies past the end of a mapping reads as zeroes.
fn peek<T: FromBytes>(thread: &Standing, address: u64) -> Option<T> {
    let mut bytes = vec![0; size_of::<T>()];
    File::open(format!("/proc/{}/mem", thread.tid)).ok()?.read_at(&mut bytes, address).ok()?;
    T::read_from_bytes(&bytes).ok()
}
