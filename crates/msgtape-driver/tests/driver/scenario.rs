//! Reading and writing `scenario.toml`.

use msgtape_client::{Provider, Thinking};
use msgtape_driver::scenario::{Abort, Scenario};

const FULL: &str = r#"
about = "Every field."
expect = ["advisor_error:overloaded", "retry:advisor-strip"]
model = "local"
fallback_models = ["claude-haiku-4-5"]
max_tokens = 9000
system = "Be brief."
thinking = 8000
advisor = "claude-opus-4-8"
saved_advisor = "claude-opus-5"
advisor_max_uses = 1
surface = "background"
server_tools = ['{"type":"web_search_20250305","name":"web_search"}']
gate = { provider = "vertex" }
models = [{ id = "local", advisor_rank = 2 }]
tools = [{ name = "tide", input_schema = '{"type":"object","required":[]}', result = "Noon" }]
turns = [{ say = "One\ntwo", abort_after = 3 }, { say = "Three", abort_after = "text" }]
"#;

fn read(bytes: &[u8]) -> Result<Scenario, String> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(Scenario::FILE), bytes).unwrap();
    Scenario::read(folder.path()).map_err(|error| error.to_string())
}

#[test]
fn every_field_survives_being_written() {
    let scenario = Scenario::parse(FULL).unwrap();
    assert_eq!(
        (scenario.thinking, scenario.gate.provider),
        (Thinking::Budget(8000), Provider::Vertex)
    );
    assert_eq!(scenario.turns[0].abort_after, Some(Abort::Reports(3)));
    assert_eq!(scenario.catalog().find("local").unwrap().advisor_rank, Some(2));
    assert_eq!(
        scenario.settings().tools[0].to_string(),
        r#"{"name":"tide","input_schema":{"type":"object","required":[]}}"#
    );
    assert_eq!(Scenario::parse(&scenario.to_toml()).unwrap(), scenario);
}

#[test]
fn a_file_from_windows_reads_like_a_clean_one() {
    let clean = "model = \"m\"\n[[turns]]\nsay = \"\"\"\nMarée\nhaute\"\"\"\n";
    let saved = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let utf16 = Vec::from_iter(saved.encode_utf16().flat_map(u16::to_le_bytes));
    let expected = read(clean.as_bytes()).unwrap();
    assert_eq!(expected.turns[0].say, "Marée\nhaute");
    assert_eq!(read(saved.as_bytes()).unwrap(), expected);
    assert_eq!(read(&utf16).unwrap(), expected);
}

#[test]
fn a_mistake_is_named_with_its_file_and_line() {
    for (line, cause) in [
        ("thinking = \"lots\"", "not `lots`"),
        ("expect = [\"advisor_sucess\"]", "`advisor_sucess` names no event"),
        ("advsor = \"x\"", "unknown field `advsor`"),
        ("server_tools = ['[]']", "expected a JSON object, not an array"),
    ] {
        let error = read(format!("model = \"m\"\n{line}\nturns = []").as_bytes()).unwrap_err();
        assert!(
            ["scenario.toml", "line 2", cause].iter().all(|part| error.contains(part)),
            "{error}"
        );
    }
}
