use std::sync::{Arc, OnceLock};

use msgtape_http::record::{Recorder, RecorderOptions, Shortfall};
use msgtape_http::server::{Handler, LOOPBACK, Response, Server};
use tokio::net::{TcpListener, TcpSocket};

use crate::support::*;

#[tokio::test]
async fn a_failed_run_leaves_its_recording_beside_the_tape() {
    let rig = Rig::new(answering);
    rig.call(question()).await;
    let outcome = rig.recorder.finish(false).await;
    assert_eq!(outcome.shortfall, Some(Shortfall::Unsuccessful));
    assert_eq!(outcome.kept_at, Some(rig.path("tape.recording")));
    assert_eq!((names(rig.folder.path()).len(), rig.so_far().exchanges.len()), (1, 1));
}

#[tokio::test]
async fn authentication_failures_alone_make_no_tape() {
    let rig = Rig::new(|_| async { Response::error(401, "invalid x-api-key") });
    assert_eq!(rig.call(question()).await.0, 401);
    assert_eq!(rig.recorder.finish(true).await.shortfall, Some(Shortfall::NoAnswer));
    assert_eq!(names(rig.folder.path()), ["tape.recording"]);
}

#[tokio::test]
async fn an_unused_recorder_leaves_nothing() {
    let rig = Rig::new(answering);
    assert_eq!(rig.recorder.finish(true).await.shortfall, Some(Shortfall::NoRequest));
    let upstream = rig.client.clone();
    drop(Recorder::start(rig.path("dropped"), upstream, RecorderOptions::default()).unwrap());
    assert_eq!(names(rig.folder.path()), [""; 0]);
}

#[tokio::test]
async fn an_unreachable_upstream_is_a_502_that_is_not_recorded() {
    // Bound but not listening, so that nothing else can take the port.
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(LOOPBACK).unwrap();
    let address = socket.local_addr().unwrap();
    let rig =
        Rig::before(transport(&format!("http://me:hunter2@{address}")), RecorderOptions::default());
    let (status, body, _) = rig.call(question()).await;
    let outcome = rig.recorder.finish(true).await;
    for text in [body, outcome.to_string()] {
        assert!(text.contains(&format!("cannot reach http://{address}: ")), "{text}");
    }
    assert_eq!((status, names(rig.folder.path())), (502, Vec::new()));
}

#[tokio::test]
async fn a_request_that_gets_no_response_is_not_sent_again() {
    let listener = TcpListener::bind(LOOPBACK).await.unwrap();
    let upstream = transport(&format!("http://{}", listener.local_addr().unwrap()));
    let rig = Rig::before(upstream, RecorderOptions::default());
    let asking = rig.begin();
    read_until(&mut listener.accept().await.unwrap().0, QUESTION).await;
    tokio::select! {
        response = asking => assert_eq!(response.unwrap().status, 502),
        _ = listener.accept() => panic!("a second connection"),
    }
    assert!(rig.recorder.finish(true).await.to_string().contains("gave no response"));
}

#[tokio::test]
async fn an_upstream_that_leads_back_to_the_recorder_fails_at_once() {
    let recorder = Arc::new(OnceLock::<Recorder>::new());
    let looped = recorder.clone();
    let rig = Rig::new(move |request| {
        let recorder = looped.get().unwrap().clone();
        async move { recorder.handle(request).await }
    });
    recorder.set(rig.recorder.clone()).unwrap();
    let (status, body, _) = rig.call(question()).await;
    assert!(status == 500 && body.contains("leads back to this recorder"), "{body}");
    assert!(matches!(rig.recorder.finish(true).await.shortfall, Some(Shortfall::Failed(_))));
}

#[tokio::test]
async fn one_recorder_may_be_anothers_upstream() {
    let inner = Rig::new(answering);
    let server = Server::bind(LOOPBACK, inner.recorder.clone()).unwrap();
    let outer = Rig::before(transport(&server.base_url()), RecorderOptions::default());
    assert_eq!(outer.call(question()).await.1, answer());
    assert_eq!(outer.only_response().await.body.bytes, inner.only_response().await.body.bytes);
}
