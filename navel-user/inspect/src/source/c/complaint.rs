//! The first error of a compiler that words its messages as GCC does.

use crate::pattern;
use crate::source::Place;

#[derive(Clone, Debug)]
pub struct Site {
    pub place: Place,
    /// From 1, with tabs at every eighth column.
    pub column: usize,
}

#[derive(Debug)]
pub struct Complaint {
    /// With plain quotes.
    pub message: String,
    /// Where a macro was used, if the error is in one; the error's own place; then the `#include`s that led there.
    pub sites: Vec<Site>,
    /// The macros that were being expanded.
    pub macros: Vec<String>,
    /// A name on that line and the header that the compiler knows it from.
    pub header: Option<(String, String)>,
}

impl Complaint {
    pub fn first(stderr: &str) -> Option<Self> {
        stderr.contains("error").then_some(())?;
        let text = anstream::adapter::strip_str(stderr).to_string().replace(['‘', '’'], "'");
        let line =
            pattern!(r"(?m)^(?:(\S[^:\n]*):([0-9]+)(?::([0-9]+))?|<[a-z-]+>): (error|warning|note): (.*)");
        let all: Vec<_> = line.captures_iter(&text).collect();
        // A warning that `-Werror` made an error is at most a symptom of a true one.
        let errors = (0..all.len()).filter(|at| &all[*at][4] == "error");
        let first = errors.min_by_key(|at| all[*at][5].contains("[-Werror"))?;
        let notes: Vec<_> = all[first + 1..].iter().take_while(|found| &found[4] == "note").collect();
        let macros = notes.iter().filter_map(|note| quoted(note[5].split_once(" of macro ")?.1));
        let macros = macros.map(String::from).collect();

        let uses = notes.iter().copied().rev().filter(|note| note[5].starts_with("in expansion of macro"));
        let mut sites: Vec<_> = uses.filter_map(site).collect();
        sites.extend(site(&all[first]));
        let before = &text[..all[first].get_match().start()];
        let chain = before.rfind("In file included from").map_or("", |start| &before[start..]);
        sites.extend(
            pattern!(r"from ([^:\n]+):([0-9]+)(:[0-9]+)?[,:]")
                .captures_iter(chain)
                .filter_map(|from| site(&from)),
        );

        // The note about a header follows the complaint about the name, which may be only a warning.
        let line_of = |found| site(found).map(|site| site.place);
        let elsewhere = all[..=first]
            .iter()
            .rposition(|found| &found[4] != "note" && line_of(found) != line_of(&all[first]));
        let header = all[elsewhere.map_or(0, |other| other + 1)..=first + notes.len()].iter();
        let header = header.skip_while(|found| &found[4] == "note").find_map(|note| {
            let note = pattern!(r"^'(.+)' is defined in header '<(.+?)>'").captures(&note[5])?;
            Some((note[1].into(), note[2].into()))
        });
        Some(Self { message: all[first][5].trim_end().into(), sites, macros, header })
    }

    pub fn says(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.message.contains(phrase))
    }

    /// The name that the compiler doesn't know.
    pub fn unknown_name(&self) -> Option<&str> {
        quoted(&self.message)
            .filter(|_| self.says(&["undeclared", "unknown type name", "specifier-qualifier-list"]))
    }

    pub fn suggestion(&self) -> Option<&str> {
        quoted(self.message.split_once("did you mean")?.1)
    }
}

fn quoted(text: &str) -> Option<&str> {
    text.split('\'').nth(1)
}

fn site(found: &regex::Captures) -> Option<Site> {
    let place = Place { file: found.get(1)?.as_str().into(), line: found[2].parse().ok()? };
    Some(Site { place, column: found.get(3).and_then(|column| column.as_str().parse().ok()).unwrap_or(0) })
}
