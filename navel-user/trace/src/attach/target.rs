//! The processes that the user has named.

use std::fs;
use std::path::{Path, PathBuf};

use procfs::process::{Process, Stat, StatFlags, all_processes};
use rustc_hash::FxHashMap;
use walkdir::{DirEntry, WalkDir};

use crate::{Error, Id, snapshot};

const CGROUPS: &str = "/sys/fs/cgroup";

#[derive(Clone, Debug)]
pub enum Target {
    /// A process, or any thread of one, with its descendants.
    Pid(Id),
    /// A control group with those under it: its folder, or its name from the root of the hierarchy.
    Cgroup(PathBuf),
    /// One of systemd's system units. Without a suffix, it is a service.
    Unit(String),
}

/// When a live process started. With its ID, this tells it from any other.
pub fn start_time(pid: Id) -> Option<u64> {
    Process::new(pid).ok()?.stat().ok().filter(is_alive).map(|stat| stat.starttime)
}

fn is_alive(stat: &Stat) -> bool {
    stat.state != 'Z' || stat.num_threads > 1
}

fn is_kernel_thread(stat: &Stat) -> bool {
    stat.flags & StatFlags::PF_KTHREAD.bits() != 0
}

impl Target {
    /// Whether processes can join it other than by being forked from one of its own.
    pub(super) fn can_grow(&self) -> bool {
        !matches!(self, Self::Pid(_))
    }

    /// Its processes, each with its start time, the oldest first. There is at least one.
    pub fn processes(&self) -> Result<Vec<(Id, u64)>, Error> {
        let pids =
            match self {
                Self::Pid(pid) => family(*pid)?,
                Self::Cgroup(name) => {
                    let mut places =
                        [name.clone(), Path::new(CGROUPS).join(name.strip_prefix("/").unwrap_or(name))]
                            .into_iter();
                    let folder = places.find(|folder| folder.join("cgroup.procs").exists());
                    members(&folder.ok_or_else(|| {
                        Error::Target(format!("there is no control group {}", name.display()))
                    })?)
                }
                Self::Unit(name) => members(
                    &find_unit(Path::new(CGROUPS), name)
                        .ok_or_else(|| Error::Target(format!("no unit {name} is running")))?,
                ),
            };
        // Navel's own shell, or its own control group, is a fair thing to name.
        let own = std::process::id() as Id;
        let stats = pids.into_iter().filter_map(|pid| Process::new(pid).ok()?.stat().ok());
        let mut processes: Vec<(Id, u64)> = stats
            .filter(|stat| stat.pid != own && stat.ppid != own && !is_kernel_thread(stat) && is_alive(stat))
            .map(|stat| (stat.pid, stat.starttime))
            .collect();
        processes.sort_by_key(|(pid, started)| (*started, *pid));
        if processes.is_empty() {
            return Err(Error::Target(match self {
                Self::Pid(pid) => format!("process {pid} has ended, or is Navel itself"),
                Self::Cgroup(name) => format!("the control group {} has no process", name.display()),
                Self::Unit(name) => format!("the unit {name} has no process"),
            }));
        }
        Ok(processes)
    }
}

fn family(id: Id) -> Result<Vec<Id>, Error> {
    let stat = Process::new(id).and_then(|process| process.stat()).ok();
    let found = snapshot::status(id).map(|status| status.tgid).zip(stat);
    let (pid, stat) = found.ok_or_else(|| Error::Target(format!("there is no process {id}")))?;
    if is_kernel_thread(&stat) {
        return Err(Error::Target(format!(
            "{id} is a kernel thread ({}), which has no program to trace",
            stat.comm
        )));
    }
    let mut children: FxHashMap<Id, Vec<Id>> = FxHashMap::default();
    for stat in all_processes().into_iter().flatten().filter_map(|process| process.ok()?.stat().ok()) {
        children.entry(stat.ppid).or_default().push(stat.pid);
    }
    let mut family = vec![pid];
    let mut next = 0;
    while let Some(parent) = family.get(next) {
        family.extend(children.remove(parent).unwrap_or_default());
        next += 1;
    }
    Ok(family)
}

/// The control group of one of the system's units. Only slices are entered: inside a unit, a user or a
/// container can make a group of any name.
fn find_unit(hierarchies: &Path, name: &str) -> Option<PathBuf> {
    let names = [name.to_owned(), format!("{name}.service")];
    let is_unit = |folder: &DirEntry| names.iter().any(|name| folder.file_name() == name.as_str());
    let may_lead_to_it = |folder: &DirEntry| {
        let is_slice = folder.path().extension().is_some_and(|suffix| suffix == "slice");
        let is_hierarchy =
            folder.depth() == 1 && ["unified", "systemd"].iter().any(|it| folder.file_name() == *it);
        folder.file_type().is_dir() && (is_slice || is_hierarchy || is_unit(folder))
    };
    let folders = WalkDir::new(hierarchies).min_depth(1).into_iter().filter_entry(may_lead_to_it);
    folders.flatten().find(is_unit).map(DirEntry::into_path)
}

fn members(group: &Path) -> Vec<Id> {
    let lists = WalkDir::new(group).into_iter().flatten().filter(|entry| entry.file_name() == "cgroup.procs");
    let lists: String = lists.filter_map(|list| fs::read_to_string(list.path()).ok()).collect();
    lists.lines().filter_map(|line| line.parse().ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_users_or_a_containers_group_is_not_taken_for_a_unit() {
        let top = tempfile::tempdir().unwrap();
        let make = |group: &str| fs::create_dir_all(top.path().join(group)).unwrap();
        make("user.slice/user-1000.slice/user@1000.service/app.slice/web.service");
        make("lxc.payload.guest/system.slice/web.service");
        assert_eq!(find_unit(top.path(), "web"), None);
        make("system.slice/web.service");
        assert_eq!(find_unit(top.path(), "web"), Some(top.path().join("system.slice/web.service")));
    }
}
