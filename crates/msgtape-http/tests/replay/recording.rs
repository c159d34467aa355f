//! A replay server that records what is missing or outdated.

use std::path::Path;
use std::time::{Duration, Instant};

use msgtape_http::record;
use msgtape_http::replay::{Options, Pace, Recording, WhichTapes};
use msgtape_http::server::{Body, Chunk, LOOPBACK, Response, Server};
use msgtape_http::transport::{Transport, Upstream};
use msgtape_protocol::Ending;
use msgtape_tape::Tape;
use serde_json::json;

use crate::control::Suite;
use crate::support::{Rig, Wire, asking, save, saying};

pub fn upstream() -> Server {
    let fresh = || Body::script([Chunk::now(saying("Fresh").body.bytes)], Ending::Complete);
    Server::bind(LOOPBACK, move |_| async move { Response::event_stream(fresh()) }).unwrap()
}

pub fn recording(upstream: &Server, missing: bool, again: &[String]) -> Option<Recording> {
    let transport = Transport::new(Upstream::parse(&upstream.base_url()).unwrap()).unwrap();
    let which = WhichTapes { missing, matching: again.into(), ..WhichTapes::default() };
    Recording::new(transport, record::RecorderOptions::default(), &which).ok()
}

pub fn answer_on(tape: &Path) -> String {
    Tape::open(tape).unwrap().exchanges[0].response.as_ref().unwrap().reply().message.text()
}

#[tokio::test]
async fn a_missing_tape_is_recorded_once_with_its_vars_and_then_replayed() {
    let (folder, upstream) = (tempfile::tempdir().unwrap(), upstream());
    let suite = Suite::new(&folder.path().join("tapes"), recording(&upstream, true, &[]));
    let run = suite.open(json!({"tape": "suite/tide", "vars": {"DAY": "Monday|Friday"}})).await;
    assert_eq!(run.mode, "record");
    assert_eq!(run.client.ask(&asking("Monday?")).await.text(), "Fresh");
    assert_eq!(suite.close(&run, "").await["ok"], true);

    let run = suite.open(json!({"tape": "suite/tide"})).await;
    assert_eq!(run.mode, "replay");
    assert_eq!(run.client.ask(&asking("Friday?")).await.text(), "Fresh");
    assert_eq!(run.client.ask(&asking("Something new")).await.status, 422);
}

#[tokio::test]
async fn only_matching_tapes_are_recorded_again_and_only_by_a_test_that_passed() {
    let (folder, upstream) = (tempfile::tempdir().unwrap(), upstream());
    for name in ["tide/high", "tide/low", "wind"] {
        save(&folder.path().join(name), "Now?", "Stale");
    }
    let suite = Suite::new(folder.path(), recording(&upstream, false, &["tide/*".into()]));
    for (name, query, expected) in
        [("tide/high", "", "Fresh"), ("tide/low", "?failed=true", "Stale"), ("wind", "", "Stale")]
    {
        let run = suite.open(json!({"tape": name})).await;
        run.client.ask(&asking("Now?")).await;
        suite.close(&run, query).await;
        assert_eq!(answer_on(&folder.path().join(name)), expected, "{name}");
    }
    assert_eq!(suite.try_open(json!({"tape": "rain"})).await.status, 404);
}

#[tokio::test]
async fn a_request_at_the_root_records_the_one_tape_that_was_named() {
    let (folder, upstream) = (tempfile::tempdir().unwrap(), upstream());
    let path = folder.path().join("tide");
    let suite = Suite::new(&path, recording(&upstream, true, &[]));
    assert!(suite.service.may_record());
    suite.client.ask(&asking("Now?")).await;
    assert!(suite.service.finish(true).await.unwrap().is_ok());
    assert_eq!(answer_on(&path), "Fresh");
    assert!(!Suite::new(&path, recording(&upstream, true, &[])).service.may_record());
}

#[tokio::test]
async fn a_folder_that_is_no_tape_is_never_recorded_over() {
    let (folder, upstream) = (tempfile::tempdir().unwrap(), upstream());
    save(&folder.path().join("suite/tide"), "Now?", "Stale");
    let suite = Suite::new(folder.path(), recording(&upstream, true, &["*".into()]));
    assert_eq!(suite.try_open(json!({"tape": "suite"})).await.status, 409);
    assert!(
        suite.client.ask(&asking("Now?")).await.error().message.contains("either records one tape")
    );
    assert_eq!(answer_on(&folder.path().join("suite/tide")), "Stale");
}

#[tokio::test]
async fn a_tape_that_is_recorded_again_keeps_its_rules() {
    let (folder, upstream) = (tempfile::tempdir().unwrap(), upstream());
    let path = folder.path().join("tide");
    save(&path, "Now?", "Stale");
    let rules = json!({"ignore": ["/top_k"], "redact": {"patterns": [r"pin-\d+"]}});
    std::fs::write(path.join("tape.json"), rules.to_string()).unwrap();
    let suite = Suite::new(&path, recording(&upstream, false, &["tide".into()]));
    suite.client.ask(&asking("Use pin-1234")).await;
    assert!(suite.service.finish(true).await.unwrap().is_ok());

    assert_eq!(Tape::open(&path).unwrap().manifest.ignore, ["/top_k"]);
    let request = std::fs::read_to_string(path.join("001.request.json")).unwrap();
    assert!(request.contains("Use REDACTED"), "{request}");
}

#[tokio::test]
async fn chunks_pauses_and_endings_survive_recording_and_replay() {
    let pause = Duration::from_millis(40);
    let pieces = ["event: pi", "ng\ndata: {}\n\nevent: ping\n", "data: {}\n\n"];
    for ending in [Ending::Complete, Ending::ClosedEarly, Ending::Reset] {
        let (senders, mut received) = tokio::sync::mpsc::unbounded_channel();
        let upstream = Server::bind(LOOPBACK, move |_| {
            let (sender, body) = Body::live();
            senders.send(sender).unwrap();
            std::future::ready(Response::event_stream(body))
        });
        let (folder, upstream) = (tempfile::tempdir().unwrap(), upstream.unwrap());
        let path = folder.path().join("tide");
        let suite = Suite::new(&path, recording(&upstream, true, &[]));
        let mut wire = Wire::connect(suite.server.address()).await;
        wire.ask(&asking("Now?")).await;
        let sender = received.recv().await.unwrap();
        // Each piece is awaited, so that the network cannot join two.
        for piece in pieces {
            tokio::time::sleep(pause).await;
            sender.send(piece.into()).await.unwrap();
            wire.chunk().await.unwrap();
        }
        sender.finish(ending).await;
        assert_eq!(wire.chunk().await, Err(ending));
        assert!(suite.service.finish(true).await.unwrap().is_ok());

        let options = Options { pace: Pace::RECORDED, ..Options::default() };
        let rig = Rig::new(Tape::open(&path).unwrap(), options);
        let (mut wire, start) = (Wire::connect(rig.server.address()).await, Instant::now());
        wire.ask(&asking("Now?")).await;
        assert_eq!(wire.chunks().await, (pieces.map(Vec::from).to_vec(), ending));
        assert!(start.elapsed() >= pause * 3);
    }
}

#[tokio::test]
async fn a_run_that_is_never_closed_leaves_its_tape_as_it_was() {
    let (folder, upstream) = (tempfile::tempdir().unwrap(), upstream());
    save(&folder.path().join("tide"), "Now?", "Stale");
    let suite = Suite::new(folder.path(), recording(&upstream, false, &["tide".into()]));
    suite.open(json!({"tape": "tide"})).await.client.ask(&asking("Now?")).await;
    assert!(!suite.service.finish(true).await.unwrap().is_ok());
    assert_eq!(answer_on(&folder.path().join("tide")), "Stale");
    assert_eq!(answer_on(&folder.path().join("tide.recording")), "Fresh");
}
