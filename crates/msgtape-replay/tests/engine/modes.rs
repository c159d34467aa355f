//! What `conversation` and `order` serve besides, and the drift that they report.

use msgtape_protocol::script::{Asked, Step};
use msgtape_replay::{Match, ProblemKind};
use msgtape_tape::Tape;
use serde_json::{Value, json};

use crate::support::{
    MODEL, MODES, Rig, asking, followed, kinds, matching, request, saying, streamed, tape, with,
};

fn turns(system: &str) -> [Value; 2] {
    let first = with(asking("When is high tide in Oslo today?"), "system", system);
    let second = followed(&first, "At noon.", "And low tide?");
    [first, second]
}

fn chat() -> Tape {
    let [first, second] = turns("You are a terse pilot.");
    tape([(first, saying("At noon.")), (second, saying("At six."))])
}

#[test]
fn conversation_serves_a_changed_prompt_and_reports_the_change_once() {
    let mut rig = Rig::with(chat(), matching(Match::Conversation));
    let answers = turns("You are a careful pilot.").map(|turn| rig.ask(turn).unwrap());
    assert_eq!(answers, ["At noon.", "At six."]);
    assert_eq!(
        rig.replay.verdict().to_string(),
        "replay of a tape passed: 2 of 2 requests served\n\
         drift: the system prompt changed, at /system/0/text\n  \
         - You are a terse pilot.\n  \
         + You are a careful pilot."
    );
}

#[test]
fn conversation_does_not_serve_another_question_or_another_history() {
    let [first, _] = turns("You are a terse pilot.");
    let other_question =
        with(asking("Write a poem about the wind."), "system", first["system"].clone());
    for sent in [other_question, followed(&first, "I do not know.", "And low tide?")] {
        assert!(Rig::with(chat(), matching(Match::Conversation)).ask(&sent).is_err(), "{sent}");
    }
}

#[test]
fn no_mode_serves_a_call_to_a_tool_that_is_no_longer_offered() {
    let offering = |name: &str| {
        with(asking("Tide?"), "tools", json!([{"name": name, "input_schema": {"type": "object"}}]))
    };
    for mode in MODES {
        let tape = tape([(offering("tides"), streamed(Step::new().tool("tides", "{}")))]);
        assert!(Rig::with(tape, matching(mode)).ask(offering("winds")).is_err(), "{mode:?}");
    }
}

#[test]
fn order_serves_the_next_exchange_and_reports_the_drift() {
    let mut rig = Rig::with(chat(), matching(Match::Order));
    assert_eq!(rig.ask(asking("Write a poem about the wind.")).unwrap(), "At noon.");
    assert!(rig.replay.verdict().to_string().contains("+ Write a poem about the wind."));
}

#[test]
fn order_gives_the_reply_this_runs_values() {
    let tape =
        tape([(asking("Empty /tmp/run-1/out, please."), saying("Emptying /tmp/run-1/out."))]);
    let mut rig = Rig::with(tape, matching(Match::Order));
    assert_eq!(rig.ask(asking("Wipe /tmp/run-2/out, now.")).unwrap(), "Emptying /tmp/run-2/out.");
}

#[test]
fn the_rules_apply_in_every_mode() {
    let [first, _] = turns("You are a terse pilot.");
    for mode in MODES {
        let mut rig = Rig::with(chat(), matching(mode));
        assert_eq!(rig.send(&request(with(first.clone(), "max_tokens", -1))).status, 400);
        assert_eq!(kinds(&rig.replay.verdict()), [ProblemKind::Refusal]);
    }
}

#[test]
fn a_reply_is_streamed_or_not_as_the_request_asks() {
    let step = Step::new().thinking("Hm.").text("Low").tool("tides", r#"{"port":"Oslo"}"#);
    for is_stream in [true, false] {
        let asked = if is_stream { Asked::whole(MODEL) } else { Asked::stream(MODEL) };
        let recorded = step.response(&asked, 1);
        let tape = tape([(with(asking("Tide?"), "stream", !is_stream), recorded.clone())]);
        let got = Rig::new(tape).send(&request(with(asking("Tide?"), "stream", is_stream)));
        assert_eq!((got.is_stream, got.body.bytes.starts_with(b"event:")), (is_stream, is_stream));
        let content = |it: &msgtape_protocol::Response| {
            serde_json::to_value(it.reply().message.content).unwrap()
        };
        assert_eq!(content(&got), content(&recorded));
    }
}
