//! Results that are slow to work out, kept on disk under a key.
//!
//! What is read from here decides where probes go and what is patched into programs, so
//! a folder that anyone else can write to is not used.

use std::fs::{self, DirBuilder, File, Metadata};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, symlink};
use std::path::{Path, PathBuf};

use memmap2::MmapOptions;
use nix::unistd::{getegid, geteuid};
use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// When the folder grows past this, the oldest entries go.
const MAX_BYTES: u64 = 1 << 30;

#[derive(Clone, Debug, Default)]
pub struct Cache {
    folder: Option<PathBuf>,
    /// Tells this build of Navel from others, whose results may differ.
    build: u64,
}

impl Cache {
    /// The cache in `folder`, or one that keeps nothing if the folder is not ours alone.
    pub fn open(folder: &Path) -> Self {
        let folder = folder.join("binaries");
        _ = DirBuilder::new().recursive(true).mode(0o700).create(&folder);
        let build = fs::metadata("/proc/self/exe")
            .map_or(0, |navel| navel.len() ^ (navel.mtime() as u64).rotate_left(32));
        Self { folder: folder.canonicalize().ok().filter(|folder| is_ours(folder)), build }
    }

    /// What is stored under `key`, or else what `make` gives, which is then stored.
    pub fn get_or_make<T: Serialize + DeserializeOwned>(&self, key: u64, make: impl FnOnce() -> T) -> T {
        let Some(folder) = &self.folder else { return make() };
        let path = folder.join(format!("{key:016x}"));
        let checksum = |bytes: &[u8]| xxh3_64_with_seed(bytes, self.build).to_le_bytes();
        // SAFETY: only Navel writes here, and it replaces a file whole.
        let mapped = File::open(&path).and_then(|file| unsafe { MmapOptions::new().populate().map(&file) });
        let stored = mapped.ok().and_then(|bytes| {
            let (sum, body) = bytes.split_first_chunk()?;
            (*sum == checksum(body)).then(|| postcard::from_bytes(body).ok())?
        });
        stored.unwrap_or_else(|| {
            let made = make();
            // A cache that can't be written only costs time.
            if let (Ok(body), Ok(mut draft)) =
                (postcard::to_stdvec(&made), tempfile::NamedTempFile::new_in(folder))
                && draft.write_all(&checksum(&body)).and_then(|()| draft.write_all(&body)).is_ok()
                && draft.persist(path).is_ok()
                && (body.len() > 1 << 20 || key.is_multiple_of(64))
            {
                prune(folder);
            }
            made
        })
    }

    /// Remembers where the file with this build ID is, since profiles hold no paths.
    pub(crate) fn remember(&self, build_id: &str, path: &Path) {
        if let Some(link) = self.link(build_id) {
            _ = fs::remove_file(&link);
            _ = symlink(path, link);
        }
    }

    /// Where a file with this build ID was last seen.
    pub(crate) fn recall(&self, build_id: &str) -> Option<PathBuf> {
        fs::read_link(self.link(build_id)?).ok()
    }

    fn link(&self, build_id: &str) -> Option<PathBuf> {
        let valid = !build_id.is_empty() && build_id.bytes().all(|byte| byte.is_ascii_hexdigit());
        Some(self.folder.as_ref().filter(|_| valid)?.join(format!("id-{build_id}")))
    }
}

/// Root, which inside a user namespace has another number.
pub(crate) fn system_owner() -> u32 {
    fs::metadata("/").map_or(0, |top| top.uid())
}

/// Whether nobody else can write to `folder`, nor put another in its place.
fn is_ours(folder: &Path) -> bool {
    const STICKY: u32 = 0o1000;
    let (user, group) = (geteuid().as_raw(), getegid().as_raw());
    let owners = [user, system_owner()];
    let is_private = |found: Metadata| found.is_dir() && found.uid() == user && found.mode() & 0o022 == 0;
    let is_safe = |found: Metadata| {
        // Where each user has a group of their own, it may write to all that they make.
        let others = if found.gid() == group { 0o002 } else { 0o022 };
        owners.contains(&found.uid()) && (found.mode() & others == 0 || found.mode() & STICKY != 0)
    };
    fs::symlink_metadata(folder).is_ok_and(is_private)
        && folder.ancestors().skip(1).all(|above| fs::symlink_metadata(above).is_ok_and(is_safe))
}

fn prune(folder: &Path) {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut entries: Vec<_> =
        entries.filter_map(|entry| Some((entry.metadata().ok()?, entry.path()))).collect();
    entries.sort_by_key(|(found, _)| std::cmp::Reverse(found.mtime()));
    let mut total = 0;
    for (found, path) in entries {
        total += found.len().max(4096);
        if total > MAX_BYTES {
            _ = fs::remove_file(path);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn a_cache_that_others_could_swap_is_not_used() {
        for (mode, is_used) in [(0o755, true), (0o1777, true), (0o777, false)] {
            let above = tempfile::tempdir().unwrap();
            fs::set_permissions(&above, PermissionsExt::from_mode(mode)).unwrap();
            let cache = Cache::open(&above.path().join("navel"));
            cache.get_or_make(1, || true);
            assert_eq!(cache.get_or_make(1, || false), is_used, "{mode:o}");
        }
    }
}
