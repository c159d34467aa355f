use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use msgtape_http::transport::Piece;
use msgtape_tape::Tape;
use tokio::sync::mpsc;

use super::*;
use crate::support::Sandbox;

#[tokio::test]
async fn killing_the_recorder_loses_no_exchange_that_a_client_had_in_full() {
    let (_upstream, url) = upstream(echo);
    for round in 0..100 {
        let sandbox = Sandbox::new();
        let recorder =
            Running::start(&mut sandbox.command(&["record", "tape", "--upstream", &url]));
        let (report, mut reports) = mpsc::unbounded_channel();
        for client in 0..4 {
            tokio::spawn(ask_until_cut_off(recorder.client.clone(), client, report.clone()));
        }
        drop(report);
        // The kill comes as an answer arrives, or a little later, while other calls are under way.
        let chance = RandomState::new().hash_one(round);
        let mut received = Vec::new();
        for _ in 0..chance % 6 {
            received.extend(reports.recv().await);
        }
        if chance & 64 != 0 {
            tokio::time::sleep(Duration::from_micros((chance >> 8) % 5000)).await;
        }
        drop(recorder);
        while let Some(text) = reports.recv().await {
            received.push(text);
        }
        let stored = stored_by_prompt(&Tape::open(sandbox.path("tape.recording")).unwrap());
        assert!(stored.iter().all(|(text, body)| *body == echo_of(text)), "{stored:?}");
        assert!(received.iter().all(|text| stored.contains_key(text)), "{received:?} {stored:?}");
        assert!(!sandbox.path("tape").exists());
    }
}

/// Reports each prompt as soon as its last event is here, as an SDK would act on it.
async fn ask_until_cut_off(client: Transport, id: usize, report: mpsc::UnboundedSender<String>) {
    for text in (0..).map(|turn| format!("client {id}, turn {turn}")) {
        let Ok(mut response) = client.send(prompt(&text)).await else { return };
        let (expected, mut body) = (echo_of(&text), Vec::new());
        while body != expected.as_bytes() {
            let Ok(Piece::Chunk(chunk)) = response.body.next().await else { return };
            body.extend(chunk);
        }
        report.send(text).unwrap();
    }
}

fn stored_by_prompt(tape: &Tape) -> BTreeMap<String, String> {
    let entry = |exchange: msgtape_tape::Exchange| {
        let request: Value =
            serde_json::from_slice(&exchange.request.body.unwrap().bytes()).unwrap();
        let response = exchange.response.unwrap();
        assert_eq!((response.ending, response.edited), (Ending::Complete, false));
        let text = request["messages"][0]["content"].as_str().unwrap().into();
        (text, String::from_utf8(response.body.bytes.into()).unwrap())
    };
    tape.exchanges.iter().cloned().map(entry).collect()
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_full_disk_is_a_loud_failure() {
    let ((_upstream, url), sandbox) = (upstream(echo), Sandbox::new());
    let recorder =
        Running::start(sandbox.command(&["record", "tape", "--upstream", &url]).args(WAITER));
    recorder.call(prompt("fits")).await;
    let next_file = sandbox.path("tape.recording/002.response.sse.partial");
    std::os::unix::fs::symlink("/dev/full", next_file).unwrap();

    let (_, body, ending) = recorder.call(prompt("does not fit")).await;
    assert!(ending == Ending::ClosedEarly && !body.contains("message_stop"), "{body}");
    let (status, body, _) = recorder.call(prompt("costs no more tokens")).await;
    assert!(status == 500 && body.contains("No space left on device"), "{body}");

    let finished = recorder.exit(0);
    assert_eq!(finished.status, 2);
    assert!(finished.stderr.contains("002.response.sse: No space left"), "{finished:?}");
    assert!(!sandbox.path("tape").exists());
    assert_eq!(Tape::open(sandbox.path("tape.recording")).unwrap().exchanges.len(), 1);
}
