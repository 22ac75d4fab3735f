//! Packs: making, building and checking them, and diagnosing with them.

use std::fs;

use navel_tests::{Report, Scratch};
use serde_json::Value;

/// A pack for `cat` whose one cause rests on a fact, so that it needs no model.
const MANIFEST: &str = r#"
format = 1
programs = ["cat"]

[[cause]]
name = "no-file"
title = "{{ path or 'a file' }} is not there"
explanation = "cat makes no files."
fix = "Make it."
command = "touch -- {{ argv[1] }}"
needs = ["file.missing"]
conclusive = true
"#;

fn with_pack(reproducers: &[(&str, &str)]) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("cats/pack.toml", MANIFEST);
    for (file, script) in reproducers {
        scratch.write(&format!("cats/reproducers/{file}"), script);
    }
    scratch
}

/// Follows the page as a reader would: a block that names a file is added to it, `sh` is run, and
/// the lines of `text` begin lines of the output.
#[test]
fn slow_the_tutorial_works() {
    let (mut script, mut expected) = (String::new(), Vec::new());
    for block in include_str!("../../../docs/tutorial.md").split("```").skip(1).step_by(2) {
        let (info, text) = block.split_once('\n').unwrap();
        match info.split_once(' ') {
            Some((_, file)) => {
                script += &format!("mkdir -p $(dirname {file})\ncat >>{file} <<'END'\n{text}END\n")
            }
            None if info == "sh" => script += text,
            None => expected.extend(text.lines()),
        }
    }
    let run = Scratch::new().sh(&script).succeeds();
    assert!(!expected.is_empty());
    for line in expected {
        assert!(
            run.stderr.lines().any(|printed| printed.starts_with(line)),
            "no {line:?} in\n{}",
            run.stderr
        );
    }
}

#[test]
fn a_reproducer_changes_nothing_outside_and_leaves_nothing_running() {
    let script = "
        ip link add inside type veth peer name also-inside
        ip route add blackhole 198.51.100.0/24
        hostname inside
        echo 192.0.2.1 inside >>/etc/hosts
        touch /run/inside
        mkfifo /tmp/pipe
        flock \"$PACK/lock\" sh -c 'echo >/tmp/pipe; exec sleep 600' &
        read -r </tmp/pipe
        traced cat nothing";
    let scratch = with_pack(&[("no-file/meddler.sh", script)]);
    scratch
        .isolated(
            "state() { ip link; ip route; hostname; cat /etc/hosts; ls /run; }
            before=$(state)
            navel pack check cats
            test \"$before\" = \"$(state)\"
            flock -n cats/lock true",
        )
        .succeeds();
}

#[test]
fn a_run_that_does_not_go_as_declared_stops_the_build() {
    for (script, complaint) in [
        ("traced cat /dev/null", "should fail"),
        ("traced ls nothing", "ls, which is not one of the pack's programs"),
        ("traced cat --nonsense", "needs `file.missing`"),
        ("echo oops; false", "| oops"),
        ("cat nothing || true", "marks no command"),
        ("traced cat {{ nme() }}", "nme"),
    ] {
        let scratch = with_pack(&[("no-file/wrong.sh.j2", script)]);
        let run = scratch.navel(&["pack", "build", "cats", "--runs", "1"]).exits(1);
        run.complains("reproducers/no-file/wrong.sh.j2, seed 0").complains(complaint);
        assert!(!scratch.path("cats/model").exists());
    }
}

#[test]
fn check_proves_the_fix() {
    let scratch = with_pack(&[("no-file/a.sh", "traced cat \"it's \\$(here)\"\nfixed again")]);
    assert!(scratch.navel(&["pack", "check", "cats"]).succeeds().stdout.contains("1 of 1 suggested"));
    scratch.write("cats/reproducers/no-file/a.sh", "traced cat one\nfixed 'test -s one'");
    assert!(
        scratch
            .navel(&["pack", "check", "cats"])
            .exits(1)
            .stdout
            .contains("the fix did not work: touch -- one")
    );
}

#[test]
fn a_fix_cannot_change_the_machines_files() {
    let outside = tempfile::tempdir_in("/var/tmp").unwrap();
    let file = outside.path().join("new");
    let scratch = with_pack(&[("no-file/a.sh", &format!("traced cat {}", file.display()))]);
    assert!(scratch.navel(&["pack", "check", "cats"]).exits(1).stdout.contains("Read-only file system"));
    assert!(!file.exists());
}

#[test]
fn held_out_cases_are_scored() {
    let scratch = with_pack(&[]);
    scratch.write("cases/no-file/right.sh", "traced cat nothing");
    scratch.write("cases/no-file/unknown.sh", "traced cat --nonsense");
    scratch.write("cases/other/wrong.sh", "traced cat nothing");
    scratch.write("cases/normal/right.sh", "traced cat /dev/null");
    let findings: Value =
        scratch.navel(&["pack", "check", "cats", "--cases", "cases", "--json"]).succeeds().json();
    let score = &findings["everything"];
    assert_eq!([&score["causes"]["runs"], &score["causes"]["right"], &score["causes"]["unknown"]], [2, 1, 1]);
    assert_eq!([&score["labels"]["other"]["wrong"], &score["labels"]["normal"]["right"]], [1, 1]);
}

#[test]
fn a_build_runs_again_only_what_has_changed() {
    let counted = |command| format!("echo >>\"$PACK/runs\"\ntraced cat {command}");
    let scratch = with_pack(&[("no-file/a.sh", &counted("nothing")), ("normal/b.sh", &counted("/dev/null"))]);
    let build = || scratch.navel(&["pack", "build", "cats", "--profiles", "kept"]).succeeds();
    build();
    scratch.write("cats/reproducers/no-file/a.sh", counted("still-nothing"));
    build();
    assert_eq!(scratch.read("cats/runs").len(), 3);
    assert_eq!(fs::read_dir(scratch.path("kept")).unwrap().count(), 2);
}

#[test]
fn a_stored_profile_is_diagnosed_without_its_values() {
    let scratch = with_pack(&[]);
    scratch.navel(&["record", "-o", "p.navel", "--", "cat", "secret-name"]).exits(1);
    let run = scratch.navel(&["diagnose", "p.navel", "--pack", "cats", "--json"]).succeeds();
    let report: Report = run.json();
    assert_eq!((&*report.status, report.cause.as_deref()), ("diagnosed", Some("no-file")));
    assert!(run.stdout.contains("a file is not there") && !run.stdout.contains("secret-name"));
}

#[test]
fn the_users_pack_wins_and_a_broken_one_spoils_nothing() {
    let scratch = with_pack(&[]);
    let run = scratch
        .sh("packs=$XDG_DATA_HOME/navel/packs; mkdir -p $packs/broken; cp -r cats $packs/gcc
            echo 'format = 99' >$packs/broken/pack.toml
            navel run --report r.json -- cat nothing")
        .exits(1);
    run.complains("upgrade Navel");
    let report = scratch.report("r.json");
    assert_eq!((report.pack.as_deref(), report.cause.as_deref()), (Some("gcc"), Some("no-file")));
}

#[test]
fn root_takes_no_packs_by_way_of_another_users_link() {
    let script = "mkdir -p real/navel/packs; cp -r cats real/navel/packs; ln -s real link
        XDG_DATA_HOME=$PWD/link navel pack list cats
        chown -h nobody link; XDG_DATA_HOME=$PWD/link navel pack list | grep -c '^cats' || true";
    assert!(with_pack(&[]).sh(script).succeeds().stdout.ends_with("is not there\n0\n"));
}

#[test]
fn mistakes_in_a_pack_are_named() {
    let scratch = with_pack(&[("no-fiel/a.sh", "traced cat nothing")]);
    scratch.navel(&["pack", "build", "dogs"]).exits(1).complains("no pack named \"dogs\"");
    scratch.navel(&["pack", "build", "gcc"]).exits(1).complains("calibrate");
    scratch.navel(&["pack", "build", "cats"]).exits(1).complains("no-fiel/a.sh: no-fiel is not");
    scratch.navel(&["pack", "new", "cats", "--program", "cat"]).exits(1).complains("not empty");
    scratch.write("cats/pack.toml", MANIFEST.replace("fix =", "fixx ="));
    scratch.navel(&["pack", "build", "cats"]).exits(1).complains("fixx");
    scratch.sh("truncate -s 65M cats/pack.toml; navel pack list cats").exits(1).complains("up to 64 MiB");
}

#[test]
fn slow_a_calibrated_model_replaces_the_built_in_one() {
    let scratch = Scratch::new();
    scratch.navel(&["pack", "calibrate", "mpg321", "--runs", "3"]).succeeds();
    let list: Value = scratch.navel(&["pack", "list", "mpg321", "--json"]).succeeds().json();
    assert_eq!(list["packs"][0]["origin"], "built in, calibrated");
    scratch.navel(&["pack", "check", "mpg321", "--runs", "2"]).succeeds();
}

#[test]
fn slow_the_pack_for_nft_names_each_cause() {
    Scratch::new().navel(&["pack", "check", "nft", "--runs", "2"]).succeeds();
}

#[test]
fn slow_the_packs_for_documents_name_each_cause() {
    for pack in ["gcc", "latex"] {
        Scratch::new().navel(&["pack", "check", pack, "--runs", "1"]).succeeds();
    }
}
