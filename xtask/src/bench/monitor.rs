//! What the monitor costs a watched service and a short program, and its memory over many of those.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use nix::sched::{CpuSet, sched_setaffinity};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::TempDir;
use xshell::{Shell, cmd};

use super::report;
use super::services::throughput::{Service, median, sorted};
use super::stopwatch::Stopwatch;

/// Each one's name in the script, and in the table.
const SERVICES: [(&str, &str); 3] = [("nginx", "nginx"), ("redis", "Redis"), ("postgres", "PostgreSQL")];
/// How long the monitor gets to find that the service is busy.
const SETTLE: Duration = Duration::from_millis(3500);
/// How many turns each twin gets for one figure. The start of each, with cold caches, does not count.
const TURNS: usize = 80;
const TURN: Duration = Duration::from_millis(40);
const WARMING: Duration = Duration::from_millis(5);
const PROCESSES: usize = 100_000;
const READINGS: usize = 5;
/// One in this many of the short processes fails.
const FAILING: usize = 200;

struct Monitor {
    process: Child,
    folder: TempDir,
}

impl Monitor {
    fn start(navel: &Path, program: &Path) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let [config, log] = ["monitor.toml", "log"].map(|name| folder.path().join(name));
        fs::write(
            &config,
            format!("programs = [{program:?}]\nsocket = 's'\nfolder = 'f'\nmetrics = '127.0.0.1:0'"),
        )?;
        let mut command = Command::new(navel);
        command.args(["monitor", "--config"]).arg(config).env("XDG_STATE_HOME", folder.path());
        let mut monitor = Self { process: command.stderr(File::create(log)?).spawn()?, folder };
        while !monitor.log()?.contains("watching; programs: 1") {
            ensure!(
                monitor.process.try_wait()?.is_none() && !monitor.log()?.contains("can't"),
                monitor.log()?
            );
            thread::sleep(Duration::from_millis(10));
        }
        Ok(monitor)
    }

    fn pid(&self) -> Pid {
        Pid::from_raw(self.process.id() as i32)
    }

    fn log(&self) -> Result<String> {
        Ok(fs::read_to_string(self.folder.path().join("log"))?)
    }

    /// A figure from its `status` under `/proc`.
    fn status(&self, key: &str) -> Result<f64> {
        value(&fs::read_to_string(format!("/proc/{}/status", self.process.id()))?, key)
    }

    /// The processor time of all its threads so far.
    fn seconds(&self) -> Result<f64> {
        let clock = nix::time::clock_getcpuclockid(self.pid())?;
        Ok(Duration::from(clock.now()?).as_secs_f64())
    }

    fn metric(&self, sh: &Shell, name: &str) -> Result<f64> {
        let log = self.log()?;
        let url = log.split_whitespace().find(|word| word.starts_with("http://")).context("no metrics")?;
        value(&cmd!(sh, "curl -fsS --noproxy * {url}").read()?, &format!("navel_monitor_{name}"))
    }
}

impl Drop for Monitor {
    fn drop(&mut self) {
        _ = kill(self.pid(), Signal::SIGTERM);
        _ = self.process.wait();
    }
}

/// The number after `key`, on the line that starts with it.
fn value(text: &str, key: &str) -> Result<f64> {
    let mut lines = text.lines().map(str::split_whitespace);
    let found = lines.find_map(|mut words| words.next().filter(|first| *first == key).and(words.next()));
    Ok(found.with_context(|| format!("no {key}"))?.parse()?)
}

fn median_of(count: usize, measure: impl FnMut() -> Result<f64>) -> Result<f64> {
    Ok(median(std::iter::repeat_with(measure).take(count).collect::<Result<Vec<f64>>>()?))
}

/// A service with its load, which runs only in its turns.
struct Twin {
    service: Service,
    processes: Vec<Pid>,
}

impl Twin {
    fn start(navel: &Path, name: &str) -> Result<Self> {
        let service = Service::start(navel, name)?;
        thread::sleep(Duration::from_millis(500));
        // They have a network namespace to themselves.
        let network = |pid: &str| fs::read_link(format!("/proc/{pid}/ns/net")).ok();
        let all = fs::read_dir("/proc")?.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
        let own = network(&service.pid).context("the service has ended")?;
        let processes = all.filter(|pid| network(pid).as_ref() == Some(&own));
        let twin = Self {
            processes: processes.filter_map(|pid| pid.parse().ok().map(Pid::from_raw)).collect(),
            service,
        };
        twin.processes.iter().try_for_each(|pid| twin.pin(*pid))?;
        signal(&twin.processes, Signal::SIGSTOP);
        Ok(twin)
    }

    /// Gives the service one processor and its load another. Where they wake would otherwise decide a turn.
    fn pin(&self, pid: Pid) -> Result<()> {
        let program = fs::read_link(format!("/proc/{pid}/exe")).unwrap_or_default();
        let mut processor = CpuSet::new();
        processor.set(usize::from(program.file_name() == self.service.program.file_name()))?;
        for thread in fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten() {
            sched_setaffinity(Pid::from_raw(thread?.file_name().to_string_lossy().parse()?), &processor)?;
        }
        Ok(())
    }

    /// Its throughput in one turn, in which `beside` runs too.
    fn turn(&self, beside: &[Pid]) -> Result<f64> {
        signal(&self.processes, Signal::SIGCONT);
        thread::sleep(WARMING);
        let (before, started) = (self.service.work()?, Instant::now());
        signal(beside, Signal::SIGCONT);
        thread::sleep(TURN);
        let rate = (self.service.work()? - before) / started.elapsed().as_secs_f64();
        signal(&[beside, &self.processes].concat(), Signal::SIGSTOP);
        Ok(rate)
    }
}

impl Drop for Twin {
    fn drop(&mut self) {
        signal(&self.processes, Signal::SIGCONT);
    }
}

fn signal(processes: &[Pid], signal: Signal) {
    processes.iter().for_each(|pid| _ = kill(*pid, signal));
}

/// The first twin's throughput as a share of the second's. `beside` runs only with the first.
fn ratio([first, second]: &[Twin; 2], beside: &[Pid]) -> Result<f64> {
    let ratio = median_of(TURNS, || Ok(first.turn(beside)? / second.turn(&[])?));
    signal(beside, Signal::SIGCONT);
    ratio
}

/// The least that a trivial system call takes, in nanoseconds. Other load can't lower it.
fn system_call() -> f64 {
    const CALLS: u32 = 200;
    let batch = |_| {
        let start = Instant::now();
        (0..CALLS).for_each(|_| _ = nix::unistd::getppid());
        (start.elapsed() / CALLS).as_nanos() as f64
    };
    (0..500).map(batch).fold(f64::INFINITY, f64::min)
}

/// A machine's speed drifts by far more than 1%, so a watched service and an unwatched twin take short turns.
/// Each run has a monitor of its own, and is compared with the twins' ratio before it and after it.
pub fn costs(sh: &Shell, navel: &Path, stopwatch: Stopwatch) -> Result<String> {
    let (mut rows, mut call_alone, mut call_watched) = (Vec::new(), f64::INFINITY, 0.0_f64);
    for (name, title) in SERVICES {
        let twins = [Twin::start(navel, name)?, Twin::start(navel, name)?];
        let service = &twins[0].service;
        let program = service.folder.path().join(service.program.file_name().context("no program")?);
        let (mut before, mut shares, mut own) = (ratio(&twins, &[])?, Vec::new(), Vec::new());
        for _ in 0..stopwatch.runs {
            let monitor = Monitor::start(navel, &program)?;
            signal(&twins[0].processes, Signal::SIGCONT);
            thread::sleep(SETTLE);
            // What taxes the whole machine slows both twins alike, so it is measured by itself.
            call_watched = call_watched.max(system_call());
            let (spent, started) = (monitor.seconds()?, Instant::now());
            let watched = ratio(&twins, &[monitor.pid()])?;
            own.push(100.0 * (monitor.seconds()? - spent) / started.elapsed().as_secs_f64());
            drop(monitor);
            call_alone = call_alone.min(system_call());
            let after = ratio(&twins, &[])?;
            shares.push(100.0 * watched / f64::midpoint(std::mem::replace(&mut before, after), after));
        }
        let shares = sorted(shares);
        let range = format!("{:.1}% to {:.1}%", shares[0], shares[shares.len() - 1]);
        let row = [title.into(), format!("{:.1}%", median(shares)), range, format!("{:.1}%", median(own))];
        eprintln!("{}", row.join(", "));
        rows.push(row);
    }
    let headings = ["service", "throughput, median", "range of the runs", "the monitor's own CPU"];
    let (machine, table) = (report::machine(sh)?, report::table(&headings.map(Into::into), &rows));
    Ok(format!(
        "{machine}\nA system call of any process takes {call_alone} ns alone, and at most {call_watched} ns while a busy service is watched.\n\n{table}"
    ))
}

/// Runs `cat` on a file, and returns how many milliseconds that took.
fn run(cat: &Path, fails: bool) -> Result<f64> {
    let start = Instant::now();
    let status =
        Command::new(cat).arg(if fails { "/absent" } else { "/dev/null" }).stderr(Stdio::null()).status()?;
    ensure!(status.success() != fails, "cat: {status}");
    Ok(start.elapsed().as_secs_f64() * 1e3)
}

pub fn memory(sh: &Shell, navel: &Path, _: Stopwatch) -> Result<String> {
    let folder = tempfile::tempdir()?;
    let cat = folder.path().join("cat");
    fs::copy("/bin/cat", &cat)?;
    let alone = median_of(1001, || run(&cat, false))?;
    let monitor = Monitor::start(navel, &cat)?;
    let (watched, mut rows) = (median_of(1001, || run(&cat, false))?, Vec::new());
    let batch =
        || (1..=PROCESSES / READINGS / 2).try_for_each(|count| run(&cat, count % FAILING == 0).map(drop));
    for reading in 1..=READINGS {
        thread::scope(|scope| {
            let other = scope.spawn(batch);
            batch().and(other.join().expect("a batch does not panic"))
        })?;
        let row = [
            (reading * PROCESSES / READINGS).to_string(),
            monitor.metric(sh, "missed_total")?.to_string(),
            monitor.metric(sh, "stored_failures_total")?.to_string(),
            format!("{:.1} MB", monitor.status("RssAnon:")? / 1024.0),
            format!("{:.1} MB", monitor.status("VmRSS:")? / 1024.0),
        ];
        eprintln!("{}", row.join(", "));
        rows.push(row);
    }
    let headings = ["processes", "missed", "failures stored", "heap and stacks", "resident"];
    let (machine, table) = (report::machine(sh)?, report::table(&headings.map(Into::into), &rows));
    Ok(format!("{machine}\nOne run takes {alone:.1} ms alone, and {watched:.1} ms watched.\n\n{table}"))
}
