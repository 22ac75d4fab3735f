//! Times a command, and reads its peak memory.

use std::fs::{self, File};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{fmt, thread};

use anyhow::{Result, ensure};

use super::tool::TRACE;
use super::workload::Job;

/// A command is not repeated once it has taken this long in all.
const ENOUGH: Duration = Duration::from_secs(6);

#[derive(Clone, Copy, clap::Args)]
pub struct Stopwatch {
    /// Take the fastest of this many runs, or for a service their median
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    pub runs: u32,
    /// End a run after this many seconds
    #[arg(long, default_value_t = 25)]
    pub limit: u64,
}

#[derive(Clone, Copy)]
pub enum Timing {
    Took(Duration),
    /// It was ended at this limit.
    Over(Duration),
    Failed,
}

impl Stopwatch {
    /// The fastest run of `command`, which is to exit with `status`.
    pub fn time(self, job: &Job, command: &[String], status: i32) -> Result<Timing> {
        let limit = Duration::from_secs(self.limit);
        let (mut fastest, began) = (Duration::MAX, Instant::now());
        for _ in (0..self.runs).take_while(|_| began.elapsed() < ENOUGH) {
            let mut timeout = start_in(job, "timeout")?;
            timeout.args(["--kill-after=10", &self.limit.to_string()]).args(command);
            let start = Instant::now();
            let ended = timeout.status()?;
            let took = start.elapsed();
            if took >= limit {
                return Ok(Timing::Over(limit));
            }
            if ended.code() != Some(status) {
                let errors = fs::read(job.path("errors"))?;
                eprintln!("{}: {ended}\n{}", command.join(" "), String::from_utf8_lossy(&errors));
                return Ok(Timing::Failed);
            }
            fastest = fastest.min(took);
        }
        Ok(Timing::Took(fastest))
    }
}

/// The most memory that the command's own process held, in kilobytes. `getrusage` would count its children.
pub fn peak_memory(job: &Job, command: &[String]) -> Result<u64> {
    let mut child = start_in(job, &command[0])?.args(&command[1..]).spawn()?;
    let mut peak = 0;
    loop {
        let status = fs::read_to_string(format!("/proc/{}/status", child.id()))?;
        let held = status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:")?.trim_end_matches("kB").trim().parse().ok());
        peak = held.unwrap_or(peak);
        if let Some(ended) = child.try_wait()? {
            ensure!(ended.success(), "{}: {ended}", command.join(" "));
            return Ok(peak);
        }
        thread::sleep(Duration::from_millis(2));
    }
}

/// A command in the job's folder, which has the job's own library and cache, and no trace yet.
fn start_in(job: &Job, program: &str) -> Result<Command> {
    for old in [TRACE, &format!("{TRACE}.old")] {
        _ = fs::remove_dir_all(job.path(old));
    }
    fs::create_dir(job.path(TRACE))?;
    let mut command = Command::new(program);
    command
        .current_dir(&job.folder)
        .env("LD_LIBRARY_PATH", job.folder.path())
        .env("XDG_CACHE_HOME", job.path("cache"));
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(File::create(job.path("errors"))?);
    Ok(command)
}

impl Timing {
    /// This time as a multiple of `bare`.
    pub fn over(self, bare: Duration) -> String {
        match self {
            Self::Took(time) => format!("{:.2}×", time.div_duration_f64(bare)),
            Self::Over(limit) => format!("over {:.0}×", limit.div_duration_f64(bare).floor()),
            Self::Failed => self.to_string(),
        }
    }
}

impl fmt::Display for Timing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Took(time) => write!(f, "{:.3} s", time.as_secs_f64()),
            Self::Over(limit) => write!(f, "over {} s", limit.as_secs()),
            Self::Failed => f.write_str("fails"),
        }
    }
}
