//! Signing, publishing, installing and updating packs, and all that must be refused.

use std::fs;
use std::net::TcpListener;
use std::os::fd::OwnedFd;

use navel_tests::{Scratch, Session, fixture};
use serde_json::Value;

/// A user who has the folder `cats`, signed as version 2 and in `cats.navelpack` too, and who trusts `team.key`.
pub fn maintainer() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("cats/pack.toml", fs::read(fixture("signing/cats/pack.toml")).unwrap());
    let script = "
        navel pack keygen --key team.key --no-password
        navel pack trust team.pub
        navel pack sign cats --key team.key --version 2 -o cats.navelpack";
    scratch.sh(script).succeeds();
    scratch
}

fn version(scratch: &Scratch, pack: &str) -> Option<u64> {
    let list: Value = scratch.navel(&["pack", "list", "--json"]).succeeds().json();
    list["packs"].as_array().unwrap().iter().find(|entry| entry["name"] == pack)?["version"].as_u64()
}

/// Asserts that after `setup`, `navel pack COMMAND` complains and changes no file, in its folders or beside them.
#[track_caller]
fn refuses(scratch: &Scratch, setup: &str, command: &str, complaint: &str) {
    scratch.sh(&format!("rm -rf bad bad.navelpack; cp -r cats bad\n{setup}")).succeeds();
    let files =
        || scratch.sh("find .. ! -type d -printf '%p %i %s %T@\\n' -o -print | sort").succeeds().stdout;
    let before = files();
    scratch.sh(&format!("navel pack {command}")).exits(1).complains(complaint);
    assert_eq!(files(), before);
}

#[test]
fn what_is_changed_untrusted_or_older_is_refused_with_nothing_changed() {
    let scratch = maintainer();
    scratch
        .sh("navel pack install cats.navelpack; navel pack keygen --key other.key --no-password")
        .succeeds();
    let resign =
        "mkdir -p again; cp -r cats again; echo '# more' >>again/cats/pack.toml; navel pack sign again/cats";
    let resigned = |options: &str| format!("{resign} {options}; rm -r bad; mv again/cats bad");
    let new_sums = "sed -i s/touch/couch/ bad/pack.toml; cd bad; sha256sum pack.toml >SHA256SUMS";
    for (setup, complaint) in [
        ("sed -i s/touch/couch/ bad/pack.toml", "pack.toml is not as it was"),
        ("echo {} >bad/model", "model is not as it was"),
        ("rm bad/pack.toml", "pack.toml is not as it was"),
        (new_sums, "signature is not valid"),
        ("sed -i 's/cats 2$/cats 3/' bad/SHA256SUMS.minisig", "signature is not valid"),
        ("sed -i 's/cats 2$/ip 2/' bad/SHA256SUMS.minisig", "signature is not valid"),
        ("rm bad/SHA256SUMS.minisig", "not signed"),
        ("ln -s ../team.key bad/model", "is a link"),
        (&resigned("--key other.key --version 3"), "which you don't trust"),
        (&resigned("--key team.key --version 1"), "version 1 is not newer than version 2"),
        (&resigned("--key team.key --version 2"), "version 2 is not newer than version 2"),
    ] {
        refuses(&scratch, setup, "install ./bad", complaint);
        refuses(
            &scratch,
            &format!("({setup}); tar czf bad.navelpack bad"),
            "install bad.navelpack",
            complaint,
        );
    }
    assert_eq!(version(&scratch, "cats"), Some(2));
}

#[test]
fn an_archive_that_is_damaged_leaves_the_folder_or_holds_gigabytes_is_refused() {
    let scratch = maintainer();
    let mut damaged = fs::read(scratch.path("cats.navelpack")).unwrap();
    *damaged.last_mut().unwrap() ^= 1;
    scratch.write("damaged", damaged);
    scratch
        .sh("truncate -s 4G big; tar c --transform 's,^,cats/,' big | head -c 512 | gzip >start; rm big")
        .succeeds();
    scratch.sh("head -c 1M /dev/zero | gzip >zeros").succeeds();
    let [start, zeros] = ["start", "zeros"].map(|name| fs::read(scratch.path(name)).unwrap());
    scratch.write("gigabytes", [start, zeros.repeat(4097)].concat());
    for (setup, complaint) in [
        ("cp damaged bad.navelpack", "damaged"),
        ("cp gigabytes bad.navelpack", "over 64 MiB"),
        ("touch bad/x; tar czPf bad.navelpack --transform 's,/x$,/../../../x,' bad", "not a plain path"),
        ("touch bad/x; tar czPf bad.navelpack bad \"$PWD/bad/x\"", "not a plain path"),
    ] {
        refuses(&scratch, setup, "install bad.navelpack", complaint);
    }
}

#[test]
fn minisign_verifies_ours_and_we_verify_its() {
    let scratch = maintainer();
    let script = "
        mkdir opened; tar xzf cats.navelpack -C opened
        (cd opened/cats; minisign -Vm SHA256SUMS -p ../../team.pub; sha256sum --check --strict SHA256SUMS)

        minisign -GW -p stock.pub -s stock.key
        navel pack trust \"$(tail -n 1 stock.pub)\"
        (cd cats; find . -type f ! -name 'SHA256SUMS*' -exec sha256sum {} + >SHA256SUMS)
        minisign -Sm cats/SHA256SUMS -s stock.key -t 'navel-pack 1 cats 3'
        tar czf stock.navelpack cats
        navel pack install stock.navelpack

        navel pack sign cats --key stock.key --version 4
        minisign -Vm cats/SHA256SUMS -p stock.pub";
    let run = scratch.sh(script).succeeds();
    assert!(run.stdout.contains("Trusted comment: navel-pack 1 cats 2"), "{run}");
    assert_eq!(version(&scratch, "cats"), Some(3));
    let sign = "(cd bad; sha256sum pack.toml >SHA256SUMS); minisign -Sm bad/SHA256SUMS -s stock.key";
    refuses(&scratch, sign, "install ./bad", "trusted comment must be");
    let unusable = format!("echo 'oops = 1' >>bad/pack.toml; {sign} -t 'navel-pack 1 cats 9'");
    refuses(&scratch, &unusable, "install ./bad", "unknown field `oops`");
}

#[test]
fn a_key_with_a_password_signs_on_a_terminal() {
    let scratch = maintainer();
    let mut command = scratch.command("setsid");
    command.args(["--ctty", "--wait", "sh", "-ec", "navel pack keygen; navel pack sign cats --version 5"]);
    let mut session = Session::on_terminal(command);
    for prompt in ["Password: ", "one more time): ", "Password: "] {
        session.until(prompt);
        session.send("open sesame\n");
    }
    session.until("Signed cats version 5");
    let script =
        "cd ../config/navel; stat -c %a signing.key; minisign -Vqm ../../work/cats/SHA256SUMS -p signing.pub";
    assert_eq!(scratch.sh(script).succeeds().stdout, "600\n");
    scratch.navel(&["pack", "keygen", "--no-password"]).exits(1).complains("never replaced");
}

/// Serves `site` with busybox's web server, one process a request, for as long as `client` runs.
fn with_web_server(scratch: &Scratch, client: impl FnOnce(&str) + Send) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    std::thread::scope(|scope| {
        let client = scope.spawn(|| client(&url));
        while !client.is_finished() {
            let Ok((stream, _)) = listener.accept() else {
                std::thread::sleep(std::time::Duration::from_millis(10));
                continue;
            };
            let [input, output] = [stream.try_clone().unwrap(), stream].map(OwnedFd::from);
            let mut server = scratch.command("busybox");
            server.args(["httpd", "-i", "-h", "site"]).stdin(input).stdout(output).status().unwrap();
        }
    });
}

#[test]
fn a_static_web_server_serves_installs_and_updates() {
    let (scratch, user) = (maintainer(), Scratch::new());
    user.write("team.pub", scratch.read("team.pub"));
    let release = |pack: &str, version: u32| {
        let sign = format!("navel pack sign {pack} --key team.key --version {version}");
        scratch.sh(&format!("{sign}; navel pack publish {pack} --to site"))
    };
    release("cats", 3).succeeds();
    scratch.sh("navel pack publish cats --to site; cp site/packs/index.json old.json").succeeds();
    with_web_server(&scratch, |url| {
        let install = ["pack", "install", "cats", "--from", url];
        user.navel(&install).exits(1).complains("don't trust");
        user.navel(&["pack", "trust", "team.pub"]).succeeds();
        user.navel(&install).succeeds();
        user.navel(&["pack", "install", "dogs", "--from", url]).exits(1).complains("has only: cats");

        release("cats", 1).exits(1).complains("not newer than version 3");
        scratch.sh("navel pack new tc --from tc; navel pack new dogs --from ./cats").succeeds();
        for pack in ["cats", "dogs", "tc"] {
            release(pack, 4).succeeds();
        }
        user.navel(&["pack", "update"]).succeeds().complains("also has dogs");
        assert_eq!(["cats", "dogs", "tc"].map(|pack| version(&user, pack)), [Some(4), None, Some(4)]);

        // A server that goes back to an old release, openly or under a new number.
        scratch.sh("cp old.json site/packs/index.json").succeeds();
        user.navel(&["pack", "update"]).exits(1).complains("not newer than version 4");
        scratch
            .sh("cd site/packs; sed -i s/3/5/ index.json; cp cats-3.navelpack cats-5.navelpack")
            .succeeds();
        user.navel(&["pack", "update"]).exits(1).complains("holds cats version 3");
        assert_eq!(version(&user, "cats"), Some(4));
    });
}

#[test]
fn packs_that_are_published_at_once_are_all_listed() {
    let scratch = maintainer();
    let hub = navel_tests::Hub::serve(&scratch);
    let script = format!(
        "export NAVEL_HUB_TOKEN={}
        for n in $(seq 8); do cp -r cats p$n; navel pack sign ./p$n --key team.key --version 2; done
        for n in $(seq 8); do for to in {} site; do navel pack publish ./p$n --to $to & done; done; wait
        navel pack sign ./p1 --key team.key --version 1; navel pack publish ./p1 --to {1}",
        hub.token, hub.url
    );
    scratch.sh(&script).exits(1).complains("not newer than version 2");
    for index in [hub.get("/packs/index.json"), scratch.read("site/packs/index.json").into_bytes()] {
        let index: serde_json::Value = serde_json::from_slice(&index).unwrap();
        assert_eq!(index["packs"].as_array().unwrap().len(), 8, "{index}");
    }
    scratch.navel(&["pack", "install", "p5", "--from", &hub.url]).succeeds();
}

#[test]
fn a_key_that_is_no_longer_trusted_takes_its_packs_with_it() {
    let scratch = maintainer();
    scratch.sh("navel pack publish cats.navelpack --to site; navel pack update --all --from site").succeeds();
    assert_eq!(version(&scratch, "cats"), Some(2));
    scratch.sh("navel pack untrust $(navel pack trust | cut -c 1-16)").succeeds().complains("removed cats");
    assert_eq!(version(&scratch, "cats"), None);
    scratch.navel(&["pack", "install", "./cats"]).exits(1).complains("don't trust");
}
