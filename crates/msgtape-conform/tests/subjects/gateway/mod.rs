mod flaws;
mod subject;

use std::future::ready;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use msgtape_conform::{DEFAULT_MODEL, Runner, ScriptedUpstream, StartError, Status, Suite};
use msgtape_http::record::{Recorder, RecorderOptions};
use msgtape_http::server::{Handler, LOOPBACK, Request, Response, Server};
use msgtape_http::transport::{Transport, Upstream};

use crate::support::{AMPLE, assert_caught, assert_every_case_has_a_flaw, assert_passes};
use crate::support::{byte_proxy, case, front};
use flaws::{FLAWS, SLOW_FLAWS};
use subject::{Flaw, relay};

/// For tests that wait the limit out.
const SHORT: Duration = Duration::from_secs(4);

/// Starts a runner on the gateway that `gateway_for` puts in front of an upstream's address.
async fn start_with<H: Handler>(
    timeout: Duration,
    gateway_for: impl FnOnce(SocketAddr) -> H,
) -> Result<(Runner, Server), StartError> {
    let upstream = ScriptedUpstream::bind(LOOPBACK).unwrap();
    let gateway = Server::bind(LOOPBACK, gateway_for(upstream.address())).unwrap();
    let runner = Runner::gateway(front(&gateway.base_url()), upstream, DEFAULT_MODEL, timeout);
    Ok((runner.await?, gateway))
}

async fn start(flaw: Flaw, timeout: Duration) -> (Runner, Server) {
    start_with(timeout, |upstream| move |request| relay(flaw, upstream, request)).await.unwrap()
}

/// After a 429 from the upstream, it refuses this many requests by itself.
async fn start_cooling(refusals: usize, timeout: Duration) -> (Runner, Server) {
    let left = Arc::new(AtomicUsize::new(0));
    let gateway_for = |upstream| {
        move |request: Request| {
            let left = left.clone();
            async move {
                if left.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok() {
                    return Response::error(503, "no healthy upstream");
                }
                let response = relay(Flaw::None, upstream, request).await;
                left.store(if response.status == 429 { refusals } else { 0 }, Relaxed);
                response
            }
        }
    };
    start_with(timeout, gateway_for).await.unwrap()
}

#[tokio::test]
async fn a_byte_for_byte_proxy_passes() {
    let upstream = ScriptedUpstream::bind(LOOPBACK).unwrap();
    let proxy = byte_proxy(upstream.address(), None).await;
    let mut runner = Runner::gateway(front(&proxy), upstream, DEFAULT_MODEL, AMPLE).await.unwrap();
    assert_passes(Suite::Gateway, &mut runner).await;
}

#[tokio::test]
async fn the_recorder_passes() {
    let folder = tempfile::tempdir().unwrap();
    let recorder_for = |upstream| {
        let transport = Transport::new(Upstream::parse(&format!("http://{upstream}")).unwrap());
        Recorder::start(folder.path().join("tape"), transport.unwrap(), RecorderOptions::default())
            .unwrap()
    };
    let (mut runner, _recorder) = start_with(AMPLE, recorder_for).await.unwrap();
    assert_passes(Suite::Gateway, &mut runner).await;
}

#[tokio::test]
async fn a_gateway_that_differs_harmlessly_passes() {
    for flaw in [Flaw::None, Flaw::Busy] {
        let (mut runner, _gateway) = start(flaw, AMPLE).await;
        assert_passes(Suite::Gateway, &mut runner).await;
    }
}

#[tokio::test]
async fn every_case_catches_a_gateway_with_one_flaw() {
    let named = FLAWS.iter().chain(SLOW_FLAWS).map(|(ids, _)| *ids);
    assert_every_case_has_a_flaw(Suite::Gateway, named);
    assert_caught(Suite::Gateway, FLAWS, async |flaw| start(flaw, AMPLE).await).await;
}

#[tokio::test]
async fn buffering_and_a_lost_hang_up_are_caught() {
    assert_caught(Suite::Gateway, SLOW_FLAWS, async |flaw| start(flaw, SHORT).await).await;
}

#[tokio::test]
async fn a_gateway_that_answers_by_itself_cannot_be_tested() {
    let started = start_with(AMPLE, |_| |_| ready(Response::error(502, "no route"))).await;
    let why = started.err().unwrap().to_string();
    assert!(why.contains("sent no request") && why.contains("no route"), "{why}");
}

#[tokio::test]
async fn a_gateway_that_goes_away_is_not_blamed() {
    let (mut runner, gateway) = start(Flaw::None, AMPLE).await;
    drop(gateway);
    let outcome = runner.run(&case(Suite::Gateway, "response/text")).await;
    assert!(outcome.status == Status::Inconclusive && runner.loss().is_some(), "{outcome:?}");
}

#[tokio::test]
async fn a_short_cool_down_is_waited_out() {
    let (mut runner, _gateway) = start_cooling(2, AMPLE).await;
    let outcome = runner.run(&case(Suite::Gateway, "errors/rate-limited")).await;
    assert_eq!(outcome.status, Status::Passed);
}

#[tokio::test]
async fn a_long_cool_down_is_inconclusive() {
    let (mut runner, _gateway) = start_cooling(usize::MAX, SHORT).await;
    for id in ["errors/rate-limited", "errors/overloaded", "response/text"] {
        let outcome = runner.run(&case(Suite::Gateway, id)).await;
        assert_eq!(outcome.status, Status::Inconclusive, "{outcome:?}");
    }
}

#[tokio::test]
async fn a_gateway_whose_streams_all_fail_gets_no_verdict_on_faults_or_timing() {
    let (mut runner, _gateway) = start(Flaw::Status(200, 500), SHORT).await;
    for id in ["broken/reset", "broken/no-retry", "timing/text"] {
        let result = runner.run(&case(Suite::Gateway, id)).await;
        assert_eq!(result.status, Status::Inconclusive, "{result:?}");
    }
}
