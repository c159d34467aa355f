//! Replacing text across deltas and escapes.

use std::time::Duration;

use msgtape_protocol::json::{Document, quote};
use msgtape_tape::rewrite::{self, Edit, Role};
use msgtape_tape::{Chunk, Response};
use proptest::prelude::*;

use crate::support::*;

fn replaced(body: &str, old: &str, new: &str) -> Option<Response> {
    rewrite::response(&Response::stream(body.to_owned()), &mut |_, text: &str| {
        Edit::each(text, old, new)
    })
}

#[test]
fn only_the_match_changes() {
    let body = |parts: &[&str]| {
        writer().padded().ping().text(parts).finish("end_turn").replace('é', "\\u00e9")
    };
    let rewritten = replaced(&body(&["é\n Mo", "", "nd", "ay é"]), "Monday", "a \"day\"").unwrap();
    assert_eq!(rewritten.body.bytes, body(&["é\n a \"day\"", "", "", " é"]));
    assert_eq!(replaced(&body(&["Mon", "th"]), "Monday", "x"), None);
}

#[test]
fn a_match_is_found_at_any_split_of_tool_input_and_escaped_twice() {
    let input = r#"{"path": "C:\\tmp\u0031\ud83d\ude00\\a", "n": 1.0}"#;
    for at in 0..input.len() {
        let body =
            writer().tool_use("toolu_1", "read", &[&input[..at], &input[at..]]).finish("tool_use");
        let message = replaced(&body, "C:\\tmp1😀", "D:\\\"x\"").unwrap().reply().message;
        assert_eq!(
            message.content[0].fields.raw("input"),
            Some(r#"{"path":"D:\\\"x\"\\a","n":1.0}"#)
        );
    }
}

#[test]
fn a_match_does_not_span_blocks() {
    assert_eq!(
        replaced(&writer().text(&["Mon"]).text(&["day"]).finish("end_turn"), "Monday", "x"),
        None
    );
}

#[test]
fn odd_framing_hides_nothing() {
    let body = ": Monday\r\nevent: x\r\ndata: {\"index\":0,\r\ndata: \"delta\":{\"text\":\"Mon\"}}\r\n\r\n\
                data: not JSON Monday\n\ndata: {\"index\":0,\"delta\":{\"text\":\"day\"}}\n\ndata: {\"cut\":\"Mond\\u0061y";
    let expected = body
        .replace("Monday", "X")
        .replace("Mond\\u0061y", "X")
        .replace("Mon", "X")
        .replace("day", "");
    assert_eq!(replaced(body, "Monday", "X").unwrap().body.bytes, expected);
}

#[test]
fn a_finder_is_told_each_role_and_never_sees_media() {
    let json = r#"[{"type":"image","source":{"data":"!1"}},{"text":"!2"},{"thinking":"!3","signature":"!4"},
        {"id":"!5","input":{"signature":"!6","!7":0}},{"metadata":{"user_id":"!8"},"name":"!9"}]"#;
    let mut seen = Vec::new();
    rewrite::json(&Document::parse(json).unwrap(), &mut |role, text: &str| {
        seen.extend(text.starts_with('!').then_some(role));
        Vec::new()
    });
    use Role::*;
    assert_eq!(seen, [Text, Thinking, Opaque, Id, ToolInput, ToolInput, UserId, Other]);
}

#[test]
fn chunk_ends_move_with_their_bytes() {
    let chunks = |ends: &[usize]| {
        ends.iter().map(|&end| Chunk { end, at: Duration::ZERO }).collect::<Vec<_>>()
    };
    let response =
        Response { chunks: chunks(&[2, 3, 5, 9, 10]), ..Response::json(200, r#""aMonday.""#) };
    let rewritten =
        rewrite::response(&response, &mut |_, text: &str| Edit::each(text, "Monday", "Wednesday"))
            .unwrap();
    assert_eq!(rewritten.chunks, chunks(&[2, 11, 12, 13]));
}

proptest! {
    #![proptest_config(testkit::generate::config(128))]

    #[test]
    fn rewriting_deltas_equals_replacing_in_the_whole(
        parts in prop::collection::vec("[ab\"\\\\\né😀]{0,4}", 0..8),
        old in "[ab\"\né]{1,3}",
        new in testkit::generate::text(),
    ) {
        let deltas: Vec<&str> = parts.iter().map(String::as_str).collect();
        let input = format!("{{\"k\":{}}}", quote(&parts.concat()));
        let fragments: Vec<&str> = input.split_inclusive(|_| true).collect();
        let response = Response::stream(writer().thinking(&deltas, "c2ln").tool_use("t", "n", &fragments).finish("tool_use"));
        let mut finder = |role, text: &str| if matches!(role, Role::Thinking | Role::ToolInput) { Edit::each(text, &old, &new) } else { Vec::new() };
        let reply = rewrite::response(&response, &mut finder).unwrap_or(response).reply();
        let expected = parts.concat().replace(&old, &new);
        prop_assert!(reply.round.complete);
        prop_assert_eq!(reply.message.content[0].prose(), Some(&*expected));
        let input = reply.message.content[1].fields.document("input").unwrap();
        prop_assert_eq!(input.root().text("k").unwrap(), expected);
    }

    #[test]
    fn a_damaged_stream_keeps_chunks_that_cover_it(body in testkit::generate::damaged_stream()) {
        let mut response = Response::stream(body.to_vec());
        response.chunks = response.delivery().into_owned();
        if let Some(rewritten) = rewrite::response(&response, &mut |_, text: &str| Edit::each(text, "e", "\"é")) {
            prop_assert!(rewritten.chunks.is_sorted_by_key(|chunk| chunk.end));
            prop_assert_eq!(rewritten.chunks.last().unwrap().end, rewritten.body.bytes.len());
        }
    }
}
