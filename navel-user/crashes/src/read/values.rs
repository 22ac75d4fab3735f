//! Signals, codes, durations and lists of libraries, each brought to one spelling.

use std::sync::Arc;

use jiff::SignedDuration;
use nix::sys::signal::Signal;

use crate::Library;

/// `11`, `SEGV` and `sigsegv` are all `SIGSEGV`.
pub fn signal(text: &str) -> String {
    let word = text.split([' ', ',', '(']).next().unwrap_or(text);
    let numbered =
        word.trim_end_matches(".0").parse::<i32>().ok().and_then(|number| Signal::try_from(number).ok());
    numbered.map_or_else(|| code(text), |signal| signal.to_string())
}

/// `C0000005` and `0xc0000005` are one code. A signal may stand in for a code, by its name.
pub fn code(text: &str) -> String {
    let upper = text.to_ascii_uppercase();
    let digits = upper.trim_start_matches("0X");
    if digits.len() == 8 && digits.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return format!("0x{}", digits.to_ascii_lowercase());
    }
    let named = format!("SIG{}", upper.trim_start_matches("SIG")).parse::<Signal>();
    named.map_or_else(|_| text.into(), |signal| signal.to_string())
}

/// A number of units that are `unit` milliseconds long, or a duration such as `1h 30m` or `01:30:00`.
pub fn milliseconds(text: &str, unit: f64) -> Result<u64, String> {
    if let Ok(duration) = text.parse::<SignedDuration>() {
        return duration.as_millis().try_into().map_err(|_| format!("{text:?} is a negative duration"));
    }
    let digits: String = text.chars().filter(|c| !c.is_whitespace() && *c != '\'').collect();
    let plain = match (digits.rfind(','), digits.rfind('.')) {
        (Some(comma), Some(point)) if comma < point => digits.replace(',', ""),
        (Some(comma), None) if digits.len() - comma == 4 && !digits.starts_with('0') => {
            return Err(format!(
                "{text:?} can be read two ways; write it without the comma, or with a point"
            ));
        }
        (Some(_), _) => digits.replace('.', "").replace(',', "."),
        (None, _) => digits,
    };
    let millis =
        plain.parse::<f64>().ok().map(|number| number * unit).filter(|millis| (0.0..1e16).contains(millis));
    millis.map(|millis| millis.round() as u64).ok_or_else(|| format!("{text:?} is not a duration"))
}

/// What a file's durations show of its decimal mark. Beside `12,5`, the point in `1.200` may part the thousands.
#[derive(Default)]
pub struct Marks {
    has_decimal_comma: bool,
    doubtful: Option<(usize, String)>,
}

impl Marks {
    pub fn note(&mut self, line: usize, text: &str) {
        let Some(at) = text.rfind([',', '.']) else { return };
        let (whole, mark, part) = (&text[..at], &text[at..=at], &text[at + 1..]);
        let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
        self.has_decimal_comma |= mark == "," && is_digits(part);
        let is_group = (1..=3).contains(&whole.len()) && is_digits(whole) && !whole.starts_with('0');
        if mark == "." && is_group && part.len() == 3 && is_digits(part) {
            self.doubtful.get_or_insert_with(|| (line, text.into()));
        }
    }

    /// The first line that can be read two ways, and what to do about it.
    pub fn doubt(&self) -> Option<(usize, String)> {
        let (line, text) = self.doubtful.as_ref().filter(|_| self.has_decimal_comma)?;
        let advice = "since other lines have a decimal comma; save the file without thousands separators";
        Some((*line, format!("{text:?} can be read two ways, {advice}")))
    }
}

/// A whole number, as in `1250`, `1,250`, `1.250`, `1 250` or `1250.0`. Being whole, it has only one reading.
pub fn count(text: &str) -> Result<usize, String> {
    let whole = [".0", ".00", ",0", ",00"].iter().find_map(|zeros| text.strip_suffix(zeros)).unwrap_or(text);
    let groups: Vec<&str> = whole.split(|c: char| c.is_whitespace() || ",.'’".contains(c)).collect();
    let is_grouped = groups.len() == 1
        || (1..=3).contains(&groups[0].len())
            && !whole.starts_with('0')
            && groups[1..].iter().all(|it| it.len() == 3);
    groups
        .concat()
        .parse()
        .ok()
        .filter(|_| is_grouped)
        .ok_or_else(|| format!("{text:?} is not a count of crashes"))
}

/// A list of files, or of names each with a version: `libz.so.1.3; ssl=3.0.2; png 1.6`.
pub fn libraries(list: Option<&str>) -> Vec<Arc<Library>> {
    let list = list.unwrap_or_default();
    let separators: &[char] = if list.contains('\n') { &['\n'] } else { &[';', ',', '|'] };
    let library = |item: &str| {
        let is_version = |text: &str| text.trim_start_matches('v').starts_with(|c: char| c.is_ascii_digit());
        let spaced = item.rsplit_once([' ', ':']).filter(|(name, version)| {
            is_version(version) && !version.contains(['/', '\\']) && !name.contains(['/', '\\'])
        });
        match item
            .split_once('=')
            .or(item.split_once('@').filter(|(_, version)| is_version(version)))
            .or(spaced)
        {
            Some((name, version)) => {
                Library { version: Some(version.trim_matches(['=', ' ']).into()), ..Library::from_file(name) }
            }
            None => Library::from_file(item),
        }
    };
    let mut libraries: Vec<_> = list
        .split(separators)
        .map(str::trim)
        .filter(|item| !item.is_empty())
        .map(library)
        .map(Arc::new)
        .collect();
    libraries.sort();
    libraries.dedup();
    libraries
}
