//! Failures that come from what a path names, or fails to name.

use std::fs;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use navel_scene::Fact;

use super::attempt::Attempt;
use super::walk::{self, Walk};

/// Which part of the path is missing.
pub fn missing(attempt: &Attempt<'_>, walk: &Walk) -> Option<Vec<Fact>> {
    let mut rest = walk.rest.iter();
    let name = rest.next()?.to_string_lossy();
    let (folder, absent) = (walk.reached.display(), walk.reached.join(&*name));
    let mut fact = if attempt.is_on_socket() && !attempt.intent.creates() {
        // A server that has not started has often not made its socket's folder either.
        Fact::new("file.socket-missing", format!("there is no {} in {folder}", walk.rest.display()))
    } else if rest.next().is_some() {
        let needed = walk.reached.join(walk.rest.parent()?);
        Fact::new("file.folder-missing", format!("the folder {} does not exist", absent.display()))
            .with("folder", needed)
            .with("creating", attempt.intent.creates())
    } else if attempt.intent.creates() && walk.dangling.is_none() {
        return None;
    } else {
        Fact::new("file.missing", format!("{folder} exists, but has nothing named {name}"))
    };
    if let Some(similar) = walk::similar(&walk.reached, &name) {
        fact.text += &format!("; {} has a similar name", similar.display());
        fact = fact.with("similar", similar);
    }
    let dangling = walk.dangling.as_ref().map(|(link, target)| {
        Fact::new("file.dangling-link", format!("{} is a link to {}", link.display(), target.display()))
            .with("link", link)
            .with("target", target)
    });
    Some(dangling.into_iter().chain(unexpanded(&name)).chain([fact.with("missing", absent)]).collect())
}

/// A name that a shell or a configuration file should have replaced.
fn unexpanded(name: &str) -> Option<Fact> {
    let what = match name {
        _ if name.starts_with('~') => "a tilde",
        _ if name.contains("${") || name.starts_with('$') => "a variable",
        _ if name.contains('*') => "a wildcard",
        _ => return None,
    };
    let text = format!("the path holds {what} as it was typed: {name}");
    Some(Fact::new("file.unexpanded", text).with("unexpanded", name))
}

pub fn not_a_folder(walk: &Walk) -> Option<Fact> {
    let text = format!("{} is {}, not a folder", walk.reached.display(), kind(&walk.reached)?);
    (!walk.reached.is_dir()).then(|| Fact::new("file.not-a-folder", text).with("obstacle", &walk.reached))
}

pub fn is_a_folder(walk: &Walk) -> Option<Fact> {
    let text = format!("{} is a folder", walk.reached.display());
    (walk.is_complete() && walk.reached.is_dir()).then(|| Fact::new("file.is-a-folder", text))
}

pub fn exists(attempt: &Attempt<'_>) -> Option<Fact> {
    let (path, kind) = (&attempt.path, kind(&attempt.path)?);
    let is_lock = path.extension().is_some_and(|end| ["lock", "lck", "pid"].iter().any(|lock| end == *lock));
    let name = match attempt.intent.creates().then_some(is_lock)? {
        _ if attempt.is_on_socket() => "file.socket-exists",
        true => "file.lock-file-exists",
        false => "file.exists",
    };
    let age = path.symlink_metadata().ok()?.modified().ok()?.elapsed().unwrap_or_default();
    let age = match age.as_secs() {
        seconds @ ..120 => format!("{seconds} s"),
        seconds @ ..7200 => format!("{} min", seconds / 60),
        seconds @ ..172_800 => format!("{} hours", seconds / 3600),
        seconds => format!("{} days", seconds / 86_400),
    };
    Some(Fact::new(name, format!("{} is {kind}, last changed {age} ago", path.display())))
}

pub fn not_empty(attempt: &Attempt<'_>) -> Option<Fact> {
    let mut entries: Vec<_> = walk::entries(&attempt.path).collect();
    entries.sort();
    let more = match entries.len().checked_sub(1)? {
        0 => String::new(),
        others => format!(" and {others} more"),
    };
    Some(Fact::new("file.folder-not-empty", format!("{} holds {}{more}", attempt.path.display(), entries[0])))
}

pub fn too_long(attempt: &Attempt<'_>) -> Option<Fact> {
    let longest = attempt.given.iter().map(|name| name.len()).max()?;
    let text = format!("one name in the path has {longest} bytes, and the limit is {}", libc::NAME_MAX);
    (longest > libc::NAME_MAX as usize).then(|| Fact::new("file.name-too-long", text))
}

pub fn dead_socket(walk: &Walk) -> Option<Fact> {
    let text = format!("{} is {}, and no server listens on it", walk.reached.display(), kind(&walk.reached)?);
    Some(Fact::new("file.socket-dead", text))
}

fn kind(path: &Path) -> Option<&'static str> {
    Some(match fs::symlink_metadata(path).ok()?.file_type() {
        kind if kind.is_dir() => "a folder",
        kind if kind.is_symlink() => "a link",
        kind if kind.is_socket() => "a socket",
        kind if kind.is_fifo() => "a pipe",
        kind if kind.is_file() => "a file",
        _ => "a device",
    })
}
