//! `navel run` on stock programs: files, locks, sockets and names, and the packs that rest on them.

use navel_tests::{Report, Scratch};

/// `why` runs its command under Navel; `volume` mounts a small file system on `v`.
const PRELUDE: &str = r#"
chmod 755 .
why() { navel run --report report.json ${AS:+--user $AS} -- "$@" || true; }
volume() { mkdir v; mount -t tmpfs -o "$1" none v; }
await() { for _ in $(seq 200); do eval "$1" && return; sleep 0.02; done; false; }
serve() { "$@" >/dev/null 2>&1 & trap "kill $!" EXIT; await 'ss -Hlntu | grep -q .'; }
echo 'nameserver 127.0.0.1' >resolv.conf; mount --bind resolv.conf /etc/resolv.conf
unset http_proxy https_proxy all_proxy HTTPS_PROXY ALL_PROXY
"#;

const NAME_SERVER: &str = "serve dnsmasq --no-daemon --conf-file=/dev/null --no-resolv --address=/#/";

fn diagnose(script: &str) -> Report {
    let scratch = Scratch::new();
    scratch.isolated(&format!("{PRELUDE}\n{script}")).succeeds();
    scratch.report("report.json")
}

/// Each case is a script, its cause, and a text that the evidence must hold.
#[track_caller]
fn names(cases: &[(&str, &str, &str)]) {
    for (script, cause, evidence) in cases {
        let report = diagnose(script);
        let said: Vec<_> = report.evidence.iter().map(|evidence| &evidence.text).collect();
        assert_eq!(report.cause.as_deref(), Some(*cause), "{script}: {said:?}");
        assert!(said.iter().any(|text| text.contains(evidence)), "{script}: {said:?}");
    }
}

#[test]
fn the_missing_part_of_a_path_is_named() {
    names(&[
        ("touch notes.txt; why cat ntoes.txt", "file-missing", "notes.txt has a similar name"),
        ("mkdir a; why touch a/b/c/d", "folder-missing", "/a/b does not exist"),
        ("ln -s gone link; why cat link", "dangling-link", "is a link to gone"),
        ("touch file; why mkdir file/folder", "not-a-folder", "/file is a file"),
    ]);
}

#[test]
fn the_part_that_denies_access_is_named() {
    names(&[
        (
            "mkdir -m 700 d; touch d/f; AS=nobody why cat d/f",
            "permission-denied",
            "0700, so nobody may not enter",
        ),
        ("touch f; AS=nobody why truncate -s 1 f", "permission-denied", "may not write to"),
        ("volume noexec; cp /bin/true v; why v/true", "noexec-mount", "/v, which is mounted noexec"),
    ]);
}

#[test]
fn blocks_are_told_from_inodes() {
    names(&[
        ("volume size=16k; why cp /bin/ls v", "disk-full", "0 KiB of 16 KiB free"),
        ("volume nr_inodes=2; why touch v/a v/b", "out-of-inodes", "0 of its 2 inodes"),
        ("volume ro; why touch v/a", "read-only-file-system", "mounted read-only"),
    ]);
}

#[test]
fn what_keeps_a_program_from_starting_is_named() {
    names(&[
        (r"printf '#!/bin/sh\r\n' >s; chmod +x s; why ./s", "script-has-crlf", "carriage return"),
        ("echo '#!/opt/none' >s; chmod +x s; why ./s", "interpreter-missing", "/opt/none"),
        ("sed s/ld-linux/ld-other/ /bin/true >p; chmod +x p; why ./p", "loader-missing", "ld-other"),
        (
            "sed s/libc.so.6/libc.so.7/ /bin/true >p; chmod +x p; why ./p",
            "library-missing",
            "libc.so.6 is installed",
        ),
        ("why sh -c 'mkdri a'", "command-not-found", "mkdir has a similar name"),
    ]);
}

#[test]
fn the_holder_of_a_lock_or_port_is_named() {
    names(&[
        (
            "exec 7>lock; flock --shared 7; why flock --nonblock lock true 7>&-",
            "locked",
            "holds a read lock (flock)",
        ),
        ("serve nc -l 8000; why socat TCP-LISTEN:8000 -", "port-in-use", "nc (PID"),
    ]);
}

#[test]
fn what_keeps_a_client_from_its_server_is_named() {
    let link = "ip link add lan0 type veth; ip address add 10.1.0.1/24 dev lan0";
    names(&[
        ("serve nc -l 127.0.0.2 81; why nc -z 127.0.0.1 81", "connection-refused", "on 127.0.0.2:81"),
        ("why nc -U run/app.sock", "server-socket-missing", "no run/app.sock"),
        ("why nc -z 192.0.2.1 80", "no-route", "no default route"),
        (&format!("{link}; why nc -z 10.1.0.2 80"), "link-down", "lan0"),
        (&format!("{NAME_SERVER}; why nc none.test 80"), "no-such-host", "none.test does not exist"),
        ("why nc none.test 80", "dns-server-dead", "127.0.0.1"),
    ]);
}

#[test]
fn harmless_failed_calls_are_not_blamed() {
    for script in [
        "LANG=fr_FR.UTF-8 why grep -q absent /etc/passwd",
        "why test -f absent",
        "why ls --no-such-option",
        "echo junk >a.tar; why tar xf a.tar",
        "why perl -e '-e \"config\"; die \"bad config\"'",
        "why bash -uc 'rm old.log; echo $UNSET'",
        "why sh -c 'mkdir .; echo usage: sh FILE >&2; exit 64'",
        "why sh -c 'mkdir .; sleep 0.1 | /bin/false'",
        "nft add table t; why nft list counter t absent",
        "why ipset add absent 192.0.2.1",
        "touch a; why perl -e 'open F, \"a\"; open G, \"a.zip\" or die \"cannot find a or a.zip\\n\"' a",
        "why python3 -c 'import sys\ntry: open(\"a\")\nexcept OSError as e: print(e, file=sys.stderr)\n1/0'",
    ] {
        let report = diagnose(script);
        assert_eq!((report.status.as_str(), report.cause), ("unknown", None), "{script}");
    }
}

#[test]
fn a_failure_that_a_script_went_on_from_is_blamed_with_doubt() {
    let stopped = diagnose("why sh -ec 'cat absent; /bin/true'");
    let went_on = diagnose("why sh -c 'cat absent; /bin/true; exit 1'");
    assert_eq!([stopped.cause.as_deref(), went_on.cause.as_deref()], [Some("file-missing"); 2]);
    assert!(stopped.confidence > Some(0.9) && went_on.confidence < Some(0.9));
    assert!(went_on.evidence.iter().any(|evidence| evidence.text.contains("went on")));
}

#[test]
fn a_windows_line_end_in_an_argument_is_named() {
    names(&[(r"touch a; printf 'cat a\r\n' >s; why sh s", "argument-has-crlf", r#""a\r" ends with"#)]);
}

#[test]
fn a_message_in_another_language_is_understood() {
    let german = "export LC_ALL=C.UTF-8 LANGUAGE=de";
    let full = format!("volume size=16k; {german}; why sh -c 'cat /bin/ls >v/a' 2>log; grep -q Speicher log");
    let unknown = format!("{german}; why bash -c 'mkdri a' 2>log; grep -q gefunden log");
    names(&[(&full, "disk-full", "0 KiB of 16 KiB"), (&unknown, "command-not-found", "mkdir")]);
}

#[test]
fn what_a_forked_helper_met_in_another_folder_is_found() {
    let helper = r#"pipe R, W; fork or do { fork or do { chdir "v"; open F, ">.a.1x"; syswrite W, 1 }; sleep 2; exit };
        sysread R, $_, 1;
        die "$ENV{PWD}/v/.a.1x: Read-only file system\n""#;
    names(&[(&format!("volume ro; why perl -e '{helper}'"), "read-only-file-system", "/v")]);
}

#[test]
fn an_ordinary_user_is_told_why_sudo_hides_the_cause() {
    let script = r#"install -m 4755 /bin/cat raised; install -m 755 "$(command -v navel)" own; chmod 777 .
        setpriv --reuid nobody ./own run --report report.json -- ./raised absent || true"#;
    assert!(diagnose(script).fix.unwrap().contains("sudo navel run"));
}

#[test]
fn a_proxy_is_told_from_its_server_without_its_password() {
    let report = diagnose("http_proxy=http://me:secret@127.0.0.1:3128 why curl -s http://site.test/");
    assert_eq!((report.pack.as_deref(), report.cause.as_deref()), (Some("curl"), Some("proxy-down")));
    let said: String =
        report.evidence.into_iter().map(|evidence| evidence.text).chain(report.explanation).collect();
    assert!(said.contains("http_proxy") && !said.contains("secret"), "{said}");
}

#[test]
fn a_lookup_in_a_forked_child_counts_for_lynx() {
    names(&[(&format!("{NAME_SERVER}; why lynx -dump http://none.test/"), "mistyped-host", "NXDOMAIN")]);
}

#[test]
fn one_message_of_sqlite_has_two_causes() {
    let make = "sqlite3 a.db 'CREATE TABLE t AS SELECT zeroblob(900) FROM generate_series(1, 20)'";
    let read = "why sqlite3 a.db 'SELECT max(rowid) FROM t'";
    names(&[
        (&format!("{make}; truncate -s 8192 a.db; {read}"), "file-truncated", "has 8192 bytes"),
        (
            &format!("{make}; echo junk | dd of=a.db bs=4096 seek=1 conv=notrunc; {read}"),
            "page-overwritten",
            "sound header",
        ),
    ]);
}

#[test]
fn one_message_of_apache_has_three_causes() {
    let check = |line: &str| {
        let mpm = "LoadModule mpm_event_module /usr/lib/apache2/modules/mod_mpm_event.so";
        format!("printf '{mpm}\\n{line}\\n' >a.conf; why apache2 -t -f $PWD/a.conf")
    };
    names(&[
        (&check("RewriteEngine On"), "module-not-loaded", "mod_rewrite.so"),
        (&check("ServerNmae a"), "misspelt-directive", "knows ServerName"),
        (&check("ServerName\u{a0}a"), "invisible-character", "U+00A0"),
    ]);
}

#[test]
fn one_message_of_mount_has_many_causes() {
    let image = "mkdir v; truncate -s 4M disk; mkfs.ext4 -q disk";
    names(&[
        (&format!("{image}; why mount -t xfs disk v"), "wrong-type", "holds ext4"),
        (&format!("{image}; truncate -s 2M disk; why mount disk v"), "cut-short", "calls for 4194304"),
        ("mkdir v; why mount -t tmpfs -o siez=1m none v", "bad-option", "siez"),
    ]);
}
