//! Retries, fallbacks, pauses and aborts.

use std::time::Duration;

use msgtape_client::{Failure, Notice, Settings, Step};
use msgtape_protocol::{ApiError, Ending};

use crate::support::*;

fn with_fallback() -> Settings {
    Settings { fallback_models: vec![HAIKU.into()], ..Settings::new(SONNET) }
}

fn wait_after(headers: &'static [(&str, &str)]) -> Duration {
    let answers = [Answer::Error(429, "Slow down".into(), headers), says("A")];
    drive(conversation(Settings::new(SONNET)).ask("Q"), answers).waits[0]
}

#[test]
fn passing_failures_are_retried_twice_with_the_same_request() {
    for failure in [408, 409, 429, 500, 529]
        .map(|status| error(status, "No"))
        .into_iter()
        .chain([Answer::Unreachable])
    {
        let log = drive(conversation(Settings::new(SONNET)).ask("Q"), vec![failure; 3]);
        assert_eq!(log.waits, [500, 1000].map(Duration::from_millis));
        assert!(log.outcome.is_err() && log.requests.iter().all(|sent| *sent == log.requests[0]));
    }
}

#[test]
fn the_server_decides_first_whether_to_retry() {
    let says_to = |status, value| {
        let headers: &[_] =
            if value { &[("X-Should-Retry", "true")] } else { &[("x-should-retry", "false")] };
        Answer::Error(status, "No".into(), headers)
    };
    let ask =
        |answers: Vec<_>| drive(conversation(Settings::new(SONNET)).ask("Q"), answers).outcome;
    assert_eq!(ask(vec![says_to(400, true), says("A")]), Ok("A".into()));
    assert!(ask(vec![says_to(529, false)]).is_err());
    assert!(ask(vec![error(401, "No")]).is_err());
}

#[test]
fn the_servers_delay_is_obeyed_with_no_ceiling() {
    let seconds = Duration::from_secs_f64;
    assert_eq!(wait_after(&[("retry-after", "9"), ("retry-after-ms", "250")]), seconds(0.25));
    assert_eq!(wait_after(&[("retry-after", "1.5")]), seconds(1.5));
    assert_eq!(wait_after(&[("retry-after", "3600")]), seconds(3600.0));
    assert_eq!(wait_after(&[("retry-after", "Thu, 01 Jan 1970 00:01:30 GMT")]), seconds(90.0));
    for useless in [
        &[("retry-after", "0")],
        &[("retry-after", "-1")],
        &[("retry-after", "1e99")],
        &[("retry-after", "soon")],
    ] {
        assert_eq!(wait_after(useless), seconds(0.5));
    }
}

#[test]
fn backoff_doubles_up_to_eight_seconds_less_the_jitter() {
    let mut patient = conversation(Settings { max_retries: 6, ..Settings::new(SONNET) });
    let log = drive(patient.ask("Q"), vec![error(529, "Overloaded"); 7]);
    assert_eq!(log.waits, [500, 1000, 2000, 4000, 8000, 8000].map(Duration::from_millis));

    let mut turn = patient.ask("Q");
    turn.poll_step();
    turn.handle_unreachable("refused", NOW + Duration::from_micros(7500));
    turn.poll_step();
    assert_eq!(turn.poll_step(), Some(Step::Wait(Duration::from_micros(437_500))));
}

#[test]
fn a_stream_that_has_begun_is_never_retried() {
    let overloaded = ApiError::for_status(529, "Overloaded");
    for (body, cause) in [
        (stream().text(&["A"]).cut(), "the stream ends without `message_stop`"),
        (stream().text(&["A"]).error(&overloaded), "overloaded_error: Overloaded"),
    ] {
        let mut conversation = conversation(Settings::new(SONNET));
        let failure = drive(conversation.ask("1"), [body.into()]).outcome.unwrap_err();
        assert_eq!(failure.to_string(), format!("the response is incomplete: {cause}"));
        assert_eq!(drive(conversation.ask("2"), [says("B")]).outlines(), ["1 | A | 2"]);
    }
}

#[test]
fn a_fallback_follows_the_retries_and_lasts_for_the_turn() {
    let mut conversation = conversation(with_fallback());
    let calls = stream().tool_use("t", "tide", &[]).finish("tool_use");
    let answers = [vec![error(529, "Overloaded"); 4], vec![calls.into(), says("A")]].concat();
    let log = drive(conversation.ask("1"), answers);
    assert_eq!(log.models(), [SONNET, SONNET, SONNET, HAIKU, HAIKU, HAIKU]);
    assert_eq!(log.notice_names(), ["retry", "retry", "fallback", "retry"]);
    assert_eq!(drive(conversation.ask("2"), [says("B")]).models(), [SONNET]);
}

#[test]
fn a_reply_that_a_fallback_replaced_is_kept_but_never_sent() {
    let overloaded = ApiError::for_status(529, "Overloaded");
    for body in
        [stream().text(&["No"]).finish("refusal"), stream().text(&["No"]).error(&overloaded)]
    {
        let mut conversation = conversation(with_fallback());
        assert_eq!(drive(conversation.ask("1"), [body.into(), says("A")]).outlines(), ["1", "1"]);
        assert_eq!(conversation.transcript().entries().len(), 3);
        assert_eq!(drive(conversation.ask("2"), [says("B")]).outlines(), ["1 | A | 2"]);
    }
}

#[test]
fn only_an_overload_or_a_refusal_leads_to_a_fallback() {
    let failed = stream().error(&ApiError::for_status(500, "Oops"));
    for answer in
        [error(400, "model: bad"), error(404, "Not found"), error(401, "No"), failed.into()]
    {
        assert!(drive(conversation(with_fallback()).ask("Q"), [answer]).outcome.is_err());
    }
    let answers = [error(403, "No access to this model"), says("A")];
    assert_eq!(drive(conversation(with_fallback()).ask("Q"), answers).models(), [SONNET, HAIKU]);
}

#[test]
fn a_question_that_got_nothing_is_taken_back() {
    let mut conversation = conversation(Settings::new(SONNET));
    drive(conversation.ask("Poison"), [error(400, "prompt is too long")]);
    drive(conversation.ask("Empty"), [stream().cut().into()]);
    assert_eq!(drive(conversation.ask("Q"), [says("A")]).outlines(), ["Q"]);
}

#[test]
fn a_turn_that_never_stops_pausing_ends() {
    let pause = |_| stream().text(&["A"]).finish("pause_turn").into();
    let log = drive(conversation(Settings::new(SONNET)).ask("Q"), (0..21).map(pause));
    assert_eq!(log.outcome, Err(Failure::StillPaused(20)));
}

#[test]
fn an_abort_keeps_the_conversation_and_sends_nothing_more() {
    let mut conversation = conversation(with_fallback());
    let aborted = |body| [Answer::Body(body, Ending::ClientAbort)];
    for body in [
        stream().text(&["A"]).cut(),
        stream().text(&["B"]).tool_use("t", "tide", &[]).finish("tool_use"),
        stream().text(&["C"]).finish("pause_turn"),
    ] {
        assert_eq!(drive(conversation.ask("Q"), aborted(body)).outcome, Err(Failure::Aborted));
    }
    let mut turn = conversation.ask("Unsent");
    turn.handle_end(Ending::ClientAbort, NOW, |_| {});
    assert_eq!(drive(turn, []).outcome, Err(Failure::Aborted));

    let log = drive(conversation.ask("Q"), aborted(stream().text(&["D"]).finish("end_turn")));
    assert_eq!(log.outlines(), ["Q | A | Q | B | Q | C | Unsent | Q"]);
    assert_eq!(log.outcome, Ok("D".into()), "the answer was whole before the abort");
}

#[test]
fn a_whole_message_is_read_like_a_stream() {
    let message = reply(stream().text(&["A"]).finish("end_turn")).message;
    let log = drive(conversation(Settings::new(SONNET)).ask("Q"), [format!("\n{message}").into()]);
    assert_eq!(log.outcome, Ok("A".into()));
}

#[test]
fn the_user_is_told_once_that_a_model_thinks_anyway() {
    let mut conversation = conversation(Settings::new(CHECKING));
    let log = drive(conversation.ask("1"), [says("A")]);
    assert_eq!(log.notices, [Notice::ThinksAnyway(CHECKING.into())]);
    assert_eq!(drive(conversation.ask("2"), [says("A")]).notices, []);
    conversation.toggle_thinking().unwrap();
    assert_eq!(drive(conversation.ask("3"), [says("A")]).notices, []);
    conversation.toggle_thinking().unwrap();
    assert_eq!(drive(conversation.ask("4"), [says("A")]).notice_names(), ["thinks_anyway"]);
}

#[test]
fn a_conversation_carries_on_from_an_earlier_transcript() {
    let mut first = conversation(Settings::new(SONNET));
    drive(first.ask("1"), [says("A")]);
    let mut second = conversation(Settings::new(OPUS)).with_transcript(first.transcript().clone());
    assert_eq!(drive(second.ask("2"), [says("B")]).outlines(), ["1 | A | 2"]);
}
