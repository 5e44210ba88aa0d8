#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| cairn::drafts::check_json(bytes));
