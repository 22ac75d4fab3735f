//! Source lines, where there is debug information.

use std::rc::Rc;

use gimli::{Dwarf, EndianRcSlice, LittleEndian, SectionId};
use object::{Object, ObjectSection};

use crate::demangle::demangle;
use crate::{Binary, debug};

/// Debug information packs to about a quarter. A file that claims far more is damaged.
const MAX_COMPRESSION: u64 = 32;

pub struct Lines(addr2line::Context<EndianRcSlice<LittleEndian>>);

impl Lines {
    /// The line tables of the binary or of its separate debug file.
    pub fn of(binary: &Binary) -> Option<Self> {
        let separate = debug::separate(&binary.file, &binary.path);
        let parsed = separate.as_ref().unwrap_or(&binary.file).parsed()?;
        parsed.section_by_name(".debug_line")?;
        let unpacked = parsed.sections().filter_map(|section| section.compressed_file_range().ok());
        let unpacked = unpacked.map(|range| range.uncompressed_size).fold(0, u64::saturating_add);
        if unpacked / MAX_COMPRESSION > parsed.data().len() as u64 {
            return None;
        }
        let load = |id: SectionId| {
            let data =
                parsed.section_by_name(id.name()).map(|section| section.uncompressed_data()).transpose();
            data.map(|data| EndianRcSlice::new(Rc::from(data.unwrap_or_default()), LittleEndian))
        };
        addr2line::Context::from_dwarf(Dwarf::load(load).ok()?).ok().map(Self)
    }

    /// The innermost function that the compiler inlined at an ELF virtual address, if any.
    pub fn inlined_at(&self, address: u64) -> Option<String> {
        let mut frames = self.0.find_frames(address).skip_all_loads().ok()?;
        let (innermost, _outer) = (frames.next().ok()??, frames.next().ok()??);
        Some(demangle(&innermost.function?.raw_name().ok()?))
    }

    /// The file and line of an ELF virtual address.
    pub fn at(&self, address: u64) -> Option<(&str, u32)> {
        let location = self.0.find_location(address).ok()??;
        Some((location.file?, location.line?))
    }
}
