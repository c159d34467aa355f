//! An event that comes late is one fault.

use crate::transcript::{assert_finds, passing};

/// The sample stream with the last event that holds `marker` moved behind the next.
fn delayed(marker: &str) -> String {
    let stream = passing("truncated-stream", &[]);
    let mut events: Vec<_> = stream.split_inclusive("\n\n").collect();
    let at = events.iter().rposition(|event| event.contains(marker)).unwrap();
    events.swap(at, at + 1);
    events.concat()
}

#[test]
fn a_late_event_is_not_also_missing() {
    assert_finds(&delayed("message_delta"), &["error event-after-end"]);
    assert_finds(&delayed("content_block_stop"), &["error block-after-message-delta"]);
    assert_finds(&delayed("signature_delta"), &["error block-already-stopped"]);
    assert_finds(&delayed("input_json_delta"), &["error block-already-stopped"]);
}

#[test]
fn what_clients_skip_in_silence_is_a_warning() {
    let skipped = |from: &str, to: &str| {
        let stream = passing("truncated-stream", &[]);
        let at = stream.find("Look it up.").unwrap();
        let line = stream[..at].rfind(from).unwrap();
        [&stream[..line], to, &stream[line + from.len()..]].concat()
    };
    for prefix in ["", "Data: ", " data: ", ": "] {
        assert_finds(&skipped("data: ", prefix), &["warning ignored-line"]);
    }
    assert_finds(&skipped("data: ", "id: 7\r\nretry: 5\n: comment\ndata:"), &[]);
}

#[test]
fn a_second_stream_in_the_body_is_one_fault() {
    let stream = passing("truncated-stream", &[]);
    let again = &stream[stream.find("event: message_start").unwrap()..];
    assert_finds(&(stream.clone() + again), &["error event-after-end"]);
}
