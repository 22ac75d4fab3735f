//! The command's first process, from `fork` to `exec`.

use std::ffi::{CString, OsStr, OsString};
use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU8, Ordering};

use caps::CapSet;
use navel_scene::Credentials;
use nix::errno::Errno;
use nix::sys::signal::{SigHandler, Signal, signal};
use nix::unistd::{ForkResult, Gid, Uid, User, execv, execvp, fork, getgrouplist, setgid, setgroups, setuid};

use crate::{During, Error, Id};

/// Marks an error as one of changing the user, not of `exec`.
const WRONG_USER: i32 = 1 << 16;
const SIGPIPE_IGNORED: u8 = 1 << 3;

/// What Rust's runtime changes before `main`: bits 0 to 2 are standard descriptors that were closed.
static INHERITED: AtomicU8 = AtomicU8::new(0);

#[used]
#[unsafe(link_section = ".init_array")]
static NOTE_INHERITED: extern "C" fn() = note_inherited;

extern "C" fn note_inherited() {
    // SAFETY: these calls only read the process's state, into a local.
    let inherited = unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGPIPE, std::ptr::null(), &raw mut action);
        let closed = (0..3)
            .filter(|descriptor| libc::fcntl(*descriptor, libc::F_GETFD) < 0)
            .map(|descriptor| 1 << descriptor);
        closed.sum::<u8>() | if action.sa_sigaction == libc::SIG_IGN { SIGPIPE_IGNORED } else { 0 }
    };
    INHERITED.store(inherited, Ordering::Relaxed);
}

/// A process that waits to be told to run the command. If it never is, it ends without running it.
pub struct Child {
    pub pid: Id,
    pub credentials: Option<Credentials>,
    gate: Option<PipeWriter>,
    errors: PipeReader,
}

impl Child {
    pub fn fork(command: &[OsString], user: Option<&str>) -> Result<Self, Error> {
        let command: Vec<CString> = command
            .iter()
            .map(|word| CString::new(word.as_bytes()))
            .collect::<Result<_, _>>()
            .during("reading the command")?;
        Self::fork_to(user, |credentials| become_command(&command, credentials))
    }

    /// The same for a child that runs `exec`, which returns only with an error.
    pub fn fork_to(
        user: Option<&str>,
        exec: impl FnOnce(Option<&Credentials>) -> i32,
    ) -> Result<Self, Error> {
        let credentials = user.map(credentials).transpose()?;
        let ((mut gate_out, gate), (errors, mut errors_in)) =
            (io::pipe().during("pipe")?, io::pipe().during("pipe")?);
        // SAFETY: the child only allocates, which libc makes safe after a fork, and reads the environment.
        if let ForkResult::Parent { child } = unsafe { fork() }.during("fork")? {
            return Ok(Self { pid: child.as_raw(), credentials, gate: Some(gate), errors });
        }
        drop(gate);
        let error = match gate_out.read_exact(&mut [0]) {
            Ok(()) => exec(credentials.as_ref()),
            Err(_) => WRONG_USER,
        };
        _ = errors_in.write_all(&error.to_le_bytes());
        // SAFETY: it ends the child without running the parent's exit handlers.
        unsafe { libc::_exit(if error == libc::ENOENT { 127 } else { 126 }) }
    }

    pub fn start(&mut self) {
        // If the child is gone already, waiting for it will say why.
        _ = self.gate.take().map(|mut gate| gate.write_all(&[1]));
    }

    /// Why the command did not start, once the child has ended.
    pub fn failure(&mut self) -> Result<Option<io::Error>, Error> {
        let mut bytes = [0; 4];
        match self.errors.read_exact(&mut bytes).map(|()| i32::from_le_bytes(bytes)) {
            Ok(error) if error & WRONG_USER != 0 => {
                Err(Errno::from_raw(error ^ WRONG_USER)).during("changing the user")
            }
            Ok(error) => Ok(Some(io::Error::from_raw_os_error(error))),
            Err(_) => Ok(None),
        }
    }
}

/// Returns only with an error.
fn become_command(command: &[CString], user: Option<&Credentials>) -> i32 {
    if let Some(Credentials { uid, gid, groups, .. }) =
        user.filter(|user| nix::unistd::geteuid().is_root() || user.uid != nix::unistd::getuid().as_raw())
    {
        let groups: Vec<Gid> = groups.iter().map(|group| Gid::from_raw(*group)).collect();
        if let Err(errno) = setgroups(&groups)
            .and_then(|()| setgid(Gid::from_raw(*gid)))
            .and_then(|()| setuid(Uid::from_raw(*uid)))
            .and_then(|()| if *uid == 0 { Ok(()) } else { drop_capabilities() })
        {
            return WRONG_USER | errno as i32;
        }
    }
    let inherited = INHERITED.load(Ordering::Relaxed);
    // SAFETY: no handler is installed, and nothing in the child uses these descriptors again.
    unsafe {
        _ = signal(
            Signal::SIGPIPE,
            if inherited & SIGPIPE_IGNORED == 0 { SigHandler::SigDfl } else { SigHandler::SigIgn },
        );
        (0..3)
            .filter(|descriptor| inherited >> descriptor & 1 == 1)
            .for_each(|descriptor| _ = libc::close(descriptor));
    }
    // `execvp` would hand a binary for another machine to the shell, as if it were a script.
    let file = find(OsStr::from_bytes(command[0].as_bytes()));
    let mut magic = [0; 4];
    let is_binary = file.is_file()
        && File::open(&file).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
        && &magic == b"\x7fELF";
    let path = CString::new(file.as_os_str().as_bytes())
        .ok()
        .filter(|path| is_binary && path.as_bytes().contains(&b'/'));
    if let Some(Err(Errno::ENOEXEC)) = path.map(|path| execv(&path, command)) {
        return libc::ENOEXEC;
    }
    let Err(errno) = execvp(&command[0], command);
    errno as i32
}

/// `setuid` leaves the inheritable ones, and all of them if Navel has them without being root.
fn drop_capabilities() -> nix::Result<()> {
    // The ambient ones go with either of these.
    let sets = [CapSet::Inheritable, CapSet::Permitted];
    sets.into_iter().try_for_each(|set| caps::clear(None, set).map_err(|_| Errno::EPERM))
}

fn credentials(name: &str) -> Result<Credentials, Error> {
    let by_number = || name.parse().ok().and_then(|uid| User::from_uid(Uid::from_raw(uid)).ok()?);
    let user = User::from_name(name)
        .during("looking up the user")?
        .or_else(by_number)
        .ok_or_else(|| Error::NoSuchUser(name.into()))?;
    let groups = getgrouplist(&CString::new(user.name).during("looking up the user")?, user.gid)
        .during("looking up the user's groups")?;
    Ok(Credentials {
        uid: user.uid.as_raw(),
        gid: user.gid.as_raw(),
        groups: groups.iter().map(|group| group.as_raw()).collect(),
        capabilities: 0,
    })
}

/// The file that a command's first word stands for, or that word if there is none.
pub fn find(word: &OsStr) -> PathBuf {
    let folders = std::env::var_os("PATH").filter(|_| !word.as_bytes().contains(&b'/')).unwrap_or_default();
    std::env::split_paths(&folders)
        .map(|folder| folder.join(word))
        .find(|file| file.is_file())
        .unwrap_or(word.into())
}
