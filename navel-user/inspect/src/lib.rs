//! Inspectors: read-only looks at the machine's state after a failure.
//!
//! There is one for each kernel subsystem, not one for each program. Each takes a
//! [`Scene`] and returns [`Fact`]s, and none changes anything.

mod contents;
mod files;
mod holder;
mod inputs;
mod line_end;
mod message;
mod mounting;
mod namespace;
mod netfilter;
mod netlink;
mod nftables;
mod place;
mod routing;
mod sockets;
mod source;
mod spelling;
mod translation;
mod waits;

use std::panic::{AssertUnwindSafe, catch_unwind};

use navel_scene::{Fact, Scene};

pub use files::suspects;
#[doc(hidden)]
pub use netfilter::decode_rules;
pub use netfilter::refused_commit;
pub use waits::{Waits, waits};

/// The values of facts that may be paths as the process wrote them.
const PATHS: [&str; 3] = ["file", "path", "preamble"];

/// Every fact that any inspector finds about `scene`, the most specific subsystem first.
pub fn inspect(scene: &Scene) -> Vec<Fact> {
    [
        netfilter::inspect,
        nftables::inspect,
        routing::inspect,
        mounting::inspect,
        sockets::inspect,
        files::inspect,
        contents::inspect,
        source::inspect,
        line_end::inspect,
    ]
    .iter()
    // A fault in one costs only its own facts, and not the recording or the command's exit status.
    .flat_map(|inspector| catch_unwind(AssertUnwindSafe(|| inspector(scene))).unwrap_or_default())
    .map(|fact| seen_from_here(scene, fact))
    .collect()
}

/// A fix is run in Navel's working folder, which under `make -C` is not that of the process.
fn seen_from_here(scene: &Scene, mut fact: Fact) -> Fact {
    if std::env::current_dir().is_ok_and(|here| here == scene.cwd) {
        return fact;
    }
    for key in PATHS {
        let path = fact.values.get(key).and_then(|path| path.as_str()).filter(|path| !path.is_empty());
        if let Some(path) = path.map(|path| scene.cwd.join(path)) {
            fact = fact.with(key, path);
        }
    }
    fact
}

/// A regular expression that is compiled when it is first used.
macro_rules! pattern {
    ($text:expr) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($text).expect("a valid pattern"));
        &*PATTERN
    }};
}
use pattern;
