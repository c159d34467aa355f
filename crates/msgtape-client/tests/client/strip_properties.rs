//! Stripping any history leaves a valid one.

use msgtape_client::{Entry, PLACEHOLDER, Settings, Transcript};
use msgtape_protocol::json::Document;
use msgtape_protocol::{Block, BlockKind, Message, Reply, StreamWriter};
use proptest::prelude::*;
use serde_json::Value;

use crate::support::{self, SONNET, build};

/// A failure shows only the types of its blocks.
#[derive(Clone)]
struct History(Transcript);

impl std::fmt::Debug for History {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let name = |block: &Block| match (block.kind, block.prose()) {
            (BlockKind::Text, Some(text)) => format!("{text:?}"),
            (kind, _) => format!("{kind:?}{}", if block.finished { "" } else { " (cut)" }),
        };
        let entry = |entry: &Entry| Vec::from_iter(entry.blocks().iter().map(name)).join(" ");
        formatter.write_str(&Vec::from_iter(self.0.entries().iter().map(entry)).join(" | "))
    }
}

/// Whole and cut replies, some with blank text, each followed by its results and a question.
fn history() -> impl Strategy<Value = History> {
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
        History(transcript)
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

/// The first of the API's rules on a history that these messages break.
fn broken_rule(messages: &[Value]) -> Option<&'static str> {
    let is_advice =
        |block: &Value| block["name"] == "advisor" || block["type"] == "advisor_tool_result";
    let is_blank =
        |block: &Value| block["text"].as_str().is_some_and(|text| text.trim().is_empty());
    let is_thinking = |block: &Value| block["type"].as_str().unwrap().ends_with("thinking");
    messages.iter().zip(&messages[1..]).find_map(|(message, next)| {
        let (content, is_plain) = (blocks(message), message["content"].is_string());
        let says_something = content.iter().any(|block| !is_blank(block) && !is_thinking(block));
        let search_results = ids(message, "web_search_tool_result", "tool_use_id");
        let rules = [
            (!content.iter().any(is_advice), "no advisor block is left"),
            (is_plain || says_something, "each message has more than thinking and blank text"),
            (content.iter().all(|block| block["text"] != ""), "no text is empty"),
            (
                ids(message, "tool_use", "id") == ids(next, "tool_result", "tool_use_id"),
                "each call has its result",
            ),
            (ids(message, "server_tool_use", "id") == search_results, "each search has its result"),
        ];
        rules.into_iter().find(|(holds, _)| !holds).map(|(_, rule)| rule)
    })
}

proptest! {
    #![proptest_config(testkit::generate::config(400))]

    #[test]
    fn stripping_leaves_a_valid_history(History(history) in history()) {
        let request = build(&Settings::new(SONNET), &history);
        if let Some(rule) = broken_rule(&stripped(&history)) {
            let sent = support::outline(&request);
            prop_assert!(false, "stripping must leave a valid history, in which {rule}, but it left {sent:?}");
        }
    }

    #[test]
    fn roles_hold_with_a_placeholder_exactly_where_needed(History(history) in history()) {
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
        prop_assert_eq!(Vec::from_iter(sent), Vec::from_iter(expected), "only a reply that had nothing but advice gets the placeholder");
    }

    #[test]
    fn stripping_twice_is_stripping_once_and_the_transcript_stays(History(history) in history()) {
        let before = history.clone();
        let once = build(&Settings::new(SONNET), &history);
        let twice = build(&Settings::new(SONNET), &reread(once.body()));
        prop_assert_eq!(once.body(), twice.body(), "a second strip must change nothing");
        prop_assert!(history == before, "a strip must not change the transcript");
    }
}
