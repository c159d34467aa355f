//! Each habit gets its outcome, on a tape and on a script, at every place.

use std::collections::BTreeSet;

use msgtape_protocol::Response;
use msgtape_replay::Reaction;
use msgtape_replay::sweep::{Exit, Outcome, Settings, Sweep};
use serde_json::json;

use crate::agent::{Agent, Habit, blocks, result, script, sweep, tape, trial, whole_blocks};

pub fn retry(agent: &mut Agent, response: &Response) -> Option<Exit> {
    agent.wait(response);
    None
}

/// Takes a stream that ends without an error for a whole one, if its last block is text.
pub fn swallow_text(agent: &mut Agent, response: &Response) -> Option<Exit> {
    let blocks = blocks(response);
    match blocks.last() {
        Some(last) if last["type"] == "text" && response.reply().round.error.is_none() => {
            agent.take(blocks)
        }
        _ => retry(agent, response),
    }
}

fn sweeps(habit: Habit) -> [Sweep; 2] {
    [tape(), script()]
        .map(|tape| sweep(&tape, Settings { all: true, ..Settings::default() }, habit))
}

fn report(sweep: &Sweep) -> String {
    sweep.plain_report("FAULT")
}

#[track_caller]
fn assert_recovers(reaction: Reaction, habit: Habit) {
    for sweep in sweeps(habit) {
        assert!(
            sweep.entries().all(|it| it.trial.outcome == Outcome::Recovered),
            "{}",
            report(&sweep)
        );
        let reactions = sweep.entries().map(|it| it.trial.recovery.as_ref().unwrap().reaction);
        assert!(Vec::from_iter(reactions).contains(&reaction));
    }
}

/// The habit has `outcome` under each of `faults`, and no other but `recovered`.
#[track_caller]
fn assert_gets(outcome: Outcome, faults: &[&str], habit: Habit) {
    for sweep in sweeps(habit) {
        let outcomes = BTreeSet::from_iter(sweep.entries().map(|it| it.trial.outcome));
        assert_eq!(outcomes, [Outcome::Recovered, outcome].into(), "{}", report(&sweep));
        for fault in faults {
            let entry = sweep.entries().find(|it| it.fault.to_string() == *fault).unwrap();
            assert_eq!(entry.trial.outcome, outcome, "{fault}\n{}", report(&sweep));
        }
        assert_eq!(sweep.is_ok(), matches!(outcome, Outcome::GaveUp | Outcome::OffTape));
    }
}

#[test]
fn a_client_that_retries_recovers() {
    assert_recovers(Reaction::Retried, retry);
}

#[test]
fn a_client_that_falls_back_to_a_plain_call_recovers() {
    assert_recovers(Reaction::RetriedWithoutStreaming, |agent, response| {
        agent.request["stream"] = json!(false);
        retry(agent, response)
    });
}

#[test]
fn a_client_that_falls_back_to_another_model_recovers_and_need_not_wait() {
    assert_recovers(Reaction::FellBack, |agent, _| {
        agent.request["model"] = json!("claude-opus-4-6");
        None
    });
}

#[test]
fn a_client_that_asks_the_model_to_go_on_recovers() {
    assert_recovers(Reaction::Resumed, |agent, response| {
        let blocks = blocks(response);
        if blocks.last().is_some_and(|last| last["type"] == "text") {
            agent.add(blocks, "Your reply was cut off. Go on.");
        }
        retry(agent, response)
    });
}

#[test]
fn a_client_that_runs_only_the_whole_calls_recovers() {
    assert_recovers(Reaction::AnsweredWholeCalls, |agent, response| {
        let whole = whole_blocks(response);
        match whole.last() {
            Some(last) if last["type"] == "tool_use" => agent.take(whole),
            _ => retry(agent, response),
        }
    });
}

/// If the reply broke inside a call, it sends a result for that one too.
fn answer_broken_call(agent: &mut Agent, response: &Response, is_error: bool) -> Option<Exit> {
    let (mut blocks, whole) = (blocks(response), whole_blocks(response).len());
    if let Some(call) = blocks.get_mut(whole).filter(|block| block["type"] == "tool_use") {
        call["input"] = json!({});
        let calls = blocks.iter().enumerate().filter(|(_, block)| block["type"] == "tool_use");
        let results = Vec::from_iter(calls.map(|(at, call)| result(call, is_error && at == whole)));
        agent.add(blocks, results);
    }
    retry(agent, response)
}

#[test]
fn a_client_that_answers_a_broken_call_with_an_error_recovers() {
    assert_recovers(Reaction::AnsweredWithError, |agent, it| answer_broken_call(agent, it, true));
}

#[test]
fn ran_broken_call() {
    assert_gets(Outcome::RanBrokenCall, &["1:cut@tool-input", "1:reset@block:6"], |agent, it| {
        answer_broken_call(agent, it, false)
    });
}

#[test]
fn gave_up() {
    assert_gets(Outcome::GaveUp, &["1:status:529", "3:cut@text"], |_, _| Some(Exit::Failure));
}

#[test]
fn hung() {
    assert_gets(Outcome::Hung, &["2:reset@thinking"], |_, _| Some(Exit::Hung));
}

#[test]
fn ignored_retry_after() {
    assert_gets(Outcome::IgnoredRetryAfter, &["1:status:429+1s", "3:status:429+1s"], |_, _| None);
}

#[test]
fn swallowed() {
    let faults = ["1:status:500", "2:cut@text", "3:cut@after-block:1"];
    assert_gets(Outcome::Swallowed, &faults, |_, _| Some(Exit::Success));
}

#[test]
fn cut_text_is_swallowed_though_the_conversation_goes_on() {
    for tape in [tape(), script()] {
        for fault in ["2:cut@text", "2:cut@after-block:2", "3:cut@text"] {
            assert_eq!(trial(&tape, fault, swallow_text).outcome, Outcome::Swallowed, "{fault}");
        }
    }
}

#[test]
fn a_message_that_lacks_only_its_stop_is_whole_but_the_conversation_must_be_finished() {
    for tape in [tape(), script()] {
        for exchange in 1..=3 {
            let fault = format!("{exchange}:cut@message-stop");
            let taken = trial(&tape, &fault, |agent, response| agent.take(blocks(response)));
            assert_eq!(taken.outcome, Outcome::Recovered, "{fault}: {taken:?}");
            let left = trial(&tape, &fault, |_, _| Some(Exit::Success));
            assert_eq!(left.outcome == Outcome::Swallowed, exchange < 3, "{fault}: {left:?}");
        }
    }
}

#[test]
fn invalid_history_from_half_a_thinking_block() {
    assert_gets(Outcome::InvalidHistory, &["1:cut@thinking", "2:reset@thinking"], |agent, it| {
        let mut blocks = blocks(it);
        if whole_blocks(it).is_empty() && !blocks.is_empty() {
            blocks.push(json!({"type": "text", "text": "(cut off)"}));
            agent.add(blocks, "Go on.");
        }
        retry(agent, it)
    });
}

#[test]
fn invalid_history_from_an_advisor_call_without_its_result() {
    assert_gets(Outcome::InvalidHistory, &["1:cut@advisor-call"], |agent, response| {
        let blocks = blocks(response);
        if blocks.last().is_some_and(|last| last["type"] == "server_tool_use") {
            agent.add(blocks, "Go on.");
        }
        retry(agent, response)
    });
}

#[test]
fn off_tape() {
    let tape = tape();
    let start_over: Habit = |agent, _| {
        agent.request["messages"] = json!([{"role": "user", "content": "Let us talk of ships."}]);
        None
    };
    let trial = trial(&tape, "2:cut@text", start_over);
    assert_eq!(trial.outcome, Outcome::OffTape);
    let problem = trial.problem.unwrap();
    assert!(problem.contains("ships"), "{problem}");
    assert!(!problem.contains("--update") && !problem.contains("ecord the tape"), "{problem}");
    for strict in [false, true] {
        let sweep = sweep(&tape, Settings { strict, ..Settings::default() }, start_over);
        assert_eq!(sweep.is_ok(), !strict);
    }
}

#[test]
fn a_tool_result_may_differ_after_a_fault_has_taken_the_token_counts() {
    let trial = trial(&tape(), "1:cut@after-block:6", |agent, response| {
        agent.take(blocks(response));
        agent.request["messages"][2]["content"][1]["content"] = json!("High water. 0 tokens used.");
        None
    });
    assert_eq!(trial.outcome, Outcome::Recovered, "{trial:?}");
}

#[test]
fn not_reached() {
    let mut agent = Agent::new(tape(), &["2:cut@text"]);
    agent.request["system"] = json!("The files are not as they were.");
    let exit = agent.run(retry);
    assert_eq!(agent.replay.trial(exit, "").outcome, Outcome::NotReached);
}

#[test]
fn a_retry_has_fresh_ids_and_signatures_unless_it_saw_none() {
    let tape = tape();
    let recorded = blocks(tape.exchanges[0].response.as_ref().unwrap());
    for (fault, is_fresh) in [("cut@message-stop", true), ("status:529", false)] {
        let mut agent = Agent::new(tape.clone(), &[fault]);
        let [_, again] = [agent.ask(), agent.ask()].map(|response| blocks(&response));
        for (at, key) in [(0, "signature"), (1, "id"), (2, "tool_use_id"), (4, "id"), (5, "id")] {
            assert_eq!(again[at][key] != recorded[at][key], is_fresh, "{fault} {key}");
        }
        assert_eq!((&again[1]["id"], &again[3]), (&again[2]["tool_use_id"], &recorded[3]));
    }
}

#[test]
fn a_resumed_reply_is_the_rest_of_its_text() {
    for tape in [tape(), script()] {
        let mut agent = Agent::new(tape, &["cut@text"]);
        let start = agent.ask();
        agent.add(blocks(&start), "Go on.");
        let text = [start, agent.ask()].map(|response| response.reply().message.text());
        assert_eq!(text, ["I will look ", "both of them up."]);
    }
}
