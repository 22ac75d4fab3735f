//! `navel why -p`: says where each thread of a live process waits, for how long, and on what.

use std::collections::{HashMap, HashSet};
use std::io::Write;
use std::process::ExitCode;
use std::time::Duration;

use navel_diagnose::{Diagnosis, Evidence, EvidenceKind, Status};
use navel_inspect::Waits;
use navel_scene::{Fact, Standing};
use serde::Serialize;

use crate::terminal::{self, BOLD, DIM, safe};
use crate::view::figures;
use crate::{packs, report, tracing};

const SHOWN_FINDINGS: usize = 4;
const SHOWN_GROUPS: usize = 20;
const SHOWN_FRAMES: usize = 12;
/// For the threads that are idle, once another has the blame.
const FEW_FRAMES: usize = 4;

#[derive(Serialize)]
struct Answer<'a> {
    #[serde(flatten)]
    diagnosis: Diagnosis,
    threads: Vec<Thread<'a>>,
}

#[derive(Serialize)]
struct Thread<'a> {
    pid: i32,
    tid: i32,
    name: &'a str,
    doing: &'a str,
    /// How long it has not run.
    seconds: f64,
    /// The share of a processor that it uses.
    cpu: f64,
    stack: Vec<String>,
    #[serde(skip)]
    fact: &'a Fact,
}

pub fn explain(pid: i32, json: bool) -> anyhow::Result<ExitCode> {
    let standings = navel_trace::standings(pid, &tracing::default_options())?;
    let first = standings.first().ok_or_else(|| anyhow::anyhow!("process {pid} has ended"))?;
    let waits = navel_inspect::waits(&standings);
    let threads: Vec<Thread> = standings.iter().zip(&waits.threads).map(Thread::new).collect();
    let told = threads.iter().map(|thread| Fact { text: thread.sentence(), ..thread.fact.clone() });
    let facts: Vec<Fact> = waits.processes.iter().cloned().chain(told).collect();
    let mut diagnosis = packs::library(None)?.diagnose_waits(&first.name, &facts)?;
    if json {
        let stacks =
            threads.iter().map(|thread| format!("thread {}: {}", thread.tid, thread.stack.join(" < ")));
        diagnosis.evidence.extend(stacks.map(|stack| Evidence::new(EvidenceKind::Stack, stack)));
        terminal::json(&Answer { diagnosis, threads })?;
    } else {
        shorten(&mut diagnosis, &waits, &threads);
        let mut out = terminal::stdout();
        report::print(&mut out, &diagnosis)?;
        print_threads(&mut out, &threads)?;
    }
    Ok(ExitCode::SUCCESS)
}

/// Leaves the fact that the cause rests on, and those that the list of threads won't show.
fn shorten(diagnosis: &mut Diagnosis, waits: &Waits, threads: &[Thread]) {
    if diagnosis.status == Status::Diagnosed {
        let findings: HashSet<&str> = waits.processes.iter().map(|fact| &*fact.text).collect();
        let mut is_first = true;
        diagnosis
            .evidence
            .retain(|evidence| std::mem::take(&mut is_first) || findings.contains(&*evidence.text));
        return diagnosis.evidence.truncate(SHOWN_FINDINGS);
    }
    let cpu = figures::percent(threads.iter().map(|thread| thread.cpu).sum());
    let text = match threads.len() {
        1 => format!("its one thread uses {cpu} of a processor"),
        count => format!("its {} threads use {cpu} of a processor", figures::number(count as u64)),
    };
    diagnosis.evidence = vec![Evidence::new(EvidenceKind::Fact, text)];
    diagnosis.advice = "If it is slow or returns errors, see what it does.".into();
    diagnosis.command = Some(format!("navel top -p {}", threads[0].pid));
}

impl<'a> Thread<'a> {
    fn new((standing, fact): (&'a Standing, &'a Fact)) -> Self {
        let frames = standing.stack.iter().map(|frame| format!("{} ({})", frame.function, frame.object));
        Self {
            pid: standing.pid,
            tid: standing.tid,
            name: &standing.name,
            doing: &fact.text,
            seconds: standing.idle_for.as_secs_f64(),
            cpu: standing.running,
            stack: frames.collect(),
            fact,
        }
    }

    /// How long it has waited, or how hard it works.
    fn figure(&self) -> String {
        match self.seconds {
            _ if self.cpu >= 0.01 => format!(" ({:.0}% of a processor)", self.cpu * 100.0),
            ..0.2 => String::new(),
            ..10.0 => format!(" (for {:.1}s)", self.seconds),
            _ => format!(" (for {})", humantime::format_duration(Duration::from_secs(self.seconds as u64))),
        }
    }

    fn sentence(&self) -> String {
        format!("thread {} ({}) {}{}", self.tid, self.name, self.doing, self.figure())
    }
}

/// Threads that do the same thing in the same place are shown once, and those that are held up come first.
fn print_threads(out: &mut impl Write, threads: &[Thread]) -> std::io::Result<()> {
    // What a mutex's holder does is the cause, however usual it looks.
    let holders: HashSet<i64> =
        threads.iter().filter_map(|thread| thread.fact.values.get("holder_thread")?.as_i64()).collect();
    let stands_out = |thread: &Thread| !Waits::is_usual(thread.fact) || holders.contains(&thread.tid.into());
    let has_culprit = threads.iter().any(stands_out);
    let depth = |thread: &Thread| if has_culprit && !stands_out(thread) { FEW_FRAMES } else { SHOWN_FRAMES };

    let mut groups: HashMap<_, Vec<&Thread>> = HashMap::new();
    for thread in threads {
        // A client's port, or which of its own pipes a worker polls, makes no difference.
        let doing = if stands_out(thread) { thread.doing } else { thread.fact.name };
        let frames = &thread.stack[..thread.stack.len().min(depth(thread))];
        groups.entry((doing, frames)).or_default().push(thread);
    }
    let mut groups: Vec<_> = groups.into_iter().map(|((_, frames), group)| (group, frames)).collect();
    groups.sort_by_key(|(group, _)| (!stands_out(group[0]), group[0].cpu < 0.01, group[0].tid));
    for (group, frames) in groups.iter().take(SHOWN_GROUPS) {
        let Thread { tid, name, doing, .. } = group[0];
        let others =
            if group.len() > 1 { format!(", like {} more,", group.len() - 1) } else { String::new() };
        writeln!(out, "\n{BOLD}{tid} {}{BOLD:#}{others} {}{}", safe(name), safe(doing), group[0].figure())?;
        frames.iter().try_for_each(|frame| writeln!(out, "    {DIM}{}{DIM:#}", safe(frame)))?;
    }
    let rest: usize = groups.iter().skip(SHOWN_GROUPS).map(|(group, _)| group.len()).sum();
    if rest > 0 {
        writeln!(out, "\n{DIM}and {rest} more; --json has every thread{DIM:#}")?;
    }
    out.flush()
}
