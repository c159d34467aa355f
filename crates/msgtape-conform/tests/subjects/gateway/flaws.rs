//! A flaw for every case of the gateway suite.

use super::subject::Flaw::{self, *};
use crate::support::{Flaws, edit};

/// These show only by a wait that runs out.
pub const SLOW_FLAWS: Flaws<Flaw> = &[
    ("timing/thinking", Buffers(r#""thinking""#)),
    ("timing/text", Buffers(r#""text""#)),
    ("timing/tool-input", Buffers(r#""tool_use"|input_json_delta"#)),
    ("timing/advisor-call", Buffers(r#""index":1\b"#)),
    ("timing/abort", IgnoresHangUp),
];

#[rustfmt::skip]
pub const FLAWS: Flaws<Flaw> = &[
    ("request/text", Request(r#""text":" +"#, r#""text":""#)),
    ("request/system", Request(r#"("system":\[\{[^}]*\}),\{[^}]*\}"#, "$1")),
    ("request/parameters", Request(r#""temperature":0,"#, "")),
    ("request/thinking", Request(r#","display":"\w+""#, "")),
    ("request/tools", Request(r#""additionalProperties":false,"#, "")),
    ("request/advisor-tool", Request(r#""max_uses":\d+,"#, "")),
    ("request/cache-control", Request(r#","ttl":"1h""#, "")),
    ("request/image", Request("///", "___")),
    ("request/large", Request("(The tide comes in, and goes out. )+", "$1")),
    ("request/unknown-parameter", Request(r#""future_parameter":\{[^}]*\},"#, "")),
    ("request/nothing-added", Request(r"\A\{", r#"{"system":"Be safe.","#)),
    ("request/once", Retries("^200")),
    ("request/count-tokens", Response(r#"\A\{"input_tokens":\d+"#, r#"{"input_tokens":12"#)),

    ("history/thinking", Request(r#","signature":"[^"]*""#, "")),
    ("history/signature-only", Request(r#"\{"type":"thinking","thinking":""[^}]*\},"#, "")),
    ("history/redacted-thinking", Request(r#"\{"type":"redacted_thinking"[^}]*\},"#, "")),
    ("history/tool-calls", Request(r#""is_error":true,"#, "")),
    ("history/advisor", Request(r#"\{"type":"advisor_tool_result"[^}]*\}\},"#, "")),
    ("history/paused-turn", Request(r#"("advisor","input":\{\}\}\]\})\]"#, r#"$1,{"role":"user","content":"Go on."}]"#)),
    ("history/server-tool", Request(r#","encrypted_index":"\w+""#, "")),
    ("history/unknown-block", Request(r#"\{"type":"future_block"[^}]*\}\},"#, "")),
    ("history/unknown-field", Request(r#","future_field":\{[^}]*\}"#, "")),

    ("headers/beta", Header("anthropic-beta", ",.*", "")),
    ("headers/unknown-beta", Header("anthropic-beta", "future.*", "")),
    ("headers/version", Header("anthropic-version", ".+", "2023-06-01")),
    ("headers/content-type", Header("content-type", "event-stream", "plain")),
    ("headers/request-id", Header("request-id", ".+", "")),
    ("headers/rate-limits", Header("anthropic-ratelimit-tokens-remaining", ".+", "")),

    ("response/text", Response(r#"event: .*\n.*_delta","text":"( |\\n)+"\}\}\n\n"#, "")),
    ("response/large", Chunk(|chunk| chunk[..chunk.len().min(4096)].into())),
    ("response/thinking", Response(r"event: .*\n.*signature_delta.*\n\n", "")),
    ("response/signature-only", Response(r#"\{"type":"thinking","thinking":"","signature":"[^"]+"\},"#, "")),
    ("response/redacted-thinking", Response(r#""data":"[^"]*""#, r#""data":"""#)),
    ("response/tool-calls", Response("toolu_", "call_")),
    ("response/large-integer", Response("9007199254740993", "9007199254740992")),
    ("response/advisor", Response("server_tool_use", "tool_use")),
    ("response/paused-turn", Response("pause_turn", "end_turn")),
    ("response/citations", Response(r"event: .*\n.*citations_delta.*\n\n", "")),
    ("response/no-blocks", Response(r#"(\A\{.*"content":\[)\]"#, r#"$1{"type":"text","text":""}]"#)),
    ("response/stop-reasons", Response("refusal", "end_turn")),
    ("response/stop-details", Response(r#""END""#, "null")),
    ("response/usage", Response(r#""cache_read_input_tokens":\d+,"#, "")),
    ("response/advisor-usage", Response(r#","iterations":\[[^\]]*\]"#, "")),
    ("response/unknown-block", Response(r#","payload":\{[^}]*\}"#, "")),
    ("response/unknown-fields stream/unknown-event-field", Response(r#","future_field":"[^"]*""#, "")),

    ("stream/small-chunks", Chunk(|chunk| edit(&String::from_utf8_lossy(chunk), r"[^\n]\z", "$0\n\n").into())),
    ("stream/split-characters", Chunk(|chunk| String::from_utf8_lossy(chunk).into_owned().into())),
    ("stream/crlf", Response(r"\r\n", "\n\n")),
    ("stream/padding", Response(r"(?m)^data:.*  \}$", "")),
    ("stream/pings", Response(r"event: ping\n.*\n\n", "")),
    ("stream/unknown-event", Response(r"event: future_event\n.*\n\n", "")),
    ("stream/unknown-delta", Response(r"event: .*\n.*future_delta.*\n\n", "")),
    ("stream/no-extra-markers", Response(r"event: message_stop\n.*\n\n", "${0}data: [DONE]\n\n")),

    ("broken/cut broken/reset broken/empty-body", Finishes("event: message_stop\ndata: {\"type\":\"message_stop\"}\n\n")),
    ("broken/cut", Finishes("event: message_delta\ndata: {\"type\":\"message_delta\",\"delta\":{\"stop_reason\":\"end_turn\"}}\n\n")),
    ("broken/reset-is-visible", Finishes("")),
    ("broken/error-event", Response(r"event: error\n.*\n\n", "")),
    ("broken/truncated-tool-input", Response(r#"morning""#, r#"morning\"}""#)),
    ("broken/no-retry", Retries("event: error")),

    ("errors/invalid-request", Status(413, 400)),
    ("errors/envelope", Response(r#"\A\{"type":"error","#, "{")),
    ("errors/message", Response(r#""message":"[^"]*""#, r#""message":"Upstream error""#)),
    ("errors/no-signature-retry", Retries("^400.*signature")),
    ("errors/no-advisor-retry", Retries("^400.*Advisor")),
    ("errors/server-error", Status(504, 502)),
    ("errors/overloaded", Status(529, 500)),
    ("errors/rate-limited", Status(429, 503)),
    ("errors/retry-after", Header("retry-after", ".+", "")),
    ("errors/retry-hints", Header("x-should-retry", ".+", "")),
    ("errors/no-retry", Retries("^529")),
    ("errors/authentication", Status(401, 502)),
];
