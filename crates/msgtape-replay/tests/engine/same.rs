//! Which requests are equal, and which mean the same.

use msgtape_protocol::Request;
use msgtape_replay::{Match, Options, Replay, Surroundings};
use msgtape_tape::Tape;
use serde_json::{Value, json};

use crate::support::{Rig, asking, followed, matching, request, saying, tape, with, with_var};

#[derive(Debug, PartialEq)]
enum Found {
    Exact,
    Same,
    Nothing,
}
use Found::{Exact, Nothing, Same};

fn find_in(tape: &Tape, sent: &Request) -> Found {
    let is_served = |mode| Rig::with(tape.clone(), matching(mode)).send(sent).status == 200;
    match (is_served(Match::Exact), is_served(Match::Content)) {
        (true, true) => Exact,
        (false, true) => Same,
        (false, false) => Nothing,
        (true, false) => panic!("`content` must serve whatever `exact` does"),
    }
}

fn find(recorded: impl ToString, sent: impl ToString) -> Found {
    find_in(&tape([(recorded, saying("Low"))]), &request(sent))
}

/// Compares two bodies on a path that the rules do not judge.
fn find_any(recorded: impl ToString, sent: impl ToString, ignore: &[&str]) -> Found {
    let mut tape = tape([(recorded, saying("Low"))]);
    tape.exchanges[0].request.path = "/v1/other".into();
    tape.manifest.ignore = ignore.iter().map(|pointer| pointer.to_string()).collect();
    find_in(&tape, &Request { path: "/v1/other".into(), ..request(sent) })
}

fn tool(name: &str) -> Value {
    json!({"name": name, "input_schema": {"type": "object"}})
}

fn calling(input: Value) -> Value {
    let call = json!([{"type": "tool_use", "id": "toolu_1", "name": "t", "input": input}]);
    followed(&asking("Hi"), call, json!([{"type": "tool_result", "tool_use_id": "toolu_1"}]))
}

#[test]
fn layout_key_order_and_escapes_are_exact() {
    let recorded =
        "{\r\n  \"a\": [1, {\"x\": \"é/\\n🌊\", \"y\": null}],\r\n  \"b\": true\r\n}\r\n";
    for sent in [
        recorded,
        r#"{"a":[1,{"x":"é/\n🌊","y":null}],"b":true}"#,
        r#"{"b": true, "\u0061": [1, {"y": null, "x": "\u00E9\/\u000a\ud83c\udf0a"}]}"#,
    ] {
        assert_eq!(find_any(recorded, sent, &[]), Exact, "{sent}");
    }
}

#[test]
fn other_values_never_match() {
    for (recorded, sent) in [
        (r#"{"a":[1,2]}"#, r#"{"a":[2,1]}"#),
        (r#"{"a":[1,2]}"#, r#"{"a":[12]}"#),
        (r#"{"a":["[","b"]}"#, r#"{"a":["[b"]}"#),
        (r#"{"a":1}"#, r#"{"a":"1"}"#),
        (r#"{"a":"x y"}"#, r#"{"a":"xy"}"#),
        (r#"{"a":"\\u0041"}"#, r#"{"a":"\u0041"}"#),
        (r#"{"a":9007199254740993}"#, r#"{"a":9007199254740992}"#),
        ("not json", "not  json"),
    ] {
        assert_eq!(find_any(recorded, sent, &[]), Nothing, "{sent}");
    }
}

#[test]
fn a_respelled_number_is_not_exact_since_the_api_may_refuse_it() {
    assert_eq!(find_any(r#"{"a":1.0,"b":0.00001}"#, r#"{"a":1,"b":1e-05}"#, &[]), Same);
}

#[test]
fn text_form_and_bookkeeping_are_the_same_where_the_protocol_has_them() {
    let mark = json!({"type": "ephemeral"});
    let marked = |text: &str| json!({"type": "text", "text": text, "cache_control": mark});
    let billing = json!({"type": "text", "text": "x-anthropic-billing-header: cc_version=2"});
    let mut recorded = with(with(calling(json!({})), "system", "Be brief."), "tools", [tool("t")]);
    recorded["messages"][2]["content"][0]["content"] = json!("1 m");
    let mut sent = with(recorded.clone(), "system", [billing, marked("Be brief.")]);
    sent["metadata"] = json!({"user_id": "someone"});
    sent["tools"][0]["cache_control"] = mark.clone();
    sent["messages"][0]["content"] = json!([marked("Hi")]);
    sent["messages"][2]["content"][0]["content"] = json!([{"type": "text", "text": "1 m"}]);
    assert_eq!((find(&recorded, &sent), find(&sent, &recorded)), (Same, Same));
}

#[test]
fn a_null_or_a_default_that_is_spelled_out_is_the_same() {
    let recorded = with(asking("Hi"), "tools", [tool("t")]);
    let found = |key, value| find(&recorded, with(recorded.clone(), key, value));
    assert_eq!(found("tool_choice", json!({"type": "auto"})), Same);
    assert_eq!(found("metadata", Value::Null), Same);
    assert_eq!(found("tool_choice", json!({"type": "any"})), Nothing);
    assert_eq!(find(calling(json!({"unit": null})), calling(json!({}))), Nothing);
}

#[test]
fn the_order_of_tool_results_is_the_same_but_not_which_call_got_which() {
    let call = |id| json!({"type": "tool_use", "id": id, "name": "t", "input": {}});
    let answering = |results: [(&str, &str); 2]| {
        let result =
            |(id, text)| json!({"type": "tool_result", "tool_use_id": id, "content": text});
        followed(&asking("Hi"), [call("toolu_1"), call("toolu_2")], results.map(result))
    };
    let recorded = answering([("toolu_1", "rain"), ("toolu_2", "sun")]);
    assert_eq!(find(&recorded, answering([("toolu_2", "sun"), ("toolu_1", "rain")])), Same);
    assert_eq!(find(&recorded, answering([("toolu_2", "rain"), ("toolu_1", "sun")])), Nothing);
}

#[test]
fn the_same_names_elsewhere_are_data() {
    let schema = |properties: Value| {
        let tool =
            json!({"name": "t", "input_schema": {"type": "object", "properties": properties}});
        with(asking("Hi"), "tools", [tool])
    };
    for key in ["metadata", "cache_control"] {
        assert_eq!(find(calling(json!({key: 1})), calling(json!({key: 2}))), Nothing);
        assert_eq!(find(schema(json!({key: {}})), schema(json!({}))), Nothing);
    }
    let blocks = json!([{"type": "text", "text": "a"}]);
    assert_eq!(
        find(calling(json!({"content": "a"})), calling(json!({"content": blocks}))),
        Nothing
    );
    let billing = |version| asking(&format!("x-anthropic-billing-header: {version}"));
    assert_eq!(find(billing(1), billing(2)), Nothing);
}

#[test]
fn pointers_ignore_a_field_an_item_or_each_of_them() {
    for (pointer, recorded, sent, expected) in [
        ("/temperature", json!({"temperature": 0.5}), json!({}), Same),
        ("/temperature", json!({"top_p": 0.5}), json!({}), Nothing),
        ("/a~1b/1", json!({"a/b": [1, 2, 3]}), json!({"a/b": [1, 9, 3]}), Same),
        ("/a~1b/1", json!({"a/b": [1, 2, 3]}), json!({"a/b": [1, 2, 9]}), Nothing),
        (
            "/tools/*/d",
            json!({"tools": [{"d": 1}, {"d": 2}]}),
            json!({"tools": [{}, {"d": 3}]}),
            Same,
        ),
        ("/messages/0/content/0/text", asking("a"), asking("b"), Same),
    ] {
        assert_eq!(find_any(recorded, &sent, &[pointer]), expected, "{pointer} {sent}");
    }
}

#[test]
fn each_tape_keeps_its_own_rules() {
    let limited = |tokens: u32| with(asking("Hi"), "max_tokens", tokens);
    let mut lenient = tape([(limited(1), saying("Lenient"))]);
    lenient.manifest.ignore = vec!["/max_tokens".into()];
    let tapes = vec![tape([(limited(2), saying("Strict"))]), lenient];
    let mut rig = Rig::at(crate::support::REPLAYED_AT, tapes, Options::default());
    assert_eq!(rig.ask(limited(3)).unwrap(), "Lenient");
    assert!(rig.ask(limited(3)).is_err());
}

#[test]
fn a_bad_rule_names_its_tape() {
    let broken = with_var(Tape { path: "tapes/tide".into(), ..Tape::default() }, "DATE", "(");
    let error =
        Replay::new(vec![broken], Options::default(), &Surroundings::default()).unwrap_err();
    assert!(
        error.to_string().starts_with("tapes/tide: the var \"DATE\" cannot be used"),
        "{error}"
    );
}
