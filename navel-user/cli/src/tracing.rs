//! What the commands that trace have in common: naming a command to run, or a service to attach to.

use std::cell::Cell;
use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use navel_diagnose::Library;
use navel_trace::{Attachment, Options, Recording, Target};
use nix::sys::signal::Signal;
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::{AccessFlags, eaccess};

use crate::{folders, progress, terminal};

#[derive(clap::Args)]
pub struct Launch {
    /// Run the command as this user, with that user's groups
    #[arg(long, value_name = "NAME")]
    user: Option<String>,
    /// Name the kernel function that an error began in, for any program and even where that takes seconds
    #[arg(long)]
    origin: bool,
    /// The command and its arguments
    #[arg(value_name = "CMD", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

#[derive(clap::Args)]
#[group(id = "service", multiple = false)]
pub struct Service {
    /// Attach to this process and its workers, present and future
    #[arg(short, long, value_parser = clap::value_parser!(i32).range(1..))]
    pid: Option<i32>,
    /// Attach to the processes of this control group
    #[arg(long, value_name = "PATH")]
    cgroup: Option<PathBuf>,
    /// Attach to the processes of this systemd unit
    #[arg(long, value_name = "NAME")]
    unit: Option<String>,
}

impl Service {
    pub fn target(&self) -> Option<Target> {
        self.pid
            .map(Target::Pid)
            .or(self.cgroup.clone().map(Target::Cgroup))
            .or(self.unit.clone().map(Target::Unit))
    }
}

/// The signals that end an attachment, and leave Navel to finish its work.
pub struct Interruption {
    signals: SignalFd,
    came: Cell<bool>,
}

impl Interruption {
    /// Call it before any thread starts.
    pub fn catch() -> Result<Self> {
        let signals = Signal::SIGINT | Signal::SIGTERM | Signal::SIGHUP;
        // A Navel that is suspended can't take out a probe that has turned hot.
        (signals | Signal::SIGTSTP).thread_block()?;
        Ok(Self {
            signals: SignalFd::with_flags(&signals, SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC)?,
            came: Cell::new(false),
        })
    }

    pub fn has_come(&self) -> bool {
        self.came.set(self.came.get() || matches!(self.signals.read_signal(), Ok(Some(_))));
        self.came.get()
    }
}

/// Attaches under a progress bar, since sparing a large and busy service can take half a minute.
pub fn attach(target: Target, options: &Options, interruption: &Interruption) -> Result<Attachment> {
    let start = |progress: navel_learn::Progress| {
        Attachment::start(target, options, &|| interruption.has_come(), progress)
    };
    Ok(progress::shown("attaching gently", start)?)
}

/// `10s`, `2m 30s`, or a plain number of seconds.
pub fn duration(text: &str) -> Result<Duration, humantime::DurationError> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.map_or_else(|| humantime::parse_duration(text), Ok)
}

pub fn default_options() -> Options {
    Options { cache: folders::cache(), inspect: navel_inspect::inspect, ..Options::default() }
}

impl Launch {
    pub fn changes_user(&self) -> bool {
        self.user.is_some()
    }

    pub fn trace(self, options: Options, library: &Library) -> Result<Recording> {
        let options =
            Options { user: self.user, origin: self.origin, watched: library.silent_programs(), ..options };
        let recording = navel_trace::launch(&self.command, &options)?;
        if let Some(error) = &recording.not_started {
            let name = Path::new(&self.command[0]);
            let missing = error.kind() == ErrorKind::NotFound
                && !recording.scene.executable.exists()
                && name.components().count() == 1;
            terminal::warn(&format!(
                "{}: {}",
                name.display(),
                if missing { "command not found".into() } else { error.to_string() }
            ));
        }
        Ok(recording)
    }
}

/// The status to exit with: the command's own.
pub fn status(recording: &Recording) -> ExitCode {
    recording.profile.header.outcome.shell_status().into()
}

/// Refuses an output that can't be written before the command has run, since it runs only once.
pub fn check_output(path: &Path) -> Result<()> {
    ensure!(!path.is_dir(), "can't write {}: it is a folder", path.display());
    if path.exists() && !path.is_file() || path.starts_with("/dev") {
        return Ok(());
    }
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    eaccess(folder, AccessFlags::W_OK)
        .map_err(std::io::Error::from)
        .with_context(|| format!("can't write {}", path.display()))
}
