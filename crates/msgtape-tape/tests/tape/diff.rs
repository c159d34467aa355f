//! What counts as a difference, and how it is shown.

use msgtape_protocol::json::Document;
use msgtape_protocol::{ApiError, Reply, StreamWriter};
use msgtape_tape::diff::{self, Numbering};
use msgtape_tape::{Exchange, Response};
use proptest::prelude::*;

use crate::support::*;

fn finish(writer: StreamWriter, stop_reason: &str) -> String {
    let delta = msgtape_protocol::json::Object::default().with("stop_reason", stop_reason);
    writer.message_delta(delta, StreamWriter::usage(25, 9)).message_stop()
}

fn places(
    old: impl IntoIterator<Item = Exchange>,
    new: impl IntoIterator<Item = Exchange>,
) -> Vec<String> {
    diff::tapes(&tape(old), &tape(new)).into_iter().map(|difference| difference.place).collect()
}

fn between(old: &str, new: &str) -> Vec<String> {
    places([exchange(1, REQUEST, old)], [exchange(1, REQUEST, new)])
}

#[test]
fn ids_signatures_padding_pings_and_splits_do_not_count() {
    let old =
        writer().thinking(&["Hm", "m"], "b2xk").tool_use("toolu_A", "f", &[r#"{"a":1.0,"b":"é"}"#]);
    let new = writer().padded().ping().thinking(&["Hmm"], "bmV3").tool_use(
        "call_7",
        "f",
        &[r#"{"b": "\u00e9","#, r#""a":1}"#],
    );
    let new = finish(new, "tool_use").replace("msg_01", "msg_02");
    assert_eq!(between(&finish(old, "tool_use"), &new), [""; 0]);
}

#[test]
fn each_change_is_placed() {
    let text = |text| writer().text(&[text]);
    let old = finish(text("a"), "end_turn");
    assert_eq!(between(&old, &finish(text("b"), "end_turn")), ["exchange 1, block 0 (text)"]);
    assert_eq!(between(&old, &finish(text("a"), "max_tokens")), ["exchange 1, response"]);
    assert_eq!(
        between(&old, old.split("event: message_stop").next().unwrap()),
        ["exchange 1, response"]
    );
    assert_eq!(between(&old, &old.replace(":9}", ":8}")), ["exchange 1, usage"]);
    let with_thinking = finish(writer().thinking(&["Hm"], "c2ln").text(&["a"]), "end_turn");
    assert_eq!(between(&old, &with_thinking), ["exchange 1, added block 0 (thinking)"]);
    assert_eq!(
        between(&with_thinking, &with_thinking.replace("c2ln", "")),
        ["exchange 1, block 0 (thinking)"]
    );
    let failed = |kind| text("a").error(&ApiError::new(kind, "No"));
    assert_eq!(
        between(&failed("api_error"), &failed("overloaded_error")),
        ["exchange 1, response"]
    );
}

#[test]
fn an_id_in_tool_input_is_content() {
    let call = |input| finish(writer().tool_use("toolu_1", "f", &[input]), "tool_use");
    assert_eq!(
        between(&call(r#"{"id":"1"}"#), &call(r#"{"id":"2"}"#)),
        ["exchange 1, block 0 (tool_use)"]
    );
}

#[test]
fn requests_are_blind_to_ids_but_not_to_what_refers_to_what() {
    let request = |ids: [&str; 3]| {
        let body = format!(
            r#"{{"messages":[{{"id":"{}"}},{{"id":"{}"}},{{"tool_use_id":"{}"}}]}}"#,
            ids[0], ids[1], ids[2]
        );
        [exchange(1, &body, "")]
    };
    assert_eq!(places(request(["a", "b", "a"]), request(["x", "y", "x"])), [""; 0]);
    assert_eq!(places(request(["a", "b", "a"]), request(["a", "b", "b"])), ["exchange 1, request"]);
}

#[test]
fn an_added_exchange_leaves_the_others_equal() {
    let retry = Exchange { response: Some(Response::json(529, "{}")), ..exchange(1, REQUEST, "") };
    let found =
        places([exchange(1, REQUEST, &stream("a"))], [retry, exchange(2, REQUEST, &stream("a"))]);
    assert_eq!(found, ["added exchange 1, request", "added exchange 1, response"]);
}

#[test]
fn numbering_goes_by_first_appearance() {
    let json = r#"[0, {"id":"toolu_B","signature":"eA==","x":[{"id":"toolu_A"},{"tool_use_id":"toolu_B"}],"error":{"message":"no toolu_01C"}}]"#;
    let document = Document::parse(json).unwrap();
    assert_eq!(
        Numbering::default().json(document.root().pointer("/1").unwrap()),
        r#"{"id":"toolu_1","signature":"signature_1","x":[{"id":"toolu_2"},{"tool_use_id":"toolu_1"}],"error":{"message":"no toolu_3"}}"#
    );
}

/// Each request repeats the ones before it, and moves its cache breakpoint.
fn conversation(system: &str, first: &str, id: &str) -> Vec<Exchange> {
    let (mut history, mut newest) = (String::new(), format!(r#""type":"text","text":"{first}""#));
    let turn = |turn: usize| {
        let marked = format!(r#"{{"role":"user","content":[{{{newest},"cache_control":{{}}}}]}}"#);
        let body = format!(r#"{{"system":"{system}","messages":[{history}{marked}]}}"#);
        let call = format!(r#"{{"type":"tool_use","id":"{id}{turn}","name":"f","input":{{}}}}"#);
        history += &format!(
            r#"{{"role":"user","content":[{{{newest}}}]}},{{"role":"assistant","content":[{call}]}},"#
        );
        newest = format!(r#""type":"tool_result","tool_use_id":"{id}{turn}""#);
        exchange(
            turn,
            &body,
            &finish(writer().tool_use(&format!("{id}{turn}"), "f", &["{}"]), "tool_use"),
        )
    };
    (1..=9).map(turn).collect()
}

#[test]
fn a_change_that_every_request_has_is_shown_once() {
    let (old, new) = (conversation("Be brief.", "Hi", "a"), conversation("Be kind.", "Hello", "b"));
    let found = diff::tapes(&tape(old), &tape(new));
    let expected = "exchange 1, request (repeated later)
the system prompt changed, at /system
- Be brief.
+ Be kind.
a message changed, at /messages/0/content/0/text
- Hi
+ Hello
";
    assert_eq!(found.iter().map(ToString::to_string).collect::<Vec<_>>(), [expected]);
}

#[test]
fn a_change_to_one_request_s_history_is_found() {
    let (old, mut new) = (conversation("s", "Hi", "a"), conversation("s", "Hi", "b"));
    new[6] = conversation("s", "Hello", "b").remove(6);
    assert_eq!(places(old, new), ["exchange 7, request"]);
}

#[test]
fn a_difference_in_a_secret_is_found_and_not_shown() {
    let with = |key: char| {
        conversation(&format!("sk-ant-api03-{}", format!("{key}7Qx").repeat(20)), "Hi", "a")
    };
    let [found] = diff::tapes(&tape(with('A')), &tape(with('B'))).try_into().unwrap();
    assert_says(&found, "- (a secret)\n+ (another secret)");
    assert!(!found.to_string().contains("7Qx"));
}

#[test]
fn a_history_has_only_what_a_request_changed() {
    let mut exchanges = conversation("s", "Hi", "a");
    exchanges[4].response = Some(Response::stream(finish(
        writer().thinking(&["Hm"], "c2ln").tool_use("a5", "f", &["{}"]),
        "tool_use",
    )));
    exchanges.insert(2, exchange(20, &REQUEST.replace("Hi", "Title?"), &stream("A title")));
    let tape = tape(exchanges);
    let steps = diff::History::of(&tape).map(|step| {
        step.map(|it| (it.after, Vec::from_iter(it.changes.iter().map(|it| it.pointer.clone()))))
    });
    let mut expected = Vec::from_iter((0..9).map(|after| (after > 0).then_some((after, vec![]))));
    expected[5] = Some((5, vec!["/messages/9/content/0".to_owned()]));
    expected.insert(2, None);
    assert_eq!(steps.collect::<Vec<_>>(), expected);
}

proptest! {
    #![proptest_config(testkit::generate::config(48))]

    #[test]
    fn a_stream_equals_its_message_however_it_is_split(testkit::generate::Stream { body, .. } in testkit::generate::stream(), chars in 1..9usize) {
        let message = Reply::from_stream(body.as_bytes()).message;
        prop_assert_eq!(between(&body, &StreamWriter::default().stream_of(&message, chars)), [""; 0]);
        let whole = Exchange { response: Some(Response::json(200, message.to_json())), ..exchange(1, REQUEST, "") };
        prop_assert_eq!(places([exchange(1, REQUEST, &body)], [whole]), [""; 0]);
    }
}
