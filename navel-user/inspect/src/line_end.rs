//! A command line that still has the end of a line from Windows.

use navel_scene::{Fact, Scene};

/// Some arguments are meant to hold a carriage return, so it counts only if the message quotes it.
pub fn inspect(scene: &Scene) -> Vec<Fact> {
    let is_quoted = scene.stderr.contains(r"\r") || scene.stderr.replace("\r\n", "\n").contains('\r');
    let arguments = scene.argv.iter().skip(1).map(|word| word.to_string_lossy());
    let words = arguments.filter(|word| word.ends_with('\r') && is_quoted && scene.outcome.failed());
    let fact = |word| {
        let text = format!("{word:?} ends with a carriage return, as a line from Windows does.");
        Fact::new("argument.carriage-return", text)
    };
    words.take(1).map(fact).collect()
}
