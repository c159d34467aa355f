//! Which requests are equal, which are equivalent, and how a difference is shown.

use msgtape_tape::matching::{Matcher, Nearest, Rules, Sent};
use msgtape_tape::{Exchange, Request, Response, Tape, Var};
use serde_json::{Value, json};

#[derive(Debug, PartialEq)]
enum Found {
    Exact,
    Equivalent,
    Nothing,
}
use Found::{Equivalent, Exact, Nothing};

fn tape(requests: impl IntoIterator<Item = impl ToString>) -> Tape {
    let exchange = |(request, number)| Exchange {
        number,
        request: Request::messages(request),
        response: Some(Response::default()),
    };
    let requests = requests.into_iter().map(|request| request.to_string());
    Tape { exchanges: requests.zip(1..).map(exchange).collect(), ..Tape::default() }
}

fn find_under(rules: &Rules, recorded: impl ToString, sent: impl ToString) -> Found {
    let matcher = Matcher::new(vec![tape([recorded])], rules, |_| None).unwrap();
    let sent = sent.to_string();
    let query = matcher.query(Sent::messages(sent.as_bytes()));
    match (query.exact().count(), query.equivalent().count()) {
        (0, 0) => Nothing,
        (0, _) => Equivalent,
        _ => Exact,
    }
}

fn find(recorded: impl ToString, sent: impl ToString) -> Found {
    find_under(&Rules::default(), recorded, sent)
}

fn nearest(recorded: impl IntoIterator<Item = Value>, sent: Value) -> Nearest {
    let matcher = Matcher::new(vec![tape(recorded)], &Rules::default(), |_| None).unwrap();
    matcher.query(Sent::messages(sent.to_string().as_bytes())).nearest(|_| false).unwrap()
}

fn saying(content: impl Into<Value>) -> Value {
    json!({"messages": [{"role": "user", "content": content.into()}]})
}

fn var(name: &str, pattern: &str) -> Var {
    Var { name: name.into(), pattern: pattern.into() }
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
        assert_eq!(find(recorded, sent), Exact, "{sent}");
    }
}

#[test]
fn other_values_never_match() {
    for (recorded, sent) in [
        (r#"{"a":[1,2]}"#, r#"{"a":[2,1]}"#),
        (r#"{"a":[1,2]}"#, r#"{"a":[12]}"#),
        (r#"{"a":["[","b"]}"#, r#"{"a":["[b"]}"#),
        (r#"{"a":1}"#, r#"{"a":"1"}"#),
        (r#"{"a":null}"#, "{}"),
        (r#"{"a":"x y"}"#, r#"{"a":"xy"}"#),
        (r#"{"a":"\\u0041"}"#, r#"{"a":"\u0041"}"#),
        (r#"{"a":9007199254740993}"#, r#"{"a":9007199254740992}"#),
        ("not json", "not  json"),
    ] {
        assert_eq!(find(recorded, sent), Nothing, "{sent}");
    }
}

#[test]
fn a_respelled_number_is_only_equivalent_since_the_api_may_refuse_it() {
    assert_eq!(find(r#"{"a":1.0,"b":0.00001}"#, r#"{"a":1,"b":1e-05}"#), Equivalent);
}

#[test]
fn equal_requests_are_one_queue_however_they_were_stored() {
    let matcher = Matcher::new(
        vec![tape([r#"{"a":1,"b":2}"#, "{}", r#"{"b":2,"a":1}"#])],
        &Rules::default(),
        |_| None,
    );
    let matcher = matcher.unwrap();
    assert_eq!(
        matcher.query(Sent::messages(br#"{"b":2,"a":1}"#)).exact().collect::<Vec<_>>(),
        [0, 2]
    );
}

#[test]
fn text_form_and_bookkeeping_are_equivalent_at_their_protocol_positions() {
    let mark = json!({"type": "ephemeral"});
    let recorded = json!({
        "system": "Be brief.",
        "tools": [{"name": "t"}],
        "messages": [
            {"role": "user", "content": "Hi"},
            {"role": "user", "content": [{"type": "tool_result", "content": "1 m"}]},
        ],
    });
    let sent = json!({
        "metadata": {"user_id": "someone"},
        "cache_control": mark,
        "system": [
            {"type": "text", "text": "x-anthropic-billing-header: cc_version=2"},
            {"type": "text", "text": "Be brief.", "cache_control": mark},
        ],
        "tools": [{"name": "t", "cache_control": mark}],
        "messages": [
            {"role": "user", "content": [{"type": "text", "text": "Hi", "cache_control": mark}]},
            {"role": "user", "content": [{"type": "tool_result", "cache_control": mark,
                "content": [{"type": "text", "text": "1 m", "cache_control": mark}]}]},
        ],
    });
    assert_eq!(find(&recorded, &sent), Equivalent);
    assert_eq!(find(&sent, &recorded), Equivalent);
    let only_billing = json!({"a": 1, "system": [sent["system"][0]], "z": 1});
    assert_eq!(find(json!({"a": 1, "z": 1}), only_billing), Equivalent);
}

#[test]
fn the_same_names_elsewhere_are_data() {
    let call = |input: Value| saying(json!([{"type": "tool_use", "input": input}]));
    let schema =
        |properties: Value| json!({"tools": [{"input_schema": {"properties": properties}}]});
    for key in ["metadata", "cache_control"] {
        assert_eq!(find(call(json!({key: 1})), call(json!({key: 2}))), Nothing);
        assert_eq!(find(schema(json!({key: {}})), schema(json!({}))), Nothing);
    }
    let blocks = json!([{"type": "text", "text": "a"}]);
    assert_eq!(find(call(json!({"content": "a"})), call(json!({"content": blocks}))), Nothing);
    let billing = |version| {
        saying(json!([{"type": "text", "text": format!("x-anthropic-billing-header: {version}")}]))
    };
    assert_eq!(find(billing(1), billing(2)), Nothing);
}

#[test]
fn pointers_ignore_a_field_an_item_or_each_of_them() {
    for (pointer, recorded, sent, expected) in [
        ("/temperature", json!({"temperature": 1}), json!({}), Equivalent),
        ("/temperature", json!({"top_p": 1}), json!({}), Nothing),
        ("/a~1b/1", json!({"a/b": [1, 2, 3]}), json!({"a/b": [1, 9, 3]}), Equivalent),
        ("/a~1b/1", json!({"a/b": [1, 2, 3]}), json!({"a/b": [1, 2, 9]}), Nothing),
        (
            "/tools/*/d",
            json!({"tools": [{"d": 1}, {"d": 2}]}),
            json!({"tools": [{}, {"d": 3}]}),
            Equivalent,
        ),
        ("/messages/0/content/0/text", saying("a"), saying("b"), Equivalent),
    ] {
        let rules = Rules { ignore: vec![pointer.into()], ..Rules::default() };
        assert_eq!(find_under(&rules, recorded, &sent), expected, "{pointer} {sent}");
    }
}

#[test]
fn a_var_matches_as_its_name() {
    let vars = vec![var("DATE", r"\d{4}-\d\d-\d\d"), var("COUNT", r"\d*")];
    let rules = Rules { vars, ..Rules::default() };
    let recorded = saying("On 2026-01-02, 3 tides");
    assert_eq!(find_under(&rules, &recorded, saying("On 2027-11-12, 40 tides")), Equivalent);
    assert_eq!(find_under(&rules, &recorded, saying("On 7, 3 tides")), Nothing);
    assert_eq!(find_under(&rules, saying("On {{DATE}}"), saying("On 2027-11-12")), Equivalent);
}

#[test]
fn each_tape_keeps_its_own_rules() {
    let mut lenient = tape([json!({"seed": 1})]);
    lenient.manifest.ignore = vec!["/seed".into()];
    let matcher =
        Matcher::new(vec![tape([json!({"seed": 2})]), lenient], &Rules::default(), |_| None)
            .unwrap();
    assert_eq!(
        matcher.query(Sent::messages(br#"{"seed":3}"#)).equivalent().collect::<Vec<_>>(),
        [1]
    );
}

#[test]
fn a_bad_rule_names_its_tape() {
    let mut broken = Tape { path: "tapes/tide".into(), ..Tape::default() };
    broken.manifest.vars = vec![var("DATE", "(")];
    let error = Matcher::new(vec![broken], &Rules::default(), |_| None).unwrap_err().to_string();
    assert!(error.starts_with("tapes/tide: the var \"DATE\" cannot be used"), "{error}");
}

#[test]
fn secrets_are_redacted_on_both_sides_before_comparing() {
    let with_key = |tail: &str| saying(format!("Use sk-ant-api03-{}", tail.repeat(20)));
    assert_eq!(find(saying("Use REDACTED"), with_key("aB3")), Exact);
    assert_eq!(find(with_key("Zq7"), with_key("aB3")), Exact);
    assert!(!nearest([with_key("Zq7")], saying("Other")).diff.contains("Zq7"));
}

#[test]
fn the_nearest_of_many_is_the_one_with_the_least_changed() {
    let recorded = (0..2000).map(|nth| saying(format!("What is the tide in port {nth} today?")));
    let found = nearest(recorded, saying("What is the tide in port 1234 to-day?"));
    assert_eq!(found.slot, 1234);
}

#[test]
fn a_long_change_does_not_make_an_earlier_turn_nearer() {
    let turns = |result: &str| json!({"messages": [{"content": "Hi"}, {"content": "Call"}, {"content": result}]});
    let recorded = [json!({"messages": [{"content": "Hi"}]}), turns(&"long ".repeat(999))];
    assert_eq!(nearest(recorded, turns("short")).slot, 1);
}

#[test]
fn a_diff_shows_only_what_counts() {
    let prompt = |day: &str| format!("You are a pilot.\nToday is {day}.\nBe brief.");
    let long = |word: &str| format!("{}{word}{}", "潮".repeat(500), "b".repeat(500));
    let recorded = json!({"system": prompt("Monday"), "top_k": 5, "tools": [{"name": "b"}, {"name": "c"}], "x": long("old")});
    let sent = json!({"system": prompt("Friday"), "metadata": {}, "tools": [{"name": "a"}, {"name": "b"}, {"name": "c"}], "x": long("new")});
    let around = |word| format!("...{}{word}{}...", "潮".repeat(22), "b".repeat(131));
    let expected = [
        "@ /system/0/text",
        r"- Today is Monday.\n",
        r"+ Today is Friday.\n",
        "@ /tools/0",
        r#"+ {"name":"a"}"#,
        "@ /top_k",
        "- 5",
        "@ /x",
        &format!("- {}", around("old")),
        &format!("+ {}", around("new")),
    ];
    assert_eq!(nearest([recorded], sent).diff.lines().collect::<Vec<_>>(), expected);
}
