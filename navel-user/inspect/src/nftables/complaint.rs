//! The first error that `nft` printed: a message, the statement, and marks under the part at fault.

use std::ops::Range;

const FAMILIES: [&str; 6] = ["ip", "ip6", "inet", "arp", "bridge", "netdev"];
const VERBS: [&str; 10] =
    ["add", "create", "insert", "replace", "delete", "flush", "list", "reset", "rename", "get"];

#[derive(Debug)]
pub struct Complaint<'a> {
    /// The file and the line, under `-f`.
    pub source: Option<(&'a str, usize)>,
    pub message: &'a str,
    pub statement: &'a str,
    marks: Range<usize>,
}

/// A statement of the form `VERB OBJECT [FAMILY] TABLE [NAME]`. Lines inside a table's braces are not.
#[derive(Debug)]
pub struct Command<'a> {
    pub verb: &'a str,
    pub object: &'a str,
    pub family: Option<&'a str>,
    pub table: &'a str,
    pub name: &'a str,
}

impl<'a> Complaint<'a> {
    pub fn parse(stderr: &'a str) -> Option<Self> {
        let mut lines = stderr.split('\n').skip_while(|line| !line.contains("Error: "));
        let (place, message) = lines.next()?.split_once("Error: ")?;
        let source = place.trim_end_matches([':', ' ']).rsplit_once(':').and_then(|(rest, _columns)| {
            let (file, line) = rest.rsplit_once(':')?;
            Some((file, line.parse().ok()?))
        });
        let (statement, marks) = (lines.next().unwrap_or_default(), lines.next().unwrap_or_default());
        // Those under a whole command take in its line feed.
        let marks = marks.get(..statement.len()).unwrap_or(marks);
        let marks = marks.find('^').zip(marks.rfind('^')).map_or(0..0, |(first, last)| first..last + 1);
        Some(Self { source, message, statement, marks })
    }

    pub fn marked(&self) -> &'a str {
        self.statement.get(self.marks.clone()).unwrap_or_default()
    }

    /// The word ahead of the marked part.
    pub fn keyword(&self) -> &'a str {
        self.statement
            .get(..self.marks.start)
            .and_then(|it| it.split_whitespace().next_back())
            .unwrap_or_default()
    }

    /// Whether the marks are under this very word of the statement, and not another that is spelt the same.
    pub fn points_at(&self, word: &str) -> bool {
        std::ptr::eq(self.marked(), word)
    }

    pub fn command(&self) -> Option<Command<'a>> {
        let start = self.statement.get(..self.marks.start)?.rfind(';').map_or(0, |at| at + 1);
        let mut words =
            self.statement[start..].split([' ', '\t', ';', '{']).filter(|it| !it.is_empty()).peekable();
        let (verb, object) = (words.next().filter(|verb| VERBS.contains(verb))?, words.next()?);
        let family = words.next_if(|word| FAMILIES.contains(word));
        Some(Command { verb, object, family, table: words.next()?, name: words.next().unwrap_or_default() })
    }
}

impl Command<'_> {
    pub fn family(&self) -> &str {
        self.family.unwrap_or("ip")
    }

    /// Whether the name is that of something that the command would make.
    pub fn declares(&self) -> bool {
        matches!(self.verb, "add" | "create") && !matches!(self.object, "rule" | "element")
    }
}
