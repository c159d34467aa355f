use std::io::Write;

use bytes::Bytes;
use flate2::Compression;
use flate2::write::{GzEncoder, ZlibEncoder};
use msgtape_http::record::Shortfall;
use msgtape_http::server::{Body, Chunk, LOOPBACK, Response, Server};
use msgtape_http::transport::{Piece, TransportError};
use msgtape_protocol::{Ending, limits};

use crate::support::*;

fn gzip(plain: &[u8]) -> Bytes {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(plain).unwrap();
    encoder.finish().unwrap().into()
}

fn encoded(encoding: &str, body: Body) -> Response {
    Response::event_stream(body).with_header("content-encoding", encoding)
}

#[tokio::test]
async fn a_compressed_stream_is_relayed_event_by_event_and_stored_plain() {
    let (rig, mut calls) = Rig::by_hand();
    let (asking, (upstream, body)) = (rig.begin(), Body::live());
    calls.recv().await.unwrap().1.send(encoded("gzip", body)).unwrap();
    let mut response = asking.await.unwrap();
    assert_eq!(response.header("content-encoding"), None);
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    for event in answer().split_inclusive("\n\n") {
        encoder.write_all(event.as_bytes()).and_then(|()| encoder.flush()).unwrap();
        upstream.send(std::mem::take(encoder.get_mut()).into()).await.unwrap();
        receive(&mut response, event.as_bytes()).await;
    }
    upstream.send(encoder.finish().unwrap().into()).await.unwrap();
    upstream.finish(Ending::Complete).await;
    assert_eq!(response.body.next().await.unwrap(), Piece::End(Ending::Complete));
    assert_eq!(rig.only_response().await.body.bytes, answer());
}

#[tokio::test]
async fn both_encodings_are_read_whole_and_byte_by_byte() {
    let mut deflate = ZlibEncoder::new(Vec::new(), Compression::fast());
    deflate.write_all(answer().as_bytes()).unwrap();
    let deflate = Bytes::from(deflate.finish().unwrap());
    for (encoding, packed) in [("gzip", gzip(answer().as_bytes())), ("Deflate", deflate)] {
        let bytewise: Vec<_> = packed.iter().map(|&byte| Chunk::now(vec![byte])).collect();
        for body in [Body::whole(packed), Body::script(bytewise, Ending::Complete)] {
            let (rig, mut calls) = Rig::by_hand();
            let asking = rig.begin();
            calls.recv().await.unwrap().1.send(encoded(encoding, body)).unwrap();
            let received = asking.await.unwrap().body.collect().await.unwrap();
            assert_eq!(received, (answer().into(), Ending::Complete));
        }
    }
}

#[tokio::test]
async fn a_compressed_body_that_is_cut_short_is_no_success() {
    let packed = gzip(answer().as_bytes());
    let rig = Rig::new(move |_| {
        std::future::ready(encoded("gzip", Body::whole(packed.slice(..packed.len() / 2))))
    });
    assert_eq!(rig.call(question()).await.2, Ending::ClosedEarly);
}

#[tokio::test]
async fn a_body_that_cannot_be_decompressed_fails_the_recording() {
    for encoding in ["br", "gzip"] {
        let rig = Rig::new(move |_| async move { encoded(encoding, Body::whole(answer())) });
        let (status, _, ending) = rig.call(question()).await;
        assert_ne!((status, ending), (200, Ending::Complete));
        let outcome = rig.recorder.finish(true).await;
        assert!(matches!(outcome.shortfall, Some(Shortfall::Failed(_))));
        assert!(outcome.to_string().contains("cannot decompress the response"), "{outcome}");
    }
}

#[tokio::test]
async fn a_request_in_an_unknown_encoding_is_refused_since_it_cannot_be_redacted() {
    let request = question().header("content-encoding", "zstd").unwrap();
    assert_eq!(Rig::new(answering).call(request).await.0, 415);
}

#[tokio::test]
async fn a_gzip_bomb_comes_in_bounded_pieces_and_is_refused_at_the_limit() {
    let megabyte = gzip(&vec![b' '; 1 << 20]);
    let bomb = Bytes::from(megabyte.repeat(2 * (limits::RESPONSE_BYTES >> 20)));
    let serve = move |_| std::future::ready(encoded("gzip", Body::whole(bomb.clone())));
    let upstream = Server::bind(LOOPBACK, serve).unwrap();
    let mut response = transport(&upstream.base_url()).send(question()).await.unwrap();
    let error = loop {
        match response.body.next().await {
            Ok(Piece::Chunk(chunk)) => assert!(chunk.len() < 20 << 20),
            other => break other.unwrap_err(),
        }
    };
    assert_eq!(error, TransportError::TooLarge);
}

#[tokio::test]
async fn an_endless_line_is_refused_at_the_limit() {
    let rig = Rig::new(|_| async {
        let line = std::iter::repeat(Chunk::now(vec![b'x'; 1 << 20]));
        Response::event_stream(Body::script(line, Ending::Complete))
    });
    assert_eq!(rig.call(question()).await.2, Ending::ClosedEarly);
    let outcome = rig.recorder.finish(true).await.to_string();
    assert!(outcome.contains("an event is larger than the limit of 64 MiB"), "{outcome}");
}
