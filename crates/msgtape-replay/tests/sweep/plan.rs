//! Which faults are tried, and what the report makes of their trials.

use msgtape_protocol::Script;
use msgtape_replay::sweep::{Exit, Settings, Standing, last_lines};

use crate::agent::{plan, script, sweep, tape};
use crate::outcomes::{retry, swallow_text};

fn faults(only: &[&str], all: bool) -> Vec<String> {
    let only = only.iter().map(|it| it.to_string()).collect();
    let sweep = plan(tape(), Settings { only, all, ..Settings::default() }).unwrap();
    sweep.faults().map(ToString::to_string).collect()
}

#[test]
fn every_block_is_broken_inside_and_after_and_a_shape_only_once() {
    let first = "event:0 start thinking after-block:1 block:2 advisor-call after-block:3 text \
                 after-block:4 tool-input after-block:5 block:6 after-block:6 message-stop";
    let later = ["2:cut@text", "2:cut@after-block:2", "2:cut@message-stop"];
    let last = ["3:cut@text", "3:cut@after-block:1"];
    let first = first.split(' ').map(|place| format!("1:cut@{place}"));
    let expected = Vec::from_iter(first.chain(later.into_iter().chain(last).map(String::from)));
    assert_eq!(faults(&["cut"], false), expected);
    assert_eq!(faults(&["cut"], true).len(), 14 + 7 + 5);
}

#[test]
fn the_final_answer_is_cut_even_if_an_earlier_reply_began_with_text() {
    let steps = r#"[{"reply": [{"text": "Let me look."}, {"tool": "get_tide", "input": {}}]},
                    {"reply": "High tide is at noon."}]"#;
    let script: Script = serde_json::from_str(steps).unwrap();
    let settings = Settings { only: vec!["cut@text".into()], ..Settings::default() };
    let sweep = plan(script.into(), settings).unwrap();
    assert_eq!(
        Vec::from_iter(sweep.faults().map(ToString::to_string)),
        ["1:cut@text", "2:cut@text"]
    );
}

#[test]
fn a_script_has_the_places_of_its_recording() {
    let [of_tape, of_script] = [tape(), script()]
        .map(|tape| Vec::from_iter(plan(tape, Settings::default()).unwrap().faults().cloned()));
    assert_eq!(of_tape, of_script);
}

#[test]
fn only_names_faults_by_their_parts() {
    assert_eq!(faults(&["3:reset@start"], false), ["3:reset@start"]);
    assert_eq!(faults(&["status:429"], false), ["1:status:429+1s", "2:status:429+1s"]);
    assert_eq!(faults(&["529"], false), ["1:status:529", "2:status:529"]);
    assert_eq!(faults(&["003:status"], false), ["3:status:429+1s", "3:status:500", "3:status:529"]);
    assert_eq!(faults(&["error@block"], false).len(), 2);
    assert_eq!(faults(&["@advisor-call", "advisor"], false).len(), 3 + 7);
    for only in ["cu", "4", "cut@txet", ""] {
        let settings = Settings { only: vec![only.into()], ..Settings::default() };
        assert!(plan(tape(), settings).unwrap_err().contains("names no fault"), "{only}");
    }
}

#[test]
fn a_run_without_a_whole_message_has_nothing_to_sweep() {
    let refusal: Script = serde_json::from_str(r#"[{"status": 400, "reply": "No."}]"#).unwrap();
    assert!(plan(refusal.into(), Settings::default()).unwrap_err().contains("no whole message"));
}

#[test]
fn failures_with_one_cause_are_reported_once() {
    let only = vec!["cut".into()];
    let sweep = sweep(&tape(), Settings { only, ..Settings::default() }, |agent, response| {
        let is_in_text = response.reply().message.text().len() > 5;
        if is_in_text && response.reply().round.stop_reason.is_none() {
            return Some(Exit::Success);
        }
        retry(agent, response)
    });
    let [cause] = &sweep.causes()[..] else { panic!("{:?}", sweep.causes()) };
    assert_eq!((&*cause.example.fault.to_string(), cause.others.len()), ("1:cut@text", 9));
}

#[test]
fn known_failures_pass_until_they_are_out_of_date() {
    let with = |known: &[&str]| {
        let known_failures = known.iter().map(|it| it.to_string()).collect();
        let only = vec!["3:cut".into()];
        let settings = Settings { only, all: true, known_failures, ..Settings::default() };
        sweep(&tape(), settings, swallow_text)
    };
    assert!(!with(&["3:cut@text"]).is_ok());
    let known = with(&["3:cut@text", "cut@after-block", "1:reset@text"]);
    assert!(known.is_ok());
    assert_eq!(known.entries().filter(|it| it.standing == Standing::Known).count(), 2);
    let stale = with(&["cut", "3:cut@start", "9:cut"]);
    let reasons = [
        "the known failure 3:cut@start passes now",
        "the known failure 9:cut names no fault that has a place here",
    ];
    assert_eq!((stale.is_ok(), stale.stale()), (false, reasons.map(String::from).to_vec()));
}

#[test]
fn output_is_shown_without_secrets_or_control_characters() {
    let key = format!("sk-ant-api03-{}", "x7Q".repeat(20));
    let shown = last_lines(&format!("one\n\ntwo \x1b[2J\r\n{key}\n\n"), 2).unwrap();
    assert!(shown.starts_with("two ") && shown.lines().count() == 2, "{shown}");
    assert!(!shown.contains("x7Qx7Q") && !shown.contains('\x1b'), "{shown}");
}
