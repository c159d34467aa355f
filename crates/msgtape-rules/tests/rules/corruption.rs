//! Valid input with one named corruption gets that rule, and no other.

use msgtape_protocol::json::quote;
use msgtape_protocol::{Block, BlockKind, Ending, Message, Parser, Response};
use msgtape_rules::{Finding, Permitted, ResponseChecker, check_request_body, check_response};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use testkit::generate;

/// What to do to one part of the input that holds a marker.
#[derive(Debug, Clone, Copy)]
enum Change {
    Drop,
    Repeat,
    Replace(&'static str),
}
use Change::*;

/// The rule, the marker, and the change. `'` stands for `"`.
type Corruption = (&'static str, &'static str, Change);

const OF_EVENTS: &[Corruption] = &[
    ("missing-message-start", "event: message_start", Drop),
    ("duplicate-message-start", "event: message_start", Repeat),
    ("missing-message-delta", "event: message_delta", Drop),
    ("truncated-stream", "event: message_stop", Drop),
    ("duplicate-message-stop", "event: message_stop", Repeat),
    ("block-not-started", "event: content_block_start", Drop),
    ("block-index-reused", "event: content_block_start", Repeat),
    ("block-not-stopped", "event: content_block_stop", Drop),
    ("block-already-stopped", "event: content_block_stop", Repeat),
    ("thinking-without-signature", "'signature_delta'", Drop),
    ("delta-after-signature", "'signature_delta'", Repeat),
    ("missing-event-name", "event: ", Replace(": ")),
    ("event-name-mismatch", "event: ", Replace("event: other_")),
    ("response-not-json", "data: {'type'", Replace("data: {type")),
    ("delta-type-mismatch", "'text_delta','text'", Replace("'thinking_delta','thinking'")),
    ("missing-usage", "'usage'", Replace("'use'")),
    ("malformed-response", "'role':'assistant'", Replace("'role':'user'")),
    ("response-result-without-call", "'tool_use_id':'", Replace("'tool_use_id':'other_")),
    ("unknown-stop-reason", "'stop_reason':'", Replace("'stop_reason':'other_")),
];

const OF_BLOCKS: &[Corruption] = &[
    ("tool-use-without-result", "'type':'tool_result'", Drop),
    ("duplicate-tool-result", "'type':'tool_result'", Repeat),
    ("tool-result-without-call", "'type':'tool_use'", Drop),
    ("tool-result-without-call", "'tool_use_id':'toolu", Replace("'tool_use_id':'other")),
    ("duplicate-tool-use-id", "'type':'tool_use'", Repeat),
    ("duplicate-tool-use-id", "'type':'server_tool_use'", Repeat),
    ("server-result-without-call", "'type':'server_tool_use'", Drop),
    ("server-call-without-result", "'type':'advisor_tool_result'", Drop),
    ("thinking-block-duplicated", "'type':'thinking'", Repeat),
    ("thinking-signature-missing", "'signature'", Replace("'seal'")),
    ("forbidden-field", "'type':'thinking'", Replace("'type':'thinking','cache_control':{}")),
    ("missing-field", "'name':'get_tide',", Replace("")),
    ("wrong-type", "'input':{}", Replace("'input':'{}'")),
    ("lone-surrogate", "'type':'text','text':'", Replace(r"'type':'text','text':'\ud83c")),
];

proptest! {
    #![proptest_config(generate::config(384))]

    #[test]
    fn a_corrupted_stream_gets_its_rule(
        generate::Stream { body, .. } in generate::stream(), corruption in select(OF_EVENTS), which: Index,
    ) {
        prop_assert_eq!(check_stream(body.as_bytes()), []);
        let mut events: Vec<_> = body.split_inclusive("\n\n").map(String::from).collect();
        let read = events.iter_mut().filter(|event| !event.starts_with("event: ping"));
        prop_assume!(corrupt(read, corruption, which, ""));
        let mut findings = check_stream(events.concat().as_bytes());
        // Advice that is sent twice is also, truly, missing from the usage.
        findings.retain(|finding| finding.rule.id != "advisor-usage-mismatch");
        prop_assert_eq!(ids(&findings), [corruption.0]);
    }

    #[test]
    fn a_corrupted_request_gets_its_rule(
        reply in generate::message(), prompt in generate::text(),
        corruption in select(OF_BLOCKS), which: Index,
    ) {
        let [mut said, mut answers] = history(&reply);
        let check = |said: &[String], answers: &[String]| {
            let body = request(&prompt, said, answers);
            let mut findings = check_request_body(body.as_bytes(), &Default::default());
            // Each message here ends with text, so that it is never left empty.
            findings.retain(|finding| finding.rule.id != "text-after-tool-use");
            findings
        };
        prop_assert_eq!(check(&said, &answers), []);
        prop_assume!(corrupt(said.iter_mut().chain(&mut answers), corruption, which, ","));
        prop_assert_eq!(ids(&check(&said, &answers)), [corruption.0]);
    }

    #[test]
    fn findings_do_not_depend_on_chunking(body in generate::damaged_stream(), size in 1..40usize) {
        let asked = Permitted::default();
        let (mut parser, mut checker) = (Parser::new(), ResponseChecker::new(&asked));
        body.chunks(size).for_each(|chunk| parser.feed(chunk, &mut checker));
        let round = parser.finish(Ending::Complete, &mut checker);
        let findings = checker.into_findings();
        prop_assert!(round.complete || round.error.is_some() || !findings.is_empty());
        prop_assert_eq!(findings, check_stream(&body));
    }
}

fn check_stream(body: &[u8]) -> Vec<Finding> {
    check_response(&Response::stream(body.to_vec()), &Permitted::default())
}

fn ids(findings: &[Finding]) -> Vec<&'static str> {
    findings.iter().map(|finding| finding.rule.id).collect()
}

/// False if no part has the marker.
fn corrupt<'a>(
    parts: impl Iterator<Item = &'a mut String>,
    (_, marker, change): Corruption,
    which: Index,
    separator: &str,
) -> bool {
    let marker = marker.replace('\'', "\"");
    let mut marked: Vec<_> = parts.filter(|part| part.contains(&marker)).collect();
    if marked.is_empty() {
        return false;
    }
    let part = which.get_mut(&mut marked);
    **part = match change {
        Drop => String::new(),
        Repeat => [part.as_str(); 2].join(separator),
        Replace(with) => part.replacen(&marker, &with.replace('\'', "\""), 1),
    };
    true
}

/// The blocks of a finished reply, and the results that answer it.
fn history(reply: &Message) -> [Vec<String>; 2] {
    let is_pending = |block: &Block| block.kind == BlockKind::AdvisorCall;
    let finished = reply.content.len() - usize::from(reply.content.last().is_some_and(is_pending));
    let result = |call: &Block| {
        format!(r#"{{"type":"tool_result","tool_use_id":"{}"}}"#, call.call_id().unwrap())
    };
    [
        reply.content[..finished].iter().map(Block::to_string).collect(),
        reply.blocks(BlockKind::ToolUse).map(result).collect(),
    ]
}

fn request(prompt: &str, said: &[String], answers: &[String]) -> String {
    let prompt = quote(prompt);
    let content = |blocks: &[String]| {
        let kept: String =
            blocks.iter().filter(|it| !it.is_empty()).map(|it| format!("{it},")).collect();
        format!(r#"[{kept}{{"type":"text","text":{prompt}}}]"#)
    };
    format!(
        r#"{{"model":"claude-sonnet-4-6","max_tokens":64,"messages":[{{"role":"user","content":{prompt}}},
        {{"role":"assistant","content":{}}},{{"role":"user","content":{}}}]}}"#,
        content(said),
        content(answers),
    )
}
