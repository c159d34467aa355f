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
