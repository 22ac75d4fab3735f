//! Writing the files that a user names for what is made from profiles.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use navel_profile::{Header, write_atomically};

/// Refuses to replace a profile, which may be of a failure that will never happen again.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let is_profile = path.is_file() && Header::read(path).is_ok();
    ensure!(!is_profile, "{} is a profile, and would be lost: name another file", path.display());
    write_atomically(path, |out| out.write_all(bytes))
        .with_context(|| format!("can't write {}", path.display()))
}
