//! A tape's files, separated by form feeds, read as a tape and each as a file that a user names.

#![no_main]

use std::sync::LazyLock;

use msgtape_import::load;
use msgtape_tape::{Locator, Overwrite, Tape};

const FILES: [&str; 6] = [
    "001.meta.json",
    "001.request.json",
    "001.response.sse",
    "tape.json",
    "002.request.txt",
    "003.request.txt",
];

static FOLDER: LazyLock<tempfile::TempDir> =
    LazyLock::new(|| tempfile::tempdir().expect("a folder"));

libfuzzer_sys::fuzz_target!(|files: &[u8]| {
    let (tape, loose) = (FOLDER.path().join("tape"), FOLDER.path().join("loose.txt"));
    let _ = std::fs::remove_dir_all(&tape);
    std::fs::create_dir(&tape).expect("a folder");
    for (name, content) in FILES.iter().zip(files.split(|&byte| byte == b'\x0c')) {
        if !content.is_empty() {
            std::fs::write(tape.join(name), content).expect("a file");
            std::fs::write(&loose, content).expect("a file");
            let _ = load::one(&loose).and_then(load::Input::into_tape);
        }
    }
    if let Ok(tape) = Tape::open(&tape) {
        let bodies = |tape: &Tape| {
            let bodies = tape.exchanges.iter().filter_map(|it| it.request.body.as_ref());
            Vec::from_iter(
                bodies.filter_map(|body| msgtape_tape::files::RequestPool::default().outline(body)),
            )
        };
        for body in tape.exchanges.iter().filter_map(|exchange| exchange.request.body.as_ref()) {
            Locator::default().locate(body, "/messages/1/content/0/text").line();
        }
        // Whatever was read must come back from being written.
        let copy = FOLDER.path().join("copy");
        let _ = std::fs::remove_dir_all(&copy);
        if tape.save(&copy, Overwrite::Never).is_ok() {
            assert_eq!(bodies(&Tape::open(&copy).expect("a saved tape opens")), bodies(&tape));
        }
        fuzz::exercise(tape);
    }
});
