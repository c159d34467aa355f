use msgtape_protocol::align::{self, changed_words};
use msgtape_protocol::canonical::{Policy, Position, Value};
use msgtape_protocol::json::{Document, splice};
use proptest::prelude::*;

fn read(json: &str) -> Value {
    Value::of(Document::parse(json).unwrap().root(), Position::Request, Policy::SAME)
}

fn told(old: &str, new: &str) -> Vec<String> {
    let changes = align::changes("", Some(&read(old)), Some(&read(new)));
    changes.iter().flat_map(|change| change.hunks()).map(|hunk| hunk.to_string()).collect()
}

fn user(blocks: &str) -> String {
    format!(r#"{{"messages":[{{"role":"user","content":[{blocks}]}}]}}"#)
}

#[test]
fn nulls_and_defaults_equal_an_absent_field() {
    let spelled = r#"{"tool_choice":{"type":"auto","disable_parallel_tool_use":false},"top_k":null,
        "temperature":1.0,"tools":[],"system":"","stream":true,"metadata":{"user_id":"a"}}"#;
    assert_eq!(read(spelled), read("{}"));
    for other in [r#"{"tool_choice":{"type":"any"}}"#, r#"{"temperature":0}"#, r#"{"x":[]}"#] {
        assert_ne!(read(other), read("{}"), "{other}");
    }
}

#[test]
fn nothing_is_overlooked_inside_tool_input_or_a_schema() {
    let call = |input| read(&user(&format!(r#"{{"type":"tool_use","input":{input}}}"#)));
    for input in [r#"{"a":null}"#, r#"{"cache_control":1}"#, r#"{"is_error":false}"#] {
        assert_ne!(call(input), call("{}"), "{input}");
    }
    let tool = |schema| read(&format!(r#"{{"tools":[{{"input_schema":{schema}}}]}}"#));
    assert_ne!(tool(r#"{"default":null}"#), tool("{}"));
}

#[test]
fn tool_results_may_come_in_any_order_and_texts_may_not() {
    let [a, b] = ["a", "b"].map(|id| format!(r#"{{"type":"tool_result","tool_use_id":"{id}"}}"#));
    assert_eq!(read(&user(&format!("{a},{b}"))).id(), read(&user(&format!("{b},{a}"))).id());
    let [a, b] = ["a", "b"].map(|text| format!(r#"{{"type":"text","text":"{text}"}}"#));
    assert_ne!(read(&user(&format!("{a},{b}"))).id(), read(&user(&format!("{b},{a}"))).id());
}

#[test]
fn a_pointer_counts_the_billing_block() {
    let system = |text| {
        let billing = r#"{"type":"text","text":"x-anthropic-billing-header: 1"}"#;
        format!(r#"{{"system":[{billing},{{"type":"text","text":"Tides.\nBe {text}.\nBye."}}]}}"#)
    };
    assert_eq!(
        told(&system("brief"), &system("kind")),
        ["the system prompt changed, at /system/1/text\n- Be brief.\n+ Be kind."]
    );
}

#[test]
fn an_inserted_tool_is_one_change_beside_an_edited_one() {
    let old = r#"{"tools":[{"name":"a","description":"x"},{"name":"c","description":"y"}]}"#;
    let new =
        r#"{"tools":[{"name":"a","description":"x"},{"name":"b"},{"name":"c","description":"z"}]}"#;
    assert_eq!(
        told(old, new),
        [
            "a tool was added, at /tools/1\n+ {\"name\":\"b\"}",
            "a tool's definition changed, at /tools/2/description\n- y\n+ z"
        ]
    );
}

#[test]
fn long_texts_are_lined_up_only_if_they_have_something_in_common() {
    let text = |word: &str| String::from_iter((0..200).map(|nth| format!("{word} {nth} ")));
    let (old, edited) =
        (text("tide"), text("tide").replace("tide 17 ", "wind 17 ").replace(" 170 ", " 9 "));
    assert_eq!(changed_words(&old, &edited).len(), 2);
    assert_eq!(changed_words(&old, &text("wind")).len(), 1);
}

proptest! {
    #[test]
    fn the_changed_words_turn_the_old_text_into_the_new(old in "[abé \n.]{0,30}", new in "[abé \n.]{0,30}") {
        let edits = changed_words(&old, &new).into_iter().map(|it| (it.old, new[it.new].to_owned()));
        prop_assert_eq!(splice(&old, edits.collect()), new);
    }
}
