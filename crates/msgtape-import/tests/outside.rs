//! Real tapes and cassettes, read in place.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::ExitCode;

use msgtape_import::load;
use msgtape_tape::redact::{Redactor, Secret};
use msgtape_tape::{Overwrite, Tape, diff};
use testkit::outside;

fn main() -> ExitCode {
    outside::run(&[
        (
            "the_corpus_opens_with_its_statuses_and_bytes",
            the_corpus_opens_with_its_statuses_and_bytes,
        ),
        ("each_corpus_file_is_recognised_by_content", each_corpus_file_is_recognised_by_content),
        ("redaction_leaves_real_prose_alone", redaction_leaves_real_prose_alone),
        ("each_cassette_imports_whole", each_cassette_imports_whole),
        ("the_reported_cassettes_import_whole", the_reported_cassettes_import_whole),
    ])
}

fn corpus_tapes(shared: &Path) -> impl Iterator<Item = Tape> {
    let folders: BTreeSet<_> = outside::corpus(shared).into_iter().map(|row| row.tape).collect();
    folders.into_iter().map(|folder| Tape::open(folder).unwrap())
}

fn the_corpus_opens_with_its_statuses_and_bytes(shared: &Path) {
    let rows = outside::corpus(shared);
    assert_eq!(corpus_tapes(shared).map(|tape| tape.exchanges.len()).sum::<usize>(), rows.len());
    for row in rows {
        let mut exchanges = Tape::open(&row.tape).unwrap().exchanges.into_iter();
        let response = exchanges
            .find(|exchange| row.number.parse() == Ok(exchange.number))
            .unwrap()
            .response
            .unwrap();
        let file =
            row.read(if response.is_stream { "response.sse" } else { "response.json" }).unwrap();
        assert!(response.status == row.status && response.body.bytes == file, "{row:?}");
    }
}

fn each_corpus_file_is_recognised_by_content(shared: &Path) {
    let scratch = tempfile::tempdir().unwrap();
    let path = scratch.path().join("unnamed");
    for row in outside::corpus(shared) {
        for ending in ["request.json", "response.json", "response.sse"] {
            let Some(bytes) = row.read(ending) else { continue };
            std::fs::write(&path, bytes).unwrap();
            let found = match load::scan(scratch.path()).unwrap().items[0].load().unwrap() {
                Some(load::Input::Request(_)) => "request.json",
                Some(load::Input::Response(_)) => "response.json",
                Some(load::Input::Stream(_)) => "response.sse",
                _ => "something else",
            };
            assert_eq!(found, ending, "{row:?}");
        }
    }
}

/// The corpus has no keys left in it, so no reply may change, and of a request only its fields.
fn redaction_leaves_real_prose_alone(shared: &Path) {
    for tape in corpus_tapes(shared) {
        let (redactor, path) = (Redactor::default(), tape.path.display());
        for original in &tape.exchanges {
            let mut exchange = original.clone();
            let report = redactor.exchange(&mut exchange);
            let in_text = [Secret::KeyShape, Secret::Credential, Secret::UrlCredential];
            assert_eq!(in_text.map(|secret| report.count(secret)), [0; 3], "{path}");
            let [before, after] =
                [original, &exchange].map(|it| it.response.as_ref().map(|it| &it.body));
            assert!(before == after, "{path}: {report}");
        }
    }
}

fn each_cassette_imports_whole(shared: &Path) {
    imports_whole(&shared.join("cassettes"));
    imports_whole(&shared.join("bedrock"));
}

fn the_reported_cassettes_import_whole(shared: &Path) {
    let items = load::scan(&shared.join("reported/cassettes")).unwrap().items;
    assert_eq!(items.len(), 4);
    for item in items {
        let exchange = item.load().unwrap().unwrap().into_tape().unwrap().exchanges.remove(0);
        let request = exchange.request.body.unwrap().outline(&mut Default::default());
        assert_eq!(request.map(|it| it.messages.len()), Some(1), "{item:?}");
        assert!(exchange.response.unwrap().reply().round.complete, "{item:?}");
    }
}

fn imports_whole(folder: &Path) {
    let index = std::fs::read_to_string(folder.join("index.tsv")).unwrap();
    let scratch = tempfile::tempdir().unwrap();
    for row in index.lines().skip(1) {
        let [name, count, ..] = row.split('\t').collect::<Vec<_>>()[..] else { panic!("{row}") };
        let tape = load::one(&folder.join(name)).unwrap().into_tape().unwrap();
        assert_eq!(tape.exchanges.len().to_string(), count, "{name}");
        for exchange in &tape.exchanges {
            let response = exchange.response.as_ref().unwrap();
            if exchange.request.path.contains("count_tokens") {
                continue;
            }
            let reply = response.reply();
            assert!(
                reply.round.complete && reply.defects.is_empty(),
                "{name}: {:?}",
                reply.defects
            );
        }
        tape.save(scratch.path().join(name), Overwrite::Never).unwrap();
        assert_eq!(
            diff::tapes(&tape, &Tape::open(scratch.path().join(name)).unwrap()),
            [],
            "{name}"
        );
    }
}
