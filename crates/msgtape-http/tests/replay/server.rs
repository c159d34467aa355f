//! The server core: bodies, endings and limits.

use std::io::Write;
use std::time::Duration;

use flate2::Compression;
use flate2::write::{GzEncoder, ZlibEncoder};
use msgtape_http::server::{Body, Chunk, Delivery, LOOPBACK, Request, Response, Server};
use msgtape_http::transport;
use msgtape_protocol::Ending;
use serde_json::json;
use tokio::sync::mpsc;

use crate::support::{Client, Wire, post};

const SHORT: Duration = Duration::from_millis(200);

async fn echo(request: Request) -> Response {
    Response::new(200, Body::whole(request.body))
}

/// A server that answers with `body()`, and reports each delivery.
fn reporting(
    patience: Duration,
    body: impl Fn() -> Body + Send + Sync + 'static,
) -> (Server, mpsc::UnboundedReceiver<Delivery>) {
    let (report, deliveries) = mpsc::unbounded_channel();
    let handler = move |_| {
        let report = report.clone();
        let response = Response::event_stream(body());
        std::future::ready(
            response.on_delivery(move |delivery| report.send(delivery).unwrap_or_default()),
        )
    };
    (Server::bind_with_patience(LOOPBACK, patience, handler).unwrap(), deliveries)
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn encoded(encoding: &str, body: Vec<u8>) -> transport::Request {
    transport::Request::post("/", body).header("content-encoding", encoding).unwrap()
}

#[tokio::test]
async fn every_byte_arrives_before_every_ending() {
    for (ending, seen) in [
        (Ending::Complete, Ending::Complete),
        (Ending::ClosedEarly, Ending::ClosedEarly),
        (Ending::Reset, Ending::Reset),
        (Ending::ClientAbort, Ending::ClosedEarly),
    ] {
        let script = move || Body::script(["a", "", "bc"].map(Chunk::now), ending);
        let patience = if ending == Ending::ClientAbort { SHORT * 5 } else { SHORT * 300 };
        let (server, mut deliveries) = reporting(patience, script);
        let mut wire = Wire::connect(server.address()).await;
        wire.ask(&json!({})).await;
        assert_eq!(wire.chunks().await, (vec![b"a".into(), b"bc".into()], seen));
        assert_eq!(deliveries.recv().await, Some(Delivery::Full));
    }
}

#[tokio::test]
async fn a_live_body_passes_on_each_chunk_and_learns_of_a_hang_up() {
    let (senders, mut received) = mpsc::unbounded_channel();
    let (server, mut deliveries) = reporting(SHORT * 300, move || {
        let (sender, body) = Body::live();
        senders.send(sender).unwrap();
        body
    });
    let mut wire = Wire::connect(server.address()).await;
    wire.ask(&json!({})).await;
    let sender = received.recv().await.unwrap();
    sender.send("first".into()).await.unwrap();
    assert_eq!(wire.chunk().await.unwrap(), b"first");
    drop(wire);
    sender.hung_up().await;
    assert_eq!(deliveries.recv().await, Some(Delivery::HungUp));
}

#[tokio::test]
async fn compressed_requests_are_read() {
    let server = Server::bind(LOOPBACK, echo).unwrap();
    let client = Client::new(&server.base_url());
    let mut deflated = ZlibEncoder::new(Vec::new(), Compression::fast());
    deflated.write_all(b"tide").unwrap();
    assert_eq!(client.send(encoded("gzip", gzip(b"tide"))).await.body, "tide");
    assert_eq!(client.send(encoded("deflate", deflated.finish().unwrap())).await.body, "tide");
    let broken = client.send(encoded("gzip", b"tide".into())).await;
    assert_eq!(broken.status, 400);
    assert!(broken.error().message.contains("does not decompress"));
}

#[tokio::test]
async fn a_gzip_bomb_is_refused_at_the_limit() {
    let server = Server::bind(LOOPBACK, echo).unwrap();
    let bomb = gzip(&[0; 1 << 20]).repeat(1000);
    let got = Client::new(&server.base_url()).send(encoded("gzip", bomb)).await;
    assert_eq!((got.status, &*got.error().error_type), (413, "request_too_large"));
}

#[tokio::test]
async fn an_announced_excess_is_refused_before_it_is_sent() {
    let server = Server::bind(LOOPBACK, echo).unwrap();
    let mut wire = Wire::connect(server.address()).await;
    wire.write("POST / HTTP/1.1\r\ncontent-length: 128000001\r\n\r\n").await;
    assert!(wire.head().await.starts_with("HTTP/1.1 413"));
}

#[tokio::test]
async fn an_endless_header_is_refused() {
    let server = Server::bind(LOOPBACK, echo).unwrap();
    let mut wire = Wire::connect(server.address()).await;
    wire.write(format!("{:a<16384}", "POST / HTTP/1.1\r\nx: ")).await;
    assert!(wire.head().await.starts_with("HTTP/1.1 431"));
}

#[tokio::test]
async fn clients_that_stop_sending_are_dropped() {
    let server = Server::bind_with_patience(LOOPBACK, SHORT * 5, echo).unwrap();
    let mut in_head = Wire::connect(server.address()).await;
    in_head.write("POST / HTT").await;
    let mut in_body = Wire::connect(server.address()).await;
    in_body.write("POST / HTTP/1.1\r\ncontent-length: 9\r\n\r\nti").await;
    assert!(in_body.head().await.starts_with("HTTP/1.1 408"));
    assert!(in_body.rest().await.contains("stalled past the limit of 1s"));
    assert_eq!(in_head.rest().await, "");
}

#[tokio::test]
async fn stalled_large_bodies_hold_up_no_other() {
    let server = Server::bind_with_patience(LOOPBACK, Duration::from_secs(3600), echo).unwrap();
    let mut stalled = Vec::new();
    for _ in 0..32 {
        let mut wire = Wire::connect(server.address()).await;
        wire.write("POST / HTTP/1.1\r\ncontent-length: 999999\r\n\r\nti").await;
        stalled.push(wire);
    }
    let large = "tide".repeat(100_000);
    assert_eq!(Client::new(&server.base_url()).send(post("/", &large)).await.body, large);
}

#[tokio::test]
async fn a_client_that_stops_reading_is_dropped() {
    let endless =
        || Body::script(std::iter::repeat(Chunk::now(vec![b'a'; 1 << 16])), Ending::Complete);
    let (server, mut deliveries) = reporting(SHORT * 5, endless);
    let mut wire = Wire::connect(server.address()).await;
    wire.ask(&json!({})).await;
    assert_eq!(deliveries.recv().await, Some(Delivery::HungUp));
}

#[tokio::test]
async fn stopping_lets_a_response_finish_and_closes_idle_connections() {
    let slow = || Body::script([Chunk::after(Duration::from_millis(20), "late")], Ending::Complete);
    let (server, _deliveries) = reporting(SHORT * 300, slow);
    let mut idle = Wire::connect(server.address()).await;
    let mut busy = Wire::connect(server.address()).await;
    busy.ask(&json!({})).await;
    server.stop().await;
    assert_eq!(busy.chunks().await, (vec![b"late".into()], Ending::Complete));
    assert_eq!(idle.rest().await, "");
}
