//! The netfilter inspector and the iptables pack, against the real programs and both backends.

use navel_tests::{Report, Scratch};

const BACKENDS: [&str; 2] = ["legacy", "nft"];

/// Runs `setup`, and then `command` under Navel. `$B` is the backend in both.
fn diagnose(backend: &str, setup: &str, command: &str) -> (Report, String) {
    let scratch = Scratch::new();
    let script = format!("B={backend}\n{setup}\n! navel run --report report.json -- {command}");
    let shown = scratch.isolated(&script).succeeds().stderr;
    (scratch.report("report.json"), shown)
}

fn assert_names(backend: &str, setup: &str, command: &str, cause: &str, things: &[&str]) {
    let (report, shown) = diagnose(backend, setup, command);
    assert_eq!(report.cause.as_deref(), Some(cause), "{backend}: {command}\n{shown}");
    let shown = shown.split_whitespace().collect::<Vec<_>>().join(" ");
    for thing in things {
        assert!(shown.contains(thing), "{backend}: {command}: no {thing:?} in\n{shown}");
    }
}

#[test]
fn slow_another_table_explains_a_chain_before_the_other_backend_and_letter_case() {
    let case = "iptables-nft -N Web";
    let backend = format!("{case}; iptables-legacy -N WEB");
    let table = format!("{backend}; iptables-nft -t raw -N WEB");
    for (setup, cause, fix) in [
        ("", "chain-missing", "iptables-nft -N WEB && iptables-nft -A WEB -j ACCEPT"),
        (case, "name-wrong-case", "iptables-nft -A Web -j ACCEPT"),
        (&backend, "chain-in-other-backend", "iptables-legacy -A WEB -j ACCEPT"),
        (&table, "chain-in-other-table", "iptables-nft -t raw -A WEB -j ACCEPT"),
    ] {
        assert_names("nft", setup, "iptables-nft -A WEB -j ACCEPT", cause, &[fix]);
    }
}

#[test]
fn slow_a_rule_in_the_way_is_quoted_as_iptables_lists_it() {
    for (backend, program, network) in [
        ("legacy", "iptables", "10.1.0.0/16"),
        ("legacy", "ip6tables", "fd00::/20"),
        ("nft", "iptables", "10.1.0.0/16"),
        ("nft", "ip6tables", "fd00::/20"),
    ] {
        let rule = format!("-A INPUT -s {network} ! -i wg+ -p tcp -m multiport --dports 22,80:90 -g WEB");
        let setup = format!("{program}-$B -N WEB; {program}-$B -A INPUT; {program}-$B {rule}");
        let things = ["rule 2 of INPUT", &rule, "-D INPUT 2", "remote login"];
        assert_names(backend, &setup, &format!("{program}-$B -X WEB"), "chain-still-referenced", &things);
    }
}

#[test]
fn a_restore_is_blamed_on_the_line_that_brought_the_fault() {
    let setup = r"printf '%s\n' '*nat' ':OUT - [0:0]' '-A OUT -j MASQUERADE' '-A POSTROUTING -j OUT' \
        '-A PREROUTING -j OUT' '-A OUTPUT -j ACCEPT' COMMIT >rules";
    for backend in BACKENDS {
        let things = ["Line 5 of rules", "PREROUTING → OUT"];
        assert_names(backend, setup, "iptables-$B-restore <rules", "extension-wrong-hook", &things);
    }
}

#[test]
fn a_rule_below_the_commit_is_in_no_table() {
    let setup = r"printf '%s\n' '*filter' COMMIT '-A INPUT -j ACCEPT' >rules";
    for backend in BACKENDS {
        assert_names(backend, setup, "iptables-$B-restore rules", "line-outside-table", &["after a COMMIT"]);
    }
}

#[test]
fn a_script_is_told_which_of_its_commands_failed() {
    let script = "sh -ec 'iptables -N WEB; iptables -A WEB -p tcp --dport 22 ACCEPT'";
    let things = ["command: iptables -A WEB -p tcp --dport 22 ACCEPT", "--dport 22 -j ACCEPT"];
    assert_names("nft", "", script, "stray-argument", &things);
}

#[test]
fn a_check_that_a_script_went_on_from_is_not_blamed() {
    let script = "sh -c 'iptables -C INPUT -j ACCEPT || iptables -A INPUT -j ACCEPT; exit 1'";
    let (report, shown) = diagnose("nft", "", script);
    assert_eq!(report.status, "unknown", "{shown}");
}

#[test]
fn a_familiar_message_with_another_cause_is_unknown() {
    for backend in BACKENDS {
        let (report, shown) = diagnose(backend, "", "iptables-$B -A INPUT -m recent --set --name a/b");
        assert!(shown.contains("Invalid argument"), "{shown}");
        assert_eq!(report.status, "unknown", "{shown}");
    }
}

#[test]
fn a_fix_is_aimed_at_the_namespace_of_the_failure() {
    let fix = "ip netns exec blue iptables-nft -N WEB";
    let command = "ip netns exec blue iptables-nft -A WEB -j ACCEPT";
    assert_names("nft", "ip netns add blue; iptables-nft -N WEB", command, "chain-missing", &[fix]);
}

#[test]
fn a_diagnosis_leaves_the_firewall_as_the_bare_command_does() {
    let state_after = |runner: &str| {
        let script = format!(
            "iptables-nft -t nat -N KEPT
            {runner} iptables-legacy -A GONE -j ACCEPT || true
            {runner} ip6tables-nft -A INPUT -j GONE || true
            {runner} iptables-nft -D OUTPUT -j REDIRECT || true
            cat /proc/net/ip_tables_names; echo; cat /proc/net/ip6_tables_names; echo
            iptables-legacy-save | grep -v '^#'; nft list ruleset"
        );
        Scratch::new().isolated(&script).succeeds()
    };
    let (bare, diagnosed) = (state_after(""), state_after("navel run --"));
    assert!(bare.stdout.starts_with("filter\n\n\n"), "{}", bare.stdout);
    assert!(diagnosed.stderr.contains("OUTPUT has no such rule"), "{}", diagnosed.stderr);
    assert_eq!(diagnosed.stdout, bare.stdout);
}
