//! What two users, 60001 and 60002, and root get to see of each other.

use std::fs;

use navel_tests::{Run, eventually, navel_binary};

use super::rig::{Rig, with_errand};
use super::with_network_tools;

fn start() -> Rig {
    start_with("")
}

fn start_with(settings: &str) -> Rig {
    let scratch = with_errand();
    // The build's own folder may be closed to them.
    let own = scratch.path("navel");
    fs::hard_link(navel_binary(), &own).or_else(|_| fs::copy(navel_binary(), &own).map(drop)).unwrap();
    let config = with_network_tools(&scratch).replace(']', ", './errand', './setuid']");
    scratch.sh("install -m 4755 errand setuid").succeeds();
    Rig::start(scratch, &format!("{config}\n{settings}"))
}

#[track_caller]
fn assert_hides(run: Run, shown: &str, hidden: &str) {
    assert!(run.stdout.contains(shown) && !run.stdout.contains(hidden), "{run}");
}

#[test]
fn users_see_only_their_own_failures() {
    let rig = start();
    rig.sh("as_user 60001 ./errand open=hers; as_user 60002 ./errand open=his");
    assert_hides(rig.sh("as_user 60001 navel why --json"), "hers", "his");
    assert_hides(rig.sh("as_user 60002 navel why --list"), "open=his", "hers");
    rig.sh("as_user 60002 navel why --id 1").exits(1).complains("no failure 1 of yours");
    rig.sh("as_user 60003 navel why").exits(1).complains("no failure of yours");
    rig.sh("as_user 60001 ls kept/failures").exits(2).complains("Permission denied");
    rig.sh("navel why").exits(1).complains("--list");
    assert_eq!(rig.list().len(), 2);

    // What a set-user-ID program opens is not its user's to know.
    rig.sh("mkdir -m 700 vault; touch vault/combination; as_user 60001 ./setuid open=vault/combinatoin");
    assert_hides(rig.sh("as_user 60001 navel why --json"), "sudo navel why --id 3", "combination");
    rig.sh("as_user 60001 navel why -o homes/60001/p.navel").exits(1).complains("only root");
    assert!(rig.sh("navel why --id 3").stdout.contains("combination"));
}

/// Each command fails alike for a user and for root, but only root could have found the secret.
#[test]
fn evidence_is_only_what_its_user_could_have_read() {
    let rig = start();
    let listener = "
        cp errand hidden-server; mkfifo orders
        as_user 60002 ./hidden-server listen=7777 ping serve < orders > up &
        exec 3> orders; until [ -s up ]; do sleep 0.01; done";
    for (setup, command, cause, secret) in [
        (
            "mkdir -m 711 d; touch d/takeover-plan",
            "./errand open=d/takeover-plam",
            "file-missing",
            "takeover-plan",
        ),
        (listener, "./errand listen=7777", "port-in-use", "hidden-server"),
        ("iptables-nft -N Secret", "./iptables-nft -A SECRET -j DROP", "not-privileged", "Secret"),
    ] {
        let run = rig.sh(&format!(
            "{setup}
            {command}; navel why --json > roots
            as_user 60001 {command}; as_user 60001 navel why --json -o homes/60001/p.navel"
        ));
        assert!(rig.scratch.read("roots").contains(secret), "{}", rig.scratch.read("roots"));
        assert_hides(run, cause, secret);
        assert!(rig.scratch.show("homes/60001/p.navel", &[]).counts("kernel", 0).is_empty());
    }
}

#[test]
fn a_user_sees_the_firewall_of_their_own_namespace() {
    let script = "iptables-nft -t nat -N Mine; ./iptables-nft -A INPUT -j Mine";
    let run = start().sh(&format!("as_user 60001 unshare -rn sh -c '{script}'; as_user 60001 navel why"));
    assert!(run.stdout.contains("chain-in-other-table"), "{run}");
}

#[test]
fn a_process_whose_name_is_not_text_keeps_its_users_rights() {
    let rig = start_with("window = '1s'");
    rig.sh("mkdir -m 711 d; touch d/takeover-plan").succeeds();
    let mut service = rig.serve_by("as_user 60001 ./errand odd-name");
    eventually("its surroundings have been read again", || service.ask("probed") == "yes");
    service.send("open=d/takeover-plam\n");
    service.outcome();
    assert_hides(rig.sh("as_user 60001 navel why --json"), "file-missing", "takeover-plan");
}

#[test]
fn a_library_of_a_users_own_is_not_read() {
    let rig = start();
    rig.scratch.compile_as("mine.so", "gcc", "monitor/errand.c", &["-shared", "-fPIC"]);
    for (owner, is_read) in [(0, true), (60001, false)] {
        rig.sh(&format!("chown {owner} mine.so; as_user 60001 env LD_PRELOAD=./mine.so ./errand crash"));
        let journal =
            rig.sh(r#"navel why --list; tail -qn 1 "$XDG_STATE_HOME"/navel/crashes/*.jsonl"#).stdout;
        assert!(journal.contains("follow_null") && journal.contains("mine.so") == is_read, "{journal}");
    }
}
