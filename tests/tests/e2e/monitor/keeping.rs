//! The monitor as a service: its configuration, its disk, its own death, and the hub.

use std::fs;
use std::net::TcpListener;

use navel_tests::{Scratch, Session, eventually};
use nix::sys::signal::Signal;

use super::rig::{Rig, with_errand};

#[test]
fn a_reload_changes_what_is_watched_unless_the_file_is_bad() {
    let mut rig = Rig::start(with_errand(), "programs = ['./later', './errand']\nwindow = '200ms'");
    assert_eq!(rig.metric("unwatchable_programs"), 1);
    rig.reload("programs = ['./errand'", "the old configuration stays in force");
    rig.sh("./errand open=first");
    assert_eq!((rig.list().len(), rig.metric("refused_reloads_total")), (1, 1));

    // A program that is installed, and then upgraded, needs no reload.
    for version in ["open=installed", "open=upgraded"] {
        rig.sh("cp errand new; mv new later").succeeds();
        eventually("the new file is watched", || rig.sh("./later first-byte").stdout == "cc\n");
        rig.sh(&format!("./later {version}"));
        assert!(rig.why()["watched"]["command_line"].as_str().unwrap().contains(version));
    }
    rig.reload("programs = ['./later']", "watching; programs: 1");
    eventually("the probe is out", || !rig.is_probed());
    rig.sh("./errand open=unwatched");
    assert_eq!(rig.list().len(), 3);
}

#[test]
fn a_bad_start_is_refused_with_its_reason() {
    let rig = Rig::start(with_errand(), "programs = ['./errand']");
    rig.sh("navel monitor --config monitor.toml").exits(1).complains("another monitor is using");
    rig.sh("navel monitor --config absent.toml").exits(1).complains("absent.toml: No such file");
    let foreign = "install -d -o 60001 theirs/kept/failures; cp monitor.toml theirs";
    rig.sh(&format!("{foreign}; navel monitor --config theirs/monitor.toml"))
        .exits(1)
        .complains("another user");
}

#[test]
fn the_samples_that_ship_are_valid() {
    let scratch = Scratch::new();
    let packaging = concat!(env!("CARGO_MANIFEST_DIR"), "/../packaging");
    let script = format!(
        r"navel monitor --check --config {packaging}/monitor.toml
        sed -E '/^#(\[hub|url|token_file|ca_file)/d; s/^#([a-z])/\1/' {packaging}/monitor.toml > all.toml
        navel monitor --check --config all.toml
        sed -n '/monitor.toml: |/,/^---/{{//!p}}' {packaging}/daemonset.yaml > node.toml
        navel monitor --check --config node.toml"
    );
    scratch.sh(&script).succeeds();
}

#[test]
fn a_killed_monitor_loses_no_stored_failure_and_a_flood_stays_within_its_room() {
    let mut rig = Rig::start(with_errand(), "programs = ['./errand']\nhold = '2s'");
    let mut flood = rig.scratch.command("sh");
    flood.args(["-c", "while :; do ./errand open=absent 2> /dev/null; done"]);
    let _flood = Session::piped(flood);
    let names = |rig: &Rig| -> Vec<String> {
        let entries = fs::read_dir(rig.scratch.path("kept/failures")).unwrap().flatten();
        entries.filter_map(|entry| Some(entry.file_name().to_str()?.strip_suffix(".json")?.into())).collect()
    };
    for round in 1..=3 {
        eventually("more failures are stored", || rig.metric("stored_failures_total") >= round);
        let before = names(&rig);
        rig.restart(Signal::SIGKILL);
        let after = names(&rig);
        assert!(before.iter().all(|id| after.contains(id)), "{before:?} {after:?}");
        let last = before.iter().map(|id| id.parse::<u64>().unwrap()).max().unwrap();
        rig.sh(&format!("navel why --id {last} -o p.navel")).succeeds();
    }
    rig.reload("programs = ['./errand']\ndisk_mb = 1", "watching;");
    eventually("more have been stored than there is room for", || {
        rig.list();
        rig.metric("stored_failures_total") > 130
    });
    assert!(rig.metric("store_bytes") <= 1_000_000 && names(&rig).len() < 130);
}

#[test]
fn uploads_wait_in_the_spool_until_there_is_a_hub() {
    let config = |url: &str| format!("programs = ['./errand']\nwindow = '200ms'\n[hub]\nurl = '{url}'");
    // It keeps the port, and hangs up on every caller.
    let down = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", down.local_addr().unwrap());
    std::thread::spawn(move || down.incoming().for_each(drop));
    let mut rig = Rig::start(with_errand(), "programs = ['./errand']");
    rig.sh("./errand open=private; navel why").succeeds();
    assert!(!rig.scratch.path("kept/spool").exists());

    rig.reload(&config(&url), "watching;");
    rig.sh("./errand crash; navel why").succeeds();
    rig.restart(Signal::SIGKILL);
    // The profile and the crash.
    eventually("the uploads wait", || rig.metric("waiting_uploads") >= 2);

    let mut command = rig.scratch.command("navel");
    command.args(["hub", "serve", "--listen", "127.0.0.1:0", "--store", "hub"]);
    let mut hub = Session::piped(command);
    hub.until("Listening on ");
    rig.reload(&config(&hub.until("\n")), "the hub takes uploads again");
    assert!(rig.metric("uploads_total") >= 2);
    assert_eq!((rig.metric("waiting_uploads"), rig.metric("dropped_uploads_total")), (0, 0));
}
