//! What is wrong with the word or the line of a configuration file that a message points at.

use std::path::{Path, PathBuf};

use navel_scene::{Call, Fact, Scene, Sysno};

use super::keywords::{self, Binaries};
use crate::message::{self, Line};
use crate::namespace::in_files;
use crate::{inputs, pattern, spelling};

const INVISIBLE: [(char, &str); 8] = [
    ('\u{feff}', "a byte order mark"),
    ('\u{a0}', "a no-break space"),
    ('\u{202f}', "a narrow no-break space"),
    ('\u{200b}', "a zero-width space"),
    ('\u{200c}', "a zero-width non-joiner"),
    ('\u{200d}', "a zero-width joiner"),
    ('\u{2060}', "a word joiner"),
    ('\u{ad}', "a soft hyphen"),
];

/// A line of a file.
struct Place {
    file: PathBuf,
    number: usize,
    text: String,
}

impl Place {
    /// The line that the message names last, as with included files that is the innermost.
    /// With `opening`, the line before it that opens the section which it fails to close.
    fn pointed_at(scene: &Scene, lines: &[Line<'_>], opening: Option<&str>) -> Option<Self> {
        let found = lines.iter().rev().find_map(|line| {
            pattern!(r"line (?<line>\d+) of (?<file>[^:\n]+)").captures_iter(line.text).last()
        })?;
        let (file, number) = (scene.cwd.join(&found["file"]), found["line"].parse::<usize>().ok()?);
        let text = in_files(scene, || inputs::text(&file)).ok()??;
        let mut lines: Vec<_> = text.lines().take(number).collect();
        // Some lines take effect as they are read, and so fail for want of a first line that was not understood.
        if lines.first().is_some_and(|first| first.starts_with('\u{feff}')) {
            lines.truncate(1);
        }
        if let Some(section) = opening.filter(|_| lines.len() > 1) {
            lines.truncate(lines.iter().rposition(|line| line.contains(&format!("<{section}")))? + 1);
        }
        // Where lines are continued, the message counts the last.
        let continued = lines.iter().rev().skip(1).take_while(|line| line.ends_with('\\')).count();
        let first = lines.len().checked_sub(continued + 1)?;
        Some(Self { text: lines[first..].concat(), file, number: first + 1 })
    }
}

pub fn inspect(scene: &Scene) -> Vec<Fact> {
    let lines = message::lines(scene);
    if !lines.iter().any(|line| line.has(&["line ", "${", "-c directive"])) {
        return Vec::new();
    }
    let unclosed = lines.iter().find_map(|line| {
        Some(pattern!(r"</(\w+)> (?:without matching|but saw)").captures(line.text)?.get(1)?.as_str())
    });
    let place = Place::pointed_at(scene, &lines, unclosed);
    let rejected = unclosed.is_some()
        || lines.iter().any(|line| line.has(&["invalid command", "unknown command", "unknown directive"]));
    let setting = match &place {
        Some(place) => (rejected || place.text.starts_with('\u{feff}'))
            .then(|| (&*place.text, format!("line {} of {}", place.number, place.file.display()))),
        None => lines.iter().find_map(|line| {
            Some((
                pattern!(r"Invalid command '([^']+)'").captures(line.text)?.get(1)?.as_str(),
                "the command line".into(),
            ))
        }),
    };
    let fact = match setting.filter(|(text, _)| !text.trim_start().starts_with('$')) {
        Some((text, at)) => in_files(scene, || keyword(scene, text, &at)).ok().flatten(),
        None => variable(scene, &lines, place.as_ref()),
    };
    let placed = |fact: Fact| match &place {
        Some(place) => fact.with("file", &place.file).with("line", place.number),
        None => fact,
    };
    fact.map(placed).into_iter().collect()
}

/// Why the first word of a line is no keyword of the program.
fn keyword(scene: &Scene, line: &str, at: &str) -> Option<Fact> {
    let is_invisible = |c: char| INVISIBLE.iter().any(|(invisible, _)| *invisible == c);
    let start = line.trim_ascii_start();
    // What is invisible may be the indent, with ordinary spaces after it.
    let indent = start.len() - start.trim_start_matches(|c| is_invisible(c) || c == ' ').len();
    let typed = &start[..indent + start[indent..].find([' ', '\t', '>']).unwrap_or(start.len() - indent)];
    let word = typed[indent..].split(['\u{a0}', '\u{202f}']).next()?.replace(is_invisible, "");

    let binaries = Binaries::of(scene);
    let known: Vec<_> = binaries.loaded.iter().flat_map(|binary| keywords::commands(binary)).collect();
    let others: Vec<_> =
        binaries.unloaded.iter().map(|plugin| (plugin, keywords::commands(plugin))).collect();
    let defines = |names: &[String]| names.iter().any(|name| name.eq_ignore_ascii_case(&word));
    let plugin = others.iter().find(|(_, names)| defines(names)).map(|(plugin, _)| plugin);

    if let Some((character, name)) = INVISIBLE.iter().find(|(character, _)| typed.contains(*character)) {
        let text = format!("{at} has {name} (U+{:04X}) joined to {word}", u32::from(*character));
        let bytes: String = character.to_string().bytes().map(|byte| format!("\\x{byte:02x}")).collect();
        let fact =
            Fact::new("setting.invisible-character", text).with("character", name).with("bytes", bytes);
        let sound = defines(&known) || plugin.is_some() || word.starts_with('#');
        return sound.then(|| fact.with("blank", character.is_whitespace()).with("word", &word));
    }
    if defines(&known) || !word.is_ascii() || !word.contains(char::is_alphabetic) {
        return None;
    }
    if let Some(plugin) = plugin {
        let text = format!("{word}, on {at}, is defined by {}, which is not loaded", plugin.display());
        return Some(needs_plugin("setting.plugin-not-loaded", text, plugin).with("word", &word));
    }
    let all = known.iter().chain(others.iter().flat_map(|(_, names)| names));
    let similar = spelling::nearest_within(&word, (word.len() / 3).clamp(1, 2) + word.len() / 15, all)?;
    let text = format!("{at} has {word}, and the program knows {similar}");
    known
        .contains(similar)
        .then(|| Fact::new("setting.near-miss", text).with("word", &word).with("similar", similar))
}

/// A variable that the message shows unreplaced, in the very line, value or path that failed.
fn variable(scene: &Scene, lines: &[Line<'_>], place: Option<&Place>) -> Option<Fact> {
    let (notices, errors): (Vec<_>, Vec<_>) =
        lines.iter().partition(|line| line.has(&["not defined", "undefined"]));
    let made = |call: &&Call| {
        call.errno().is_some() && call.number == Sysno::openat && call.args[2] as i32 & libc::O_CREAT != 0
    };
    let paths: Vec<_> = scene
        .calls
        .iter()
        .filter(made)
        .flat_map(|call| &call.paths)
        .map(|path| path.to_string_lossy())
        .collect();
    let at_fault = errors
        .iter()
        .map(|line| line.text)
        .chain(place.map(|place| &*place.text))
        .chain(paths.iter().map(AsRef::as_ref));
    let mut used =
        at_fault.flat_map(|text| pattern!(r"\$\{\w+\}").find_iter(text)).map(|found| found.as_str());
    let typed = used.find(|typed| notices.iter().any(|line| line.text.contains(typed)))?;
    let name = typed.trim_matches(['$', '{', '}']);
    let text = format!("{name} is not set, so {typed} stayed as it was typed in the setting that failed");
    Some(Fact::new("setting.unset-variable", text).with("variable", name))
}

/// A server looked for a file where its configuration names a handler that only an unloaded plug-in has.
pub fn unserved_handler(scene: &Scene) -> Option<Fact> {
    let first_bind =
        scene.calls.iter().position(|call| call.number == Sysno::bind && call.address.is_some())?;
    let absent = scene.calls[first_bind..].iter().filter(|call| call.errno() == Some(libc::ENOENT));
    let sought: Vec<_> = absent.filter_map(|call| call.paths.first()).collect();
    let was_sought = |scope: &str| {
        let mut names = scope
            .split(|c: char| !(c.is_alphanumeric() || "-_.".contains(c)))
            .filter(|name| !name.is_empty());
        // A walk along the path ends at the first name that is missing, or tries the whole path at once.
        let whole: PathBuf = names.clone().collect();
        names
            .next()
            .is_some_and(|first| sought.iter().any(|path| path.ends_with(first) || path.ends_with(&whole)))
    };
    let section = pattern!(
        r#"(?im)^[ \t]*<\w+\s+(?<scope>[^>\n]+)>(?:[^<]|<Require|</Require|<If)*?^[ \t]*SetHandler\s+"?(?<handler>[\w-]+)"#
    );
    let texts = inputs::texts(scene);
    let sections =
        texts.iter().flat_map(|(file, text)| section.captures_iter(text).map(move |found| (file, found)));
    let mut requested = sections.filter(|(_, found)| was_sought(&found["scope"]));
    requested.find_map(|(file, found)| {
        let (scope, handler) = (found["scope"].trim_matches('"'), &found["handler"]);
        let provider = || {
            let Binaries { loaded, unloaded } = Binaries::of(scene);
            let provides = |binary: &PathBuf| keywords::has_string(binary, handler);
            (!loaded.iter().any(provides)).then(|| unloaded.into_iter().find(provides))?
        };
        let plugin = in_files(scene, provider).ok()??;
        let text = format!("a request for {scope} was looked up as a file; its handler {handler} is in {}, which is not loaded", plugin.display());
        Some(needs_plugin("setting.handler-not-loaded", text, &plugin).with("handler", handler).with("file", file))
    })
}

fn needs_plugin(name: &'static str, text: String, plugin: &Path) -> Fact {
    let stem = plugin.file_stem().map(|stem| stem.to_string_lossy());
    Fact::new(name, text).with("plugin", plugin).with("plugin_name", stem)
}
