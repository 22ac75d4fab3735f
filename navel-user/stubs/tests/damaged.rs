//! A damaged ELF file is analysed or refused; it never causes a panic, a hang or a huge allocation.
//!
//! These are a few fixed mutations, and the known ways to do harm. `fuzz/` looks for new ones.

use std::fs::{self, File};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::panic;
use std::path::Path;
use std::process::Command;

use fastrand::Rng;
use navel_binary::{Binary, Cache, Error, Lines, Plan, Wanted};
use navel_stubs::{Image, Style};
use nix::sys::resource::{Resource, setrlimit};
use object::{Object, ObjectSection};

const MAX_MEMORY: u64 = 1 << 30;
const ROUNDS: u64 = 300;

/// Runs a script in a new folder, where `$SAMPLE` is the sample's source, and reads the file `made`.
fn make(script: &str) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let sample = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/sample.cpp");
    let status = Command::new("sh").args(["-ec", script]).env("SAMPLE", sample).current_dir(&folder).status();
    assert!(status.unwrap().success());
    fs::read(folder.path().join("made")).unwrap()
}

fn file_of(bytes: &[u8]) -> File {
    let file = tempfile::tempfile().unwrap();
    file.write_all_at(bytes, 0).unwrap();
    file
}

fn open(file: &File) -> Result<Binary, Error> {
    setrlimit(Resource::RLIMIT_DATA, MAX_MEMORY, MAX_MEMORY).unwrap();
    Binary::open(file, Path::new("damaged"), &Cache::default())
}

/// Does all that Navel does with a file before it runs, and returns the names of its functions.
fn prepare(bytes: &[u8]) -> Result<Vec<String>, Error> {
    probe(&open(&file_of(bytes))?)
}

fn probe(binary: &Binary) -> Result<Vec<String>, Error> {
    let all: Vec<u32> = (0..binary.analysis.functions.len() as u32).collect();
    let wanted = Wanted { trees: true, paths: true, returns: true, every_loop: true };
    let (_, image) =
        Image::make(binary, &all, wanted, Style { retirable: true, timed: true, counting: false });
    image.code(1 << 30, 0, 0);
    image.patch(binary, 1 << 30, true, |_, _| Ok::<_, Error>(()))?;
    let lines = Lines::of(binary);
    let describe = |function: &navel_binary::Function| {
        binary.hint(function.address());
        lines.as_ref().map(|lines| lines.at(function.address()));
        function.name()
    };
    Ok(binary.analysis.functions.iter().map(describe).collect())
}

/// The headers and each section, so that a small table is hit as often as a large one.
fn regions(bytes: &[u8]) -> Vec<Range<usize>> {
    let parsed = object::File::parse(bytes).unwrap();
    let sections = parsed.sections().filter_map(|section| section.file_range());
    let sections = sections.map(|(start, size)| start as usize..(start + size) as usize);
    let headers = [0..64, 64..1024, bytes.len() - 2048..bytes.len()];
    sections.chain(headers).filter(|region| region.len() >= 8).collect()
}

fn mutate(bytes: &mut Vec<u8>, regions: &[Range<usize>], rng: &mut Rng) {
    for _ in 0..rng.usize(1..12) {
        let region = rng.choice(regions).unwrap();
        let width = 1 << rng.usize(..4);
        let at = region.start + rng.usize(..region.len() / width) * width;
        let mut old = [0; 8];
        old[..width].copy_from_slice(&bytes[at..at + width]);
        let new = match rng.u8(..5) {
            0 => 0,
            1 => u64::MAX - rng.u64(..16),
            2 => 1 << rng.usize(..8 * width),
            3 => u64::from_le_bytes(old).wrapping_add_signed(rng.i64(-32..32)),
            _ => rng.u64(..),
        };
        bytes[at..at + width].copy_from_slice(&new.to_le_bytes()[..width]);
    }
    if rng.u8(..50) == 0 {
        bytes.truncate(rng.usize(..bytes.len()));
    }
}

fn survives_damage(script: &str) {
    let (sample, mut analysed) = (make(script), 0);
    let regions = regions(&sample);
    for seed in 0..ROUNDS {
        let mut bytes = sample.clone();
        mutate(&mut bytes, &regions, &mut Rng::with_seed(seed));
        let outcome = panic::catch_unwind(|| prepare(&bytes).is_ok());
        analysed += u64::from(outcome.unwrap_or_else(|_| panic!("seed {seed} of: {script}")));
    }
    assert!((ROUNDS / 2..ROUNDS).contains(&analysed), "{analysed} of {ROUNDS} were analysed");
}

#[test]
fn a_damaged_program() {
    survives_damage("g++ -O2 -g -gz $SAMPLE -o made");
}

#[test]
fn a_damaged_stripped_program_for_a_fixed_address() {
    survives_damage("g++ -O2 -s -no-pie -fno-pie $SAMPLE -o made");
}

#[test]
fn a_damaged_library_with_mini_debug_info() {
    survives_damage(
        "g++ -O2 -shared -fPIC -Wl,-z,pack-relative-relocs $SAMPLE -o whole
        objcopy --only-keep-debug whole mini
        xz mini
        objcopy --strip-all --add-section .gnu_debugdata=mini.xz whole made",
    );
}

#[test]
fn a_name_that_doubles_again_and_again_is_cut_short() {
    // Each parameter is a pair of the one before: `f(pair<int, int>, pair<pair<int, int>, ...>, ...)`.
    let doublings: String =
        ('0'..='9').chain('A'..='Z').map(|last| format!("S_IS{last}_S{last}_E")).collect();
    let source = format!("int main() {{}} void f() __asm__(\"_Z1f4pairIiiE{doublings}\"); void f() {{}}");
    let names = prepare(&make(&format!("echo '{source}' | gcc -xc - -o made"))).unwrap();
    let name = names.iter().find(|name| name.starts_with("f(pair<int, int>, pair<pair<")).unwrap();
    assert!(name.len() <= 1024);
}

#[test]
fn a_file_may_be_cut_short_while_it_is_in_use() {
    let file = file_of(&make("g++ -O2 -g $SAMPLE -o made"));
    let binary = open(&file).unwrap();
    let names = probe(&binary).unwrap();
    file.set_len(0).unwrap();
    assert_eq!(probe(&binary).unwrap(), names);
    assert!(binary.file.bytes(binary.file.entry).iter().all(|byte| *byte == 0));
}

#[test]
fn a_function_of_over_two_megabytes_is_skipped() {
    for (bytes, skipped) in [(2 << 20, None), ((2 << 20) + 1, Some("it is too large"))] {
        let source =
            format!(".globl _start; .type _start, @function; _start: .zero {bytes}; .size _start, {bytes}");
        let program = make(&format!("echo '{source}' | gcc -xassembler -nostdlib -static - -o made"));
        let (plan, _) = Plan::make(&open(&file_of(&program)).unwrap(), &[0], Wanted::default(), |_| Ok(()));
        assert_eq!(plan.functions[0].skipped.as_deref(), skipped);
    }
}

#[test]
fn a_sparse_file_with_a_vast_segment_is_refused() {
    const SIZE_OF_FIRST_SEGMENT: u64 = 64 + 32;
    let file = file_of(&make("echo '_start: ret' | gcc -xassembler -nostdlib -static -Wl,-e,0 - -o made"));
    file.write_all_at(&(3_u64 << 30).to_le_bytes(), SIZE_OF_FIRST_SEGMENT).unwrap();
    file.set_len(4 << 30).unwrap();
    assert!(matches!(open(&file), Err(Error::TooLarge)));
}

#[test]
fn symbols_that_another_user_left_beside_a_program_are_ignored() {
    let folder = tempfile::tempdir().unwrap();
    let script = "echo 'int main() {}' | gcc -xc - -o whole
        objcopy --only-keep-debug whole symbols
        objcopy --strip-all --add-gnu-debuglink=symbols whole program";
    assert!(Command::new("sh").args(["-ec", script]).current_dir(&folder).status().unwrap().success());
    let path = folder.path().join("program");
    let knows_main = || {
        let binary = Binary::open(&File::open(&path).unwrap(), &path, &Cache::default()).unwrap();
        binary.analysis.functions.iter().any(|function| function.name() == "main")
    };
    assert!(knows_main());
    std::os::unix::fs::chown(folder.path().join("symbols"), Some(1), None).unwrap();
    assert!(!knows_main());
}

#[test]
fn each_of_very_many_short_sites_gets_an_island() {
    const REPEATS: usize = 30_000;
    let body = format!(
        ".rept {REPEATS}; call *%rax; jz 1f; call *%rbx; jmp 1f; .fill 8, 1, 0x90; 1:; .endr; .fill 4, 1, 0x90; ret"
    );
    let source = format!(
        ".globl _start; .type _start, @function; _start: .fill 5, 1, 0x90; {body}; .size _start, . - _start"
    );
    let program = make(&format!("echo '{source}' | gcc -xassembler -nostdlib -static - -o made"));
    let binary = open(&file_of(&program)).unwrap();
    let wanted = Wanted { paths: true, ..Wanted::default() };
    let (plan, image) =
        Image::make(&binary, &[0], wanted, Style { retirable: false, timed: false, counting: false });
    assert!(plan.functions[0].paths.is_some());
    assert!(image.bypassing(&binary, &binary.analysis.functions[0], true, 0)[0].len() > REPEATS);
}
