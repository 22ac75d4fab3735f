//! An ELF file, read by virtual address.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;

use object::read::elf::{ElfFile64, ProgramHeader};
use object::{Architecture, FileKind, LittleEndian, Object, ObjectSection, elf};
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::mapping::Mapping;

pub(crate) type Parsed<'a> = ElfFile64<'a, LittleEndian>;

const MAX_SEGMENTS: usize = 256;
/// A sparse file can have segments of any size at no cost.
pub(crate) const MAX_MAPPED: u64 = 2 << 30;
const MAX_STRING: u64 = 256;
/// Text that ends in something other than a zero, as Rust's does, is believed only if it is this long.
const MIN_CUT_STRING: usize = 16;

/// A part of the file that is mapped into memory.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Load {
    pub address: u64,
    pub offset: u64,
    pub size: u64,
    pub executable: bool,
    pub writable: bool,
}

impl Load {
    pub fn contains(&self, address: u64) -> bool {
        address.wrapping_sub(self.address) < self.size
    }
}

#[derive(Debug)]
pub struct Elf {
    map: Mapping,
    /// The user whose file it is.
    pub(crate) owner: u32,
    pub loads: Vec<Load>,
    pub entry: u64,
    /// Whether it is linked for a fixed address, so that plain numbers in its code may be pointers.
    pub fixed: bool,
    /// In hexadecimal; empty if the file has none.
    pub build_id: String,
}

impl Elf {
    pub fn open(file: &File) -> Result<Self, Error> {
        let (map, owner) = (Mapping::of(file)?, file.metadata()?.uid());
        match FileKind::parse(&*map) {
            Ok(FileKind::Elf64) => {}
            Ok(FileKind::Elf32) => return Err(Error::Unsupported("a 32-bit program".into())),
            _ if map.starts_with(&elf::ELFMAG) => return Err(Error::Damaged("its header is invalid".into())),
            _ => return Err(Error::NotElf),
        }
        if map[5] == elf::ELFDATA2MSB.0 {
            return Err(Error::Unsupported("a program for a big-endian machine".into()));
        }
        let parsed = Parsed::parse(&*map)?;
        if parsed.architecture() != Architecture::X86_64 {
            return Err(Error::Unsupported(format!("a program for {:?}", parsed.architecture())));
        }
        let headers = parsed.elf_program_headers();
        if headers.len() > MAX_SEGMENTS {
            return Err(Error::Damaged(format!("it has more than {MAX_SEGMENTS} segments")));
        }
        let loads: Vec<Load> = headers
            .iter()
            .filter(|header| header.p_type(LittleEndian) == elf::PT_LOAD)
            .map(|header| Load {
                address: header.p_vaddr(LittleEndian),
                offset: header.p_offset(LittleEndian),
                size: header.p_filesz(LittleEndian),
                executable: header.p_flags(LittleEndian).contains(elf::PF_X),
                writable: header.p_flags(LittleEndian).contains(elf::PF_W),
            })
            .collect();
        let outside = |load: &Load| {
            load.size > 0 && load.offset.saturating_add(load.size) > map.len() as u64
                || load.address.saturating_add(load.size) > 1 << 47
        };
        if loads.iter().any(outside) {
            return Err(Error::Damaged("a segment lies outside the file".into()));
        }
        // Neighbours may share a page, but each further copy of the code would be analysed again.
        let mapped: u64 = loads.iter().map(|load| load.size).sum();
        if mapped > 2 * map.len() as u64 {
            return Err(Error::Damaged("its segments overlap".into()));
        }
        if mapped > MAX_MAPPED {
            return Err(Error::TooLarge);
        }
        let build_id = parsed.build_id().ok().flatten().unwrap_or_default();
        let build_id = build_id.iter().take(64).map(|byte| format!("{byte:02x}")).collect();
        let (entry, fixed) = (parsed.entry(), parsed.kind() == object::ObjectKind::Executable);
        Ok(Self { map, owner, loads, entry, fixed, build_id })
    }

    /// `None` if the file has been overwritten since it was opened.
    pub(crate) fn parsed(&self) -> Option<Parsed<'_>> {
        Parsed::parse(&*self.map).ok()
    }

    pub(crate) fn data(&self) -> &[u8] {
        &self.map
    }

    pub fn load_of(&self, address: u64) -> Option<&Load> {
        self.loads.iter().find(|load| load.contains(address))
    }

    pub fn is_code(&self, address: u64) -> bool {
        self.load_of(address).is_some_and(|load| load.executable)
    }

    /// The file's bytes from `address` to the end of its segment; empty if it is not mapped.
    pub fn bytes(&self, address: u64) -> &[u8] {
        self.load_of(address).map_or(&[], |load| {
            &self.map[(load.offset + (address - load.address)) as usize..(load.offset + load.size) as usize]
        })
    }

    /// The bytes of `range`, as far as they are mapped.
    pub fn slice(&self, range: &Range<u64>) -> &[u8] {
        let bytes = self.bytes(range.start);
        &bytes[..bytes.len().min(range.end.saturating_sub(range.start) as usize)]
    }

    pub fn file_offset(&self, address: u64) -> Option<u64> {
        self.load_of(address).map(|load| load.offset + (address - load.address))
    }

    pub(crate) fn read<const N: usize>(&self, address: u64) -> Option<[u8; N]> {
        self.bytes(address).first_chunk().copied()
    }

    /// The address of each aligned word that is not code.
    pub(crate) fn data_words(&self) -> impl Iterator<Item = u64> {
        let data = self.loads.iter().filter(|load| !load.executable);
        data.flat_map(|load| (load.address.next_multiple_of(8)..load.address + load.size).step_by(8))
    }

    /// The addresses of a section, if the file has it.
    pub(crate) fn section(&self, name: &str) -> Option<Range<u64>> {
        let parsed = self.parsed()?;
        let section = parsed.section_by_name(name)?;
        Some(section.address()..section.address().saturating_add(section.size()))
    }

    /// The addresses of the first segment of a kind, which outlives the section headers.
    pub(crate) fn segment(&self, kind: elf::ProgramType) -> Option<Range<u64>> {
        let header =
            self.parsed()?.elf_program_headers().iter().find(|it| it.p_type(LittleEndian) == kind)?;
        let start = header.p_vaddr(LittleEndian);
        Some(start..start.saturating_add(header.p_filesz(LittleEndian)))
    }

    /// The text at `address`, if a constant string of some length starts there.
    pub(crate) fn string(&self, address: u64) -> Option<&str> {
        self.load_of(address).filter(|load| !load.writable)?;
        let bytes = self.slice(&(address..address + MAX_STRING));
        let printable = |byte: &&u8| byte.is_ascii_graphic() || byte.is_ascii_whitespace();
        let (text, rest) = bytes.split_at(bytes.iter().take_while(printable).count());
        let whole = rest.first().is_none_or(|byte| *byte == 0);
        str::from_utf8(text).ok().filter(|_| text.len() >= if whole { 2 } else { MIN_CUT_STRING })
    }
}
