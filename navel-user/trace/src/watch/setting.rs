//! A watched process's surroundings, taken while it runs, since nothing holds it at its end.

use std::ffi::OsString;
use std::fs::{self, File};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::PathBuf;

use navel_scene::{Credentials, Namespaces, Scene};
use nix::sys::stat::fstat;
use procfs::process::{Limits, Process, Status};

use crate::{Id, snapshot};

/// Whose a process is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Owner {
    /// Its real user ID when the monitor took it up.
    pub uid: u32,
    /// Whether it had privileges that its user lacks, or was otherwise closed to that user's debugger.
    pub is_sealed: bool,
}

impl Owner {
    fn of(pid: Id, status: &Status, has_own_users: bool) -> Option<Self> {
        // Capabilities in a user namespace are anyone's for the asking.
        let is_capable = status.capprm != 0 && !has_own_users;
        // The kernel gives this file to root if the process may not be dumped.
        let is_dumpable = fs::metadata(snapshot::folder(pid).join("environ")).ok()?.uid() == status.euid;
        let is_plain = [status.euid, status.suid, status.fuid] == [status.ruid; 3]
            && [status.egid, status.sgid, status.fgid] == [status.rgid; 3];
        Some(Self {
            uid: status.ruid,
            is_sealed: status.ruid != 0 && (is_capable || !is_dumpable || !is_plain),
        })
    }

    /// Whether only root may see what is found about it, which lets the inspectors keep root's powers.
    pub fn is_for_root(self) -> bool {
        self.uid == 0 || self.is_sealed
    }
}

/// The device and inode of a file or a namespace.
pub type Identity = (u64, u64);

pub fn identity(handle: &OwnedFd) -> Option<Identity> {
    fstat(handle).ok().map(|found| (found.st_dev, found.st_ino))
}

fn is_navels(handle: &OwnedFd, own: &str) -> bool {
    fs::metadata(own).is_ok_and(|own| identity(handle) == Some((own.dev(), own.ino())))
}

/// Its handles keep the namespaces in being after the process has gone.
pub struct Setting {
    pub owner: Owner,
    pub environment: Vec<(OsString, OsString)>,
    pub cwd: PathBuf,
    pub credentials: Credentials,
    pub namespaces: Namespaces,
    /// The network namespace that a fix is worded for: for root that of the shell, as under `navel run`.
    pub caller_network: OwnedFd,
    pub pid_namespace: OwnedFd,
    pub has_own_users: bool,
    /// The file that is its standard input.
    pub input: Option<File>,
    pub limits: Limits,
}

impl Setting {
    /// `None` if the process is ending.
    pub fn of(pid: Id) -> Option<Self> {
        let (folder, mut scene) = (snapshot::folder(pid), Scene::default());
        // Its owner and its credentials come from one reading, as it may run a set-user-ID program meanwhile.
        let status = snapshot::at_end(pid, &mut scene, 0)?;
        let Scene { environment, cwd, credentials, namespaces, .. } = scene;
        let Namespaces { network: Some(network), mount: Some(_), user: Some(users), root: Some(root) } =
            &namespaces
        else {
            return None;
        };
        let has_own_users = !is_navels(users, "/proc/self/ns/user");
        let owner = Owner::of(pid, &status, has_own_users)?;
        let caller_network = if owner.is_for_root() {
            // Root asks about a container's failures from outside it.
            let parents =
                is_navels(root, "/").then(|| File::open(snapshot::folder(status.ppid).join("ns/net")));
            parents.and_then(Result::ok).or_else(|| File::open("/proc/self/ns/net").ok())?.into()
        } else {
            network.try_clone().ok()?
        };
        let input = File::options().read(true).custom_flags(libc::O_PATH).open(folder.join("fd/0"));
        Some(Self {
            owner,
            environment,
            cwd,
            credentials,
            namespaces,
            caller_network,
            pid_namespace: File::open(folder.join("ns/pid")).ok()?.into(),
            has_own_users,
            // Only that of a file would be of use, and that of a terminal would keep its number taken.
            input: input.ok().filter(|input| input.metadata().is_ok_and(|found| found.is_file())),
            limits: Process::new(pid).ok()?.limits().ok()?,
        })
    }
}

/// The files behind a process's lowest descriptors.
pub fn open_files(pid: Id, most: usize) -> Vec<(i32, PathBuf)> {
    let entries = fs::read_dir(snapshot::folder(pid).join("fd")).into_iter().flatten().flatten().take(most);
    let named = entries.filter_map(|entry| {
        Some((entry.file_name().to_str()?.parse().ok()?, fs::read_link(entry.path()).ok()?))
    });
    named.filter(|(_, file): &(i32, PathBuf)| file.is_absolute()).collect()
}
