use msgtape_http::server::{Body, BodySender, Response};
use msgtape_http::transport::{self, Piece};
use msgtape_protocol::{Ending, StreamWriter};

use crate::support::*;

/// A call whose client has received `text`, and whose upstream has not ended.
async fn under_way(text: &str) -> (Rig, transport::Response, BodySender) {
    let (rig, mut calls) = Rig::by_hand();
    let (asking, (upstream, body)) = (rig.begin(), Body::live());
    calls.recv().await.unwrap().1.send(Response::event_stream(body)).unwrap();
    upstream.send(text.to_owned().into()).await.unwrap();
    let mut response = asking.await.unwrap();
    receive(&mut response, text.as_bytes()).await;
    (rig, response, upstream)
}

fn opening() -> String {
    StreamWriter::new("claude-sonnet-4-6").text(&["So far"]).cut()
}

#[tokio::test]
async fn the_upstreams_ending_reaches_the_client_and_the_tape() {
    for text in [opening(), answer()] {
        for ending in [Ending::Complete, Ending::ClosedEarly, Ending::Reset] {
            let (rig, mut response, upstream) = under_way(&text).await;
            upstream.finish(ending).await;
            assert_eq!(response.body.next().await.unwrap(), Piece::End(ending));
            let recorded = rig.only_response().await;
            assert_eq!((recorded.ending, recorded.body.bytes), (ending, text.clone().into()));
        }
    }
}

#[tokio::test]
async fn a_clients_abort_reaches_the_upstream_and_the_tape() {
    let (rig, response, upstream) = under_way(&opening()).await;
    drop(response);
    upstream.hung_up().await;
    let recorded = rig.only_response().await;
    assert_eq!((recorded.ending, recorded.body.bytes), (Ending::ClientAbort, opening().into()));
}

#[tokio::test]
async fn a_hang_up_after_message_stop_leaves_a_complete_exchange() {
    let (rig, response, upstream) = under_way(&answer()).await;
    drop(response);
    upstream.hung_up().await;
    let recorded = rig.only_response().await;
    assert_eq!((recorded.ending, recorded.body.bytes), (Ending::Complete, answer().into()));
}

#[tokio::test]
async fn bytes_after_message_stop_are_kept() {
    let (rig, mut response, upstream) = under_way(&answer()).await;
    upstream.send("data: [DONE]\n\n".into()).await.unwrap();
    upstream.finish(Ending::Complete).await;
    assert_eq!(response.body.collect().await.unwrap().0, b"data: [DONE]\n\n");
    assert_eq!(rig.only_response().await.body.bytes, answer() + "data: [DONE]\n\n");
}

#[tokio::test]
async fn an_abort_before_the_response_leaves_a_bare_request() {
    let (rig, mut calls) = Rig::by_hand();
    let asking = rig.begin();
    let (_, mut upstream) = calls.recv().await.unwrap();
    asking.abort();
    upstream.closed().await;
    assert!(!rig.recorder.finish(true).await.is_saved());
    let [exchange] = rig.so_far().exchanges.try_into().unwrap();
    assert!(exchange.request.body.is_some() && exchange.response.is_none());
}

#[tokio::test]
async fn finishing_does_not_wait_for_ever_on_a_call_in_flight() {
    let (rig, mut response, _upstream) = under_way(&opening()).await;
    assert_eq!(rig.only_response().await.ending, Ending::ClientAbort);
    assert_eq!(response.body.next().await.unwrap(), Piece::End(Ending::ClosedEarly));
    assert_eq!(rig.call(question()).await.0, 503);
}
