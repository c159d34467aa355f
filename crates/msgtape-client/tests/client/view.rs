//! What a request shows of the transcript.

use msgtape_client::{Settings, Transcript};
use msgtape_protocol::json::Object;
use msgtape_protocol::{Delta, StreamWriter};

use crate::support::*;

fn typed(name: &str) -> Object {
    Object::default().with("type", name)
}

fn search(writer: StreamWriter, id: &str) -> StreamWriter {
    let call = typed("server_tool_use").with("id", id).with("name", "web_search");
    writer.start(call.with("input", Object::default())).stop()
}

fn result(writer: StreamWriter, type_name: &str, id: &str) -> StreamWriter {
    writer.start(typed(type_name).with("tool_use_id", id)).stop()
}

/// The transcript of one question and these responses, with every open call answered.
fn after(bodies: impl IntoIterator<Item = String>) -> Transcript {
    let mut transcript = asked("Q");
    for body in bodies {
        transcript.push_reply(reply(body), None);
        transcript.push_results(|_| Ok("ran".into()));
    }
    transcript
}

fn with_advisor(transcript: &Transcript) -> String {
    outline(&build(&advised(SONNET, OPUS), transcript))
}

fn without_advisor(transcript: &Transcript) -> String {
    outline(&build(&Settings::new(SONNET), transcript))
}

fn next(mut transcript: Transcript) -> Transcript {
    transcript.push_question("Next");
    transcript
}

fn pair(writer: StreamWriter) -> StreamWriter {
    writer.advisor_call("a").advisor_result("a", "Advice")
}

#[test]
fn advisor_blocks_go_out_only_with_an_advisor_and_other_server_tools_always() {
    let searched = result(search(stream(), "w"), "web_search_tool_result", "w");
    let transcript = next(after([pair(searched).text(&["A"]).finish("end_turn")]));
    assert_eq!(with_advisor(&transcript), "Q | call:w result:w call:a result:a A | Next");
    assert_eq!(without_advisor(&transcript), "Q | call:w result:w A | Next");
}

#[test]
fn the_placeholder_stands_in_for_nothing_but_thinking_and_blank_text() {
    let stripped = |writer| without_advisor(&next(after([pair(writer).finish("end_turn")])));
    assert_eq!(stripped(stream()), "Q | [Advisor response] | Next");
    assert_eq!(
        stripped(stream().thinking(&["t"], "s1").text(&[" \n"]).text(&[])),
        "Q | think:s1 [Advisor response] | Next"
    );
    assert_eq!(stripped(stream().text(&["A"])), "Q | A | Next");
}

#[test]
fn thinking_after_a_stripped_pair_goes_on_every_model() {
    let body = pair(stream().thinking(&[], "s1")).thinking(&[], "s2").text(&["A"]);
    let later = stream().thinking(&[], "s3").text(&["B"]).finish("end_turn");
    let mut transcript = next(after([body.finish("end_turn")]));
    transcript.push_reply(reply(later), None);
    assert_eq!(without_advisor(&next(transcript)), "Q | think:s1 A | Next | think:s3 B | Next");
}

#[test]
fn what_is_unfinished_unsigned_or_empty_is_left_out() {
    let shown = |body| with_advisor(&next(after([body])));
    let unsigned = stream().thinking(&["t"], "").text(&[]).thinking(&[], "s2").text(&["A"]);
    assert_eq!(shown(unsigned.finish("end_turn")), "Q | think:s2 A | Next");
    let open_text = stream().start(typed("text").with("text", "")).delta(Delta::Text("Hal"));
    assert_eq!(shown(open_text.cut()), "Q | Hal | Next");
    let bad_input = stream().text(&["A"]).tool_use("t", "tide", &["{\"po"]);
    assert_eq!(shown(bad_input.finish("max_tokens")), "Q | A | Next");
    assert_eq!(shown(stream().text(&["A"]).tool_use("t", "tide", &[]).cut()), "Q | A | Next");
    assert_eq!(shown(stream().text(&["A"]).start(typed("novel")).cut()), "Q | A | Next");
    assert_eq!(shown(stream().text(&["A"]).advisor_call("a").cut()), "Q | A | Next");
    assert_eq!(shown(stream().advisor_call("a").cut()), "Q | [Advisor response] | Next");
}

#[test]
fn a_message_with_nothing_to_say_is_left_out() {
    let shown = |writer: StreamWriter| with_advisor(&next(after([writer.finish("max_tokens")])));
    assert_eq!(shown(stream()), "Q | Next");
    assert_eq!(shown(stream().thinking(&["t"], "s1").text(&[" "])), "Q | Next");
    assert_eq!(
        shown(stream().text(&["A"]).thinking(&[], "s1").thinking(&[], "s2")),
        "Q | A | Next"
    );
    assert_eq!(shown(stream().text(&["A"]).text(&[" "]).text(&["B"])), "Q | A   B | Next");
}

#[test]
fn a_result_needs_its_call_in_the_same_turn() {
    let orphan = stream().advisor_result("a", "Advice").text(&["B"]).finish("end_turn");
    let mut transcript =
        next(after([stream().text(&["A"]).advisor_call("a").finish("pause_turn")]));
    transcript.push_reply(reply(orphan), None);
    assert_eq!(with_advisor(&next(transcript)), "Q | A | Next | B | Next");
}

#[test]
fn a_call_whose_input_is_broken_takes_its_result_with_it() {
    let call = typed("server_tool_use").with("id", "w").with("name", "web_search");
    let broken = stream().start(call).delta(Delta::InputJson("{")).stop();
    let body = result(broken, "web_search_tool_result", "w").text(&["A"]).finish("end_turn");
    assert_eq!(with_advisor(&next(after([body]))), "Q | A | Next");
}

#[test]
fn a_result_of_an_unknown_type_answers_its_call() {
    let body = result(search(stream(), "w"), "novel_tool_result", "w").finish("end_turn");
    assert_eq!(with_advisor(&next(after([body]))), "Q | call:w result:w | Next");
}

#[test]
fn a_repeated_id_is_sent_once() {
    let tools = stream().tool_use("t", "tide", &[]).tool_use("t", "tide", &[]).finish("tool_use");
    assert_eq!(with_advisor(&after([tools])), "Q | tool:t | result:t");
    let paused = stream().text(&["A"]).advisor_call("a").finish("pause_turn");
    let transcript = next(after([paused, pair(stream()).finish("end_turn")]));
    assert_eq!(with_advisor(&transcript), "Q | A | call:a result:a | Next");
}

#[test]
fn a_pause_is_resumed_unchanged_or_asked_again() {
    let paused = || stream().text(&["A"]).advisor_call("a").finish("pause_turn");
    let again = stream().advisor_result("a", "Advice").advisor_call("b").finish("pause_turn");
    assert_eq!(with_advisor(&after([paused()])), "Q | A call:a");
    assert_eq!(without_advisor(&after([paused()])), "Q");
    let twice = after([paused(), again]);
    assert_eq!(with_advisor(&twice), "Q | A call:a | result:a call:b");
    assert_eq!(without_advisor(&twice), "Q");
    assert_eq!(without_advisor(&after([search(stream(), "w").finish("pause_turn")])), "Q | call:w");
}

#[test]
fn no_other_reply_ends_a_request() {
    assert_eq!(with_advisor(&after([stream().text(&["A"]).finish("end_turn")])), "Q");
    let paused = stream().advisor_call("a").finish("pause_turn");
    let cut_at_the_end = paused[..paused.len() - 1].to_owned();
    assert_eq!(with_advisor(&after([cut_at_the_end])), "Q");
}

#[test]
fn a_call_beside_a_client_tool_is_pending_for_one_response() {
    let both =
        || search(stream().advisor_call("a"), "w").tool_use("t", "tide", &[]).finish("tool_use");
    assert_eq!(with_advisor(&after([both()])), "Q | call:a call:w tool:t | result:t");
    assert_eq!(without_advisor(&after([both()])), "Q | call:w tool:t | result:t");
    assert_eq!(with_advisor(&next(after([both()]))), "Q | tool:t | result:t | Next");
    let unanswered = stream().tool_use("u", "tide", &[]).finish("tool_use");
    assert_eq!(
        with_advisor(&after([both(), unanswered])),
        "Q | call:w tool:t | result:t | tool:u | result:u"
    );
}

#[test]
fn a_call_is_not_pending_after_another_stop_reason() {
    let body = stream().advisor_call("a").tool_use("t", "tide", &[]).finish("end_turn");
    assert_eq!(with_advisor(&after([body])), "Q | tool:t | result:t");
}

fn thinks(signature: &str) -> Answer {
    stream().thinking(&[], signature).text(&["A"]).finish("end_turn").into()
}

#[test]
fn a_checking_model_gets_only_thinking_whose_prefix_is_unchanged() {
    let mut conversation = conversation(Settings::new(CHECKING));
    drive(conversation.ask("1"), [thinks("s1")]);
    let log = drive(conversation.ask("2"), [thinks("s2")]);
    assert_eq!(log.outlines(), ["1 | think:s1 A | 2"]);
    conversation.set_advisor(Some(STRONG)).unwrap();
    assert_eq!(drive(conversation.ask("3"), [thinks("s3")]).outlines(), ["1 | A | 2 | A | 3"]);
    let log = drive(conversation.ask("4"), [thinks("s4")]);
    assert_eq!(log.outlines(), ["1 | A | 2 | A | 3 | think:s3 A | 4"]);

    conversation.set_advisor(Some("claude-opus-5")).unwrap();
    assert!(!drive(conversation.ask("5"), [says("A")]).outlines()[0].contains("think"));
    conversation.set_model(SONNET).unwrap();
    let log = drive(conversation.ask("6"), [says("A")]);
    assert_eq!(log.outlines()[0].matches("think").count(), 4, "this model does not check");
}

#[test]
fn any_change_to_the_system_prompt_or_a_message_breaks_the_prefix() {
    let settings = Settings::new(CHECKING);
    let shown = |question, later: &Settings| {
        let mut transcript = asked(question);
        let body = stream().thinking(&[], "s1").text(&["A"]).finish("end_turn");
        transcript.push_reply(reply(body), Some(&build(&settings, &asked("Q"))));
        outline(&build(later, &next(transcript)))
    };
    assert_eq!(shown("Q", &settings), "Q | think:s1 A | Next");
    assert_eq!(shown("R", &settings), "R | A | Next");
    let reworded = Settings { system: Some("Be brief.".into()), ..settings.clone() };
    assert_eq!(shown("Q", &reworded), "Q | A | Next");
}

#[test]
fn a_block_left_out_breaks_the_prefix_within_its_message() {
    let mut conversation = conversation(Settings::new(CHECKING));
    let body = stream().thinking(&[], "s1").text(&[]).thinking(&[], "s2").text(&["A"]);
    drive(conversation.ask("1"), [body.finish("end_turn").into()]);
    assert_eq!(drive(conversation.ask("2"), [says("B")]).outlines(), ["1 | think:s1 A | 2"]);
}

#[test]
fn blank_text_that_gives_way_to_the_placeholder_breaks_the_prefix_too() {
    let shown = |model| {
        let mut conversation = conversation(advised(model, STRONG));
        let body = stream().thinking(&[], "s1").text(&[" "]).thinking(&[], "s2").advisor_call("a");
        drive(conversation.ask("1"), [body.cut().into()]);
        drive(conversation.ask("2"), [says("B")]).outlines()
    };
    assert_eq!(shown(CHECKING), ["1 | think:s1 [Advisor response] | 2"]);
    assert_eq!(shown(SONNET), ["1 | think:s1 think:s2 [Advisor response] | 2"]);
}
