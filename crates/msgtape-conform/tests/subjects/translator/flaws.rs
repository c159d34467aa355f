//! A flaw for every case of the translator suite. The translator writes JSON with sorted keys.

use super::subject::Flaw::{self, *};
use crate::support::{Flaws, edit};

/// These show only by a wait that runs out.
pub const SLOW_FLAWS: Flaws<Flaw> = &[("timing/text", Buffers), ("timing/abort", IgnoresHangUp)];

#[rustfmt::skip]
pub const FLAWS: Flaws<Flaw> = &[
    ("prompt/text", Sent(r"[^\x00-\x7f]", "?")),
    ("prompt/blocks prompt/system-blocks", Asked(r#",\{"type":"text","text":"Take boots[^}]*\}"#, "")),
    ("prompt/system", Asked(r#""system":""#, r#""x":""#)),
    ("prompt/cache-control", Asked(r#"\{"type":"text","text":"[^"]*","cache_control":\{[^}]*\}\}"#, "")),
    ("prompt/large", Sent("(The tide comes in, and goes out. )+", "$1")),
    ("prompt/once", SendsTwice),

    ("history/turns", Sent(r#""role":"assistant""#, r#""role":"user""#)),
    ("history/same-role-twice", Asked(r#"(\{"role":"user"[^}]*\}),\{"role":"user"[^}]*\}"#, "$1")),
    ("history/prefill", Crashes(r#""assistant","content":"[^"]*"\}\]"#)),
    ("history/tool-call", Sent(r#""tool_call_id":"toolu"#, r#""tool_call_id":"call"#)),
    ("history/nested-input", Asked(r#""datum":null,"#, "")),
    ("history/no-arguments", Sent(r#""arguments":"\{\}""#, r#""arguments":"""#)),
    ("history/text-before-call", Sent(r#""content":"[^"]*"(,"role":"assistant","tool_calls")"#, r#""content":null$1"#)),
    ("history/parallel-calls", Sent(r#"\{"content":("[^"]*")(,"role":"tool"[^}]*\},\{"content":)("[^"]*")"#, r#"{"content":$3$2$1"#)),
    ("history/two-rounds", Sent(r#"(\{"content":"06:42"[^}]*\}),(\{"content":null.*?"function"\}\]\})"#, "$2,$1")),
    ("history/text-after-result", Sent(r#"(\{[^{}]*"role":"tool"[^}]*\}),(\{[^{}]*"role":"user"\})"#, "$2,$1")),
    ("history/result-blocks", Sent(r#"\\n\\n[^"]*(","role":"tool")"#, "$1")),
    ("history/empty-result", Sent(r#""content":"","role":"tool""#, r#""role":"tool""#)),
    ("history/failed-result", Asked(r#""is_error":true,"content":"[^"]*""#, r#""is_error":true"#)),
    ("history/thinking", Asked(r#"(\{"type":"redacted_thinking"[^}]*\}),\{"type":"text"[^}]*\}"#, "$1")),
    ("history/round-trip", Sent(r#""id":"toolu_02"#, r#""id":"call_02"#)),

    ("parameters/max-tokens", Sent(r#""max_tokens":\d+"#, r#""max_tokens":4096"#)),
    ("parameters/temperature", Asked(r#""temperature":0,"#, "")),
    ("parameters/top-p", Asked("top_p", "x")),
    ("parameters/top-k", Crashes("top_k")),
    ("parameters/stop-sequences", Sent(r#""stop":"#, r#""stop_sequences":"#)),
    ("parameters/thinking", Crashes("budget_tokens")),
    ("parameters/output-format", Crashes("output_config")),
    ("parameters/count-tokens", Crashes(r#"\A\{"model":"[^"]*","messages""#)),

    ("tools/definitions", Sent(r#""description":"[^"]*","#, "")),
    ("tools/schema", Sent(r#""format":\{[^}]*\}"#, "")),
    ("tools/choice-auto", Sent(r#""tool_choice":"auto""#, r#""tool_choice":{"type":"auto"}"#)),
    ("tools/choice-any", Sent(r#""tool_choice":"required""#, r#""tool_choice":"any""#)),
    ("tools/choice-tool", Asked(r#""type":"tool","#, r#""type":"any","#)),
    ("tools/choice-none", Asked(r#""type":"none""#, r#""type":"auto""#)),
    ("tools/no-parallel", Asked("disable_parallel_tool_use", "x")),
    ("tools/server-tool", Sent(r#"\],"web_search_options":\{\}"#, r#",{"type":"web_search_20250305"}]"#)),

    ("media/image", Sent("image/gif", "image/jpeg")),
    ("media/image-url", Sent(r#""url":"https"#, r#""url":"data:;base64,https"#)),
    ("media/image-with-text", Sent(r#"("image_url"\}),\{"text"[^}]*\}"#, "$1")),
    ("media/image-in-result", Asked(r#"\{"type":"image".*?"data":("[^"]*")\}\}"#, r#"{"type":"text","text":$1}"#)),
    ("media/document", Sent(r#""content":"Brest: 06:42[^"]*""#, r#""content":[{"type":"document"}]"#)),

    ("response/valid", Written(r"event: content_block_stop\n.*\n\n", "")),
    ("response/content-type", NoHeader("content-type")),
    ("response/text", Chunk(r"\\t", " ")),
    ("response/line-separators", Chunk(".*\u{2028}.*", "{}")),
    ("response/whitespace", Chunk(r#""content":"( |\\n)+""#, r#""content":"""#)),
    ("response/looks-like-framing", Chunk(r".*\[DONE\].*", "{}")),
    ("response/large", Bytes(|bytes| bytes[..bytes.len().min(4096)].into())),
    ("response/empty", Chunk(r#""content":null"#, r#""content":"(no content)""#)),
    ("response/no-extra-markers", Written(r"event: message_stop\n.*\n\n", "${0}data: [DONE]\n\n")),

    ("calls/valid", Written(r#""input":\{\},"#, "")),
    ("calls/single", Chunk(r#"\\"datum\\":null,"#, "")),
    ("calls/fragments", Chunk(r#""arguments":" ""#, r#""arguments":"""#)),
    ("calls/after-text", Chunk(r#""content":"[^"]*","tool_calls""#, r#""tool_calls""#)),
    ("calls/before-text", Chunk(r#""delta":\{"content":"[^"]*""#, r#""delta":{"content":"""#)),
    ("calls/parallel", Chunk(r#"\[\{"index":1"#, r#"[{"index":0"#)),
    ("calls/interleaved", Chunk(r#"\[\{"index":0,"function""#, r#"[{"index":1,"function""#)),
    ("calls/whole", Chunk(r#"("name":"\w+","arguments":)"(\\.|[^"])*""#, r#"$1"""#)),
    ("calls/one-chunk", Chunk(r#",\{"index":1,.*?\}"\}\}"#, "")),
    ("calls/repeated-id", Chunk(r#""index":0,("id":"\w+","function")"#, r#""index":1,$1"#)),
    ("calls/no-arguments", Written(r#""partial_json":"""#, r#""partial_json":"null""#)),
    ("calls/large-integer", Written("9007199254740993", "9007199254740992")),
    ("calls/foreign-id", Written("functions_get_tide_0", "functions.get_tide:0")),
    ("calls/no-empty-text", Written(r#"("content":\[)\]"#, r#"$1{"type":"text","text":""}]"#)),
    ("calls/truncated", Written(r#"morning""#, r#"morning\"}""#)),

    ("reasoning/content", Chunk("reasoning_content", "content")),
    ("reasoning/field", Chunk(r#""reasoning":"The table fo""#, r#""reasoning":"""#)),
    ("reasoning/before-call", Chunk(r#"("reasoning_content":"[^"]*".*)"tool_calls":"#, r#"$1"x":"#)),
    ("reasoning/valid", Written(r#""thinking_delta""#, r#""text_delta""#)),
    ("reasoning/signature", Written("VHJhbnNsYXRlZA==", "")),
    ("reasoning/round-trip", Crashes("VHJhbnNsYXRlZA")),

    ("stop/stop", Written("end_turn", "stop")),
    ("stop/length stop/length-after-call", Chunk(r#""length""#, r#""stop""#)),
    ("stop/tool-calls stop/call-with-stop", Written(r#""stop_reason":"tool_use""#, r#""stop_reason":"end_turn""#)),
    ("stop/content-filter", Written("refusal", "stop_sequence")),
    ("stop/refusal", Written("refusal", "end_turn")),
    ("stop/unknown-reason", Chunk(r#""eos""#, r#""length""#)),
    ("stop/sequence", Written(r#""stop_reason":"stop_sequence""#, r#""stop_reason":"max_tokens""#)),

    ("usage/not-streamed", Chunk("completion_tokens", "x")),
    ("usage/streamed", Sent("include_usage", "x")),
    ("usage/with-finish", Chunk(r#"("finish_reason":"stop".*)"usage""#, r#"$1"x""#)),
    ("usage/cached", Written(r#""input_tokens":25"#, r#""input_tokens":3425"#)),

    ("stream/small-chunks", Bytes(|bytes| misread(bytes, r"[^\n]\z", "$0\n\n"))),
    ("stream/one-chunk", Bytes(|bytes| misread(bytes, r"(?s)\n\n.+", "\n\n"))),
    ("stream/split-characters", Bytes(|bytes| String::from_utf8_lossy(bytes).into_owned().into())),
    ("stream/crlf", Bytes(|bytes| misread(bytes, r"\r\n\r\n", "\n"))),
    ("stream/comments", Bytes(|bytes| misread(bytes, "(?m)^: ", "data: "))),
    ("stream/no-space", Bytes(|bytes| misread(bytes, r"(?m)^data:\S", "data: "))),
    ("stream/no-choices", Chunk(r#""choices":\[\]\}"#, r#""error":{}}"#)),
    ("stream/unused-fields", Chunk(r#""content":null"#, r#""content":"null""#)),
    ("stream/finish-with-content", Chunk(r#""content":"[^"]*"(\},"finish_reason":"stop")"#, r#""content":""$1"#)),
    ("stream/no-done", NeedsDone),

    ("broken/cut broken/cut-in-call broken/empty-body", Finishes("no finish reason")),
    ("broken/reset", Finishes("connection")),
    ("broken/error-chunk", Finishes("Scripted")),
    ("broken/error-event", Written(r#"\{"error":(\{.*\}),"type":"error"\}"#, r#"{"message":$1,"type":"error"}"#)),
    ("broken/error-in-200", Finishes("provider")),
    ("broken/invalid-json", Chunk(r".*[^}]\z", "{}")),
    ("broken/no-doubled-text", JoinsAttempts),

    ("errors/empty-messages", Crashes(r#""messages":\[\]"#)),
    ("errors/invalid-request", Status(400, 500)),
    ("errors/envelope errors/foreign-body", Written(r#"\A\{"type":"error","#, "{")),
    ("errors/type", Written("rate_limit_error", "api_error")),
    ("errors/message", Written(r#""message":".*""#, r#""message":"Upstream error""#)),
    ("errors/server-error", Status(503, 400)),
    ("errors/rate-limited", Status(429, 500)),
    ("errors/retry-after", NoHeader("retry-after")),
    ("errors/authentication", Status(401, 200)),
];

fn misread(bytes: &[u8], pattern: &str, with: &str) -> Vec<u8> {
    edit(&String::from_utf8_lossy(bytes), pattern, with).into()
}
