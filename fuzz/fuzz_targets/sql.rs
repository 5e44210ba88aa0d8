#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| cairn::sql::check(text));
