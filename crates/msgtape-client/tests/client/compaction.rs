//! `/compact`.

use msgtape_client::{Conversation, Failure, Notice, Settings, Thinking};

use crate::support::{self, *};

const SUMMARY: &str = "A summary of the conversation so far:\n\nS";

fn after_turns(settings: Settings, turns: usize) -> Conversation {
    let mut conversation = conversation(settings);
    for turn in 1..=turns {
        let body = stream().thinking(&["Secret"], &format!("s{turn}")).text(&["A"]);
        drive(conversation.ask(&*turn.to_string()), [body.finish("end_turn").into()]);
    }
    conversation
}

#[test]
fn flattening_keeps_text_calls_results_and_advice_but_no_thinking() {
    let mut conversation =
        conversation(Settings { thinking: Thinking::On, ..advised(SONNET, OPUS) });
    let first = stream().thinking(&["Secret"], "s1").advisor_call("a").advisor_result("a", "Look");
    let first = first.tool_use("t", "tide", &[r#"{"port":"Brest"}"#]).finish("tool_use");
    let second = stream().text(&["At "]).text(&["noon."]).finish("end_turn");
    drive(conversation.ask("When?"), [first.into(), second.into()]);
    drive(conversation.ask("2"), [says("B")]);

    let log = drive(conversation.compact().unwrap(), [says("S")]);
    let flat = "<conversation>\nUser: When?\nAdvisor: Look\nCall to tide: {\"port\":\"Brest\"}\n\
                Tool result: ran tide\nAssistant: At noon.\n</conversation>";
    assert!(log.outlines()[0].starts_with(flat), "{}", log.outlines()[0]);
    let body = support::json(&log.requests[0]);
    assert!(["thinking", "tools", "system"].iter().all(|key| body.get(key).is_none()));
    assert_eq!(log.notices, [Notice::Compacted(1)]);
}

#[test]
fn the_last_two_turns_stay_whole() {
    let mut conversation = after_turns(Settings::new(SONNET), 4);
    assert_eq!(drive(conversation.compact().unwrap(), [says("S")]).notices, [Notice::Compacted(2)]);
    let log = drive(conversation.ask("5"), [says("A")]);
    assert_eq!(log.outlines(), [format!("{SUMMARY} | 3 | think:s3 A | 4 | think:s4 A | 5")]);

    let log = drive(conversation.compact().unwrap(), [says("T")]);
    assert!(log.outlines()[0].contains(&format!("User: {SUMMARY}\nUser: 3\nAssistant: A\n</")));
}

#[test]
fn a_checking_model_loses_the_thinking_of_the_kept_turns() {
    let mut conversation = after_turns(Settings::new(CHECKING), 2);
    drive(conversation.compact().unwrap(), [says("S")]);
    assert_eq!(
        drive(conversation.ask("3"), [says("A")]).outlines(),
        [format!("{SUMMARY} | 2 | A | 3")]
    );
}

#[test]
fn one_turn_is_not_compacted() {
    assert!(after_turns(Settings::new(SONNET), 0).compact().is_none());
    assert!(after_turns(Settings::new(SONNET), 1).compact().is_none());
}

#[test]
fn without_a_whole_summary_nothing_is_lost() {
    let mut conversation = after_turns(Settings::new(SONNET), 3);
    let before = conversation.transcript().clone();
    for answer in [
        says(" "),
        stream().text(&["S"]).finish("max_tokens").into(),
        stream().text(&["S"]).finish("pause_turn").into(),
    ] {
        assert_eq!(
            drive(conversation.compact().unwrap(), [answer]).outcome,
            Err(Failure::NoSummary)
        );
    }
    for answer in [error(400, "No"), stream().text(&["S"]).cut().into()] {
        assert!(drive(conversation.compact().unwrap(), [answer]).outcome.is_err());
    }
    assert_eq!(*conversation.transcript(), before);
}

#[test]
fn advice_that_was_refused_stays_stripped_and_later_advice_stays() {
    let mut conversation = after_turns(advised(SONNET, OPUS), 2);
    let consults =
        |id| stream().advisor_call(id).advisor_result(id, "Look").text(&["A"]).finish("end_turn");
    drive(conversation.ask("3"), [consults("a").into()]);
    let refused = error(400, "Advisor tool result content could not be processed");
    drive(conversation.ask("4"), [refused, consults("b").into()]);
    drive(conversation.compact().unwrap(), [says("S")]);
    let log = drive(conversation.ask("5"), [says("A")]);
    assert_eq!(log.outlines(), [format!("{SUMMARY} | 3 | A | 4 | call:b result:b A | 5")]);
}
