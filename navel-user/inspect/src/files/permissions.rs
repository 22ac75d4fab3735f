//! Which part of a path denies access, and by which bit.

use std::ffi::CString;
use std::fs::{self, Metadata};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use navel_scene::{Credentials, Fact, Scene};
use nix::unistd::AccessFlags;

use super::attempt::{Attempt, Intent};
use super::walk::Walk;
use crate::inputs;

const CAP_DAC_OVERRIDE: u64 = 1 << 1;
const FS_IMMUTABLE_FL: libc::c_long = 0x10;
const FS_APPEND_FL: libc::c_long = 0x20;

/// Explains `EACCES`.
pub fn denied(scene: &Scene, attempt: &Attempt<'_>, walk: &Walk) -> Option<Fact> {
    let who = &scene.credentials;
    let reached = walk.reached.as_path();
    // A relative path starts at the working folder, whatever lies above that.
    let skipped = |folder: &Path| {
        attempt.given.is_relative() && scene.cwd.parent().is_some_and(|up| up.starts_with(folder))
    };
    let mut needs: Vec<_> = attempt.path.ancestors().skip(1).chain(reached.ancestors().skip(1)).collect();
    needs.sort_by_key(|folder| folder.iter().count());
    let mut needs: Vec<_> = needs
        .into_iter()
        .filter(|folder| !skipped(folder))
        .map(|folder| (folder, AccessFlags::X_OK))
        .collect();
    needs.push(match (attempt.intent, walk.is_complete()) {
        (Intent::Create(_) | Intent::Add, false) => (reached, AccessFlags::W_OK | AccessFlags::X_OK),
        (_, false) => (reached, AccessFlags::X_OK),
        (Intent::Add | Intent::Remove, true) => (attempt.path.parent()?, AccessFlags::W_OK),
        (Intent::Use(access) | Intent::Create(access), true) => (reached, access),
        (Intent::Execute, true) => (reached, AccessFlags::X_OK),
        (Intent::Own | Intent::Lock, true) => (reached, AccessFlags::W_OK),
    });
    let denials = needs.into_iter().filter_map(|(path, needed)| {
        let metadata = fs::metadata(path).ok()?;
        let lacking = needed - granted(who, &metadata);
        (!lacking.is_empty()).then_some((path, metadata, lacking))
    });
    // An access list may grant what the mode does not, so such a file is the last to be blamed.
    let (path, metadata, lacking) = denials.min_by_key(|(path, ..)| has_access_list(path))?;

    let words = [
        (AccessFlags::R_OK, 'r', "read"),
        (AccessFlags::W_OK, 'w', if metadata.is_dir() { "change" } else { "write to" }),
        (AccessFlags::X_OK, 'x', if metadata.is_dir() { "enter" } else { "execute" }),
    ];
    let (bits, verbs): (String, Vec<_>) = words
        .into_iter()
        .filter(|(bit, ..)| lacking.contains(*bit))
        .map(|(_, letter, verb)| (letter, verb))
        .unzip();
    let (user, verb) = (account("/etc/passwd", who.uid), verbs.join(" or "));
    let for_nobody = lacking == AccessFlags::X_OK && metadata.is_file() && metadata.mode() & 0o111 == 0;
    let name = if for_nobody { "file.not-executable" } else { "file.access-denied" };
    let mut fact = ownership(name, path, &metadata, &format!("so {user} may not {verb} it"));
    if (lacking - class(metadata.mode() >> 3)).is_empty() && metadata.gid() != 0 {
        fact = fact.with("group", account("/etc/group", metadata.gid()));
    }
    let owned = who.uid == metadata.uid() || who.capabilities & CAP_DAC_OVERRIDE != 0;
    Some(fact.with("user", user).with("bits", bits).with("verb", verb).with("owned", owned))
}

/// Explains `EPERM`: an attribute, a sticky folder, or someone else's file.
pub fn not_permitted(scene: &Scene, attempt: &Attempt<'_>, walk: &Walk) -> Option<Fact> {
    let path = walk.reached.as_path();
    let folder = attempt.path.parent()?;
    if let Some(fact) = [path, folder].into_iter().find_map(frozen).filter(|_| attempt.intent.writes()) {
        return Some(fact);
    }
    let (uid, metadata) = (scene.credentials.uid, fs::metadata(path).ok()?);
    let sticky = fs::metadata(folder).ok()?.mode() & libc::S_ISVTX != 0;
    let what = match attempt.intent {
        _ if uid == 0 || uid == metadata.uid() || !walk.is_complete() => return None,
        Intent::Own => "change its owner, mode or times".to_owned(),
        Intent::Remove | Intent::Add if sticky => {
            format!("remove it from the sticky folder {}", folder.display())
        }
        _ => return None,
    };
    let user = account("/etc/passwd", uid);
    Some(
        ownership("file.not-owner", path, &metadata, &format!("so {user} may not {what}")).with("user", user),
    )
}

fn ownership(name: &'static str, path: &Path, metadata: &Metadata, consequence: &str) -> Fact {
    let (owner, group) = (account("/etc/passwd", metadata.uid()), account("/etc/group", metadata.gid()));
    let mode = metadata.mode() & 0o7777;
    let text = format!("{} belongs to {owner}:{group} with mode {mode:04o}, {consequence}", path.display());
    Fact::new(name, text).with("obstacle", path).with("owner", owner)
}

pub fn may_write(who: &Credentials, metadata: &Metadata) -> bool {
    granted(who, metadata).contains(AccessFlags::W_OK)
}

fn granted(who: &Credentials, metadata: &Metadata) -> AccessFlags {
    let mode = metadata.mode();
    if who.capabilities & CAP_DAC_OVERRIDE != 0 {
        // Even root executes only a file that has some execute bit.
        return class(if metadata.is_dir() || mode & 0o111 != 0 { 0o7 } else { 0o6 });
    }
    class(match metadata.gid() {
        _ if metadata.uid() == who.uid => mode >> 6,
        group if group == who.gid || who.groups.contains(&group) => mode >> 3,
        _ => mode,
    })
}

/// `R_OK`, `W_OK` and `X_OK` have the values of a mode's lowest three bits.
fn class(mode: u32) -> AccessFlags {
    AccessFlags::from_bits_truncate((mode & 0o7) as i32)
}

/// The name of a user or group. Asking the C library would load code from the process's root folder.
fn account(table: &str, id: u32) -> String {
    let (table, number) = (inputs::text(table.as_ref()).unwrap_or_default(), id.to_string());
    let entry = table.lines().find(|entry| entry.split(':').nth(2) == Some(&number));
    entry.and_then(|entry| entry.split(':').next()).map_or(number, str::to_owned)
}

fn has_access_list(path: &Path) -> bool {
    CString::new(path.as_os_str().as_bytes()).is_ok_and(|path| {
        // SAFETY: both names end in NUL, and with a size of 0 nothing is written.
        unsafe {
            libc::getxattr(path.as_ptr(), c"system.posix_acl_access".as_ptr(), std::ptr::null_mut(), 0) > 0
        }
    })
}

fn frozen(path: &Path) -> Option<Fact> {
    // Opening a device or a pipe could have effects.
    let file = (path.is_file() || path.is_dir()).then(|| inputs::open_at_once(path))??;
    let mut flags: libc::c_long = 0;
    // SAFETY: the descriptor is open, and the request writes at most a `long`.
    unsafe { libc::ioctl(file.as_raw_fd(), libc::FS_IOC_GETFLAGS, &raw mut flags) };
    let attributes = [(FS_IMMUTABLE_FL, "i", "immutable"), (FS_APPEND_FL, "a", "append-only")];
    let (_, letter, word) = attributes.into_iter().find(|(bit, ..)| flags & bit != 0)?;
    let text = format!("{} has the {word} attribute", path.display());
    Some(Fact::new("file.immutable", text).with("obstacle", path).with("attribute", letter))
}
