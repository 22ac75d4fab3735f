//! What the inspectors read. They look at the machine, so `run.sh` gives them namespaces of their own.

use std::fs::{self, File};
use std::os::fd::OwnedFd;
use std::path::Path;

use navel_scene::{Datagram, Namespaces, NetlinkRequest, Outcome, Scene};

/// The kernel's answers about a table of iptables, in either backend.
pub fn rules(bytes: &[u8]) {
    navel_inspect::decode_rules(bytes);
}

/// An errno in one byte, and then the rtnetlink request that was refused with it.
pub fn requests(bytes: &[u8]) {
    let Some((&errno, message)) = bytes.split_first() else { return };
    let (protocol, message) = (libc::NETLINK_ROUTE, message.to_vec());
    navel_inspect::inspect(&Scene {
        outcome: Outcome::Exit(errno.into()),
        netlink: vec![NetlinkRequest { protocol, message, errno: errno.into(), ..Default::default() }],
        namespaces: Namespaces { network: open("/proc/self/ns/net"), ..Default::default() },
        ..Scene::default()
    });
}

/// A failed process, in parts that a form feed separates. A part's first line is its name: `argv`,
/// with a word on each line and the executable first, `stdin`, `stdout`, `stderr`, `dns`, or that of a file.
pub fn scene(bytes: &[u8]) {
    let root = tempfile::tempdir().unwrap();
    let namespaces = Namespaces {
        network: open("/proc/self/ns/net"),
        mount: open("/proc/self/ns/mnt"),
        root: open(root.path()),
        user: None,
    };
    let mut scene = Scene { outcome: Outcome::Exit(1), cwd: "/".into(), namespaces, ..Scene::default() };
    let mut parts = bytes.split(|byte| *byte == b'\x0c');
    while let Some(part) = parts.next() {
        let Some(end) = part.iter().position(|byte| *byte == b'\n') else { continue };
        let (name, body) = (String::from_utf8_lossy(&part[..end]), &part[end + 1..]);
        let text = String::from_utf8_lossy(body).into_owned();
        match &*name {
            "argv" => {
                scene.program = text.lines().next().unwrap_or_default().into();
                scene.argv = text.lines().skip(1).map(Into::into).collect();
            }
            "stdin" => scene.stdin = body.to_vec(),
            "stdout" => scene.stdout = text,
            "stderr" => scene.stderr = text,
            "dns" => {
                let (sequence, server) = (scene.dns.len() as u64, ([127, 0, 0, 1], 53).into());
                scene.dns.push(Datagram { sequence, server, sent: sequence == 0, bytes: body.to_vec() });
            }
            // Audio has form feeds of its own, so it comes last.
            "a.mp3" => {
                let audio: Vec<&[u8]> = [body].into_iter().chain(parts.by_ref()).collect();
                fs::write(root.path().join("a.mp3"), audio.join(&b'\x0c')).unwrap();
            }
            name if !name.contains('/') => _ = fs::write(root.path().join(name), body),
            _ => {}
        }
    }
    navel_inspect::inspect(&scene);
}

fn open(path: impl AsRef<Path>) -> Option<OwnedFd> {
    Some(File::open(path).unwrap().into())
}
