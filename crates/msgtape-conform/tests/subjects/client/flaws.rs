//! A flaw for every case of the client suite.

use msgtape_protocol::{BlockKind, DefectKind, Reply};

use super::subject::Flaw::{self, *};
use crate::support::{Flaws, edit};

#[rustfmt::skip]
pub const FLAWS: Flaws<Flaw> = &[
    ("request/valid", NoHeader("anthropic-version")),
    ("request/prompt", Request(r"[^\x00-\x7f]", "?")),
    ("request/once", SendsTwice),
    ("request/thinking", Request(r#""budget_tokens":\d+"#, r#""budget_tokens":2000"#)),
    ("request/tools", Request(r#""port":\{"type":"string"\}"#, "")),
    ("request/advisor", NoHeader("anthropic-beta")),
    ("request/betas", FirstBetaOnly),

    ("framing/one-chunk", Chunk(|chunk| per_chunk(chunk, r"(?s)\n\n.+", "\n\n"))),
    ("framing/small-chunks", Chunk(|chunk| per_chunk(chunk, r"[^\n]+\z", ""))),
    ("framing/split-characters", Chunk(|chunk| String::from_utf8_lossy(chunk).into_owned().into())),
    ("framing/split-blank-line", Chunk(|chunk| per_chunk(chunk, r"\A\n\z", ""))),
    ("framing/crlf", Body(r"\r\n", "\n\n")),
    ("framing/split-crlf", Chunk(|chunk| per_chunk(chunk, r"\r\z", "\r\n"))),
    ("framing/lone-cr", Body(r"\r([^\n]|\z)", " $1")),
    ("framing/byte-order-mark", Body("\u{feff}", "?")),
    ("framing/comments", Body("(?m)^: ", "")),
    ("framing/no-space", Body(r"(?m)^data:\S", "data: ")),
    ("framing/multi-line-data", Body(r"data: .*\n(data: )", "$1")),
    ("framing/other-fields", Chokes("(?m)^id:")),
    ("framing/data-first", Chokes(r"\n\ndata:")),
    ("framing/extra-blank-lines", Body(r"(?s)\n\n\n.*", "\n\n")),
    ("framing/padding", Chokes(r"(?m) \}$")),
    ("framing/large-event", Chunk(|chunk| chunk[..chunk.len().min(4096)].into())),

    ("events/pings", Chokes("event: ping")),
    ("events/unknown-event", Chokes("event: future")),
    ("events/unknown-delta", Body(r#"future_delta","hint"#, r#"text_delta","text"#)),
    ("events/unknown-fields", Chokes("future_field")),
    ("events/unknown-block", Chokes("future_block")),
    ("events/key-order", Body(r#"(?m)^data: \{"index.*$"#, "")),
    ("events/two-message-deltas", Body(r"(event: message_delta\n.*\n\n)event: message_delta\n.*\n\n", "$1")),
    ("events/no-blocks", Report(r#""content":\[\]"#, r#""content":[{"type":"text","text":""}]"#)),
    ("events/whole-in-start", Body(r#"(message_start.*"content":\[)[^\]]+"#, "$1")),
    ("events/compaction", Body(r"event: .*\n.*compaction_delta.*\n\n", "")),
    ("events/overlapping-blocks", Body(r#"(?s)("index":1,"content_block.*?_delta","index":)0"#, "${1}1")),
    ("events/not-streamed", Chokes(r"\A\{")),

    ("text/deltas", Body(r"event: content_block_delta\n.*\n\n(event: content_block_stop)", "$1")),
    ("text/repeated-deltas", Body(r#"(event: .*\n.*"ha "\}\}\n\n)+"#, "$1")),
    ("text/whitespace", Body(r#"event: .*\n.*_delta","text":"( |\\n)+"\}\}\n\n"#, "")),
    ("text/escapes", Body("\u{2028}", "\n")),
    ("text/surrogate-pairs", Body(r"\\ud[89a-f]..", "\u{fffd}")),
    ("text/looks-like-framing", Body(r"(?s)\[DONE\].*", "")),
    ("text/empty-delta", Chokes(r#"_delta","text":"""#)),
    ("text/several-blocks", Report(r#"("text":"[^"]*"\})(,\{"type":"text"[^}]*\})+"#, "$1")),
    ("text/citations", Body(r"event: .*\n.*citations_delta.*\n\n", "")),

    ("thinking/then-text", Body(r"event: .*\n.*signature_delta.*\n\n", "")),
    ("thinking/signature-only", Report(r#"\{"type":"thinking","thinking":""[^}]*\},"#, "")),
    ("thinking/redacted", Report(r#"\{"type":"redacted_thinking"[^}]*\},"#, "")),
    ("thinking/consecutive", Report(r#"","signature":"[^"]*"\},\{"type":"thinking","thinking":""#, "")),
    ("thinking/interleaved", Report(r#"(\{"type":"text"[^}]*\}),(\{"type":"thinking"[^}]*\})"#, "$2,$1")),
    ("thinking/alone", Chokes(r#"signature_delta.*\n\n.*\n.*\n\nevent: message_delta"#)),
    ("thinking/signature-replaced", Body(r#""\}\}\n\n.*\n.*signature_delta","signature":"(U3)"#, "$1")),

    ("tools/fragments", Chokes(r#""partial_json":"[^{"]"#)),
    ("tools/no-arguments", Report(r#""input":\{\}"#, r#""input":"""#)),
    ("tools/parallel", Body(r#"(_delta","index":)1"#, "${1}0")),
    ("tools/nested-input", Report(r#""datum":null,"#, "")),
    ("tools/input-in-start", Body(r#""input":\{[^}]+\}"#, r#""input":{}"#)),
    ("tools/large-integer", Report("9007199254740993", "9007199254740992")),
    ("tools/mcp", Body(r"(mcp_tool_use.*\n\n)(event: content_block_delta\n.*\n\n)+", "$1")),
    ("tools/server-tool advisor/advice", Report("server_tool_use", "tool_use")),

    ("advisor/encrypted", Report(r#""encrypted_content":"[^"]*""#, r#""text":"""#)),
    ("advisor/error", Chokes("advisor_tool_result_error")),
    ("advisor/pending", Chokes("pause_turn")),
    ("advisor/resumed", Chokes(r#""index":0,"content_block":\{"type":"advisor_tool_result"#)),
    ("advisor/pending-beside-tool", History(r#"\{[^{]*\{\}[^{]*"server_tool_use"[^{]*\},|\{"type":"server_tool_use"[^}]*\}\},"#, "")),
    ("advisor/interrupted", Accepts(|reply| reply.message.content.last().is_some_and(|last| last.kind == BlockKind::AdvisorCall))),
    ("advisor/usage", Report(r#""output_tokens":42\b"#, r#""output_tokens":112"#)),

    ("stop/max-tokens", Chokes("max_tokens")),
    ("stop/sequence", Report(r#""stop_sequence":"\w+""#, r#""stop_sequence":"STOP""#)),
    ("stop/refusal", Report(r#"reason":"refusal"#, r#"reason":"end_turn"#)),
    ("stop/other-reasons", Chokes("future_reason")),

    ("usage/output-is-total", Report(r#""output_tokens":42"#, r#""output_tokens":43"#)),
    ("usage/input-kept", Body(r#""input_tokens":null"#, r#""input_tokens":0"#)),
    ("usage/input-updated", Body(r#"(message_delta.*)"input_tokens":\d+,"#, "$1")),

    ("history/text", History(r#""role":"assistant""#, r#""role":"assistant","id":"msg_01""#)),
    ("history/whitespace", History(r#"( |\\n)+""#, r#"""#)),
    ("history/citations", History(r#""citations":\[[^\]]*\]"#, r#""citations":null"#)),
    ("history/three-turns", Request(r#"\{[^\[\]{}]*\[\{[^\]]*High tide[^\]]*\][^\[\]{}]*\},(.*boots)"#, "$1")),
    ("history/tool-call", History("toolu_", "call_")),
    ("history/parallel-calls", History(r#",\{[^{]*toolu_02Cork[^}]*\}[^}]*\}"#, "")),
    ("history/thinking history/finished-thinking", History(r#"(U3lu[^"]{60})[^"]*"#, "$1")),
    ("history/signature-only", History(r#"\{[^{}]*"thinking":""[^{}]*\},"#, "")),
    ("history/redacted-thinking", History(r#"\{[^{}]*redacted_thinking[^{}]*\},"#, "")),
    ("history/order", History(r#"(\{[^{}]*"text"[^{}]*\}),(\{[^{}]*"thinking"[^{}]*\})"#, "$2,$1")),
    ("history/advice", History("Check the datum first.", "[advice]")),
    ("history/encrypted-advice history/server-tool", History(r#"("encrypted_content":"[^"=]*)=+"#, "$1")),
    ("history/advisor-error", History("overloaded", "unavailable")),
    ("history/unknown-block", History(r#"\{[^{}]*\{"shape[^}]*\}[^}]*\},"#, "")),
    ("history/unknown-field", History(r#"\{"tone":"calm"\}"#, "null")),
    ("history/empty-text", History(r#"\[(\{[^{]*toolu_01)"#, r#"[{"type":"text","text":""},$1"#)),

    ("broken/cut-at-event", Accepts(|reply| reply.message.content.last().is_some_and(|last| last.finished))),
    ("broken/cut-before-stop", Accepts(|reply| reply.round.stop_reason.is_some())),
    ("broken/cut-inside-event broken/no-last-blank-line", Accepts(|reply| has(reply, &DefectKind::UnterminatedEvent))),
    ("broken/reset", Accepts(|reply| has(reply, &DefectKind::Truncated))),
    ("broken/empty-body broken/html-page broken/cut-not-streamed", Accepts(|reply| reply.message.content.is_empty())),
    ("broken/error-event", Accepts(|reply| reply.round.error.is_some())),
    ("broken/error-then-stop", Body(r"event: error\n.*\n\n", "")),
    ("broken/invalid-json", Accepts(|reply| reply.defects.iter().any(|defect| matches!(defect.kind, DefectKind::InvalidJson(_))))),
    ("broken/delta-without-start", Accepts(|reply| has(reply, &DefectKind::BlockNotStarted(1)))),
    ("broken/second-message", Accepts(|reply| has(reply, &DefectKind::DuplicateMessageStart))),
    ("broken/truncated-tool-input", Body(r#",\\"note\\":\\"morning""#, r#"}""#)),
    ("broken/malformed-tool-input", Body(":two,", ":null,")),

    ("errors/reported", Swallows("overloaded_error")),
    ("errors/foreign-body", Swallows("<html>")),
    ("errors/explained", HidesCause),

    ("retry/overloaded", Misjudges(529)),
    ("retry/rate-limited", Misjudges(429)),
    ("retry/server-error", Misjudges(503)),
    ("retry/timeout-or-conflict", Misjudges(409)),
    ("retry/same-request", Retry(r#""max_tokens":\d+"#, r#""max_tokens":1050"#)),
    ("retry/same-betas", RetriesWithoutBetas),
    ("retry/retry-after", IgnoresHeader("retry-after")),
    ("retry/not-client-errors", Misjudges(401)),
    ("retry/told-not-to", IgnoresHeader("x-should-retry")),
    ("retry/no-doubled-text", JoinsAttempts),

    ("policy/strip", Skips("strip")),
    ("policy/placeholder", Skips("placeholder")),
    ("policy/transcript-kept", StripsHistory),
    ("policy/rank", Skips("rank")),
    ("policy/retry-stripped", Skips("retry-stripped")),
    ("policy/retry-without-tool", Skips("retry-without-tool")),
    ("policy/retry-only-once", StripsTwice),
];

fn per_chunk(chunk: &[u8], pattern: &str, with: &str) -> Vec<u8> {
    edit(&String::from_utf8_lossy(chunk), pattern, with).into()
}

fn has(reply: &Reply, kind: &DefectKind) -> bool {
    reply.defects.iter().any(|defect| defect.kind == *kind)
}
