//! The C library's error texts in the language that a process spoke, from the catalogue that it opened.

use std::path::PathBuf;

use navel_scene::Scene;
use nix::errno::Errno;

use crate::namespace::in_files;
use crate::{inputs, message};

/// Several times the largest of glibc's.
const MOST_BYTES: u64 = 2 << 20;
const MAGIC: usize = 0x9504_12de;

/// The gettext catalogues that it opened.
pub fn catalogues(scene: &Scene) -> impl Iterator<Item = &PathBuf> {
    let opened = scene.calls.iter().filter(|call| call.errno().is_none()).flat_map(|call| &call.paths);
    opened.filter(|path| path.extension().is_some_and(|extension| extension == "mo"))
}

/// Its words for each of `errnos`; none if it spoke English.
pub fn errors(scene: &Scene, errnos: impl Iterator<Item = Errno>) -> Vec<(Errno, String)> {
    let path = catalogues(scene).find(|path| path.ends_with("libc.mo"));
    let read = |path| in_files(scene, || inputs::head(&scene.cwd.join(path), MOST_BYTES)).ok()?;
    let Some(catalogue) = path.and_then(read) else { return Vec::new() };
    errnos.filter_map(|errno| Some((errno, look_up(&catalogue, &message::in_words(errno))?))).collect()
}

/// A catalogue's header has the count of texts, and the places of two tables: the originals and their
/// translations. Each entry is a length and a place.
fn look_up(catalogue: &[u8], original: &str) -> Option<String> {
    let number = |at: usize| Some(u32::from_le_bytes(*catalogue.get(at..)?.first_chunk()?) as usize);
    let text = |table: usize, index: usize| {
        let entry = number(table)? + 8 * index;
        catalogue.get(number(entry + 4)?..)?.get(..number(entry)?)
    };
    let count = number(8).filter(|_| number(0) == Some(MAGIC))?;
    let index = (0..count).map_while(|index| text(12, index)).position(|it| it == original.as_bytes())?;
    Some(String::from_utf8_lossy(text(16, index)?).into_owned()).filter(|text| !text.is_empty())
}
