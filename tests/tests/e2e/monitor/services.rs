//! Processes that keep running: their history, their crashes and hangs, and units.

use std::fs;

use navel_profile::{Kind, Profile};
use navel_tests::{Session, eventually};
use nix::sys::signal::Signal;
use serde_json::Value;

use super::rig::{Rig, with_errand};

/// The events in root's journal of crashes.
fn events(rig: &Rig, kind: &str) -> Vec<Value> {
    let lines = rig.scratch.sh(r#"cat "$XDG_STATE_HOME"/navel/crashes/*.jsonl || true"#).stdout;
    // The last line may be half written.
    let events = lines.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    events.filter(|event| event["kind"].as_str().unwrap_or("crash") == kind).collect()
}

#[test]
fn a_service_that_crashes_leaves_its_stack_and_a_bounded_history() {
    let scratch = with_errand();
    let mut command = scratch.command("./errand");
    command.arg("serve");
    let mut service = Session::piped(command);
    // It runs before the monitor does.
    service.ask("ping");
    let rig = Rig::start(scratch, "programs = ['./errand']\nwindow = '200ms'\nwindows = 2");
    eventually("its functions have probes", || service.ask("probed") == "yes");
    eventually("several windows have ended", || {
        service.ask("ping") == "pong" && events(&rig, "usage").len() > 4
    });

    assert_eq!(service.ask("lose-worker"), "lost");
    assert_eq!(rig.why()["watched"]["ending"], "was killed by SIGSEGV");
    service.send("ping crash\n");
    service.outcome();
    let shown = rig.sh("navel why -o p.navel").succeeds().stdout;
    assert!(shown.contains("follow_null < obey"), "{shown}");
    let profile = Profile::read(&rig.scratch.path("p.navel")).unwrap();
    assert_eq!((profile.header.segments.len(), profile.header.subject), (3, 2));
    assert!(
        profile
            .features
            .iter()
            .any(|feature| feature.kind == Kind::Fc && profile.name(feature) == "answer_ping")
    );
    let crashes = events(&rig, "crash");
    assert!(
        crashes.len() == 2 && crashes.iter().all(|crash| crash["stack"].to_string().contains("follow_null"))
    );
}

#[test]
fn a_service_that_must_be_killed_has_hung_and_one_that_stops_has_not_failed() {
    let rig = Rig::start(with_errand(), "programs = ['./errand']");
    let (mut obedient, mut stubborn) = (rig.serve(""), rig.serve("stubborn"));
    [&obedient, &stubborn].iter().for_each(|service| service.signal(Signal::SIGTERM));
    obedient.outcome();
    stubborn.until("shrugged");
    stubborn.signal(Signal::SIGKILL);
    stubborn.outcome();
    assert_eq!((rig.list().len(), events(&rig, "hang").len()), (1, 1));
}

#[test]
fn a_member_of_a_group_is_watched_and_another_process_of_its_program_is_not() {
    // A folder with this file is all that Navel reads of a control group.
    let scratch = with_errand();
    let members = scratch.write("group/cgroup.procs", "");
    let config = format!("cgroups = [{:?}]\nwindow = '5s'", members.parent().unwrap());
    let rig = Rig::start(scratch, &config);
    let (mut member, mut other) = (rig.serve(""), rig.serve(""));
    fs::write(members, member.pid().to_string()).unwrap();
    rig.await_metric("processes", 1);
    for (service, order) in [(&mut member, "open=settings\n"), (&mut other, "crash\n")] {
        service.send(order);
        service.outcome();
    }
    let [failure] = &rig.list()[..] else { panic!("{:?}", rig.list()) };
    assert_eq!(failure["cause"], "file-missing");
    assert!(failure["watched"]["unit"].as_str().unwrap().ends_with("/group"));
}

#[test]
fn failing_calls_go_unheard_while_a_service_is_busy_in_the_kernel() {
    let config = "programs = ['./errand']\nwindow = '1s'";
    let mut rig = Rig::start(with_errand(), config);
    let (mut busy, mut unheard, mut heard) = (rig.serve(""), rig.serve(""), rig.serve(""));
    rig.await_metric("probed_processes", 3);
    busy.send("churn\n");
    rig.await_metric("sparing", 1);
    unheard.send("crash\n");
    unheard.outcome();
    let shown = rig.sh("navel why -o p.navel").succeeds().stdout;
    let gaps = Profile::read(&rig.scratch.path("p.navel")).unwrap().header.gaps;
    assert!(
        shown.contains("follow_null") && gaps.keys().any(|gap| gap.contains("was busy")),
        "{shown}{gaps:?}"
    );

    rig.reload(&format!("{config}\nlisten_under_load = true"), "watching;");
    rig.await_metric("sparing", 0);
    heard.send("open=settings\n");
    heard.outcome();
    assert_eq!(rig.why()["cause"], "file-missing");

    rig.reload(config, "watching;");
    rig.await_metric("sparing", 1);
    rig.scratch.write("calm", "");
    rig.await_metric("sparing", 0);
}
