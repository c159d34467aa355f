use msgtape_protocol::json::Document;
use msgtape_protocol::outline::{Messages, Outliner, Part};
use proptest::prelude::*;

const BODY: &str =
    r#"{"max_tokens":10, "messages": [{"a":"x\"]"}, {"b":[1,2]},7] ,"stream":true,"t":1.5}"#;

#[test]
fn a_number_is_not_taken_for_the_start_of_a_longer_one() {
    let mut outliner = Outliner::default();
    outliner.outline(br#"{"max_tokens":10,"messages":[1]}"#).unwrap();
    let longer = r#"{"max_tokens":100,"messages":[1.5]}"#;
    assert_eq!(outliner.outline(longer.as_bytes()).unwrap().to_json(), longer);
}

#[test]
fn a_long_list_is_dropped_without_recursion() {
    let list: Messages = std::iter::repeat_n(Part::new("1"), 200_000).collect();
    assert_eq!(list.len(), 200_000);
}

proptest! {
    #[test]
    fn what_was_seen_before_never_changes_how_a_body_is_read(
        at in 0..BODY.len(), cut in 0..3usize, insert in r#"[\[\]{}",:0-9e \\]{0,2}"#,
    ) {
        let edited = [&BODY[..at], &insert, &BODY[(at + cut).min(BODY.len())..]].concat();
        let mut outliner = Outliner::default();
        outliner.outline(BODY.as_bytes()).unwrap();
        let document = Document::parse(&edited).ok();
        let expected = document.as_ref().map(Document::root);
        let expected = expected.filter(|root| root.get("messages").is_some_and(|it| it.raw().starts_with('[')));
        let json = outliner.outline(edited.as_bytes()).map(|outline| outline.to_json());
        prop_assert_eq!(json.is_some(), expected.is_some(), "{}", edited);
        if let Some((json, expected)) = json.zip(expected) {
            prop_assert!(Document::parse(&json).unwrap().root().same_value(expected));
        }
    }
}
