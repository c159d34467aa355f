use msgtape_protocol::json::{Document, Object, compact, pretty, quote, splice};
use proptest::prelude::*;
use serde_json::Value;

fn value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<String>().prop_map(Value::from),
        testkit::generate::text().prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 32, 5, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..5).prop_map(Value::from),
            prop::collection::vec((testkit::generate::text(), inner), 0..5)
                .prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(testkit::generate::config(256))]

    #[test]
    fn layouts_and_strings_agree_with_serde_json(value in value()) {
        let (flat, indented) = (value.to_string(), format!("{value:#}"));
        let (from_flat, from_indented) = (Document::parse(&flat).unwrap(), Document::parse(&indented).unwrap());
        prop_assert_eq!(&pretty(from_flat.root()), &indented);
        prop_assert_eq!(&compact(from_indented.root()), &flat);
        prop_assert!(from_flat.root().same_value(from_indented.root()));
        for node in from_indented.root().walk() {
            let expected: Value = serde_json::from_str(node.raw()).unwrap();
            prop_assert_eq!(node.as_str(), expected.as_str().map(Into::into));
            prop_assert_eq!(node.as_u64(), expected.as_u64());
            if let Some(text) = expected.as_str() {
                prop_assert_eq!(quote(text), node.raw());
            }
        }
    }
}

fn same(a: &str, b: &str) -> bool {
    Document::parse(a).unwrap().root().same_value(Document::parse(b).unwrap().root())
}

#[test]
fn equality_ignores_spelling_and_nothing_else() {
    assert!(same(r#"{"a":1.0,"b":"\u00e9\ud83c\udf0a"}"#, r#"{ "b": "é🌊", "a": 1 }"#));
    assert!(!same("9007199254740993", "9007199254740992"));
    assert!(!same("[1,2]", "[2,1]"));
    assert!(!same("[1]", "[1,1]"));
    assert!(!same(r#"{"a":null}"#, "{}"));
    assert!(!same(r#""1""#, "1"));
}

#[test]
fn an_error_gives_its_place_and_cause() {
    let error = Document::parse("{\n  \"a\": 1,\n}").unwrap_err();
    assert_eq!((error.offset, error.line, error.column), (12, 3, 1));
    assert_eq!(
        Document::from_bytes(b"\"a\xff\"").unwrap_err().to_string(),
        "invalid UTF-8 at line 1 column 3"
    );
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    assert!(Document::parse(&nested(128)).is_ok());
    assert_eq!(Document::parse(&nested(129)).unwrap_err().offset, 128);
}

#[test]
fn a_value_is_found_by_pointer_and_replaced_in_place() {
    let text = r#"{ "a/b": [1.50, {"k": "old"}], "z": "\ud83c" }"#;
    let document = Document::parse(text).unwrap();
    let old = document.root().pointer("/a~1b/1/k").unwrap();
    assert_eq!(splice(text, vec![(old.span(), quote("new"))]), text.replace("old", "new"));
    assert!(document.root().get("z").unwrap().has_unpaired_surrogate());
    assert!(document.root().pointer("/a~1b/2").is_none());
}

#[test]
fn an_object_serialises_as_it_displays() {
    let text = r#"{"z":1.50,"a":"x\n","n":{"k":[1e3]}}"#;
    let object = Object::from(Document::parse(text).unwrap().root());
    assert_eq!(object.to_string(), text);
    assert_eq!(serde_json::to_string(&object).unwrap(), text);
}

proptest! {
    #![proptest_config(testkit::generate::config(4096))]

    #[test]
    fn exactly_what_serde_json_accepts_is_accepted(
        text in r#"(\[|\]|\{|\}|,|:|"k":|"[a潮 !#]{0,70}[\x1f\t]?"|"\\[nxu"]?(0aF9|0g00)?"|"|-|0|12|\.|[eE]\+?|true|null|fals| |\n|\x0c){0,7}"#,
    ) {
        for text in [format!("[{text}]"), format!("{{{text}}}"), text] {
            let expected = serde_json::from_str::<serde::de::IgnoredAny>(&text).is_ok();
            prop_assert_eq!(Document::parse(&text).is_ok(), expected, "{}", text);
        }
    }
}
