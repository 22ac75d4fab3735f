//! Where an undefined command is defined, or which defined one it is close to.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use navel_scene::{Fact, Scene};

use super::document::Document;
use super::transcript::Transcript;
use crate::pattern;
use crate::source::{read_text, slips};

/// The packages that most documents draw on. Where several offer a command, the usual one comes first.
const USUAL: &str = "amsmath amssymb graphicx xcolor url hyperref booktabs natbib amsthm geometry multirow bm xspace \
    siunitx cleveref fancyhdr setspace caption subcaption enumitem listings array tabularx longtable multicol mathtools \
    latexsym mathrsfs ulem soul csquotes lipsum ifthen calc makeidx varioref verbatim tikz babel biblatex float colortbl \
    rotating pifont eurosym gensymb cancel nicefrac titlesec etoolbox pdfpages fancyvrb";
/// How much of the other packages is searched.
const MAX_BYTES: usize = 48 << 20;
/// So many packages are installed that one of them has any shorter name.
const MIN_RARE_NAME: usize = 4;

pub fn undefined(
    scene: &Scene,
    document: &Document,
    transcript: &Transcript,
    name: &str,
    at: usize,
) -> Option<Fact> {
    // If the document defines it, that happens too late or within a group.
    (!defines(&document.text, name)).then_some(())?;
    let loaded: Vec<_> = transcript.loaded().map(|path| scene.cwd.join(path)).collect();
    let packages = Packages::near(&scene.cwd, &loaded);
    let uses = pattern!(r"\\([a-zA-Z]+)").captures_iter(&document.text);
    let uses: Vec<_> = uses.filter_map(|found| found.get(1)).collect();
    let place = document.place(
        uses.iter().rfind(|used| used.as_str() == name && used.start() < at).map_or(at, |used| used.start()),
    );

    let in_package = |package: &str| {
        let fact = place.fact(
            "tex.command-in-package",
            format!("`\\{name}` comes from the package {package}, which is not loaded"),
        );
        let begin = document.place(document.text.find(r"\begin{document}").unwrap_or(at).min(at));
        fact.with("name", name)
            .with("package", package)
            .with("preamble", &*begin.file)
            .with("preamble_end", begin.line)
    };
    let is_unloaded = |package: &&str| packages.0.get(*package).is_some_and(|path| !loaded.contains(path));
    let own = packages
        .0
        .iter()
        .filter(|(_, path)| path.parent() == Some(&scene.cwd))
        .map(|(name, _)| name.as_str());
    if let Some(package) = own
        .chain(USUAL.split_whitespace())
        .filter(is_unloaded)
        .find(|package| packages.offers(package, name, 2))
    {
        return Some(in_package(package));
    }
    // A command of another class, such as \chapter, is neither misspelt nor a package's.
    let base = packages.0.get("latexsym")?.parent()?;
    let is_in = |file: &str| read_text(&base.join(file)).is_some_and(|text| defines(&text, name));
    (!["book.cls", "letter.cls", "article.cls", "latex.ltx"].into_iter().any(is_in)).then_some(())?;

    let sources = ["latex.ltx", "fontmath.ltx"].map(|file| base.join(file));
    let sources: Vec<_> = loaded.iter().chain(&sources).filter_map(|path| read_text(path)).collect();
    let earlier = uses.iter().filter(|used| used.start() < at).map(|used| used.as_str());
    let known = earlier.chain(sources.iter().flat_map(|text| definitions(text))).chain(PRIMITIVES);
    let near = known.filter_map(|meant| Some((slips(name, meant)?, meant))).min_by_key(|(slips, _)| *slips);
    let rare = || packages.find_rare(name, &loaded).map(in_package);
    let near = near.filter(|_| name.len() > 2).map(|(_, meant)| {
        let text = format!("`\\{name}` is defined nowhere, and is close to `\\{meant}`");
        place.fact("tex.near-command", text).with("name", name).with("meant", meant)
    });
    if name.len() > MIN_RARE_NAME { rare().or(near) } else { near.or_else(rare) }
}

/// TeX's own commands that documents use, which no file defines.
const PRIMITIVES: [&str; 14] = [
    "noindent",
    "hfill",
    "vfill",
    "hskip",
    "vskip",
    "hbox",
    "vbox",
    "left",
    "right",
    "overline",
    "limits",
    "displaystyle",
    "parindent",
    "baselineskip",
];

/// The installed packages' files, by name.
struct Packages(HashMap<String, PathBuf>);

impl Packages {
    /// Those in `cwd`, and in the trees that the `loaded` files come from.
    fn near(cwd: &Path, loaded: &[PathBuf]) -> Self {
        let mut trees: Vec<_> =
            loaded.iter().filter_map(|path| path.ancestors().find(|up| up.ends_with("tex/latex"))).collect();
        trees.sort();
        trees.dedup();
        let entries =
            |folder: &Path| folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        let is_package = |path: &PathBuf| path.extension().is_some_and(|end| end == "sty");
        let installed = trees.into_iter().flat_map(entries).flat_map(|bundle| entries(&bundle));
        let files = installed.chain(entries(cwd)).filter(is_package);
        Self(files.filter_map(|path| Some((path.file_stem()?.to_str()?.to_owned(), path))).collect())
    }

    /// Whether `package` defines `name`, or loads one that does within `depth` steps.
    fn offers(&self, package: &str, name: &str, depth: usize) -> bool {
        let Some(text) = self.0.get(package).and_then(|path| read_text(path)) else { return false };
        let required = pattern!(r"(?m)^\\RequirePackage(?:\[[^\]]*\])?\{([^}]+)\}").captures_iter(&text);
        let mut required = required.flat_map(|list| list.extract::<1>().1[0].split(','));
        defines(&text, name)
            || depth > 0 && required.any(|package| self.offers(package.trim(), name, depth - 1))
    }

    fn find_rare(&self, name: &str, loaded: &[PathBuf]) -> Option<&str> {
        let mut all: Vec<_> =
            self.0.iter().filter(|(_, path)| name.len() >= MIN_RARE_NAME && !loaded.contains(path)).collect();
        all.sort_by_key(|(package, _)| (!package.contains(&name.to_lowercase()), *package));
        let mut bytes = 0;
        let texts = all.into_iter().filter_map(|(package, path)| Some((package, read_text(path)?)));
        let mut texts = texts.take_while(|(_, text)| {
            bytes += text.len();
            bytes < MAX_BYTES
        });
        texts.find(|(_, text)| defines(text, name)).map(|(package, _)| package.as_str())
    }
}

fn defines(text: &str, name: &str) -> bool {
    let mut lines = text.lines().filter(|line| line.contains(name));
    // A short name that is set with `\def` is nearly always some macro's scratch variable.
    let is_scratch =
        |line: &str| name.len() < MIN_RARE_NAME && pattern!(r"\\(?:[egx]?def|let)\b").is_match(line);
    text.contains(name)
        && lines.any(|line| !is_scratch(line) && definitions(line).any(|defined| defined == name))
}

fn definitions(text: &str) -> impl Iterator<Item = &str> {
    let definers = pattern!(
        r"%.*|\\(?:[egx]?def|let|[a-z]*chardef|(?:[a-z]+@)?(?:[nN]ew|[pP]rovide|Declare)[a-zA-Z]+)\*?[ {]*\\([a-zA-Z@_:]+)"
    );
    let names = definers.captures_iter(text).filter_map(|found| Some(found.get(1)?.as_str()));
    names.filter(|name| name.bytes().all(|letter| letter.is_ascii_alphabetic()))
}
