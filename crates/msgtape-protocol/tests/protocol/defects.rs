//! One break gives one defect.

use msgtape_protocol::{DefectKind, Delta, Ending, Reply, StreamWriter, limits};

use crate::events::{object, stream};
use crate::trace::Trace;

/// Events: 0 `message_start`, 1 to 3 a text block, 4 to 7 a call, 8 `message_delta`, 9 `message_stop`.
fn events() -> Vec<String> {
    let body = stream().text(&["Hi"]).tool_use("toolu_1", "f", &["{}"]).finish("tool_use");
    body.split_inclusive("\n\n").map(String::from).collect()
}

fn defects(body: impl AsRef<[u8]>) -> Vec<DefectKind> {
    let Reply { defects, round, .. } = Trace::of(body).reply;
    assert_eq!(round.complete, defects.iter().all(|defect| !defect.kind.breaks_message()));
    defects.into_iter().map(|defect| defect.kind).collect()
}

fn picked(order: &[usize]) -> Vec<DefectKind> {
    defects(order.iter().map(|&at| events()[at].clone()).collect::<String>())
}

fn replaced(from: &str, to: &str) -> Vec<DefectKind> {
    defects(events().concat().replace(from, to))
}

#[test]
fn a_dropped_repeated_or_moved_event() {
    use DefectKind::*;
    assert_eq!(picked(&[0, 1, 2, 3, 4, 5, 6, 7, 8, 9]), []);
    assert_eq!(picked(&[1, 2, 3, 4, 5, 6, 7, 8, 9]), [MissingMessageStart]);
    assert_eq!(picked(&[0, 2, 3, 4, 5, 6, 7, 8, 9]), [BlockNotStarted(0)]);
    assert_eq!(picked(&[0, 1, 2, 4, 5, 6, 7, 8, 9]), [UnclosedBlock(0)]);
    assert_eq!(picked(&[0, 4, 5, 6, 7, 8, 9]), [UnexpectedIndex { expected: 0, found: 1 }]);
    assert_eq!(picked(&[0, 1, 2, 3, 4, 5, 6, 7, 9]), [MissingMessageDelta]);
    assert_eq!(picked(&[0, 1, 2, 3, 4, 5, 6, 7, 8]), [Truncated]);
    assert_eq!(picked(&[0, 1, 2]), [Truncated]);
    assert_eq!(picked(&[]), [Truncated]);
    assert_eq!(picked(&[0, 0, 1, 2, 3, 8, 9]), [DuplicateMessageStart]);
    assert_eq!(picked(&[0, 1, 2, 3, 8, 9, 9]), [DuplicateMessageStop]);
    assert_eq!(picked(&[0, 1, 2, 3, 8, 9, 4, 5, 6, 7]), [EventAfterEnd]);
    assert_eq!(picked(&[0, 1, 2, 3, 1, 2, 3, 4, 5, 6, 7, 8, 9]), [IndexReused(0)]);
    assert_eq!(picked(&[0, 1, 3, 2, 2, 8, 9]), [BlockAlreadyStopped(0)]);
    assert_eq!(picked(&[0, 1, 4, 2, 3, 5, 6, 7, 8, 9]), [OverlappingBlocks(1)]);
    assert_eq!(picked(&[0, 1, 2, 3, 8, 4, 5, 6, 7, 9]), [BlockAfterMessageDelta(1)]);
}

#[test]
fn a_garbled_event() {
    use DefectKind::*;
    assert_eq!(replaced("event: ", ": "), [MissingEventName]);
    assert_eq!(replaced("Hi", "\\ud83c"), [UnpairedSurrogate]);
    assert_eq!(replaced("\"text\":\"Hi\"", "\"text\":7"), [MalformedEvent("text")]);
    assert_eq!(
        replaced("\"index\":0,\"content", "\"index\":1e99,\"content"),
        [MalformedEvent("index")]
    );
    assert!(matches!(replaced("\"content_block\":{\"type\":\"text", "oops")[..], [InvalidJson(_)]));
    assert!(matches!(
        replaced("\"partial_json\":\"{}", "\"partial_json\":\"[]")[..],
        [InvalidToolInput { index: 1, .. }]
    ));
    assert!(matches!(
        replaced("event: content_block_delta", "event: ping")[..],
        [EventNameMismatch { .. }]
    ));
    assert!(matches!(
        replaced(r#""input_json_delta","partial_json""#, r#""text_delta","text""#)[..],
        [DeltaTypeMismatch { index: 1, delta_type: "text_delta", .. }]
    ));
    assert_eq!(defects(events().concat() + "data: [DONE]\n\n"), [DoneSentinel]);
    assert_eq!(defects(events().concat().trim_end()), [UnterminatedEvent]);
    let latin1 = events()
        .concat()
        .bytes()
        .map(|byte| if byte == b'H' { 0xe9 } else { byte })
        .collect::<Vec<_>>();
    assert_eq!(defects(latin1), [InvalidUtf8]);
}

#[test]
fn a_defect_names_its_event_and_the_one_it_conflicts_with() {
    let events = events();
    let body = [0, 1, 3, 2].map(|at| &*events[at]).concat();
    let defect = &Trace::of(&body).reply.defects[0];
    let earlier = defect.earlier.unwrap();
    assert_eq!((defect.at.event, &body[defect.at.start..defect.at.end]), (4, events[2].trim_end()));
    assert_eq!((earlier.event, &body[earlier.start..earlier.end]), (3, events[3].trim_end()));
}

#[test]
fn what_is_unknown_or_explained_by_the_stop_reason_is_no_defect() {
    let unknown = stream().raw(": comment\n\n").event(&object(r#"{"type":"weather"}"#));
    assert_eq!(defects(unknown.finish("end_turn") + ": bye"), []);
    let open_call = || {
        stream()
            .start(object(r#"{"type":"tool_use","id":"t","name":"f"}"#))
            .delta(Delta::InputJson("{"))
    };
    assert_eq!(defects(open_call().finish("max_tokens")), []);
    assert_eq!(defects(open_call().finish("tool_use")), [DefectKind::UnclosedBlock(0)]);
}

#[test]
fn a_huge_index_costs_nothing() {
    let huge = replaced("\"index\":0", &format!("\"index\":{}", u64::MAX));
    assert_eq!(huge, [DefectKind::UnexpectedIndex { expected: 0, found: u64::MAX }]);
}

#[test]
fn limits_end_the_reading() {
    let line = vec![b'x'; 1 << 20];
    let endless = Trace::of_chunks(std::iter::repeat_n(&line[..], 1000), Ending::Complete).reply;
    assert_eq!(
        Vec::from_iter(endless.defects.iter().map(|defect| &defect.kind)),
        [&DefectKind::EventTooLarge]
    );

    let open = |body: StreamWriter, _| body.start(object(r#"{"type":"text","text":""}"#));
    let crowded = (0..=limits::OPEN_BLOCKS).fold(stream(), open).finish("end_turn");
    assert_eq!(defects(crowded), [DefectKind::TooManyOpenBlocks]);

    let deep = format!("event: x\ndata: {}{}\n\n", "[".repeat(100_000), "]".repeat(100_000));
    assert_eq!(
        defects(deep)[0].to_string(),
        "the data is not valid JSON: nested deeper than the limit of 128"
    );
}

#[test]
fn a_body_that_is_no_message_is_not_complete() {
    for body in ["", "{", "[]", r#"{"input_tokens":3}"#] {
        let reply = Reply::from_message(body.as_bytes());
        assert!(!reply.round.complete && reply.defects.len() == 1, "{body}: {reply:?}");
    }
    let error =
        Reply::from_message(br#"{"type":"error","error":{"type":"api_error","message":"x"}}"#);
    assert_eq!(error.round.error.unwrap().to_string(), "api_error: x");
}
