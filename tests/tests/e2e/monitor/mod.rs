//! `navel monitor` and bare `navel why`. Each test watches only its own copies of programs.

mod keeping;
mod privacy;
mod rig;
mod services;

use navel_tests::{Scratch, Session, eventually};
use nix::sys::signal::Signal;
use serde_json::Value;

use rig::{Rig, with_errand};

/// Copies of `ip` and of `iptables` for both backends, and the line that has them watched.
fn with_network_tools(scratch: &Scratch) -> &'static str {
    let script = r#"
        cp "$(command -v ip)" .
        for backend in nft legacy; do
            cp "$(command -v xtables-$backend-multi)" .
            ln -s xtables-$backend-multi iptables-$backend
        done"#;
    scratch.sh(script).succeeds();
    "programs = ['./ip', './iptables-nft', './iptables-legacy']"
}

fn facts(diagnosis: &Value) -> Vec<&Value> {
    diagnosis["evidence"].as_array().unwrap().iter().filter(|evidence| evidence["kind"] == "fact").collect()
}

#[test]
fn why_says_what_run_would_have_said() {
    let scratch = Scratch::new();
    let config = with_network_tools(&scratch);
    let rig = Rig::start(scratch, config);
    let link = "ip netns exec blue ip link add a type veth peer name b; ip -n blue link set a up; ip -n blue link set b up";
    for (setup, command) in [
        (
            "ip netns exec blue iptables-nft -t nat -N WEB",
            "ip netns exec blue ./iptables-nft -A INPUT -j WEB",
        ),
        ("ip netns exec blue iptables-legacy -N A", "ip netns exec blue ./iptables-legacy -N A"),
        (link, "./ip -n blue route add 10.9.0.0/24 via 192.0.2.1"),
    ] {
        let script = format!(
            "ip netns add blue; {setup}
            {command}; navel why --json > why.json
            navel run --report run.json -- {}",
            command.replace("./", "")
        );
        let run = rig.sh(&script);
        let [why, ran]: [Value; 2] = ["why.json", "run.json"]
            .map(|name| serde_json::from_str(&rig.scratch.read(name)).expect(&run.stderr));
        assert_eq!(why["status"], "diagnosed", "{why}");
        assert_eq!(
            (&why["cause"], &why["title"], facts(&why)[0]),
            (&ran["cause"], &ran["title"], facts(&ran)[0])
        );
    }
    assert_eq!(rig.list().len(), 3, "the stock programs are not watched");
}

#[test]
fn a_namespace_that_ended_with_its_process_is_still_inspected() {
    let scratch = Scratch::new();
    let config = with_network_tools(&scratch);
    let rig = Rig::start(scratch, config);
    rig.sh("unshare --net sh -c 'ip link set lo up; exec ./ip address add 127.0.0.1/8 dev lo'").exits(2);
    let why = rig.why();
    assert!(facts(&why)[0]["text"].as_str().unwrap().contains("127.0.0.1/8"), "{why}");
    assert_eq!(why["status"], "diagnosed");
}

#[test]
fn a_fix_is_for_the_namespace_that_the_command_was_started_from() {
    let scratch = Scratch::new();
    let config = with_network_tools(&scratch);
    let rig = Rig::start(scratch, config);
    let add = "./ip route add 10.9.0.0/24 dev near";
    let run = rig.sh(&format!(
        "ip netns add blue; ip -n blue link add near type veth peer name far
        ip netns exec blue sh -c '{add}; navel why --json > inside'
        navel why --json > outside
        ip netns exec blue sh -c 'navel why; navel fix --yes'; ip -n blue route | grep 10.9.0.0"
    ));
    let [inside, outside] = ["inside", "outside"].map(|name| rig.scratch.read(name));
    assert!(inside.contains("ip link set") && !inside.contains("blue"), "{inside}");
    assert!(outside.contains("This is for the network namespace blue"), "{outside}");
    run.succeeds();
}

#[test]
fn the_newer_of_the_monitors_and_runs_failures_is_the_last_and_can_be_fixed() {
    let rig = Rig::start(with_errand(), "programs = ['./errand']");
    rig.sh("navel why").exits(1).complains("has seen no failure");
    rig.sh("mkdir inner; ./errand cd=inner open=absent; ./errand ping").succeeds();
    let shown = rig.sh("navel why -o p.navel").succeeds().stdout;
    assert!(shown.contains("exited with status 1") && shown.contains("/inner exists"), "{shown}");
    assert_eq!(rig.scratch.show("p.navel", &[]).count("fact", "file.missing"), 1);

    rig.sh("navel run -- cat gone");
    assert_eq!(rig.why()["program"], "cat");
    let script = "./errand make=folder/file || NAVEL_MONITOR_SOCKET=socket navel why; navel fix --yes";
    rig.scratch.sh(&format!("{script}; ./errand make=folder/file")).succeeds();
}

/// Where standard error can also be read, as on a terminal or in systemd's journal, `perror` writes to a copy of it.
#[test]
fn a_message_through_a_copy_of_standard_error_is_heard() {
    let scratch = with_errand();
    let mut command = scratch.command("sh");
    command.args(["-c", "exec ./errand serve 2<> said"]);
    let mut old = Session::piped(command);
    old.ask("ping");
    let rig = Rig::start(scratch, "programs = ['./errand']");
    old.send("open=settings\n");
    old.outcome();
    assert_eq!(rig.why()["cause"], "file-missing");
    rig.sh("cp errand other; navel run --report report.json -- ./other open=settings 2<> said").exits(1);
    assert_eq!(rig.scratch.report("report.json").cause.as_deref(), Some("file-missing"));
}

#[test]
fn without_a_monitor_why_has_runs_last_failure() {
    let scratch = Scratch::new();
    let why = "NAVEL_MONITOR_SOCKET=none navel why --json";
    scratch.sh(why).exits(1).complains("no monitor runs at none");
    let answer: Value = scratch.sh(&format!("navel run -- cat gone || {why}")).succeeds().json();
    assert_eq!(answer["cause"], "file-missing");
}

#[test]
fn a_program_behaves_alike_whether_the_monitor_is_well_stalled_or_killed() {
    let scratch = with_errand();
    let script = "./errand ping open=absent; echo $?";
    let alone = scratch.sh(&format!("set +e; {script}"));
    let mut rig = Rig::start(scratch, "programs = ['./errand']\nhold = '100ms'");
    assert_eq!(rig.sh(script), alone);

    rig.monitor.signal(Signal::SIGSTOP);
    (0..3).for_each(|_| assert_eq!(rig.sh(script), alone));
    rig.monitor.signal(Signal::SIGCONT);
    eventually("the misses are counted", || rig.metric("missed_total") >= 2);
    let stored = rig.list().len();
    eventually("failures are seen again", || rig.sh(script) == alone && rig.list().len() > stored);

    let mut service = rig.serve("");
    assert!(rig.is_probed());
    rig.monitor.signal(Signal::SIGKILL);
    rig.monitor.outcome();
    assert_eq!(rig.sh(script), alone);
    assert_eq!(service.ask("ping"), "pong");
    eventually("the probe is out", || !rig.is_probed());
}
