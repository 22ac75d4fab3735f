//! Where Navel keeps things, under the XDG folders.

use std::path::PathBuf;

use etcetera::BaseStrategy;
use etcetera::base_strategy::Xdg;
use nix::unistd::{User, geteuid};

/// What can be made again: the analyses of binaries.
pub fn cache() -> Option<PathBuf> {
    own(|xdg| Some(xdg.cache_dir()), ".cache")
}

/// What the user made or installed: packs.
pub fn data() -> Option<PathBuf> {
    own(|xdg| Some(xdg.data_dir()), ".local/share")
}

/// What the user has decided: keys.
pub fn config() -> Option<PathBuf> {
    own(|xdg| Some(xdg.config_dir()), ".config")
}

/// What Navel notes as it works, such as the journal of crashes.
pub fn state() -> Option<PathBuf> {
    own(|xdg| xdg.state_dir(), ".local/state")
}

/// `sudo` may keep the caller's `HOME`. Root must neither trust nor litter that, so a folder
/// that belongs to someone else gives way to the one in the user's own home.
fn own(pick: fn(&Xdg) -> Option<PathBuf>, in_home: &str) -> Option<PathBuf> {
    use std::os::unix::fs::MetadataExt;
    let user = geteuid();
    // The root of a user namespace is an ordinary user, to whom the real root's folders look foreign.
    let is_root = user.is_root() && std::fs::metadata("/").is_ok_and(|top| top.uid() == 0);
    let trusted = |folder: &PathBuf| {
        // Whoever owns a link on the way can point it somewhere else at any moment.
        let parts = folder.ancestors().flat_map(|part| [part.symlink_metadata(), part.metadata()]);
        !is_root || parts.flatten().all(|part| part.uid() == 0)
    };
    let chosen = Xdg::new().ok().as_ref().and_then(pick).map(|base| base.join("navel")).filter(trusted);
    chosen.or_else(|| Some(User::from_uid(user).ok()??.dir.join(in_home).join("navel")))
}
