//! Real exchanges, served by a local upstream, recorded and replayed.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Mutex;

use msgtape::Replay;
use msgtape_http::record::{Recorder, RecorderOptions};
use msgtape_http::server::{self, Body, Chunk, LOOPBACK, Server};
use msgtape_http::transport::{Request, Transport, Upstream};
use msgtape_protocol::Ending;
use msgtape_tape::{Exchange, Response, Tape};

/// A status, a body and how it ended.
type Answer = (u16, Vec<u8>, Ending);

fn main() -> std::process::ExitCode {
    testkit::outside::run(&[("every_exchange_with_a_request_comes_back", comes_back)])
}

fn comes_back(shared: &Path) {
    let corpus = testkit::outside::corpus(shared);
    let tapes: BTreeSet<_> = corpus.iter().map(|exchange| &exchange.tape).collect();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let mut total = 0;
    for tape in tapes {
        let mut exchanges = Tape::open(tape).unwrap().exchanges;
        exchanges.retain(|exchange| exchange.request.body.is_some());
        if !exchanges.is_empty() {
            total += exchanges.len();
            runtime.block_on(round_trip(tape, &exchanges));
        }
    }
    assert_eq!(total, corpus.iter().filter(|one| one.read("request.json").is_some()).count());
}

async fn round_trip(name: &Path, exchanges: &[Exchange]) {
    let folder = tempfile::tempdir().unwrap();
    let tape = folder.path().join("tape");
    let original = answers(exchanges);
    let upstream = serve(exchanges);
    let recorder =
        Recorder::start(&tape, reach(&upstream.base_url()), RecorderOptions::default()).unwrap();
    let proxy = Server::bind(LOOPBACK, recorder.clone()).unwrap();
    assert!(ask(&proxy.base_url(), exchanges).await == original, "live: {}", name.display());
    let outcome = recorder.finish(true).await;
    drop((upstream, proxy));

    // A recording of authentication failures alone stays beside its tape.
    let replay = Replay::tape(outcome.kept_at.unwrap_or(tape)).strict().start();
    assert!(ask(replay.base_url(), exchanges).await == original, "replayed: {}", name.display());
}

fn answers(exchanges: &[Exchange]) -> Vec<Answer> {
    let answer = |one: &Response| (one.status, one.body.bytes.to_vec(), one.ending);
    exchanges.iter().flat_map(|exchange| &exchange.response).map(answer).collect()
}

/// Serves the responses in order, in chunks that end anywhere.
fn serve(exchanges: &[Exchange]) -> Server {
    let script = Mutex::new(Vec::from(exchanges).into_iter());
    let answer = move |request: server::Request| {
        let next = script.lock().unwrap().next().unwrap();
        assert_eq!(request.body, next.request.body.unwrap().bytes());
        let response = next.response.unwrap();
        let chunks = response.body.bytes.chunks(997).map(|chunk| Chunk::now(chunk.to_vec()));
        let body = Body::script(chunks.collect::<Vec<_>>(), response.ending);
        let answer = server::Response::new(response.status, body);
        std::future::ready(answer.with_header("content-type", response.content_type()))
    };
    Server::bind(LOOPBACK, answer).unwrap()
}

async fn ask(base_url: &str, exchanges: &[Exchange]) -> Vec<Answer> {
    let (transport, mut answers) = (reach(base_url), Vec::new());
    for Exchange { request: asked, .. } in exchanges {
        let mut request = Request::post(&asked.path, asked.body.clone().unwrap().bytes());
        for (name, value) in asked.headers.iter().flat_map(|headers| headers.iter()) {
            request = request.header(name, value).unwrap();
        }
        let mut response = transport.send(request).await.unwrap();
        let (body, ending) = response.body.collect().await.unwrap();
        answers.push((response.status, body, ending));
    }
    answers
}

fn reach(base_url: &str) -> Transport {
    Transport::new(Upstream::parse(base_url).unwrap()).unwrap()
}
