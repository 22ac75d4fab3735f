//! A loaded service's throughput, second by second, alone and under a tracer.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;
use tempfile::TempDir;
use xshell::{Shell, cmd};

use crate::bench::report;

/// Each one's name in the script, and in the table.
pub const SERVICES: &[(&str, &str)] = &[("nginx", "nginx"), ("redis", "Redis"), ("vast", "45,000 functions")];
pub const DATABASES: &[(&str, &str)] =
    &[("postgres", "PostgreSQL"), ("forking", "PostgreSQL, a process for each query")];
const SECONDS_ALONE: usize = 3;
const SECONDS_TRACED: usize = 5;
/// bpftrace takes a tenth of a second to remove each probe, so it gets only the busiest functions.
const BPFTRACE_FUNCTIONS: usize = 10;
/// How many of the busiest functions' estimates are checked.
const CHECKED: [usize; 2] = [15, 255];

pub struct Service {
    script: Child,
    pub folder: TempDir,
    pub pid: String,
    pub program: PathBuf,
}

impl Drop for Service {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        _ = self.script.wait();
    }
}

impl Service {
    pub fn start(navel: &Path, name: &str) -> Result<Self> {
        let (folder, mut script) = super::script(navel, ["serve", name])?;
        let mut script = script.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let line = BufReader::new(script.stdout.take().context("no output")?).lines().next();
        let line = line.with_context(|| format!("{name} did not start"))??;
        let (pid, program) = line.split_once(' ').context("no PID")?;
        Ok(Self { script, folder, pid: pid.into(), program: program.into() })
    }

    /// The calls of each function, if the service counts them itself.
    fn counts(&self) -> Option<Vec<u64>> {
        let bytes = fs::read(self.folder.path().join("counts")).ok()?;
        Some(bytes.as_chunks().0.iter().copied().map(u64::from_ne_bytes).collect())
    }

    /// Its work so far: its calls, or else the packets on its own loopback device.
    pub fn work(&self) -> Result<f64> {
        let devices = fs::read_to_string(format!("/proc/{}/net/dev", self.pid))?;
        let packets = devices.split_whitespace().skip_while(|word| *word != "lo:").nth(2);
        let packets = packets.context("no loopback device")?.parse()?;
        Ok(self.counts().map_or(packets, |counts| counts.iter().sum::<u64>()) as f64)
    }

    /// The work of each second, for as long as `goes_on` says, given how many have passed.
    fn seconds(&self, mut goes_on: impl FnMut(usize) -> bool) -> Result<Vec<f64>> {
        let mut rates = Vec::new();
        while goes_on(rates.len()) {
            let (before, started) = (self.work()?, Instant::now());
            thread::sleep(Duration::from_secs(1));
            rates.push((self.work()? - before) / started.elapsed().as_secs_f64());
        }
        Ok(rates)
    }

    /// The seconds in which a tracer gets going, until it prints `ready`; so many after that; and those in which it ends.
    fn traced(&self, tracer: &mut Command, ready: &str, seconds: usize) -> Result<[Vec<f64>; 3]> {
        let said = self.folder.path().join("said");
        let output = fs::File::create(&said)?;
        let mut tracer = tracer.stdout(output.try_clone()?).stderr(output).spawn()?;
        let is_ready = || fs::read_to_string(&said).is_ok_and(|said| said.contains(ready));
        let starting = self.seconds(|_| !is_ready() && matches!(tracer.try_wait(), Ok(None)))?;
        let steady = self.seconds(|passed| passed < seconds)?;
        let helpers = fs::read_to_string(format!("/proc/{0}/task/{0}/children", tracer.id()))?;
        kill(Pid::from_raw(tracer.id() as i32), Signal::SIGINT).context(fs::read_to_string(&said)?)?;
        // Navel's keeper goes on until the probes are out.
        let ending = self.seconds(|_| {
            matches!(tracer.try_wait(), Ok(None))
                || helpers.split_whitespace().any(|pid| Path::new(&format!("/proc/{pid}/exe")).exists())
        })?;
        Ok([starting, steady, ending])
    }
}

pub fn sorted(values: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let values = sorted(values);
    f64::midpoint(values[(values.len() - 1) / 2], values[values.len() / 2])
}

/// One attachment, in shares of the throughput alone just before and after it.
struct Round {
    starting: Vec<f64>,
    steady: f64,
    worst: f64,
    /// The worst second without Navel, which shows the machine's own noise.
    worst_alone: f64,
    usual: f64,
    shown: Value,
    accuracy: Option<String>,
}

impl Round {
    /// `alone` has the seconds before it, and is given those after it.
    fn run(sh: &Shell, navel: &Path, service: &Service, alone: &mut Vec<f64>) -> Result<Self> {
        let profile = service.folder.path().join("profile");
        let counts = (service.counts(), Instant::now());
        let mut record = Command::new(navel);
        record.args(["record", "-p", &service.pid, "-o"]).arg(&profile);
        record.env("XDG_CACHE_HOME", service.folder.path().join("cache"));
        let [starting, steady, ending] = service.traced(&mut record, "tracing", SECONDS_TRACED)?;
        let after = service.seconds(|passed| passed < SECONDS_ALONE)?;
        let alone = [std::mem::replace(alone, after.clone()), after].concat();
        let (seconds, last) = (counts.1.elapsed().as_secs_f64(), service.counts());
        let shown = serde_json::from_str(&cmd!(sh, "{navel} show {profile} --kind fc --json").read()?)?;
        let accuracy = counts.0.zip(last).map(|(first, last)| {
            let rates = first.iter().zip(last).map(|(first, last)| (last - first) as f64 / seconds);
            estimates(&shown, rates.collect())
        });
        let usual = median(alone.iter().copied());
        let worst = |seconds: &[f64]| seconds.iter().copied().fold(f64::INFINITY, f64::min) / usual;
        Ok(Self {
            worst: worst(&starting).min(worst(&steady)).min(worst(&ending)),
            starting: starting.iter().map(|rate| rate / usual).collect(),
            steady: median(steady) / usual,
            worst_alone: worst(&alone),
            usual,
            shown,
            accuracy: accuracy.transpose()?,
        })
    }
}

pub fn measure(sh: &Shell, navel: &Path, services: &[(&str, &str)], runs: u32) -> Result<String> {
    let (mut costs, mut starts, mut accuracy) = (Vec::new(), Vec::new(), String::new());
    let percent = |share: f64| format!("{:.0}%", 100.0 * share);
    for &(name, title) in services {
        let service = Service::start(navel, name)?;
        let mut alone = service.seconds(|passed| passed <= SECONDS_ALONE)?.split_off(1);
        let rounds = (0..runs).map(|_| Round::run(sh, navel, &service, &mut alone));
        let rounds: Vec<Round> = rounds.collect::<Result<_>>()?;
        let spread = |figure: fn(&Round) -> f64| {
            let all = sorted(rounds.iter().map(figure));
            let [middle, least, most] = [median(all.clone()), all[0], all[all.len() - 1]].map(percent);
            format!("{middle} ({least} to {most})")
        };
        let (first, last) = (&rounds[0], &rounds[rounds.len() - 1]);
        let beside = bpftrace(&service, &last.shown).map(|mut it| service.traced(&mut it, "Attaching", 2));
        let cost = [
            title.into(),
            spread(|round| round.steady),
            spread(|round| round.worst),
            spread(|round| round.worst_alone),
            beside.transpose()?.map_or("-".into(), |[_, steady, _]| percent(median(steady) / last.usual)),
        ];
        let start = [
            title.into(),
            last.shown["functions_probed"].to_string(),
            format!("{} s", first.starting.len()),
            format!("{} s", last.starting.len()),
            percent(median(rounds.iter().flat_map(|round| round.starting.clone()))),
        ];
        eprintln!("{}; {}", cost.join(", "), start[1..].join(", "));
        accuracy = last.accuracy.clone().unwrap_or(accuracy);
        costs.push(cost);
        starts.push(start);
    }
    let costs = report::table(
        &["service", "attached", "worst second", "worst second alone", "bpftrace"].map(Into::into),
        &costs,
    );
    let headings = ["service", "functions", "first attaching takes", "the next", "throughput meanwhile"];
    let machine = format!("{} Each service had {runs} rounds.\n", report::machine(sh)?);
    Ok([machine, costs, report::table(&headings.map(Into::into), &starts), accuracy].join("\n"))
}

fn functions(shown: &Value) -> impl Iterator<Item = &Value> {
    shown["features"].as_array().into_iter().flatten()
}

/// Counts the calls of the busiest functions that the program has names for.
fn bpftrace(service: &Service, shown: &Value) -> Option<Command> {
    let object = service.program.file_name().unwrap_or_default().to_string_lossy();
    let mut own: Vec<&Value> = functions(shown).filter(|function| function["object"] == *object).collect();
    own.sort_by_key(|function| std::cmp::Reverse(function["count"].as_u64()));
    let names =
        own.iter().filter_map(|function| function["name"].as_str()).filter(|name| !name.starts_with('~'));
    // The script runs a copy of each program, so no other process gets these probes.
    let probes: Vec<String> = names
        .take(BPFTRACE_FUNCTIONS)
        .map(|name| format!("uprobe:{}:{name}", service.program.display()))
        .collect();
    let mut command = Command::new("bpftrace");
    command.args(["-B", "none", "-e", &format!("{} {{ @calls = count(); }}", probes.join(","))]);
    (!probes.is_empty()).then_some(command)
}

/// How the profile compares with the `rates` that the program counted itself. The first is that of `rare`.
fn estimates(shown: &Value, rates: Vec<f64>) -> Result<String> {
    let seconds = shown["duration_ns"].as_f64().context("no duration")? / 1e9;
    let named =
        |name: &str| functions(shown).find(|function| function["name"] == name).unwrap_or(&Value::Null);
    let mut busiest: Vec<(usize, f64)> = rates.iter().copied().enumerate().collect();
    busiest.sort_by(|one, other| other.1.total_cmp(&one.1));
    let is_close = |(index, rate): &&(usize, f64)| {
        let calls = named(&format!("f{index}"))["count"].as_f64().unwrap_or(0.0);
        (calls / seconds / rate - 1.0).abs() <= 0.2
    };
    let close = CHECKED.map(|most| {
        let (close, least) = (busiest[..most].iter().filter(is_close).count(), busiest[most - 1].1);
        format!("{close} of the {most} busiest (down to {least:.0} calls a second)")
    });
    Ok(format!(
        "The last makes {:.0} million calls a second. In {seconds:.1} s its once-a-second function had {} calls, {}.\n\
         The estimate was within 20% for {}.\n",
        rates.iter().sum::<f64>() / 1e6,
        named("rare")["count"],
        if named("rare")["exact"] == true { "counted exactly" } else { "estimated" },
        close.join(", and\n"),
    ))
}
