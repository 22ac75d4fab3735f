//! A file as text, a line at a time.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::Path;
use std::sync::LazyLock;

use encoding_rs_io::DecodeReaderBytesBuilder;
use regex::{Captures, Regex};

/// How much of a file decides its format.
const HEAD_BYTES: u64 = 64 << 10;
/// The most of one line, or of one document that is read whole.
const MAX_BYTES: u64 = 512 << 20;

pub struct Text {
    head: String,
    bytes: Box<dyn BufRead>,
    line: usize,
    pub first_damaged_line: Option<usize>,
}

/// A file whose lines end in a bare carriage return, as Excel for the Mac can save it.
struct ReturnsAsFeeds<R>(R);

impl<R: Read> Read for ReturnsAsFeeds<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|length| end_with_feeds(&mut buffer[..*length]))
    }
}

fn end_with_feeds(bytes: &mut [u8]) {
    bytes.iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
}

impl Text {
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = File::open(if path == "-" { Path::new("/dev/stdin") } else { path })?;
        let mut rest = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file);
        let mut head = Vec::new();
        rest.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
        let first_end = head.iter().position(|byte| b"\r\n".contains(byte)).map(|at| &head[at..]);
        let mut rest: Box<dyn Read> = Box::new(rest);
        if matches!(first_end, Some([b'\r', next, ..]) if *next != b'\n')
            && !head.windows(2).any(|pair| pair == b"\r\n")
        {
            end_with_feeds(&mut head);
            rest = Box::new(ReturnsAsFeeds(rest));
        }
        Ok(Self {
            head: String::from_utf8_lossy(&head).into(),
            bytes: Box::new(BufReader::with_capacity(1 << 16, Cursor::new(head).chain(rest))),
            line: 0,
            first_damaged_line: None,
        })
    }

    pub fn head(&self) -> &str {
        &self.head
    }

    /// The next line with its number, and without the space at its end.
    pub fn next_line(&mut self) -> io::Result<Option<(usize, String)>> {
        let mut bytes = Vec::new();
        if within_limit(self.bytes.by_ref().take(MAX_BYTES).read_until(b'\n', &mut bytes)?)? == 0 {
            return Ok(None);
        }
        self.line += 1;
        let text = String::from_utf8_lossy(&bytes);
        if matches!(text, Cow::Owned(_)) {
            self.first_damaged_line.get_or_insert(self.line);
        }
        Ok(Some((self.line, plain(&text).trim_end_matches(['\n', '\r', ' ']).into())))
    }

    pub fn whole(&mut self) -> io::Result<String> {
        let mut bytes = Vec::new();
        within_limit(self.bytes.by_ref().take(MAX_BYTES).read_to_end(&mut bytes)?)?;
        Ok(plain(&String::from_utf8_lossy(&bytes)).into())
    }
}

/// Text without a terminal's colours, or the no-break spaces of a web page that it was copied from.
pub fn plain(text: &str) -> Cow<'_, str> {
    static DECORATION: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\x1b\[[0-9;]*[mK]|\xa0").expect("the pattern is valid"));
    DECORATION.replace_all(text, |found: &Captures| if &found[0] == "\u{a0}" { " " } else { "" })
}

fn within_limit(read: usize) -> io::Result<usize> {
    let refusal =
        || io::Error::other(format!("a line or a document may have at most {} MB", MAX_BYTES >> 20));
    ((read as u64) < MAX_BYTES).then_some(read).ok_or_else(refusal)
}
