//! Other tools' cassettes.

#![no_main]

libfuzzer_sys::fuzz_target!(|cassette: &[u8]| {
    if let Ok(tape) = msgtape_import::cassette::read("cassette".as_ref(), cassette) {
        fuzz::exercise(tape);
    }
});
