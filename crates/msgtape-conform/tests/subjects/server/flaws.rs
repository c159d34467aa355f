//! A flaw for every case of the server suite.

use super::subject::Flaw::{self, *};
use crate::support::Flaws;

#[rustfmt::skip]
pub const FLAWS: Flaws<Flaw> = &[
    ("stream/valid", Response(r#""index":0,"delta""#, r#""delta""#)),
    ("stream/usual", Response("(event: message_delta)", "event: stats\ndata: {\"type\":\"stats\"}\n\n$1")),
    ("stream/framing", Response("event: content_block_delta\n", "")),
    ("stream/no-done-marker", Response(r"\n\n\z", "\n\ndata: [DONE]\n\n")),
    ("stream/opening", Response(r"event: message_start\n.*\n\n", "$0$0")),
    ("stream/block-lifecycle", Response(r"event: content_block_stop\n.*\n\n", "")),
    ("stream/one-block-at-a-time", Response(r#"event: content_block_stop\n.*\n\n"#, concat!(
        "event: content_block_start\n",
        r#"data: {"type":"content_block_start","index":1,"content_block":{"type":"text","text":"."}}"#,
        "\n\n${0}event: content_block_stop\n", r#"data: {"type":"content_block_stop","index":1}"#, "\n\n",
    ))),
    ("stream/indexes", Response(r#""index":0"#, r#""index":1"#)),
    ("stream/closing", Response(r"event: message_stop\n.*\n\n", "")),

    ("message/valid", Response(r#"(\A\{.*)"id":"msg_01","#, "$1")),
    ("message/envelope", Response(r#""assistant""#, r#""model""#)),
    ("message/text", Response(r#"(\A\{.*"content":\[)"#, r#"$1{"type":"text","text":""},"#)),
    ("message/wide-characters", Response("🌊", r"\ud83c")),
    ("message/no-replacement-characters", Response("🌊", "\u{fffd}\u{fffd}")),

    ("stop/end-turn stop/known-reason", Response("end_turn", "stop")),
    ("stop/max-tokens", Response(r#""max_tokens""#, r#""end_turn""#)),
    ("stop/max-tokens usage/limit", Request(r#""max_tokens":3\b"#, r#""max_tokens":99"#)),
    ("stop/sequence", Response(r#""stop_reason":"stop_sequence","stop_sequence":"\w+""#, r#""stop_reason":"end_turn","stop_sequence":null"#)),
    ("stop/sequence", Request(r#""stop_sequences":\[[^\]]*\],"#, "")),

    ("usage/input", Response(r#""input_tokens":\d+"#, r#""input_tokens":0"#)),
    ("usage/output", Response(r#""output_tokens":\d+"#, r#""output_tokens":0"#)),
    ("usage/running-total", Response(r#"(message_delta.*"output_tokens":)\d+"#, "${1}1")),

    ("thinking/valid", Response(r#"thinking_delta","thinking"#, r#"text_delta","text"#)),
    ("thinking/signature", Response(r#""signature":"\w+""#, r#""signature":"""#)),
    ("thinking/signature-last", Response(r"(event: .*\n.*thinking_delta.*\n\n)(event: .*\n.*signature_delta.*\n\n)", "$2$1")),
    ("thinking/closed-before-text", Response(r"(event: content_block_stop\n.*\n\n)(event: content_block_start\n.*\n\n)", "$2$1")),
    ("thinking/disabled", Request(r#"128,"thinking":\{"type":"disabled"\}"#, r#"2000,"thinking":{"type":"enabled","budget_tokens":1024}"#)),
    ("thinking/round-trip thinking/tool-loop", Refuses(r#""signature""#)),
    ("thinking/altered-signature", Waives("Invalid `signature`")),

    ("tools/valid tools/chosen", Response(r#"(partial_json.*Paris\\")\}"#, "$1")),
    ("tools/start-event", Response(r#""input":\{\},"#, "")),
    ("tools/call", Response("get_weather", "functions.get_weather")),
    ("tools/stop-reason", Response(r#"reason":"tool_use"#, r#"reason":"end_turn"#)),
    ("tools/round-trip", Refuses("tool_result")),
    ("tools/choice-none", Request(r#""none""#, r#""auto""#)),

    ("advisor/valid advisor/result", Response(r#""tool_use_id":"srvtoolu_01"#, r#""tool_use_id":"srvtoolu_02"#)),
    ("advisor/call", Response(r#""partial_json":"""#, r#""partial_json":"{\"question\":1}""#)),
    ("advisor/usage", Response("advisor_message", "message")),
    ("advisor/round-trip", Refuses("advisor_tool_result")),
    ("advisor/orphan-result", Waives("advisor_tool_result")),
    ("advisor/weak-advisor", Waives("cannot be used as an advisor")),

    ("count-tokens/count", Response(r#"\A\{"input_tokens""#, r#"{"tokens""#)),
    ("count-tokens/longer-prompt", Response(r#"\A\{"input_tokens":\d+"#, r#"{"input_tokens":10"#)),
    ("count-tokens/system-and-tools", Request(r#""system":"[^"]*","#, "")),

    ("requests/stream-absent", Request(r#"8,"messages""#, r#"8,"stream":true,"messages""#)),
    ("requests/system", Refuses(r#""system":\["#)),
    ("requests/history", Refuses(r#""content":\["#)),
    ("requests/same-role-twice", Refuses(r#""user"[^{]*\{"role":"user""#)),
    ("requests/cache-control", Refuses("cache_control")),
    ("requests/newest-version", Refuses("2026-10-21")),
    ("requests/beta-query", Refuses(r"\?beta")),

    ("invalid/malformed-json", Waives("not valid JSON")),
    ("invalid/no-model", Waives("^model: Field required")),
    ("invalid/no-max-tokens", Waives("^max_tokens: Field required")),
    ("invalid/no-messages", Waives("^messages: Field required")),
    ("invalid/empty-messages", Waives("at least one message")),
    ("invalid/wrong-type", Waives("should be a valid")),
    ("invalid/negative-max-tokens", Request(":-", ":")),
    ("invalid/unknown-role", Request("visitor", "user")),
    ("invalid/empty-text", Waives("non-empty")),
    ("invalid/small-budget", Waives("equal to 1024")),
    ("invalid/large-budget", Request(r#""max_tokens":1024"#, r#""max_tokens":1025"#)),
    ("invalid/unanswered-call", Waives("without `tool_result`")),
    ("invalid/orphan-result", Waives("unexpected `tool_use_id`")),
    ("invalid/repeated-tool", Waives("must be unique")),
    ("invalid/unknown-field", Waives("Extra inputs")),
    ("invalid/no-version", Waives("anthropic-version")),
    ("invalid/unknown-model", Waives("no-such-model")),

    ("errors/malformed-body", Response(r".*not valid JSON.*", "Bad Request")),
    ("errors/invalid-request", Response(r#"\A\{"type":"error","#, "{")),
    ("errors/unknown-path", Waives("no such path")),
    ("errors/wrong-key", Response("authentication_error", "invalid_api_key")),

    ("http/content-type", Header("content-type", "text/plain")),
    ("http/keep-alive", Closes),
    ("http/either-key-header", Refuses(r#"\{("(content|anthropic|accept|host|authorization)[^"]*": ("[^"]*"|Sensitive),? ?)+\}"#)),
    ("http/request-id", Header("request-id", "")),
];
