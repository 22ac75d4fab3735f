//! The netfilter inspector: why `iptables`, `ip6tables` or one of their `-restore` forms failed.
//!
//! The message tells how far the command got. Its words and the rule set then tell
//! which of the faults that end in that message it has.

mod attempt;
mod command;
mod complaint;
mod extensions;
mod findings;
mod fix;
mod installed;
mod restore;
mod rule;
mod state;
mod table;
mod tool;

use navel_scene::{Fact, Scene};

use attempt::Attempt;
pub use complaint::refused_commit;
pub use state::decode_rules;

pub fn inspect(scene: &Scene) -> Vec<Fact> {
    let attempt = scene.outcome.failed().then(|| Attempt::of(scene)).flatten();
    attempt.and_then(|attempt| Some(attempt.locate(findings::reason(&attempt)?))).unwrap_or_default()
}
