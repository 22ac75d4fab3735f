//! ELF files and machine code, from their analysis to the patches that go into a process.

use std::convert::Infallible;
use std::path::Path;

use navel_binary::{Binary, Cache, Lines, Registers, Wanted, unwind};
use navel_stubs::{Image, Style};
use object::{LittleEndian, U16, U32, U64, elf, pod};

use crate::file_of;

const CODE_AT: u64 = 0x40_0000;
const STUBS_AT: u64 = 1 << 30;

/// A whole ELF file.
pub fn elf(bytes: &[u8]) {
    let Some(binary) = open(bytes) else { return };
    probe(&binary, u8::MAX);
    let lines = Lines::of(&binary);
    for function in &binary.analysis.functions {
        let address = function.parts[0].range.end - 1;
        _ = (function.name(), binary.hint(address));
        _ = lines.as_ref().map(|lines| (lines.at(address), lines.inlined_at(address)));
        let registers = Registers { instruction: address, stack: 1 << 40, frame: 0 };
        let locate = |address| binary.file.is_code(address).then_some((&binary, 0));
        unwind(registers, locate, |word| (word < (1 << 40) + 64).then_some(address));
    }
}

/// A byte that says what to probe, and then the code of a program.
pub fn code(bytes: &[u8]) {
    let Some((choices, code)) = bytes.split_first() else { return };
    probe(&open(&program_of(code)).expect("the headers are sound"), *choices);
}

fn open(bytes: &[u8]) -> Option<Binary> {
    Binary::open(file_of(bytes).as_file(), Path::new("fuzzed"), &Cache::default()).ok()
}

/// Relocates what the probes displace, and requires that each patch has bytes of its own in the code.
fn probe(binary: &Binary, choices: u8) {
    let [trees, paths, returns, every_loop, retirable, timed, events] =
        std::array::from_fn(|bit| choices >> bit & 1 == 1);
    let all: Vec<u32> = (0..binary.analysis.functions.len() as u32).collect();
    let style = Style { retirable, timed, counting: !events };
    let (_, image) = Image::make(binary, &all, Wanted { trees, paths, returns, every_loop }, style);
    image.code(STUBS_AT, 0, 0);
    let mut free = 0;
    let Ok(()) = image.patch(binary, STUBS_AT, false, |address, new| {
        assert!(address >= free, "two patches overlap at {address:#x}");
        assert!(new.len() >= 2 && binary.file.is_code(address), "the patch at {address:#x} is not in code");
        free = address + new.len() as u64;
        Ok::<_, Infallible>(())
    });
    for function in &binary.analysis.functions {
        image.bypassing(binary, function, false, STUBS_AT);
    }
}

/// The least ELF file that starts at `code`.
fn program_of(code: &[u8]) -> Vec<u8> {
    type Header = elf::FileHeader64<LittleEndian>;
    type Segment = elf::ProgramHeader64<LittleEndian>;
    let mut file = vec![0; size_of::<Header>() + size_of::<Segment>()];
    file[..7].copy_from_slice(b"\x7fELF\x02\x01\x01");
    let code_offset = file.len() as u64;
    let (header, rest) = pod::from_bytes_mut::<Header>(&mut file).unwrap();
    header.e_type = U16::new(LittleEndian, elf::ET_EXEC);
    header.e_machine = U16::new(LittleEndian, elf::EM_X86_64);
    header.e_entry = U64::new(LittleEndian, CODE_AT);
    header.e_phoff = U64::new(LittleEndian, size_of::<Header>() as u64);
    header.e_phentsize = U16::new(LittleEndian, size_of::<Segment>() as u16);
    header.e_phnum = U16::new(LittleEndian, 1);
    let (segment, _) = pod::from_bytes_mut::<Segment>(rest).unwrap();
    segment.p_type = U32::new(LittleEndian, elf::PT_LOAD);
    segment.p_flags = U32::new(LittleEndian, elf::PF_X);
    segment.p_offset = U64::new(LittleEndian, code_offset);
    segment.p_vaddr = U64::new(LittleEndian, CODE_AT);
    segment.p_filesz = U64::new(LittleEndian, code.len() as u64);
    [&file, code].concat()
}
