//! What is kept of a failure so that its fix can be run later, in the same place and as the same user.

use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use anyhow::{Context, ensure};
use navel_bundle::Seal;
use navel_diagnose::pack::{MANIFEST_FILE, Manifest};
use navel_diagnose::{Diagnosis, FixScript, Library, Pack, Values};
use navel_scene::Scene;
use nix::sys::stat::fstat;
use nix::unistd::{Gid, Uid, User, geteuid, setgid, setgroups, setuid};
use serde::{Deserialize, Serialize};

use crate::packs;

const SET_ID_BITS: u32 = 0o6000;

/// It holds no script: that is read from the pack, once the pack's signature has been checked.
#[derive(Serialize, Deserialize)]
pub struct Offer {
    /// The pack's folder, unless it is built in.
    pack: Option<PathBuf>,
    values: Values,
    place: Place,
    folder: OsString,
    uid: u32,
    gid: u32,
    groups: Vec<u32>,
}

/// Where names such as `eth0`, `/etc` and a process ID mean what they did.
#[derive(PartialEq, Serialize, Deserialize)]
struct Place {
    boot: String,
    network: (u64, u64),
    root: (u64, u64),
}

impl Place {
    fn here() -> io::Result<Self> {
        let identity = |path| fs::metadata(path).map(|found| (found.dev(), found.ino()));
        let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id")?;
        Ok(Self { boot, network: identity("/proc/self/ns/net")?, root: identity("/")? })
    }
}

impl Offer {
    /// `confined` says that the command was started as another user than Navel's.
    pub fn of(
        diagnosis: &Diagnosis,
        scene: &Scene,
        library: &Library,
        confined: bool,
    ) -> Result<Self, String> {
        let pack =
            diagnosis.cause.as_ref().and(diagnosis.pack.as_deref()).and_then(|name| library.behind(name));
        let pack = pack.ok_or("its cause is not known")?;
        diagnosis.command.as_ref().ok_or("its pack has no script for it, only advice")?;
        let place = Place::here().map_err(|error| format!("/proc can't be read: {error}"))?;
        let identity = |root: &OwnedFd| fstat(root).ok().map(|found| (found.st_dev, found.st_ino));
        if scene.namespaces.root.as_ref().and_then(identity) != Some(place.root) {
            return Err("it had a root folder of its own, as in a container".into());
        }
        // Or else a command could have root run a program of its choosing, by way of a set-user-ID one.
        let is_set_id = scene.executable.metadata().is_ok_and(|file| file.mode() & SET_ID_BITS != 0);
        if confined && (scene.credentials.uid == 0 || is_set_id) {
            return Err("it had gained privileges, which its fix must not inherit".into());
        }
        Ok(Self {
            pack: pack.folder().map(PathBuf::from),
            values: diagnosis.values.clone(),
            place,
            folder: scene.cwd.clone().into(),
            uid: scene.credentials.uid,
            gid: scene.credentials.gid,
            groups: scene.credentials.groups.clone(),
        })
    }

    /// The script of the diagnosis's cause, and who vouches for it.
    pub fn script(&self, diagnosis: &Diagnosis) -> anyhow::Result<(FixScript, String)> {
        let name = diagnosis.pack.as_deref().unwrap_or_default();
        let (manifest, origin) = match &self.pack {
            None => {
                let pack = Library::open(&navel_models::PACKS, None, None).behind(name).cloned();
                (pack.context("its pack is gone")?.manifest()?, format!("the built-in pack {name}"))
            }
            Some(folder) => signed_manifest(folder)
                .with_context(|| format!("won't run a script from the pack {}", folder.display()))?,
        };
        let cause = diagnosis.cause.as_deref().and_then(|cause| manifest.cause(cause));
        let script = cause.and_then(|cause| cause.script(&self.values, diagnosis.command.as_deref()?));
        Ok((script.context("the pack has changed since the diagnosis: run the command again")?, origin))
    }

    /// The same, for a fix that is worded for another network namespace than Navel's.
    pub fn in_network(mut self, network: Option<(u64, u64)>) -> Self {
        self.place.network = network.unwrap_or(self.place.network);
        self
    }

    pub fn folder(&self) -> &Path {
        self.folder.as_ref()
    }

    pub fn user(&self) -> String {
        let uid = self.other_user().unwrap_or_else(geteuid);
        User::from_uid(uid).ok().flatten().map_or_else(|| uid.to_string(), |user| user.name)
    }

    /// The user of the failed process, if that is one whom Navel has to become, and can.
    fn other_user(&self) -> Option<Uid> {
        Some(Uid::from_raw(self.uid)).filter(|uid| geteuid().is_root() && !uid.is_root())
    }

    pub fn command(&self, script: &FixScript) -> anyhow::Result<Command> {
        ensure!(
            Place::here()? == self.place,
            "the diagnosis was made in another network namespace or root folder, or before the machine last \
             started: run the command again here"
        );
        ensure!(self.folder().is_dir(), "the command's folder {} is gone", self.folder().display());
        let mut command = Command::new("/bin/sh");
        command
            .args(["-ec", "--", &script.text, "navel-fix"])
            .args(&script.arguments)
            .current_dir(self.folder());
        if let Some(uid) = self.other_user() {
            let (gid, groups): (_, Vec<_>) =
                (Gid::from_raw(self.gid), self.groups.iter().copied().map(Gid::from_raw).collect());
            let become_user =
                move || Ok(setgroups(&groups).and_then(|()| setgid(gid)).and_then(|()| setuid(uid))?);
            // SAFETY: the child only makes system calls.
            unsafe { command.pre_exec(become_user) };
        }
        Ok(command)
    }
}

fn signed_manifest(folder: &Path) -> anyhow::Result<(Manifest, String)> {
    let (pack, seal) = (Pack::open(folder)?, Seal::read(folder)?);
    seal.verify(&packs::keyring()?)?;
    let manifest = pack.vouched_manifest(|bytes| anyhow::Ok(seal.check(MANIFEST_FILE, bytes)?))?;
    Ok((manifest, format!("the pack {}, signed by {}", seal.release(), seal.signer())))
}
