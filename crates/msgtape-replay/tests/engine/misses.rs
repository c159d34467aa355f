//! What a miss tells a person.

use msgtape_replay::Options;
use msgtape_tape::Var;
use msgtape_tape::matching::Rules;
use serde_json::json;

use crate::support::{Rig, asking, followed, reporting, saying, tape, with};

#[test]
fn a_miss_shows_only_what_counts() {
    let prompt = |date: &str, tone: &str| format!("You are a pilot.\nToday is {date}.\nBe {tone}.");
    let recorded = with(asking("Tide?"), "system", prompt("2026-11-25", "brief"));
    let sent = with(asking("Tide?"), "system", prompt("2027-01-04", "kind"));
    assert_eq!(
        Rig::new(tape([(recorded, saying("Low"))]))
            .ask(with(sent, "metadata", json!({})))
            .unwrap_err(),
        "msgtape: POST /v1/messages is not on the tape. The nearest request is 001 (- recorded, + sent):\n\
         the system prompt changed, at /system/0/text\n\
         - Be brief.\n\
         + Be kind.\n\
         If the change is meant, use --update to accept it, which needs no key."
    );
}

#[test]
fn retries_with_features_dropped_are_one_report() {
    let prompted = |system: &str| with(asking("Tide?"), "system", system);
    let mut rig = Rig::new(tape([(with(prompted("Be brief."), "top_k", 5), saying("Low"))]));
    let sent = prompted("Be kind.");
    for request in [with(sent.clone(), "top_k", 5), sent.clone(), with(sent, "stream", false)] {
        rig.ask(request).unwrap_err();
    }
    let verdict = rig.replay.verdict();
    assert_eq!(
        (verdict.problems.len(), &*verdict.notes[0]),
        (1, "2 more requests missed in the same way")
    );
}

#[test]
fn the_pointer_that_a_miss_prints_works_in_ignore_also_behind_a_billing_block() {
    let prompted = |text: &str| {
        let blocks = ["x-anthropic-billing-header: v=1", "You are a pilot.", text];
        with(asking("Tide?"), "system", blocks.map(|text| json!({"type": "text", "text": text})))
    };
    let tape = tape([(prompted("Be brief."), saying("Low"))]);
    let error = Rig::new(tape.clone()).ask(prompted("Be kind.")).unwrap_err();
    let pointer = error.split(", at ").nth(1).unwrap().lines().next().unwrap();
    let rules = Rules { ignore: vec![pointer.into()], ..Rules::default() };
    let mut rig = Rig::with(tape, Options { rules, ..Options::default() });
    assert_eq!(rig.ask(prompted("Be kind.")).unwrap(), "Low");
}

#[test]
fn a_miss_names_a_narrow_flag_that_works() {
    let limited = |tokens: u32| with(asking("Tide?"), "max_tokens", tokens);
    let error = Rig::new(tape([(limited(100), saying("Low"))])).ask(limited(200)).unwrap_err();
    assert!(error.ends_with("--ignore /max_tokens makes this request match."), "{error}");

    let tape = tape([(reporting("Started, pid 311"), saying("Good"))]);
    let error = Rig::new(tape.clone()).ask(reporting("Started, pid 52907")).unwrap_err();
    assert!(error.ends_with(r"--var 'NUMBER=pid \d+' makes this request match."), "{error}");
    let vars = vec![Var { name: "NUMBER".into(), pattern: r"pid \d+".into() }];
    let options = Options { rules: Rules { vars, ..Rules::default() }, ..Options::default() };
    assert_eq!(Rig::with(tape, options).ask(reporting("Started, pid 52907")).unwrap(), "Good");
}

#[test]
fn a_miss_names_no_flag_that_would_not_be_enough() {
    let tape = tape([(reporting("Started, pid 311"), saying("Good"))]);
    let error = Rig::new(tape).ask(reporting("Started, pid 52907, and crashed")).unwrap_err();
    assert!(!error.contains("--var") && !error.contains("--ignore"), "{error}");
}

#[test]
fn the_nearest_of_many_is_the_one_with_the_least_changed() {
    let port = |nth| (asking(&format!("What is the tide in port {nth} today?")), saying("Low"));
    let error =
        Rig::new(tape((1..=2000).map(port))).ask(asking("What is the tide in port 1234 to-day?"));
    assert!(error.unwrap_err().contains("The nearest request is 1234 "));
}

#[test]
fn a_long_change_does_not_make_an_earlier_turn_nearer() {
    let second = |text: &str| followed(&asking("Hi"), "Hello", text);
    let tape =
        tape([(asking("Hi"), saying("Hello")), (second(&"long ".repeat(999)), saying("Yes"))]);
    assert!(
        Rig::new(tape).ask(second("short")).unwrap_err().contains("The nearest request is 002 ")
    );
}

#[test]
fn a_miss_prints_no_secret_of_either_side() {
    let using =
        |tail: &str, word: &str| asking(&format!("{word} sk-ant-api03-{}", tail.repeat(20)));
    let error = Rig::new(tape([(using("Zq7", "Use"), saying("Low"))]))
        .ask(using("aB3", "Drop"))
        .unwrap_err();
    assert!(
        error.contains("+ Drop REDACTED") && !error.contains("Zq7") && !error.contains("aB3"),
        "{error}"
    );
}
