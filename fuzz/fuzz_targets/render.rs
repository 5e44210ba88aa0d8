#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| cairn::render::check(text));
