//! The files of the watched programs, each with one probe, on its first instruction, in all processes.

use std::collections::hash_map::Entry;
use std::fs::{self, File, Metadata};
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use navel_ebpf::records::{EVERY_PROCESS, cookie};
use nix::errno::Errno;
use nix::fcntl::{OFlag, OpenHow, ResolveFlag, openat2};
use procfs::process::all_processes;
use rustc_hash::FxHashMap;

use super::setting::Identity;
use crate::space::Tools;
use crate::uprobe::Uprobe;
use crate::{Id, snapshot};

/// Where a bare name is looked for, after `PATH`.
const FOLDERS: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

struct Linked {
    link: u64,
    /// A file that is written over keeps its inode, and its first instruction may move.
    changed: (i64, i64),
}

#[derive(Default)]
pub struct Programs {
    files: FxHashMap<Identity, Linked>,
}

fn identity(found: &Metadata) -> Identity {
    (found.dev(), found.ino())
}

/// Opens a program as a process with this root folder would find it.
fn open(root: &Path, name: &Path) -> Result<File, String> {
    // That flag refuses a path through `/proc/PID/root`, which is how a container's program is named.
    let confined = if root == Path::new("/") { ResolveFlag::empty() } else { ResolveFlag::RESOLVE_IN_ROOT };
    let root = File::open(root).map_err(|error| format!("{}: {error}", root.display()))?;
    let path = format!("{}:{FOLDERS}", std::env::var("PATH").unwrap_or_default());
    let how = OpenHow::new().flags(OFlag::O_RDONLY | OFlag::O_CLOEXEC | OFlag::O_NONBLOCK);
    let folders = std::env::split_paths(&path).filter(|folder| folder.is_absolute());
    let mut trouble = "there is no such program".to_owned();
    for folder in folders {
        match openat2(&root, &folder.join(name), how.resolve(confined)).map(File::from) {
            Ok(file) if file.metadata().is_ok_and(|found| found.is_file()) => return Ok(file),
            Ok(_) | Err(Errno::ENOENT | Errno::ENOTDIR) => {}
            Err(errno) => trouble = format!("openat2 failed: {}", errno.desc()),
        }
    }
    Err(trouble)
}

fn link(tools: &mut Tools, file: &File, name: &Path) -> Result<u64, String> {
    let path = fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd()));
    let binary =
        tools.catalogue.binary(file, path.as_deref().unwrap_or(name)).map_err(|error| match error {
            navel_binary::Error::NotElf => {
                format!("{error}; for a script, name its unit or the programs that it runs")
            }
            error => error.to_string(),
        })?;
    let offset =
        binary.file.file_offset(binary.file.entry).filter(|_| binary.file.is_code(binary.file.entry));
    let probe = Uprobe { offset: offset.ok_or("it has no first instruction")?, cookie: cookie::START };
    let keeper = tools.keeper.as_mut().expect("the uprobe engine has a keeper");
    match keeper.link(file, EVERY_PROCESS as Id, vec![probe]).map_err(|error| error.to_string())? {
        (link, refused) if refused.is_empty() => Ok(link),
        (link, _) => {
            keeper.close(link);
            Err("the kernel refused a probe on its first instruction".into())
        }
    }
}

impl Programs {
    /// Probes the files that `names` lead to now, and no others. Returns why some can't be watched.
    pub fn follow(&mut self, tools: &mut Tools, root: &Path, names: &[PathBuf]) -> Vec<String> {
        let mut former = std::mem::take(&mut self.files);
        let mut follow = |name: &Path| {
            let file = open(root, name)?;
            let found = file.metadata().map_err(|error| error.to_string())?;
            let (identity, changed) = (identity(&found), (found.ctime(), found.ctime_nsec()));
            if fs::metadata("/proc/self/exe").is_ok_and(|own| self::identity(&own) == identity) {
                return Err("the monitor can't watch itself".into());
            }
            if let Entry::Vacant(place) = self.files.entry(identity) {
                let kept =
                    former.extract_if(|known, linked| (*known, linked.changed) == (identity, changed)).next();
                let link = kept.map_or_else(|| link(tools, &file, name), |(_, linked)| Ok(linked.link))?;
                place.insert(Linked { link, changed });
            }
            Ok(())
        };
        let trouble =
            |name: &PathBuf| follow(name).err().map(|why: String| format!("{}: {why}", name.display()));
        let troubles = names.iter().filter_map(trouble).collect();
        if let Some(keeper) = &mut tools.keeper {
            former.into_values().for_each(|linked| keeper.close(linked.link));
        }
        troubles
    }

    pub fn count(&self) -> usize {
        self.files.len()
    }

    pub fn is_run_by(&self, pid: Id) -> bool {
        fs::metadata(snapshot::folder(pid).join("exe"))
            .is_ok_and(|found| self.files.contains_key(&identity(&found)))
    }

    /// The processes that run them.
    pub fn processes(&self) -> Vec<Id> {
        let all = all_processes().into_iter().flatten().flatten().map(|process| process.pid);
        all.filter(|pid| self.is_run_by(*pid)).collect()
    }
}
