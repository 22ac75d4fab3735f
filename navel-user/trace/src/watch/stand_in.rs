//! Inspecting a process that has gone, with no more rights than the one who will read the result.
//!
//! The inspectors run in a process of their own. For a user, it first enters the failed process's
//! namespaces and takes its identity, so the kernel decides what may be read. A second process, the
//! stand-in, has the failed one's namespaces and limits, and answers for it under `/proc`.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use caps::CapSet;
use navel_scene::{Credentials, Fact, Namespaces, Scene};
use nix::sched::{CloneFlags, setns};
use nix::sys::prctl::{set_dumpable, set_keepcaps};
use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::{SigSet, Signal, killpg};
use nix::sys::wait::waitpid;
use nix::unistd::{self, ForkResult, Gid, Pid, Uid};
use procfs::process::{Limit, LimitValue};

use super::setting::Setting;
use crate::snapshot;

/// The inspectors may be led to a file system that never answers.
const PATIENCE: Duration = Duration::from_secs(20);
const MOST_BYTES: u64 = 1 << 20;

type Told = (String, String, BTreeMap<String, serde_json::Value>);

pub struct Inspection<'a> {
    pub inspect: fn(&Scene) -> Vec<Fact>,
    pub setting: &'a Setting,
    /// The inode of the network namespace that the process last worked on, or 0.
    pub network: u64,
    pub as_root: bool,
}

impl Inspection<'_> {
    /// The caller's `scene` is left without handles, which only the forked processes give it.
    pub fn run(&self, scene: &mut Scene) -> io::Result<Vec<Fact>> {
        scene.namespaces = Namespaces::default();
        let (ours, theirs) = UnixStream::pair()?;
        let child = fork(|| {
            unistd::setpgid(Pid::from_raw(0), Pid::from_raw(0))?;
            self.setting.input.iter().try_for_each(unistd::dup2_stdin)?;
            if self.as_root {
                setns(&self.setting.caller_network, CloneFlags::CLONE_NEWNET)?;
                return self.look(scene, &theirs);
            }
            self.enter()?;
            self.become_user()?;
            close_all_but(&[&theirs]);
            // Only a child is in the PID namespace, and so in its `/proc`.
            Ok(waitpid(fork(|| self.look(scene, &theirs))?, None).map(drop)?)
        })?;
        drop(theirs);
        let mut answer = Vec::new();
        let read = ours
            .set_read_timeout(Some(PATIENCE))
            .and_then(|()| ours.take(MOST_BYTES).read_to_end(&mut answer));
        if read.is_err() || answer.len() as u64 == MOST_BYTES {
            _ = killpg(child, Signal::SIGKILL);
        }
        // One that sleeps in the kernel may never end.
        std::thread::Builder::new().spawn(move || waitpid(child, None))?;
        read?;
        let told: Vec<Told> = serde_json::from_slice(&answer)?;
        let fact = |(name, text, values): Told| Fact {
            name: intern(name),
            text,
            values: values.into_iter().map(|(key, value)| (intern(key), value)).collect(),
        };
        Ok(told.into_iter().map(fact).collect())
    }

    fn look(&self, scene: &mut Scene, mut answer: &UnixStream) -> io::Result<()> {
        let (mut line, mut its_line) = UnixStream::pair()?;
        let stand_in = fork(|| {
            if self.as_root {
                self.enter()?;
            }
            close_all_but(&[&its_line]);
            set_limit(Resource::RLIMIT_FSIZE, &self.setting.limits.max_file_size);
            set_limit(Resource::RLIMIT_NOFILE, &self.setting.limits.max_open_files);
            its_line.write_all(&[0])?;
            // This returns once the inspectors' process has closed the line, or ended.
            its_line.read(&mut [0]).map(drop)
        })?;
        drop(its_line);
        close_all_but(&[&line, answer]);
        line.read_exact(&mut [0])?;
        scene.pid = stand_in.as_raw();
        // The stand-in of a user is closed to all, even to this process, which is in the same namespaces.
        let inside = if self.as_root { stand_in } else { Pid::this() };
        scene.namespaces = snapshot::namespaces(inside.as_raw(), self.network);
        let facts = (self.inspect)(scene);
        drop(line);
        waitpid(stand_in, None)?;
        let told: Vec<_> = facts.iter().map(|fact| (fact.name, &fact.text, &fact.values)).collect();
        answer.write_all(&serde_json::to_vec(&told)?)
    }

    fn enter(&self) -> io::Result<()> {
        let Setting { namespaces, pid_namespace, .. } = self.setting;
        setns(handle(&namespaces.network)?, CloneFlags::CLONE_NEWNET)?;
        setns(handle(&namespaces.mount)?, CloneFlags::CLONE_NEWNS)?;
        setns(pid_namespace, CloneFlags::CLONE_NEWPID)?;
        unistd::fchdir(handle(&namespaces.root)?)?;
        Ok(unistd::chroot(".")?)
    }

    fn become_user(&self) -> io::Result<()> {
        let Credentials { uid, gid, groups, capabilities } = &self.setting.credentials;
        let (uid, gid) = (Uid::from_raw(*uid), Gid::from_raw(*gid));
        unistd::setgroups(&groups.iter().copied().map(Gid::from_raw).collect::<Vec<_>>())?;
        unistd::setresgid(gid, gid, gid)?;
        set_keepcaps(true)?;
        unistd::setresuid(uid, uid, uid)?;
        // It has a copy of the monitor's memory, which the user must not read.
        set_dumpable(false)?;
        let mut kept = caps::CapsHashSet::new();
        if self.setting.has_own_users {
            caps::raise(None, CapSet::Effective, caps::Capability::CAP_SYS_ADMIN)
                .map_err(io::Error::other)?;
            setns(handle(&self.setting.namespaces.user)?, CloneFlags::CLONE_NEWUSER)?;
            set_dumpable(false)?;
            kept.extend(
                caps::all().into_iter().filter(|capability| capabilities & capability.bitmask() != 0),
            );
        }
        [CapSet::Effective, CapSet::Permitted]
            .into_iter()
            .try_for_each(|set| caps::set(None, set, &kept).map_err(io::Error::other))
    }
}

/// Runs `work` in a new process, which never outlives the patience of the monitor.
fn fork(work: impl FnOnce() -> io::Result<()>) -> io::Result<Pid> {
    // SAFETY: glibc keeps its allocator usable in the child, and `work` takes no lock that another thread uses.
    if let ForkResult::Parent { child } = unsafe { unistd::fork() }? {
        return Ok(child);
    }
    _ = SigSet::empty().thread_set_mask();
    unistd::alarm::set(PATIENCE.as_secs() as u32);
    let worked = catch_unwind(AssertUnwindSafe(work)).is_ok_and(|result| result.is_ok());
    // SAFETY: it ends the child without running the monitor's exit handlers.
    unsafe { libc::_exit((!worked).into()) }
}

/// The monitor's descriptors lead to other users' namespaces, and keep its probes in.
fn close_all_but(kept: &[&UnixStream]) {
    let mut bounds: Vec<u32> = kept.iter().map(|kept| kept.as_raw_fd() as u32).chain([2, u32::MAX]).collect();
    bounds.sort_unstable();
    for between in bounds.windows(2) {
        // SAFETY: this process ends with `_exit`, and neither uses nor drops what owned them.
        unsafe { libc::close_range(between[0] + 1, between[1] - 1, 0) };
    }
}

fn handle(slot: &Option<OwnedFd>) -> io::Result<&OwnedFd> {
    slot.as_ref().ok_or(io::ErrorKind::NotFound.into())
}

fn set_limit(resource: Resource, limit: &Limit) {
    let number = |value| if let LimitValue::Value(number) = value { number } else { libc::RLIM_INFINITY };
    // A hard limit above the monitor's own may be refused, and was hardly the cause.
    _ = setrlimit(resource, number(limit.soft_limit), number(limit.hard_limit));
}

/// The names of facts and of their values are a closed vocabulary, so what this keeps is bounded.
fn intern(name: String) -> &'static str {
    static NAMES: Mutex<BTreeSet<&'static str>> = Mutex::new(BTreeSet::new());
    let mut names = NAMES.lock().unwrap_or_else(PoisonError::into_inner);
    names.get(&*name).copied().unwrap_or_else(|| {
        let name = &*name.leak();
        names.insert(name);
        name
    })
}
