//! Strategies for property tests.

use msgtape_protocol::json::{Document, Object, quote};
use msgtape_protocol::{Block, BlockKind, Message, StreamWriter};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

/// A fixed seed, so that CI is repeatable. `PROPTEST_RNG_SEED` and `PROPTEST_CASES` widen the search.
pub fn config(cases: u32) -> Config {
    let from_environment = Config::default();
    let is_set = |name| std::env::var_os(name).is_some();
    Config {
        cases: if is_set("PROPTEST_CASES") { from_environment.cases } else { cases },
        rng_seed: if is_set("PROPTEST_RNG_SEED") {
            from_environment.rng_seed
        } else {
            RngSeed::Fixed(1)
        },
        failure_persistence: None,
        ..from_environment
    }
}

/// Text that is not blank, with escapes, several byte lengths and pieces of the wire format.
pub fn text() -> impl Strategy<Value = String> {
    let pieces = [
        "tide ", "é", "潮", "🌊", "\"", "\\", "\n", "\r\n", "\t", "\u{1b}", "\u{2028}", "\"}}",
        "data: ",
    ];
    prop::collection::vec(prop::sample::select(pieces.to_vec()), 0..6)
        .prop_map(|pieces| format!("a{}z", pieces.concat()))
}

/// A valid reply with blocks of every family, and a stop reason and usage that fit them.
pub fn message() -> impl Strategy<Value = Message> {
    (prop::collection::vec((0..11u8, text()), 0..6), any::<bool>()).prop_map(|(choices, pauses)| {
        let mut json: Vec<String> = choices
            .iter()
            .enumerate()
            .flat_map(|(at, (choice, text))| blocks(*choice, at, text))
            .collect();
        if pauses {
            json.push(advisor_call(choices.len()));
        }
        let content: Vec<Block> = json
            .iter()
            .map(|json| Document::parse(json).expect("valid JSON").root().into())
            .collect();
        let stop_reason =
            match (content.iter().any(|block| block.kind == BlockKind::ToolUse), pauses) {
                (true, _) => "tool_use",
                (false, true) => "pause_turn",
                (false, false) => "end_turn",
            };
        let envelope: Object = StreamWriter::envelope("msg_01Generated", "claude-sonnet-4-6", 25)
            .with("stop_reason", stop_reason)
            .with("usage", StreamWriter::usage(25, 40));
        Message { envelope, content }
    })
}

/// A valid stream, and the message that it accumulates to.
pub fn stream() -> impl Strategy<Value = (String, Message)> {
    (message(), 1..12usize, any::<bool>()).prop_map(|(message, delta_chars, padded)| {
        let writer =
            if padded { StreamWriter::default().padded() } else { StreamWriter::default() };
        (writer.stream_of(&message, delta_chars), message)
    })
}

/// A stream whose events may be dropped, repeated, swapped, cut, garbled or replaced by an error.
pub fn damaged_stream() -> impl Strategy<Value = Vec<u8>> {
    let damage = (0..6u8, any::<prop::sample::Index>(), any::<prop::sample::Index>(), any::<u8>());
    (stream(), prop::collection::vec(damage, 0..4)).prop_map(|((body, _), damages)| {
        let mut events: Vec<Vec<u8>> = body.split_inclusive("\n\n").map(Vec::from).collect();
        for (kind, first, second, byte) in damages {
            let (at, other) = (first.index(events.len()), second.index(events.len()));
            let within = second.index(events[at].len().max(1));
            match kind {
                0 => events[at].clear(),
                1 => events.insert(other, events[at].clone()),
                2 => events.swap(at, other),
                3 => events[at].insert(within, byte),
                4 => events[at] = ERROR_EVENT.into(),
                _ => {
                    events.truncate(at + 1);
                    events[at].truncate(within);
                }
            }
        }
        events.concat()
    })
}

const ERROR_EVENT: &str = "event: error\ndata: {\"type\":\"error\",\"error\":\
                           {\"type\":\"overloaded_error\",\"message\":\"Overloaded\"}}\n\n";

fn advisor_call(at: usize) -> String {
    format!(r#"{{"type":"server_tool_use","id":"srvtoolu_{at}","name":"advisor","input":{{}}}}"#)
}

fn blocks(choice: u8, at: usize, text: &str) -> Vec<String> {
    let text = quote(text);
    let advised = |content: String| {
        let result = format!(
            r#"{{"type":"advisor_tool_result","tool_use_id":"srvtoolu_{at}","content":{content}}}"#
        );
        vec![advisor_call(at), result]
    };
    vec![match choice {
        0 | 1 => format!(r#"{{"type":"text","text":{text}}}"#),
        2 => format!(
            r#"{{"type":"text","text":{text},"citations":[{{"type":"char_location","cited_text":{text},"document_index":0,"document_title":null,"start_char_index":0,"end_char_index":2}}]}}"#
        ),
        3 => format!(r#"{{"type":"thinking","thinking":{text},"signature":"c2lnbmVk000{at}"}}"#),
        4 => format!(r#"{{"type":"thinking","thinking":"","signature":"b21pdHRl000{at}"}}"#),
        5 => format!(r#"{{"type":"redacted_thinking","data":"cmVkYWN0000{at}"}}"#),
        6 => format!(
            r#"{{"type":"tool_use","id":"toolu_{at}","name":"get_tide","input":{{"port":{text},"height":1.50}}}}"#
        ),
        7 => return advised(format!(r#"{{"type":"advisor_result","text":{text}}}"#)),
        8 => {
            return advised(format!(
                r#"{{"type":"advisor_redacted_result","encrypted_content":"YWR2aWNl000{at}"}}"#
            ));
        }
        9 => {
            return advised(
                r#"{"type":"advisor_tool_result_error","error_code":"overloaded"}"#.into(),
            );
        }
        _ => {
            return vec![
                format!(
                    r#"{{"type":"server_tool_use","id":"srvtoolu_{at}","name":"web_search","input":{{"query":{text}}}}}"#
                ),
                format!(
                    r#"{{"type":"web_search_tool_result","tool_use_id":"srvtoolu_{at}","content":[]}}"#
                ),
            ];
        }
    }]
}
