#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| navel_fuzz::scene(bytes));
