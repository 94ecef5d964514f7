#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| indusagi_mcp::fuzzing::parts(input));
