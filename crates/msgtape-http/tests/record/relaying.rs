use std::time::Duration;

use bytes::Bytes;
use msgtape_http::record::RecorderOptions;
use msgtape_http::server::{self, Body, LOOPBACK, Response, Server};
use msgtape_http::transport::{Piece, Request};
use msgtape_protocol::Ending;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpListener;

use crate::support::*;

#[tokio::test]
async fn each_chunk_is_relayed_before_the_next_exists_and_keeps_its_boundary_and_time() {
    const GAP: Duration = Duration::from_millis(3);
    let (rig, mut calls) = Rig::by_hand();
    let (asking, (upstream, body)) = (rig.begin(), Body::live());
    calls.recv().await.unwrap().1.send(Response::event_stream(body)).unwrap();
    let mut response = asking.await.unwrap();
    let answer = answer();
    for chunk in answer.as_bytes().chunks(41) {
        tokio::time::sleep(GAP).await;
        upstream.send(Bytes::copy_from_slice(chunk)).await.unwrap();
        assert_eq!(response.body.next().await.unwrap(), Piece::Chunk(chunk.to_vec().into()));
    }
    upstream.finish(Ending::Complete).await;
    assert_eq!(response.body.next().await.unwrap(), Piece::End(Ending::Complete));

    let recorded = rig.only_response().await;
    let ends: Vec<_> = recorded.chunks.iter().map(|chunk| chunk.end).collect();
    assert_eq!(ends, (41..answer.len()).step_by(41).chain([answer.len()]).collect::<Vec<_>>());
    // Times are stored in whole milliseconds.
    let least = GAP - Duration::from_millis(1);
    assert!(recorded.chunks.windows(2).all(|pair| pair[1].at - pair[0].at >= least));
    assert_eq!(recorded.body.bytes, answer);
}

#[tokio::test]
async fn an_exchange_is_on_disk_when_the_client_has_all_that_it_waits_for() {
    let stream = answer();
    for (content_type, text) in [("text/event-stream", &stream), ("application/json", &stream)] {
        let (rig, mut calls) = Rig::by_hand();
        let (asking, (upstream, body)) = (rig.begin(), Body::live());
        let head = Response::new(200, body).with_header("content-type", content_type);
        calls.recv().await.unwrap().1.send(head).unwrap();
        upstream.send(text.clone().into()).await.unwrap();
        let mut response = asking.await.unwrap();
        receive(&mut response, text.as_bytes()).await;
        let on_disk = rig.so_far().exchanges.remove(0).response.unwrap();
        assert_eq!((on_disk.is_stream, &on_disk.body.bytes[..]), (true, text.as_bytes()));
    }
}

#[tokio::test]
async fn json_and_errors_are_on_disk_when_the_client_could_act_on_them() {
    let late = |text| server::Chunk::after(Duration::from_millis(30), text);
    let rig = Rig::new(move |request: server::Request| async move {
        let chunks = [late(r#"{"a":"#), late("1}"), late("\n"), late("")];
        let status = if request.uri.path() == "/v1/models" { 529 } else { 200 };
        Response::new(status, Body::script(chunks, Ending::Complete))
    });
    let mut message = rig.client.send(question()).await.unwrap();
    receive(&mut message, br#"{"a":1}"#).await;
    assert_eq!(rig.so_far().exchanges.len(), 1);
    // An SDK retries on seeing the status, without reading the body.
    drop(rig.client.send(Request::get("/v1/models")).await.unwrap());
    for exchange in <[_; 2]>::try_from(rig.so_far().exchanges).unwrap() {
        let response = exchange.response.unwrap();
        assert_eq!(
            (response.ending, &*response.body.bytes),
            (Ending::Complete, &b"{\"a\":1}\n"[..])
        );
    }
}

#[tokio::test]
async fn requests_and_responses_pass_unchanged_but_for_the_hop() {
    let upstream = Server::bind(LOOPBACK, |request: server::Request| async move {
        assert_eq!(request.target(), "/gateway/v1/messages?beta=true");
        assert_eq!(request.body, QUESTION);
        assert_eq!(request.header("x-api-key"), Some("the-clients-own"));
        assert_eq!(request.header("x-future"), Some("kept"));
        assert_eq!(request.header("x-hop"), None);
        Response::error(429, "slow down")
            .with_header("retry-after", "7")
            .with_header("x-future", "kept")
    });
    let upstream = upstream.unwrap();
    let rig = Rig::before(
        transport(&format!("{}/gateway/", upstream.base_url())),
        RecorderOptions::default(),
    );
    let mut request = Request::post("/v1/messages?beta=true", QUESTION);
    for (name, value) in [
        ("x-api-key", "the-clients-own"),
        ("x-future", "kept"),
        ("connection", "x-hop"),
        ("x-hop", "dropped"),
    ] {
        request = request.header(name, value).unwrap();
    }
    let response = rig.client.send(request).await.unwrap();
    let passed = ["retry-after", "x-future"].map(|name| response.header(name));
    assert_eq!((response.status, passed), (429, [Some("7"), Some("kept")]));

    let exchange = rig.saved().await.0.exchanges.remove(0);
    assert_eq!(exchange.request.path, "/v1/messages?beta=true");
    let recorded = exchange.response.unwrap();
    assert_eq!((recorded.status, recorded.headers.get("retry-after")), (429, Some("7")));
}

#[tokio::test]
async fn a_redirect_is_passed_on_and_not_followed() {
    let rig = Rig::new(|request: server::Request| async move {
        assert_eq!(request.target(), "/v1/messages");
        Response::new(307, Body::whole("")).with_header("location", "/elsewhere")
    });
    assert_eq!(rig.call(question()).await, (307, String::new(), Ending::Complete));
}

#[tokio::test]
async fn concurrent_exchanges_are_numbered_on_arrival() {
    let (rig, mut calls) = Rig::by_hand();
    let mut waiting = Vec::new();
    for number in 1..=20 {
        waiting.push((number, rig.begin(), calls.recv().await.unwrap().1));
    }
    for (number, asking, upstream) in waiting.into_iter().rev() {
        upstream.send(Response::json(200, number.to_string())).unwrap();
        receive(&mut asking.await.unwrap(), number.to_string().as_bytes()).await;
    }
    let exchanges = rig.saved().await.0.exchanges;
    assert_eq!(exchanges.len(), 20);
    for exchange in exchanges {
        assert_eq!(exchange.response.unwrap().body.bytes, exchange.number.to_string());
    }
}

#[tokio::test]
async fn a_client_that_does_not_read_holds_up_only_its_own_upstream() {
    let (rig, mut calls) = Rig::by_hand();
    let (asking, (upstream, body)) = (rig.begin(), Body::live());
    calls.recv().await.unwrap().1.send(Response::event_stream(body)).unwrap();
    let _unread = asking.await.unwrap();
    let comment = Bytes::from(format!(":{}\n\n", "x".repeat(64 << 10)));
    let wait = Duration::from_millis(100);
    while let Ok(sent) = tokio::time::timeout(wait, upstream.send(comment.clone())).await {
        sent.expect("the recorder stops reading before it meets a limit");
    }

    let other = rig.begin();
    calls.recv().await.unwrap().1.send(scripted(answer(), Ending::Complete)).unwrap();
    receive(&mut other.await.unwrap(), answer().as_bytes()).await;
}

#[tokio::test]
async fn other_paths_are_relayed_and_counted_unless_asked_for() {
    let upstream = Server::bind(LOOPBACK, |_| async { Response::json(200, "{}") }).unwrap();
    let options = RecorderOptions { also: vec!["/v1/skills".into()], ..RecorderOptions::default() };
    let rig = Rig::before(transport(&upstream.base_url()), options);
    let stored = ["/v1/messages/count_tokens", "/v1/models?limit=2", "/v1/skills/a"];
    for path in ["/v1/agents/a", "/v1/agents?b", "/v1/oauth/token"].iter().chain(&stored) {
        assert_eq!(rig.call(Request::get(*path)).await.1, "{}");
    }
    let (tape, outcome) = rig.saved().await;
    assert_eq!(tape.exchanges.iter().map(|one| &one.request.path).collect::<Vec<_>>(), stored);
    assert_eq!(outcome.unstored, [("/v1/agents".into(), 2)].into());
}

#[tokio::test]
async fn a_server_that_closes_kept_alive_connections_gets_each_request_once() {
    let listener = TcpListener::bind(LOOPBACK).await.unwrap();
    let upstream = transport(&format!("http://{}", listener.local_addr().unwrap()));
    tokio::spawn(async move {
        for number in 0..10 {
            let (mut socket, _) = listener.accept().await.unwrap();
            read_until(&mut socket, QUESTION).await;
            let head = "HTTP/1.1 200 OK\r\nconnection: keep-alive\r\ncontent-length: 1";
            socket.write_all(format!("{head}\r\n\r\n{number}").as_bytes()).await.unwrap();
            // It closes only once another request comes, which is the worst moment.
            tokio::spawn(async move { socket.peek(&mut [0]).await });
        }
    });
    let rig = Rig::before(upstream, RecorderOptions::default());
    for number in 0..10 {
        assert_eq!(rig.call(question()).await, (200, number.to_string(), Ending::Complete));
    }
}
