//! Finds the header that declares a name.

use std::collections::{HashSet, VecDeque};
use std::fmt;
use std::path::{Path, PathBuf};

use navel_scene::Scene;

use super::tokens::{File, TAGS};
use super::unit::Unit;
use crate::inputs::opened;
use crate::pattern;
use crate::source::read_text;

const SYSTEM_FOLDERS: [&str; 3] = ["/usr/include", "/usr/include/x86_64-linux-gnu", "/usr/local/include"];
/// The headers of C and POSIX. Where several have a name, the one that it belongs to comes first.
const STANDARD: &str = "sys/types stdio stdlib errno stdint inttypes limits time sys/time sys/stat fcntl unistd signal \
    math string ctype assert setjmp locale wchar dirent pthread semaphore sched poll termios sys/socket netinet/in \
    netinet/tcp arpa/inet netdb net/if sys/un sys/wait sys/mman sys/select sys/resource sys/uio sys/ioctl sys/utsname \
    sys/statvfs sys/epoll getopt pwd grp regex glob fnmatch dlfcn syslog fenv complex iconv float stdatomic stddef stdarg";
const MAX_HEADERS: usize = 1500;

pub enum Header {
    System(String),
    Own(String),
}

impl fmt::Display for Header {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::System(name) => write!(f, "<{name}>"),
            Self::Own(name) => write!(f, "\"{name}\""),
        }
    }
}

/// A name to look for.
#[derive(Clone, Copy)]
pub struct Wanted<'a> {
    pub name: &'a str,
    /// Whether it is the tag of a `struct`, `union` or `enum`.
    pub is_tag: bool,
}

impl Wanted<'_> {
    /// Looks in the project's own headers, then in the standard ones.
    pub fn in_usual_headers(self, scene: &Scene, unit: &Unit) -> Option<Header> {
        let source = Path::new(&*unit.tokens.last()?.place.file).parent()?;
        let folders = std::iter::once(source).chain(unit.search_path.iter().map(PathBuf::as_path));
        let folders: Vec<_> = folders.map(|folder| scene.cwd.join(folder)).collect();
        let own = folders.iter().flat_map(|folder| headers_under(folder, "", 1)).collect();
        let standard = || STANDARD.split_whitespace().map(|name| format!("{name}.h")).collect();
        (self.search(scene, unit, &folders, own).map(Header::Own))
            .or_else(|| self.search(scene, unit, &system_folders(scene), standard()).map(Header::System))
    }

    /// Looks in the headers of the libraries that are installed.
    pub fn in_other_headers(self, scene: &Scene, unit: &Unit) -> Option<Header> {
        // Among so many, some header has each everyday word.
        (self.is_tag || self.name.len() > 3 && self.name.contains(|c: char| !c.is_ascii_lowercase()))
            .then_some(())?;
        let folders = SYSTEM_FOLDERS.map(PathBuf::from);
        let within =
            |folder| ["", "sys/", "netinet/", "net/", "linux/"].map(|part| headers_under(folder, part, 0));
        let all = folders.iter().map(PathBuf::as_path).flat_map(within).flatten().collect();
        self.search(scene, unit, &folders, all).map(Header::System)
    }

    /// The one of `roots` that reaches a declaration through the fewest `#include`s, unless it was read anyway.
    fn search(self, scene: &Scene, unit: &Unit, folders: &[PathBuf], roots: Vec<String>) -> Option<String> {
        let mut queue: VecDeque<_> = roots.iter().map(|root| (root, root.clone())).collect();
        let mut seen = HashSet::new();
        while let Some((root, name)) = queue.pop_front().filter(|_| seen.len() < MAX_HEADERS) {
            let read = |folder: &PathBuf| Some((folder.join(&name), read_text(&folder.join(&name))?));
            let Some((path, text)) =
                seen.insert(name.clone()).then(|| folders.iter().find_map(read)).flatten()
            else {
                continue;
            };
            if text.contains(self.name) && self.is_declared_in(&Unit::of(File::parse(&name, &text))) {
                // Then it is a feature macro or an include guard that hides the name.
                let was_read = unit.includes.iter().any(|(included, ..)| included == root)
                    || opened(scene).contains(&path);
                return (!was_read).then(|| root.clone());
            }
            let includes = pattern!(r#"#[ \t]*include[ \t]*[<"]([^>"\n]+)"#).captures_iter(&text);
            queue.extend(includes.map(|include| (root, include[1].to_owned())));
        }
        None
    }

    fn is_declared_in(self, header: &Unit) -> bool {
        let declares = |at: usize| {
            let (before, next) = (header.before(at), header.text(at + 1));
            if self.is_tag || TAGS.contains(&before) {
                return self.is_tag && TAGS.contains(&before) && next == "{";
            }
            let in_brackets =
                || (header.statement(at).start..at).filter(|at| header.text(*at) == "(").count();
            match header.enclosing_brace(at) {
                Some(brace) => header.data_kind(brace) == Some("enum") && ["{", ","].contains(&before),
                None if next == ")" => before == "*" && header.text(at + 2) == "(" && in_brackets() == 1,
                None => [";", ",", "[", "=", "__attribute__"].contains(&next) && in_brackets() == 0,
            }
        };
        !self.is_tag && header.definition(self.name).is_some()
            || (0..header.tokens.len()).any(|at| header.text(at) == self.name && declares(at))
    }
}

/// The system's folders, and the one beside the compiler that holds the headers of the language itself.
fn system_folders(scene: &Scene) -> Vec<PathBuf> {
    let own = scene.executable.with_file_name("include").to_string_lossy().replace("/libexec/", "/lib/");
    SYSTEM_FOLDERS.into_iter().chain([&*own]).map(PathBuf::from).collect()
}

/// The headers in `folder/prefix` and up to `depth` folders further down, named from `folder`.
fn headers_under(folder: &Path, prefix: &str, depth: usize) -> Vec<String> {
    let entries = folder.join(prefix).read_dir().into_iter().flatten().flatten().take(MAX_HEADERS);
    let mut names: Vec<_> =
        entries.filter_map(|entry| Some(prefix.to_owned() + entry.file_name().to_str()?)).collect();
    names.sort();
    let (mut headers, others): (Vec<_>, Vec<_>) = names.into_iter().partition(|name| name.ends_with(".h"));
    // A source file may well lie in a home folder, so only folders named for headers are entered.
    for name in others.iter().filter(|name| depth > 0 && name.starts_with("inc")) {
        headers.extend(headers_under(folder, &format!("{name}/"), depth - 1));
    }
    headers
}
