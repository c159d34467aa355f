//! Runs in which every request was served, and that must fail all the same.

use msgtape_protocol::Request;
use msgtape_replay::{Options, ProblemKind};
use msgtape_tape::Tape;
use serde_json::json;

use crate::support::{Rig, asking, followed, kinds, request, saying, tape, with};

fn chat() -> Tape {
    let second = followed(&asking("Tide?"), "Low", "And later?");
    tape([
        (asking("Tide?"), saying("Low")),
        (second, saying("High")),
        (asking("Wind?"), saying("West")),
    ])
}

fn with_beta(mut request: Request) -> Request {
    request.headers.as_mut().unwrap().append("anthropic-beta", "token-efficient-tools-2025-02-19");
    request
}

#[test]
fn stopping_in_the_middle_of_a_conversation_fails() {
    let mut rig = Rig::new(chat());
    rig.ask(asking("Tide?")).unwrap();
    assert_eq!(kinds(&rig.replay.verdict()), [ProblemKind::Unfinished]);
}

#[test]
fn leaving_out_a_whole_conversation_does_not() {
    let mut rig = Rig::new(chat());
    rig.ask(asking("Wind?")).unwrap();
    rig.assert_passed();
    assert_eq!(rig.replay.verdict().unused, ["001", "002"]);
}

#[test]
fn a_fault_excuses_a_client_that_stops() {
    let options = Options { faults: vec!["2:status:500".parse().unwrap()], ..Options::default() };
    let mut rig = Rig::with(chat(), options);
    rig.ask(asking("Tide?")).unwrap();
    rig.ask(followed(&asking("Tide?"), "Low", "And later?")).unwrap_err();
    rig.assert_passed();
}

#[test]
fn an_equal_body_without_the_recorded_key_or_version_is_refused() {
    for (header, status) in [("x-api-key", 401), ("anthropic-version", 400)] {
        let (mut rig, mut sent) = (Rig::new(chat()), request(asking("Wind?")));
        sent.headers.as_mut().unwrap().remove(header);
        assert_eq!(rig.send(&sent).status, status);
        assert_eq!(kinds(&rig.replay.verdict()), [ProblemKind::Refusal]);
    }
}

#[test]
fn a_dropped_beta_fails_only_a_strict_run() {
    for (strict, expected) in [(false, vec![]), (true, vec![ProblemKind::DroppedBeta])] {
        let mut tape = tape([(asking("Tide?"), saying("Low"))]);
        tape.exchanges[0].request = with_beta(request(asking("Tide?")));
        let mut rig = Rig::with(tape, Options { strict, ..Options::default() });
        rig.ask(asking("Tide?")).unwrap();
        assert_eq!(kinds(&rig.replay.verdict()), expected);
    }
}

#[test]
fn losing_every_cache_breakpoint_gets_a_note() {
    let cached = with(asking("Tide?"), "cache_control", json!({"type": "ephemeral"}));
    let mut rig = Rig::new(tape([(cached, saying("Low"))]));
    rig.ask(asking("Tide?")).unwrap();
    assert_eq!(
        rig.replay.verdict().notes,
        ["001 was recorded with cache breakpoints, and asked for with none"]
    );
}

#[test]
fn an_allowed_rule_refuses_nothing() {
    let sent = with(asking("Tide?"), "max_tokens", -1);
    let mut lenient = tape([(asking("Tide?"), saying("Low"))]);
    lenient.manifest.ignore = vec!["/max_tokens".into()];
    let mut rig = Rig::new(lenient.clone());
    rig.ask(&sent).unwrap_err();
    let rule = msgtape_rules::Rule::find(rig.replay.verdict().problems[0].rule.unwrap()).unwrap();
    let mut rig = Rig::with(lenient, Options { allow: vec![rule], ..Options::default() });
    assert_eq!(rig.ask(&sent).unwrap(), "Low");
}
