//! SSE framing, wire events and JSON. Chunking must not matter, and JSON is judged as by serde_json.

#![no_main]

use msgtape_protocol::json::{Document, compact};
use msgtape_protocol::{Ending, Event, Reply, ReplyReader, Response};
use msgtape_rules::{Permitted, check_response};
use serde::de::IgnoredAny;

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    let whole = read(body, body.len().max(1));
    assert_eq!(read(body, 1 + body.len() % 23), whole);
    serde_json::from_str::<IgnoredAny>(&whole.0.message.to_json()).expect("the message is JSON");
    check_response(&Response::stream(body.to_vec()), &Permitted::default());

    for line in body.split(|&byte| byte == b'\n') {
        let Ok(text) = str::from_utf8(line.strip_prefix(b"data: ").unwrap_or(line)) else {
            continue;
        };
        check_response(&Response::json(200, text.to_owned()), &Permitted::default());
        match (Document::parse(text), serde_json::from_str::<IgnoredAny>(text)) {
            (Ok(document), Ok(_)) => compare_strings(&document),
            (Err(ours), Ok(_)) => assert!(ours.cause.contains("limit"), "{ours}"),
            (ours, Err(theirs)) => assert!(ours.is_err(), "{theirs}"),
        }
    }
});

fn read(body: &[u8], chunk_bytes: usize) -> (Reply, Vec<&'static str>) {
    let mut names = Vec::new();
    let mut keep = |event: Event<'_>| names.push(event.name());
    let mut reader = ReplyReader::new();
    body.chunks(chunk_bytes).for_each(|chunk| reader.feed(chunk, &mut keep));
    let reply = reader.finish(Ending::Complete, &mut keep);
    assert!(
        reply
            .defects
            .iter()
            .all(|defect| defect.at.start <= defect.at.end && defect.at.end <= body.len())
    );
    for family in ["thinking", "stream", "tool"] {
        let count = |ending: &str| {
            names.iter().filter(|name| name.strip_prefix(family) == Some(ending)).count()
        };
        assert_eq!(count("_start"), count("_end"));
    }
    (reply, names)
}

fn compare_strings(document: &Document<'_>) {
    let flat = compact(document.root());
    assert!(Document::parse(&flat).expect("it is still JSON").root().same_value(document.root()));
    for value in document.root().walk().filter(|value| !value.has_unpaired_surrogate()) {
        let expected = serde_json::from_str::<String>(value.raw()).ok();
        assert_eq!(value.as_str().map(String::from), expected);
    }
}
