#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| sliding_window_fuzz::packed_value(input));
