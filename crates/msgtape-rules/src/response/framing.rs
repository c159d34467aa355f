//! Server-sent event framing. The parser finds these faults, all but the lines that it skips.

use msgtape_protocol::Place;
use msgtape_protocol::sse::Frame;

use super::report::{Report, Spot};
use crate::rule::rules;

rules! {
    "Stream framing";

    INVALID_UTF8: Error "invalid-utf8" {
        summary: "An event's data is not valid UTF-8.",
        cause: "A server cut its output by bytes or tokens, in the middle of a character.",
        cure: "Hold back the bytes of an unfinished character for the next delta.",
        evidence: [Standard, Issue("mattn/tensai/pull/110")],
        example: STREAM, "Look it up." => "Look it <0xFF>",
    }
    SPLIT_SURROGATE: Error "split-surrogate-pair" {
        summary: "A delta holds half of a surrogate pair.",
        cause: "A server cut its output by UTF-16 length. Strict JSON parsers reject the event.",
        cure: "Cut deltas at character boundaries.",
        evidence: [Sdk],
        example: STREAM ["up." => r"up \ud83c\udf0a"], r"\udf0a" => "",
    }
    INVALID_JSON: Error "response-not-json" {
        summary: "An event's data, or a body that is not streamed, is not valid JSON.",
        cause: "A proxy took each network chunk for an event, or two events ran together with no \
                blank line between them.",
        cure: "Write each event whole, and end it with a blank line.",
        evidence: [Docs("build-with-claude/streaming"), Sdk],
        example: STREAM, "up.'}}" => "up",
    }
    MISSING_EVENT_NAME: Error "missing-event-name" {
        summary: "An event has no `event:` line.",
        cause: "The server writes OpenAI's framing. The official SDKs skip such events.",
        cure: "Name each event after its data's `type`.",
        evidence: [Docs("build-with-claude/streaming"), Sdk],
        example: STREAM, "event: message_stop\n" => "",
    }
    EVENT_NAME_MISMATCH: Error "event-name-mismatch" {
        summary: "An event's name differs from its data's `type`.",
        cause: "A proxy rewrote or inserted data lines, and left the names as they were.",
        cure: "Write the name from the data.",
        evidence: [Docs("build-with-claude/streaming")],
        example: STREAM, "event: message_stop" => "event: message_delta",
    }
    IGNORED_LINE: Warning "ignored-line" {
        summary: "A line is no field of a server-sent event, or an event has no data.",
        cause: "The `data:` prefix is missing or misspelt, or a proxy wrote an error into the \
                stream. Clients skip it in silence, so what it held is lost.",
        cure: "Write each event as an `event:` line and a `data:` line.",
        evidence: [Standard, Observed],
        example: STREAM, "event: message_stop" => "upstream timed out\n\nevent: message_stop",
    }
    DONE_SENTINEL: Warning "done-sentinel" {
        summary: "The stream holds OpenAI's `[DONE]` marker.",
        cause: "The server shares its streaming code between APIs. A client that parses every data \
                line fails on it.",
        cure: "End with `message_stop`.",
        evidence: [Docs("api/versioning"), Issue("vllm-project/vllm/pull/37510")],
        example: STREAM, "'message_stop'}\n" => "'message_stop'}\n\ndata: [DONE]\n",
    }
    UNTERMINATED_EVENT: Error "unterminated-event" {
        summary: "The stream ends inside an event.",
        cause: "The connection broke, or the server leaves out the last blank line. Clients discard \
                the event. It is a note if the client hung up.",
        cure: "End every event with a blank line, the last one too.",
        evidence: [Standard, Sdk],
        example: STREAM, "'message_stop'}\n\n" => "'message_stop'}\n",
    }
    OVER_LIMIT: Error "response-over-limit" {
        summary: "A response is past one of the limits, so the rest was not read.",
        cause: "An event is over 64 MiB, the body over 512 MiB, or over 256 blocks are open. It is \
                usually a line that never ends.",
        cure: "Check that the input is an event stream, with its line breaks.",
        evidence: [Observed],
        example: STREAM, "Look it up." => "<128 MB>",
    }
}

#[inline]
pub(super) fn check_lines(frame: &Frame<'_>, report: &mut Report) {
    let usual_length =
        |(name, data): (&[u8], &[u8])| name.len() + data.len() + "event: \ndata: \n\n".len();
    if frame.name.zip(frame.data).map(usual_length) != Some(frame.raw.len()) {
        check_unusual_lines(frame, report);
    }
}

fn check_unusual_lines(frame: &Frame<'_>, report: &mut Report) {
    let event = frame.number + usize::from(frame.data.is_none());
    let lines = frame.raw.strip_prefix("\u{feff}".as_bytes()).unwrap_or(frame.raw);
    let mut start = frame.end() - lines.len();
    for line in lines.split(|byte| matches!(byte, b'\n' | b'\r')) {
        let field = line.split(|&byte| byte == b':').next().unwrap_or_default();
        if !matches!(field, b"" | b"event" | b"data" | b"id" | b"retry") {
            let at = Spot(Place { event, start, end: start + line.len() });
            return report.add(
                &IGNORED_LINE,
                at,
                None,
                "clients skip this line, which is no field of an event",
            );
        }
        start += line.len() + 1;
    }
    if frame.data.is_none() && frame.name.is_some_and(|name| name != b"ping") {
        let at = Spot(Place { event, ..frame.into() });
        report.add(&IGNORED_LINE, at, None, "clients skip this event, which has no `data:` line");
    }
}
