//! The places where distributions keep what `strip` removes.

use std::fs::File;
use std::io::{Cursor, Read};
use std::num::NonZeroUsize;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use object::{Object, ObjectSection};
use xz4rust::{XzDecoder, XzReader};

use crate::Elf;

const ROOT: &str = "/usr/lib/debug";
/// How much of MiniDebugInfo is unpacked, which is also the largest dictionary that `xz -9` uses.
const MAX_MINI: usize = 64 << 20;
const BUFFER: NonZeroUsize = NonZeroUsize::new(1 << 16).unwrap();

/// MiniDebugInfo: the ELF file of symbols that Fedora and its kin compress into their binaries.
pub(crate) fn embedded(file: &Elf) -> Option<Vec<u8>> {
    let packed = Cursor::new(file.parsed()?.section_by_name(".gnu_debugdata")?.data().ok()?.to_vec());
    let decoder = XzDecoder::in_heap_with_alloc_dict_size(xz4rust::DICT_SIZE_MIN, MAX_MINI);
    let reader = XzReader::new_with_buffer_size_and_decoder(packed, BUFFER, decoder);
    let mut unpacked = Vec::new();
    reader.take(MAX_MINI as u64).read_to_end(&mut unpacked).ok()?;
    Some(unpacked)
}

/// The separate debug file of the binary at `path`, found by build ID or by its debug link.
pub(crate) fn separate(file: &Elf, path: &Path) -> Option<Elf> {
    let root = Path::new(ROOT);
    let mut places = Vec::new();
    if let Some((first, rest)) = file.build_id.split_at_checked(2) {
        places.push(root.join(format!(".build-id/{first}/{rest}.debug")));
    }
    let link = file.parsed()?.gnu_debuglink().ok().flatten();
    if let (Some((name, _)), Some(folder)) = (link, path.parent())
        && let Some(name) = str::from_utf8(name).ok().and_then(|name| Path::new(name).file_name())
    {
        let mirrored = root.join(folder.strip_prefix("/").unwrap_or(folder));
        places.extend([folder.join(name), folder.join(".debug").join(name), mirrored.join(name)]);
    }
    // The symbols of another build would put probes in the middle of instructions.
    let belongs = |debug: &Elf| match file.build_id.is_empty() {
        true => link.is_some_and(|(_, stated)| stated == checksum(debug.data())),
        false => debug.build_id == file.build_id && debug.entry == file.entry,
    };
    let present = places.iter().filter(|place| *place != path && place.is_file());
    let open = |place| File::options().read(true).custom_flags(nix::libc::O_NONBLOCK).open(place).ok();
    // Anyone can copy a build ID, and leave a file beside a program in `/tmp`.
    let owners = [file.owner, crate::cache::system_owner(), nix::unistd::geteuid().as_raw()];
    let found = present.filter_map(|place| Elf::open(&open(place)?).ok());
    found.filter(|debug| owners.contains(&debug.owner)).find(belongs)
}

fn checksum(bytes: &[u8]) -> u32 {
    let mut crc = flate2::Crc::new();
    crc.update(bytes);
    crc.sum()
}
