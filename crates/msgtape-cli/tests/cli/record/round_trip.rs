use std::time::{Duration, Instant};

use msgtape_http::transport::Piece;

use super::*;
use crate::support::Sandbox;

const SILENCE: Duration = Duration::from_millis(150);

/// Each piece of the response, and how long after the request the last chunk came.
async fn pieces(server: &Running, text: &str) -> (Vec<Piece>, Duration) {
    let (started, mut pieces, mut last) = (Instant::now(), Vec::new(), Duration::ZERO);
    let mut response = server.client.send(prompt(text)).await.unwrap();
    loop {
        pieces.push(response.body.next().await.unwrap());
        match pieces.last() {
            Some(Piece::Chunk(_)) => last = started.elapsed(),
            _ => return (pieces, last),
        }
    }
}

#[tokio::test]
async fn chunk_boundaries_pacing_and_endings_survive() {
    for ending in [Ending::Complete, Ending::ClosedEarly, Ending::Reset] {
        let stream = echo_of("the tide 🌊 turns");
        let length = stream.len() - if ending == Ending::Complete { 0 } else { 150 };
        let mut chunks: Vec<_> =
            stream.as_bytes()[..length].chunks(53).map(|one| Chunk::now(one.to_vec())).collect();
        chunks[3].delay = SILENCE;
        let sent = chunks.iter().map(|chunk| Piece::Chunk(chunk.bytes.clone()));
        let expected: Vec<_> = sent.chain([Piece::End(ending)]).collect();
        let (upstream, url) = upstream(move |_| {
            std::future::ready(Response::event_stream(Body::script(chunks.clone(), ending)))
        });

        let sandbox = Sandbox::new();
        let recorder =
            Running::start(&mut sandbox.command(&["record", "tape", "--upstream", &url]));
        assert_eq!(pieces(&recorder, "hello").await.0, expected);
        assert_eq!(recorder.stop(Signal::SIGTERM).status, 0);
        drop(upstream);

        let replay = Running::start(&mut sandbox.command(&["replay", "tape", "--pace=recorded"]));
        let (replayed, took) = pieces(&replay, "hello").await;
        assert_eq!(replayed, expected);
        assert!(took >= SILENCE - Duration::from_millis(2), "{took:?}");
        assert_eq!(replay.stop(Signal::SIGTERM).status, 0);
    }
}

#[tokio::test]
async fn the_tape_remembers_its_rules() {
    let ((_upstream, url), sandbox) = (upstream(echo), Sandbox::new());
    let mut command = sandbox.command(&["record", "tape", "--upstream", &url]);
    command.args([r"--var=DAY=\w+day", r"--redact=card-\d+", "--redact-env=PASSWORD"]);
    let recorder = Running::start(command.env("PASSWORD", "hunter2"));
    recorder.call(prompt("Monday card-123 hunter2")).await;
    assert_eq!(recorder.stop(Signal::SIGTERM).status, 0);

    let replay = Running::start(sandbox.command(&["replay", "tape"]).env("PASSWORD", "letmein"));
    let answer = replay.call(prompt("Friday card-456 letmein")).await.1;
    assert_eq!(answer, echo_of("Friday card-456 letmein"));
    assert!(sandbox.run(&["show", "tape"]).stdout.contains("Monday REDACTED REDACTED_2"));
}

#[tokio::test]
async fn a_redirect_gets_this_runs_facts_and_stays_on_the_replay_server() {
    let (_upstream, url) = upstream(|_| async {
        let redirect = Response::new(307, Body::whole(""));
        let redirect = redirect.with_header("location", "https://elsewhere.test/marigold/a?b=//c");
        redirect.with_header("request-id", "req-marigold")
    });
    let sandbox = Sandbox::new();
    let mut record = sandbox.command(&["record", "tape", "--upstream", &url]);
    let recorder = Running::start(record.env("USER", "marigold"));
    recorder.call(prompt("Hi")).await;
    assert_eq!(recorder.stop(Signal::SIGTERM).status, 0);

    let replay = Running::start(sandbox.command(&["replay", "tape"]).env("USER", "bluebell"));
    let headers = replay.client.send(prompt("Hi")).await.unwrap().headers;
    assert_eq!(headers["location"], "/bluebell/a?b=//c");
    assert_eq!(headers["request-id"], "req-marigold");
}
