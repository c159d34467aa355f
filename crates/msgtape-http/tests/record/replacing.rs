//! When a recording may take the place of a tape.

use std::path::Path;
use std::sync::Mutex;

use msgtape_http::record::{Recorder, RecorderOptions, RecordingSummary, Shortfall, StartError};
use msgtape_http::server::{LOOPBACK, Response, Server};
use msgtape_http::transport::Request;
use msgtape_protocol::Ending;
use msgtape_tape::{Overwrite, Tape};

use crate::support::*;

fn start(tape: &Path, upstream: &str) -> Result<Recorder, StartError> {
    Recorder::start(
        tape,
        transport(upstream),
        RecorderOptions { overwrite: Overwrite::Tape, ..RecorderOptions::default() },
    )
}

/// Records a successful run in which each question gets its response.
async fn record(tape: &Path, calls: Vec<(&str, Response)>) -> RecordingSummary {
    let (questions, responses): (Vec<_>, Vec<_>) = calls.into_iter().unzip();
    let responses = Mutex::new(responses.into_iter());
    let next = move |_| std::future::ready(responses.lock().unwrap().next().unwrap());
    let upstream = Server::bind(LOOPBACK, next).unwrap();
    let recorder = start(tape, &upstream.base_url()).unwrap();
    let server = Server::bind(LOOPBACK, recorder.clone()).unwrap();
    for text in questions {
        let request = Request::post("/v1/messages", QUESTION.replace("Hi", text));
        transport(&server.base_url()).send(request).await.unwrap().body.collect().await.unwrap();
    }
    recorder.finish(true).await
}

fn good() -> Response {
    scripted(answer(), Ending::Complete)
}

#[tokio::test]
async fn an_outage_or_a_lack_of_credit_does_not_replace_a_good_tape() {
    let folder = tempfile::tempdir().unwrap();
    let tape = folder.path().join("tape");
    assert!(record(&tape, vec![("Hi", good())]).await.is_saved());
    let before = Tape::open(&tape).unwrap();
    let overloaded = "event: error\ndata: {\"type\":\"error\",\"error\":{\"type\":\"overloaded_error\",\"message\":\"Overloaded\"}}\n\n";
    for calls in [
        vec![("Hi", Response::error(529, "Overloaded"))],
        vec![("Hi", Response::error(404, "No such model"))],
        vec![("Hi", scripted(overloaded, Ending::Complete))],
        vec![("Hi", scripted(answer()[..400].to_owned(), Ending::ClosedEarly))],
        vec![("Hi", good()), ("More", Response::error(400, "Your credit balance is too low"))],
        vec![("Hi", Response::error(429, "Slow down")), ("Name this chat", good())],
    ] {
        let outcome = record(&tape, calls).await;
        assert!(matches!(outcome.shortfall, Some(Shortfall::Worse(_))), "{outcome}");
        assert_eq!(Tape::open(&tape).unwrap(), before);
    }
}

#[tokio::test]
async fn a_tape_that_shows_a_failure_can_be_recorded_again() {
    let folder = tempfile::tempdir().unwrap();
    for _ in 0..2 {
        let calls = vec![("Hi", good()), ("More", Response::error(529, "Overloaded"))];
        let outcome = record(&folder.path().join("tape"), calls).await;
        assert!(outcome.is_saved(), "{outcome}");
        assert_eq!(outcome.notes, ["request 2 got a 529; replay will repeat that"]);
    }
}

#[tokio::test]
async fn a_failure_that_the_client_retried_is_recorded_and_named() {
    let folder = tempfile::tempdir().unwrap();
    let tape = folder.path().join("tape");
    record(&tape, vec![("Hi", good())]).await;
    let outcome =
        record(&tape, vec![("Hi", Response::error(429, "Slow down")), ("Hi", good())]).await;
    assert!(outcome.is_saved(), "{outcome}");
    assert!(outcome.to_string().contains("request 1 got a 429, which the client retried"));
}

#[tokio::test]
async fn a_tape_has_one_recorder_at_a_time() {
    let folder = tempfile::tempdir().unwrap();
    let start = || start(&folder.path().join("tape"), "http://127.0.0.1:1");
    let first = start().unwrap();
    assert!(matches!(start(), Err(StartError::Busy(_))));
    first.finish(false).await;
    assert!(start().is_ok());
}
