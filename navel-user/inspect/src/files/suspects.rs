//! Picks the failed call that mattered out of the many harmless ones.
//!
//! Every program fails calls all the time: it searches for libraries and locales, and tries
//! optional files. A call is a suspect only if the way that the process ended points at it.

use std::path::{Path, PathBuf};

use navel_scene::{Call, Outcome, Scene, Sysno};
use nix::errno::Errno;
use nix::unistd::AccessFlags;
use percent_encoding::percent_decode_str;

use super::attempt::{Attempt, Intent};
use super::walk::Walk;
use crate::message::{self, Line, Telling};
use crate::namespace::in_files;
use crate::translation;

/// What the C library and language runtimes try for themselves, even while they print an error.
const ROUTINE: [&str; 14] = [
    "/etc/connlabel.conf",
    "/iproute2/",
    "/locale",
    "/gconv",
    "/etc/ld.so.",
    "/nscd/",
    "__pycache__",
    "selinux",
    "/zoneinfo",
    "/etc/localtime",
    "/dev/tty",
    "/terminfo",
    "/proc/self/",
    "/userdb",
];

/// What the kernel answers inside a call that a signal interrupts, before it becomes `EINTR`.
const ERESTARTSYS: i32 = 512;

/// How many words of a message are tried as paths.
const MAX_WORDS: usize = 48;

/// Why a call is taken to be the one, weakest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Grounds {
    /// The process gave up straight after an error that is seldom harmless.
    GaveUp,
    /// The message names the file, and says only that something went wrong.
    Named,
    /// The message gives the errno but not the file, and no other call fits better.
    Told,
    NamedAndParaphrased,
    NamedAndTold,
}

#[derive(Debug)]
pub struct Suspect<'a> {
    pub attempt: Attempt<'a>,
    /// A refused lock is always `EAGAIN` here.
    pub errno: Errno,
    /// The end of the path that the message mentions.
    pub mention: Option<String>,
}

/// The calls with the best grounds, the likeliest first; none if no call clearly mattered.
pub fn find(scene: &Scene) -> Vec<Suspect<'_>> {
    let lines = message::lines(scene);
    let aliases = in_files(scene, || aliases(scene, &lines)).unwrap_or_default();
    let mut ranked = Vec::new();
    for (index, call) in scene.calls.iter().enumerate() {
        let Some(errno) = call.errno() else { continue };
        let later = &scene.calls[index + 1..];
        for (place, attempt) in Attempt::all(scene, call).into_iter().enumerate() {
            let Some(errno) = file_errno(&attempt, errno) else { continue };
            let mut suspect = Suspect { attempt, errno, mention: None };
            suspect.relocate(&lines, &aliases);
            let Some((grounds, line)) = suspect.grounds(scene, &lines, &aliases, later) else { continue };
            if !suspect.is_made_good(scene, later) {
                // A program that may not create a file often goes on to find that it is missing.
                let rank = (grounds, line, errno != Errno::ENOENT, index, std::cmp::Reverse(place));
                ranked.push((rank, suspect));
            }
        }
    }
    ranked.sort_by_key(|(rank, _)| std::cmp::Reverse(*rank));
    let best = ranked.first().map(|(rank, _)| rank.0);
    ranked.into_iter().take_while(|(rank, _)| Some(rank.0) == best).map(|(_, suspect)| suspect).collect()
}

/// A word of the message, and where it leads as a path.
type Alias<'a> = (&'a str, PathBuf);

/// A program may resolve links, `..` and the escapes of a URI itself, and then complain of the path as it was given.
fn aliases<'a>(scene: &Scene, lines: &[Line<'a>]) -> Vec<Alias<'a>> {
    let words = lines
        .iter()
        .rev()
        .flat_map(|line| line.text.split(|c: char| c.is_whitespace() || "\"'‘’:?".contains(c)));
    let resolve = |word: &'a str| {
        let walk = Walk::along(&scene.cwd.join(&*percent_decode_str(word).decode_utf8_lossy()))?;
        Some((word, walk.reached.join(walk.rest)))
    };
    words.filter(|word| !word.is_empty()).take(MAX_WORDS).filter_map(resolve).collect()
}

/// The errno, if it is one that the state of a file explains.
fn file_errno(attempt: &Attempt<'_>, errno: i32) -> Option<Errno> {
    use Errno::*;
    if attempt.intent == Intent::Lock {
        return matches!(errno, libc::EAGAIN | libc::EACCES | libc::EINTR | ERESTARTSYS).then_some(EAGAIN);
    }
    match Errno::from_raw(errno) {
        EMFILE => Some(EMFILE),
        // A linker tries its options as the names of files too.
        _ if attempt.given.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"-")) => None,
        _ if attempt.given.as_os_str().is_empty() => None,
        // That is how git learns that there is no such branch or tag.
        ENOENT if attempt.path.to_string_lossy().contains("/.git/refs/") => None,
        errno @ (ENOENT | EACCES | EPERM | EEXIST | EISDIR | ENOTDIR | ENOTEMPTY | ELOOP | ENAMETOOLONG
        | EXDEV | ETXTBSY | ENOEXEC | EROFS | ENOSPC | EDQUOT | EFBIG) => Some(errno),
        errno @ (ECONNREFUSED | EADDRINUSE) if attempt.is_on_socket() => Some(errno),
        _ => None,
    }
}

impl Suspect<'_> {
    /// A forked helper may write under a bare name in a folder of its own, as rsync's does. Then only
    /// the message says where that was.
    fn relocate(&mut self, lines: &[Line<'_>], aliases: &[Alias<'_>]) {
        let given = self.attempt.given.to_string_lossy();
        let given = given.trim_start_matches("./");
        if !matches!(self.errno, Errno::EACCES | Errno::EROFS | Errno::ENOSPC | Errno::EDQUOT)
            || given.contains('/')
        {
            return;
        }
        let is_it = |word: &&str| {
            let name = Path::new(word).file_name().unwrap_or_default().to_string_lossy();
            let is_draft =
                given.strip_prefix('.').and_then(|it| it.rsplit_once('.')).is_some_and(|it| it.0 == name);
            let tells =
                |line: &Line<'_>| line.mentions(word) && line.tells(self.errno) == Some(Telling::Exact);
            word.starts_with('/') && (given == name || is_draft) && lines.iter().any(tells)
        };
        if let Some(word) = aliases.iter().map(|(word, _)| *word).find(is_it) {
            (self.attempt.given, self.attempt.path) = (word.into(), word.into());
        }
    }

    /// The best grounds, and the line that gives them.
    fn grounds(
        &mut self,
        scene: &Scene,
        lines: &[Line<'_>],
        aliases: &[Alias<'_>],
        later: &[Call],
    ) -> Option<(Grounds, usize)> {
        let call = self.attempt.call;
        let routine = is_routine(call) || is_routine_path(&self.attempt.path);
        let is_retry = |other: &Call| {
            other.errno().is_some() && (&other.paths, &other.file) == (&call.paths, &call.file)
        };
        let next = later.iter().find(|other| !is_routine(other) && !is_retry(other));
        let last_before_message = next.is_none_or(|next| next.stderr_offset > call.stderr_offset)
            && !scene.netlink.iter().any(|request| request.errno != 0 && request.sequence > call.sequence);
        let mut names = self.names();
        // A message starts with the program's name, and a folder of plug-ins often ends with it.
        names.retain(|name| *name != scene.program || self.attempt.given == Path::new(name));
        names.extend(
            aliases.iter().filter(|(_, path)| *path == self.attempt.path).map(|(word, _)| word.to_string()),
        );
        let grave = !routine && self.is_grave(last_before_message);

        // Programs look for many files that they can do without.
        let only_looks = self.attempt.intent == Intent::Use(AccessFlags::F_OK)
            && !scene.argv.iter().any(|word| *word == self.attempt.given);

        // One that can't make sense of the file that it was given may try that name with other endings.
        let stem = self.attempt.given.with_extension("");
        let is_guess = !self.attempt.intent.creates()
            && scene.argv.iter().skip(1).any(|word| *word == stem)
            && !scene.argv.iter().any(|word| *word == self.attempt.given)
            && scene.calls.iter().any(|other| other.errno().is_none() && other.paths.contains(&stem));

        let judge = |line: &Line<'_>| {
            let mention = names.iter().find(|name| line.mentions(name));
            if mention.is_none() && (routine || !(grave || last_before_message)) {
                return None;
            }
            let grounds = match (mention, line.tells(self.errno)) {
                (Some(_), Some(Telling::Exact)) => Grounds::NamedAndTold,
                (Some(_), Some(Telling::Paraphrased)) => Grounds::NamedAndParaphrased,
                (Some(_), Some(Telling::Vague)) if self.errno != Errno::EEXIST => Grounds::Named,
                (Some(_), None) if last_before_message && is_translated(scene) => Grounds::Named,
                (None, Some(Telling::Exact)) if grave || !only_looks => Grounds::Told,
                (None, Some(Telling::Paraphrased)) if grave => Grounds::Told,
                (None, Some(Telling::Vague)) if grave && last_before_message => Grounds::GaveUp,
                _ => return None,
            };
            // A parent may report for its helper, whose calls are only added when it ends.
            let counts = grounds == Grounds::NamedAndTold || line.follows(call) && !is_guess;
            counts.then_some((grounds, mention))
        };
        let said = lines.iter().enumerate();
        let best =
            said.filter_map(|(index, line)| judge(line).map(|(grounds, name)| (grounds, index, name))).max();
        if let Some((grounds, index, mention)) = best {
            self.mention = mention.cloned();
            return Some((grounds, index));
        }
        let could_not_start =
            self.attempt.intent == Intent::Execute && matches!(scene.outcome, Outcome::Exit(126 | 127));
        let gave_up = next.is_none() && (could_not_start || (grave && message::is_silent(scene)));
        gave_up.then_some((Grounds::GaveUp, 0))
    }

    /// Whether programs seldom shrug this failure off.
    fn is_grave(&self, last_before_message: bool) -> bool {
        use Errno::*;
        match self.errno {
            EROFS | ENOSPC | EDQUOT | EFBIG | EMFILE | EAGAIN | ECONNREFUSED | EADDRINUSE => true,
            EACCES | EISDIR => last_before_message && self.attempt.intent.writes(),
            ENOENT => last_before_message && matches!(self.attempt.intent, Intent::Create(_)),
            _ => false,
        }
    }

    /// What a message might call the file, longest first.
    fn names(&self) -> Vec<String> {
        let mut components = self.attempt.path.components();
        let mut names = vec![self.attempt.given.display().to_string()];
        if self.attempt.given.as_os_str().is_empty() {
            return names;
        }
        while components.as_path().file_name().is_some() {
            names.push(components.as_path().display().to_string());
            components.next();
        }
        names.sort_by_key(|name| std::cmp::Reverse(name.len()));
        names
    }

    /// Whether a later call got what this one wanted: the same file, or the one that a search was for.
    fn is_made_good(&self, scene: &Scene, later: &[Call]) -> bool {
        let this = &self.attempt;
        let sought = self.mention.as_ref().filter(|name| this.given != Path::new(name));
        let opens = |call: &&Call| call.errno().is_none() && !call.paths.is_empty();
        this.intent != Intent::Lock
            && !matches!(
                self.errno,
                Errno::ENOSPC | Errno::EDQUOT | Errno::EFBIG | Errno::EISDIR | Errno::ENOEXEC
            )
            && later.iter().filter(opens).flat_map(|call| Attempt::all(scene, call)).any(|other| {
                let same = other.path == this.path || sought.is_some_and(|name| other.path.ends_with(name));
                same && this.intent != Intent::Execute && (other.intent.writes() || !this.intent.writes())
            })
    }
}

fn is_routine(call: &Call) -> bool {
    let probes =
        matches!(call.number, Sysno::ioctl | Sysno::lseek | Sysno::wait4 | Sysno::futex | Sysno::close);
    let not_a_link =
        matches!(call.number, Sysno::readlink | Sysno::readlinkat) && call.errno() == Some(libc::EINVAL);
    probes || not_a_link || call.paths.iter().any(|path| is_routine_path(path))
}

fn is_routine_path(path: &Path) -> bool {
    let path = path.to_string_lossy();
    ROUTINE.iter().any(|part| path.contains(part))
}

/// Whether the C library's error texts are in another language.
fn is_translated(scene: &Scene) -> bool {
    translation::catalogues(scene).any(|path| path.ends_with("libc.mo"))
}
