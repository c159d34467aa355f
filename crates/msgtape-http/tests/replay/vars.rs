//! Text that varies between runs.

use msgtape_http::replay::Options;
use msgtape_protocol::StreamWriter;
use msgtape_tape::{Response, Tape, Var};
use serde_json::{Value, json};

use crate::support::{MODEL, Rig, asking, followed, saying, tape};

fn question(folder: &str) -> Value {
    asking(&format!("List {folder} please"))
}

fn conversation() -> Tape {
    let call = StreamWriter::new(MODEL)
        .thinking(&["Look in /tmp/run-1"], "c2lnbmVk")
        .text(&["Opening /tm", "p/run-1/notes, not /tmp/run-12."])
        .tool_use("toolu_1", "list", &[r#"{"path":"/tmp/r"#, r#"un-1"}"#]);
    let call = Response::stream(call.finish("tool_use"));
    let content = serde_json::to_value(call.reply().message.content).unwrap();
    let second = followed(&question("/tmp/run-1"), content, result());
    let mut tape = tape([
        (question("/tmp/run-1"), call),
        (second, saying("/tmp/run-1 is empty")),
        (asking("Where was that?"), saying("In /tmp/run-1")),
    ]);
    tape.manifest.vars = vec![Var { name: "TMP".into(), pattern: r"(/tmp/|C:\\)run-\d+".into() }];
    tape
}

fn result() -> Value {
    json!([{"type": "tool_result", "tool_use_id": "toolu_1", "content": "nothing"}])
}

#[tokio::test]
async fn this_runs_value_goes_into_text_and_tool_input_but_not_thinking() {
    let rig = Rig::new(conversation(), Options::default());
    let content = rig.ask(&question(r"C:\run-777")).await.content();
    assert_eq!(content[0]["thinking"], "Look in /tmp/run-1");
    assert_eq!(content[1]["text"], r"Opening C:\run-777/notes, not /tmp/run-12.");
    assert_eq!(content[2]["input"], json!({"path": r"C:\run-777"}));

    let second = followed(&question(r"C:\run-777"), content, result());
    assert_eq!(rig.ask(&second).await.text(), r"C:\run-777 is empty");
    assert_eq!(rig.ask(&asking("Where was that?")).await.text(), r"In C:\run-777");
    rig.assert_passed();
}

#[tokio::test]
async fn the_recorded_value_gets_the_recorded_bytes() {
    let rig = Rig::new(conversation(), Options { repeat: true, ..Options::default() });
    let recorded = conversation().exchanges.remove(0).response.unwrap().body.bytes;
    assert_ne!(rig.ask(&question("/tmp/run-2")).await.body, recorded);
    assert_eq!(rig.ask(&question("/tmp/run-1")).await.body, recorded);
}
