//! `retry:advisor-strip`, in both its forms.

use msgtape_client::{Conversation, Failure, Settings};

use crate::support::*;

const BLAMES_CONTENT: [&str; 4] = [
    "messages.1.content.2: unexpected `tool_use_id` found in `advisor_tool_result` blocks: a.",
    "messages.1.content.2: Advisor tool result content could not be processed",
    "`advisor` tool use with id `a` was found without a corresponding `advisor_tool_result` block",
    "A call is pending, but no `advisor` tool was provided",
];
const INVALID_PAIR: &str = "tools.0.model: 'claude-opus-4-8' cannot be used as an advisor when \
                            the request model is 'claude-sonnet-4-6'";
const UNKNOWN_MODEL: &str = "tools.0.model: claude-opus-4-8";
const LACKS_TOOL: [&str; 3] = [
    "Unexpected value(s) `advisor-tool-2026-03-01` for the `anthropic-beta` header.",
    "tools.0: Input tag 'advisor_20260301' found using 'type' does not match any of the expected tags",
    "the advisor tool is not available",
];

fn consults(id: &str) -> Answer {
    stream().advisor_call(id).advisor_result(id, "Advice").text(&["A"]).finish("end_turn").into()
}

fn after_advice() -> Conversation {
    let mut conversation = conversation(advised(SONNET, OPUS));
    drive(conversation.ask("1"), [consults("a")]);
    conversation
}

fn with_and_without_backticks<'a>(texts: &'a [&str]) -> impl Iterator<Item = String> + 'a {
    texts.iter().flat_map(|text| [text.to_string(), text.replace('`', "")])
}

#[test]
fn blamed_content_is_stripped_for_good_and_the_tool_stays() {
    for text in with_and_without_backticks(&BLAMES_CONTENT) {
        let mut conversation = after_advice();
        let before = conversation.transcript().clone();
        let log = drive(conversation.ask("2"), [error(400, &text), consults("b")]);
        assert_eq!(log.outlines(), ["1 | call:a result:a A | 2", "1 | A | 2"], "{text}");
        assert_eq!(log.advisors(), [Some(OPUS); 2]);
        assert!(log.notices[0].to_string().starts_with("Retrying without earlier advice"));
        assert!(conversation.transcript().entries().starts_with(before.entries()));

        let log = drive(conversation.ask("3"), [says("A")]);
        assert_eq!(log.outlines(), ["1 | A | 2 | call:b result:b A | 3"]);
    }
}

#[test]
fn a_refused_tool_is_left_out_for_good() {
    for text in
        with_and_without_backticks(&[&LACKS_TOOL[..], &[INVALID_PAIR, UNKNOWN_MODEL]].concat())
    {
        let mut conversation = after_advice();
        let log = drive(conversation.ask("2"), [error(400, &text), says("B")]);
        assert_eq!(log.advisors(), [Some(OPUS), None], "{text}");
        assert_eq!(log.notice_names(), ["retry:advisor-strip", "advisor_skipped"]);
        assert!(log.notices[0].to_string().starts_with("Retrying without the advisor"));
        let retried = &log.requests[1];
        assert!(!retried.body().contains("advisor") && retried.headers().count() == 2);
        assert_eq!(drive(conversation.ask("3"), [says("C")]).advisors(), [None]);
    }
}

#[test]
fn a_refusal_covers_what_it_names_and_no_more() {
    let still_allowed = |text| {
        let mut conversation = after_advice();
        drive(conversation.ask("2"), [error(400, text), says("B")]);
        let other_advisor = conversation.set_advisor(Some(STRONG)).is_ok();
        conversation.set_model(HAIKU).unwrap();
        (other_advisor, conversation.set_advisor(Some(OPUS)).is_ok())
    };
    assert_eq!(still_allowed(INVALID_PAIR), (true, true));
    assert_eq!(still_allowed(UNKNOWN_MODEL), (true, false));
    assert_eq!(still_allowed(LACKS_TOOL[0]), (false, false));
}

#[test]
fn it_happens_once_an_attempt() {
    let mut conversation = after_advice();
    let log =
        drive(conversation.ask("2"), [error(400, BLAMES_CONTENT[1]), error(400, LACKS_TOOL[2])]);
    assert!(matches!(log.outcome, Err(Failure::Rejected { status: 400, .. })));
    assert_eq!(drive(conversation.ask("3"), [says("C")]).advisors(), [None]);
}

#[test]
fn advice_after_a_question_that_was_taken_back_is_kept() {
    let mut conversation = after_advice();
    drive(conversation.ask("2"), [error(400, BLAMES_CONTENT[1]), error(400, "Too long")]);
    drive(conversation.ask("3"), [consults("b")]);
    let log = drive(conversation.ask("4"), [says("A")]);
    assert_eq!(log.outlines(), ["1 | A | 3 | call:b result:b A | 4"]);
}

#[test]
fn any_other_400_goes_to_the_caller() {
    for text in [
        "prompt is too long: 300000 tokens > 200000 maximum",
        "Unexpected value(s) `other-beta` for the `anthropic-beta` header.",
        "advisor-tool-2026-03-01 is a fine beta",
        "tools.1: Input tag 'x' does not match any of the expected tags: 'advisor_20260301'",
        "tools.0.custom.input_schema.type: Field required",
        "fallbacks.0.model: claude-opus-4-8",
        "messages.1.content.0: Invalid `signature` in `thinking` block",
    ] {
        let log = drive(after_advice().ask("2"), [error(400, text)]);
        let expected = format!("HTTP 400, invalid_request_error: {text}");
        assert_eq!(log.outcome.unwrap_err().to_string(), expected);
    }
    let log = drive(conversation(Settings::new(SONNET)).ask("1"), [error(400, BLAMES_CONTENT[0])]);
    assert!(log.outcome.is_err(), "without an advisor there is nothing to strip");
}

#[test]
fn a_paused_reply_that_was_asked_again_is_never_sent() {
    let mut conversation = conversation(advised(SONNET, OPUS));
    let paused = stream().text(&["A"]).advisor_call("a").finish("pause_turn");
    let log =
        drive(conversation.ask("1"), [paused.into(), error(400, BLAMES_CONTENT[2]), says("B")]);
    assert_eq!(log.outlines(), ["1", "1 | A call:a", "1"]);
    assert_eq!(drive(conversation.ask("2"), [says("C")]).outlines(), ["1 | B | 2"]);
    assert_eq!(conversation.transcript().entries().len(), 5);
}

#[test]
fn a_checking_model_keeps_the_thinking_before_the_stripped_pair() {
    let mut conversation = conversation(advised(CHECKING, STRONG));
    let thinks = |signature| stream().thinking(&[], signature);
    drive(conversation.ask("1"), [thinks("s1").text(&["A"]).finish("end_turn").into()]);
    let advice = thinks("s2").advisor_call("a").advisor_encrypted("a", "blob").text(&["B"]);
    drive(conversation.ask("2"), [advice.finish("end_turn").into()]);
    drive(conversation.ask("3"), [thinks("s3").text(&["C"]).finish("end_turn").into()]);
    let log = drive(conversation.ask("4"), [error(400, BLAMES_CONTENT[1]), says("D")]);
    assert_eq!(log.outlines()[1], "1 | think:s1 A | 2 | think:s2 B | 3 | C | 4");
}
