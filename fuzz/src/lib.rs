//! What each fuzz target does with its input. `fuzz/run.sh` runs them.
//!
//! Any input may be refused. None may cause a panic, a hang or a huge allocation.

mod binaries;
mod formats;
mod inspectors;

use std::io::Write;

use tempfile::NamedTempFile;

pub use binaries::{code, elf};
pub use formats::{bundle, crashes, model, pack, profile};
pub use inspectors::{requests, rules, scene};

fn file_of(bytes: &[u8]) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    file
}
