//! Stripping any history leaves a valid one.

use msgtape_client::{Entry, PLACEHOLDER, Settings, Transcript};
use msgtape_protocol::json::Document;
use msgtape_protocol::{Block, BlockKind, Message, Reply, StreamWriter};
use proptest::prelude::*;
use serde_json::Value;

use crate::support::{self, SONNET, build};

/// Whole and cut replies, some with blank text, each followed by its results and a question.
fn transcript() -> impl Strategy<Value = Transcript> {
    let blank = prop::option::of(prop::sample::select(vec!["", " \n"]));
    let cut = prop::option::weighted(0.2, any::<prop::sample::Index>());
    prop::collection::vec((testkit::generate::message(), blank, cut), 1..4).prop_map(|replies| {
        let mut transcript = support::asked("Q");
        for (mut message, blank, cut) in replies {
            message.content.splice(..0, blank.map(Block::from_text));
            let body = StreamWriter::default().stream_of(&message, 20);
            let length = cut.map_or(body.len(), |cut| cut.index(body.len()));
            transcript.push_reply(Reply::from_stream(&body.as_bytes()[..length]), None);
            transcript.push_results(|_| Ok("ran".into()));
            transcript.push_question("Q");
        }
        transcript
    })
}

fn stripped(transcript: &Transcript) -> Vec<Value> {
    let mut body = support::json(&build(&Settings::new(SONNET), transcript));
    serde_json::from_value(body["messages"].take()).unwrap()
}

fn blocks(message: &Value) -> &[Value] {
    message["content"].as_array().map_or(&[], Vec::as_slice)
}

fn ids<'a>(message: &'a Value, block_type: &str, key: &str) -> Vec<&'a Value> {
    blocks(message).iter().filter(|block| block["type"] == block_type).map(|b| &b[key]).collect()
}

/// The transcript of a client that was given the stripped messages.
fn reread(request: &str) -> Transcript {
    let mut transcript = Transcript::default();
    for message in Document::parse(request).unwrap().root().list("messages") {
        if let Some(question) = message.text("content") {
            transcript.push_question(&*question);
        } else if message.text("role").unwrap() == "assistant" {
            let envelope =
                StreamWriter::envelope("msg_1", SONNET, 1).with("stop_reason", "end_turn");
            let message = Message { envelope, ..message.into() };
            transcript.push_reply(Reply::from_message(message.to_json().as_bytes()), None);
            transcript.push_results(|_| Ok("ran".into()));
        }
    }
    transcript
}

/// Whether a block is more than thinking, blank text and advice, and can be sent.
fn speaks(block: &Block, reply: &Reply) -> bool {
    match block.kind {
        BlockKind::Text => !block.prose().unwrap().trim().is_empty(),
        BlockKind::ToolUse => reply.round.complete,
        kind => kind == BlockKind::ServerResult,
    }
}

proptest! {
    #![proptest_config(testkit::generate::config(400))]

    #[test]
    fn no_advisor_block_or_empty_content_is_left_and_tool_pairs_hold(history in transcript()) {
        let messages = stripped(&history);
        for (message, next) in messages.iter().zip(&messages[1..]) {
            prop_assert!(message["content"].is_string() || !blocks(message).is_empty());
            for block in blocks(message) {
                prop_assert!(block["name"] != "advisor" && block["type"] != "advisor_tool_result");
                prop_assert!(block["text"] != "");
            }
            prop_assert_eq!(ids(message, "tool_use", "id"), ids(next, "tool_result", "tool_use_id"));
            let results = ids(message, "web_search_tool_result", "tool_use_id");
            prop_assert_eq!(ids(message, "server_tool_use", "id"), results);
        }
    }

    #[test]
    fn roles_hold_with_a_placeholder_exactly_where_needed(history in transcript()) {
        let expected = history.entries().iter().filter_map(|entry| {
            let Entry::Reply(received) = entry else { return Some(("user", false)) };
            let advised = entry.blocks().iter().any(|block| block.kind.is_advisor());
            let speaks = entry.blocks().iter().any(|block| speaks(block, &received.reply));
            (advised || speaks).then_some(("assistant", !speaks))
        });
        let messages = stripped(&history);
        let sent = messages.iter().map(|message| {
            let has_placeholder = blocks(message).iter().any(|block| block["text"] == PLACEHOLDER);
            (message["role"].as_str().unwrap(), has_placeholder)
        });
        prop_assert_eq!(Vec::from_iter(sent), Vec::from_iter(expected));
    }

    #[test]
    fn stripping_twice_is_stripping_once_and_the_transcript_stays(history in transcript()) {
        let before = history.clone();
        let once = build(&Settings::new(SONNET), &history);
        let twice = build(&Settings::new(SONNET), &reread(once.body()));
        prop_assert_eq!(once.body(), twice.body());
        prop_assert_eq!(history, before);
    }
}
