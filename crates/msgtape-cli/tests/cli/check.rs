use std::path::{Path, PathBuf};

use msgtape_protocol::StreamWriter;
use serde_json::{Value, json};

use crate::support::{Finished, Sandbox, finish};

const ORPHAN: &str = "requests/faulty/orphan-tool-result.json";
const OVERLAP: &str = "streams/faulty/overlapping-blocks.sse";

fn cases() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases")
}

fn check_cases(args: &[&str]) -> Finished {
    finish(Sandbox::new().command(&["check"]).args(args).current_dir(cases()), "")
}

fn findings(run: &Finished) -> Vec<Value> {
    run.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn rules(run: &Finished) -> Vec<String> {
    findings(run).iter().map(|finding| finding["rule"].as_str().unwrap().into()).collect()
}

#[test]
fn every_case_gets_its_verdict_from_its_rule() {
    let found = findings(&check_cases(&["--format", "json", "requests", "streams", "tapes"]));
    let verdicts = std::fs::read_to_string(cases().join("verdicts.tsv")).unwrap();
    for line in verdicts.lines().skip(1) {
        let [path, verdict, rule, _] = line.split('\t').collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        let own: Vec<_> = found
            .iter()
            .filter(|it| Path::new(it["path"].as_str().unwrap()).starts_with(path))
            .collect();
        assert_eq!(
            Vec::from_iter(own.iter().map(|it| &it["rule"])),
            Vec::from_iter((rule != "-").then_some(rule).iter()),
            "{path}"
        );
        let severity = own.first().and_then(|finding| finding["severity"].as_str());
        let holds = matches!(
            (verdict, severity),
            ("error" | "flag", Some("error"))
                | ("warn" | "flag" | "legal", Some("warning"))
                | ("legal", None)
        );
        assert!(holds, "{path} is {verdict}, but gave {severity:?}");
    }
}

#[test]
fn diagnostics_mark_the_source_and_the_earlier_place() {
    let truncated = "streams/faulty/truncated-mid-block.sse";
    let run = check_cases(&[ORPHAN, OVERLAP, truncated, "tapes/faulty/thinking-signature-altered"]);
    assert_eq!(run.status, 1);
    insta::assert_snapshot!(run.stdout.replace("altered\\", "altered/"));
}

#[test]
fn a_warning_fails_only_under_strict_and_an_allowed_rule_never() {
    assert_eq!(check_cases(&[OVERLAP]).status, 0);
    assert_eq!(check_cases(&[OVERLAP, "--strict"]).status, 1);
    assert_eq!(check_cases(&[ORPHAN, "--allow", "tool-result-without-call"]).status, 0);
    assert_eq!(check_cases(&[ORPHAN, "--allow", "no-such-thing"]).status, 2);
}

#[test]
fn json_and_junit_reports() {
    insta::assert_snapshot!("json", check_cases(&[ORPHAN, OVERLAP, "--format", "json"]).stdout);
    let junit = check_cases(&[ORPHAN, "streams/legal/padded-json.sse", "--format", "junit"]);
    insta::assert_snapshot!("junit", junit.stdout);
}

#[test]
fn unrelated_files_are_counted_and_are_not_enough() {
    let sandbox = Sandbox::new();
    sandbox.write("project/package.json", r#"{"name":"tides"}"#);
    let nothing = sandbox.run(&["check", "project"]);
    assert!(nothing.status == 2 && nothing.stderr.contains("nothing to check"), "{nothing:?}");
    sandbox.write("project/reply.sse", StreamWriter::new("m").text(&["Hi"]).finish("end_turn"));
    assert_eq!(
        sandbox.run(&["check", "project"]).stdout,
        "Checked 1 exchange in 1 input: 0 errors, 0 warnings. Skipped 1 unrelated file.\n"
    );
}

#[test]
fn an_unreadable_input_does_not_hide_the_others() {
    let sandbox = Sandbox::new();
    sandbox.write("page.html", "<!DOCTYPE html><html><title>502</title></html>");
    sandbox.write("cut.sse", StreamWriter::new("m").cut());
    let run = sandbox.run(&["check", "page.html", "cut.sse"]);
    assert_eq!(run.status, 2);
    assert!(run.stderr.contains("HTML") && run.stdout.contains("truncated-stream"), "{run:?}");
}

#[test]
fn files_as_people_save_them_give_the_same_findings() {
    for (case, rule) in [(ORPHAN, "tool-result-without-call"), (OVERLAP, "overlapping-blocks")] {
        let clean = std::fs::read_to_string(cases().join(case)).unwrap();
        let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let variants: [Vec<u8>; 4] = [
            format!("\u{feff}{clean}").into(),
            clean.replace('\n', "\r\n").into(),
            clean.trim_end().into(),
            utf16,
        ];
        for variant in variants {
            let sandbox = Sandbox::new();
            sandbox.write("marée haute.TXT", &variant);
            assert_eq!(
                rules(&sandbox.run(&["check", "--format", "json", "marée haute.TXT"])),
                [rule]
            );
            let piped = finish(&mut sandbox.command(&["check", "--format", "json", "-"]), &variant);
            assert_eq!(rules(&piped), [rule]);
        }
    }
}

#[test]
fn lines_are_counted_from_the_top_of_a_saved_curl_output() {
    let sandbox = Sandbox::new();
    let body = StreamWriter::new("m").finish("stop");
    sandbox
        .write("out.txt", format!("HTTP/2 200\r\ncontent-type: text/event-stream\r\n\r\n{body}"));
    assert_eq!(findings(&sandbox.run(&["check", "--format", "json", "out.txt"]))[0]["line"], 8);
}

#[test]
fn a_long_line_gives_a_short_excerpt_at_the_right_column() {
    let sandbox = Sandbox::new();
    let message = format!(r#"{{"role":"user","content":"{}"}}"#, "潮".repeat(100_000));
    let before = format!(r#"{{"model":"m","max_tokens":1,"messages":[{message}],"temperature":"#);
    sandbox.write("long.json", format!(r#"{before}2,"system":"{}"}}"#, "é".repeat(100_000)));
    let shown = sandbox.run(&["check", "long.json"]).stdout;
    assert!(shown.contains(&format!("long.json:1:{}\n", before.chars().count() + 1)), "{shown}");
    assert!(shown.len() < 1000);
}

#[test]
fn deep_nesting_and_a_huge_index_are_findings() {
    let sandbox = Sandbox::new();
    sandbox.write("deep.json", format!(r#"{{"model":"m","messages":{}"#, "[".repeat(100_000)));
    let stream = StreamWriter::new("m").text(&["Hi"]).finish("end_turn");
    sandbox.write("far.sse", stream.replace("\"index\":0", &format!("\"index\":{}", u64::MAX)));
    let run = sandbox.run(&["check", "--format", "json", "deep.json", "far.sse"]);
    assert_eq!(rules(&run), ["request-not-json", "block-index-gap"], "{run:?}");
}

#[test]
fn recorded_escape_sequences_and_markup_stay_text() {
    let sandbox = Sandbox::new();
    let stream = StreamWriter::new("m").finish("\u{1b}]0;x\u{7}\u{9b}2J\u{202e}</failure>");
    sandbox.write("evil.sse", stream);
    for format in ["human", "json", "junit"] {
        let shown = sandbox.run(&["check", "evil.sse", "--strict", "--format", format]).stdout;
        assert!(
            shown.contains("u001b") && !shown.contains(['\u{1b}', '\u{7}', '\u{9b}', '\u{202e}']),
            "{shown}"
        );
        assert!(format != "junit" || shown.matches("</failure>").count() == 1);
    }
}

#[test]
fn no_part_of_a_key_is_printed_wherever_the_excerpt_or_the_message_is_cut() {
    let key = format!("sk-ant-api03-{}AA", "Zq7Xw2Lk9Vb4".repeat(8));
    let sandbox = Sandbox::new();
    for gap in (0..260).step_by(20) {
        let space = " ".repeat(gap);
        let request = json!({
            "model": "m", "max_tokens": 1, "system": format!("{key}{space}"), "temperature": 2,
            "tools": [{"name": format!("{space} {key}"), "input_schema": {"type": "object"}}],
            "messages": [{"role": "user", "content": "Hi", format!("{space}{key}"): 1}],
        });
        sandbox.write(&format!("requests/{gap}.json"), request.to_string());
    }
    for format in ["human", "json", "junit"] {
        let shown = sandbox.run(&["check", "requests", "--format", format]).stdout;
        assert!(shown.contains("REDACTED") && !shown.contains("Zq7X"), "{shown}");
    }
}

#[test]
fn a_fault_in_a_tape_is_shown_once_in_the_file_that_holds_it() {
    let mut messages = vec![json!({"role": "user", "content": "When is high tide? ".repeat(400)})];
    let mut entries = Vec::new();
    for text in ["One", "", "Three", "Four"] {
        messages.push(json!({"role": "assistant", "content": "Soon"}));
        messages.push(json!({"role": "user", "content": [{"type": "text", "text": text}]}));
        let body = json!({"model": "m", "max_tokens": 1, "messages": messages}).to_string();
        entries.push(json!({
            "request": {"method": "POST", "url": "https://api.anthropic.com/v1/messages", "headers": [], "postData": {"text": body}},
            "response": {"status": 529, "headers": [], "content": {"text": r#"{"type":"error","error":{"type":"overloaded_error","message":"No"}}"#}},
        }));
    }
    let sandbox = Sandbox::new();
    sandbox.write("talk.har", json!({"log": {"entries": entries}}).to_string());
    let imported = sandbox.run(&["import", "talk.har", "--out", "tapes"]);
    assert_eq!(imported.status, 0, "{imported:?}");
    let run = sandbox.run(&["check", "tapes", "--format", "json"]);
    assert_eq!(rules(&run), ["empty-text-block"]);
    let found = &findings(&run)[0];
    assert!(found["path"].as_str().unwrap().ends_with("002.request.txt"), "{found}");
    assert!(sandbox.run(&["check", "tapes"]).stdout.contains(r#""""#));
}
