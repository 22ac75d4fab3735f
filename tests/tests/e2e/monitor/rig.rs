//! A monitor that watches private copies of programs, in a scratch folder.

use std::process::Command;

use navel_tests::{Run, Scratch, Session, eventually};
use nix::sys::signal::Signal;
use serde_json::Value;

/// However loaded the machine is, no program goes on before the monitor has seen it.
const SETTINGS: &str = "socket = 'socket'\nfolder = 'kept'\nmetrics = '127.0.0.1:0'\n";
const PATIENT: &str = "hold = '20s'\n";

/// `as_user UID CMD...` runs a command as a user with no account, and a home under `homes`.
const AS_USER: &str = r#"
    as_user() {
        uid=$1; shift
        install -d -o $uid homes/$uid
        env -i PATH="$PWD:$PATH" HOME="$PWD/homes/$uid" NAVEL_MONITOR_SOCKET="$NAVEL_MONITOR_SOCKET" \
            setpriv --reuid $uid --regid $uid --clear-groups "$@"
    }
"#;

pub struct Rig {
    pub monitor: Session,
    metrics: String,
    pub scratch: Scratch,
}

/// A folder with the program `errand`.
pub fn with_errand() -> Scratch {
    let scratch = Scratch::new();
    scratch.compile("gcc", "monitor/errand.c", &["-O1"]);
    scratch
}

fn configure(scratch: &Scratch, config: &str) {
    let hold = if config.contains("hold") { "" } else { PATIENT };
    scratch.write("monitor.toml", format!("{SETTINGS}{hold}{config}"));
}

fn start(scratch: &Scratch) -> (Session, String) {
    let mut command = scratch.command("sh");
    command.args(["-c", "exec navel monitor --config monitor.toml 2>&1"]);
    let mut monitor = Session::piped(command);
    monitor.until("metrics are at ");
    let metrics = monitor.until("\n");
    monitor.until("watching;");
    (monitor, metrics)
}

impl Rig {
    pub fn start(scratch: Scratch, config: &str) -> Self {
        configure(&scratch, config);
        let (monitor, metrics) = start(&scratch);
        Self { monitor, metrics, scratch }
    }

    /// Ends the monitor with `signal`, and starts another.
    pub fn restart(&mut self, signal: Signal) {
        self.monitor.signal(signal);
        // Its output ends once its inspectors have too.
        self.monitor.rest();
        self.monitor.outcome();
        (self.monitor, self.metrics) = start(&self.scratch);
    }

    /// Has the monitor read `config`, and waits for it to say `expected`.
    #[track_caller]
    pub fn reload(&mut self, config: &str, expected: &str) {
        configure(&self.scratch, config);
        self.monitor.signal(Signal::SIGHUP);
        self.monitor.until(expected);
    }

    fn command(&self, program: &str, script: &str) -> Command {
        let mut command = self.scratch.command("sh");
        command.env("NAVEL_MONITOR_SOCKET", self.scratch.path("socket"));
        command.args(["-c", &format!("exec {program} sh -c \"$0\""), &format!("{AS_USER}\n{script}")]);
        command
    }

    /// Runs a script, which goes on after a failure, in network and mount namespaces of its own.
    #[track_caller]
    pub fn sh(&self, script: &str) -> Run {
        let script = format!("mount -t tmpfs tmpfs /run; ip link set lo up\n{script}");
        Run::of(&mut self.command("unshare --net --mount", &script))
    }

    /// Starts a program that obeys what it is sent.
    pub fn serve(&self, orders: &str) -> Session {
        self.serve_by(&format!("exec ./errand {orders}"))
    }

    /// The same, with a script that ends in the program's command.
    pub fn serve_by(&self, script: &str) -> Session {
        let mut service = Session::piped(self.command("", &format!("{script} ping serve 2> said")));
        service.until("pong\n");
        service
    }

    /// Whether a new process of `errand` has a breakpoint at its first instruction.
    pub fn is_probed(&self) -> bool {
        self.sh("./errand first-byte").succeeds().stdout == "cc\n"
    }

    #[track_caller]
    pub fn why(&self) -> Value {
        self.sh("navel why --json").succeeds().json()
    }

    /// The failures that root is shown, the newest first.
    #[track_caller]
    pub fn list(&self) -> Vec<Value> {
        let listed: Value = self.sh("navel why --list --json").succeeds().json();
        listed["failures"].as_array().unwrap().clone()
    }

    #[track_caller]
    pub fn metric(&self, name: &str) -> u64 {
        let page =
            Run::of(self.scratch.command("curl").args(["-fsS", "--noproxy", "*", &self.metrics])).succeeds();
        let value = page.stdout.lines().find_map(|line| line.strip_prefix(&format!("navel_monitor_{name} ")));
        value.unwrap_or_else(|| panic!("no {name} in {page}")).parse().unwrap()
    }

    #[track_caller]
    pub fn await_metric(&self, name: &str, wanted: u64) {
        eventually(&format!("{name} is {wanted}"), || self.metric(name) == wanted);
    }
}
