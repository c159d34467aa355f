mod flaws;
mod subject;

use std::future::ready;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use msgtape_conform::{CaseResult, DEFAULT_MODEL, Front, Runner, Status, Suite};
use msgtape_http::server::{LOOPBACK, Request, Response, Server};
use msgtape_http::transport::Upstream;

use crate::support::{AMPLE, assert_caught, assert_every_case_has_a_flaw, assert_passes};
use crate::support::{byte_proxy, case, front, misses};
use flaws::FLAWS;
use subject::{Flaw, answer};

async fn start(flaw: Flaw) -> (Runner, Server) {
    let server = Server::bind(LOOPBACK, move |request| ready(answer(flaw, &request))).unwrap();
    let base_url = match flaw {
        Flaw::Closes => byte_proxy(server.address(), Some(b"\r\n0\r\n\r\n")).await,
        _ => server.base_url(),
    };
    (Runner::server(front(&base_url), DEFAULT_MODEL, AMPLE).await.unwrap(), server)
}

#[tokio::test]
async fn a_correct_server_passes_within_the_token_bound() {
    let (requests, tokens) = (Arc::new(AtomicU64::new(0)), Arc::new(AtomicU64::new(0)));
    let counters = (requests.clone(), tokens.clone());
    let server = Server::bind(LOOPBACK, move |request: Request| {
        let asked: serde_json::Value = serde_json::from_slice(&request.body).unwrap_or_default();
        counters.0.fetch_add(1, Relaxed);
        counters.1.fetch_add(asked["max_tokens"].as_u64().unwrap_or_default(), Relaxed);
        ready(answer(Flaw::None, &request))
    });
    let server = server.unwrap();
    let mut runner = Runner::server(front(&server.base_url()), DEFAULT_MODEL, AMPLE).await.unwrap();
    assert_passes(Suite::Server, &mut runner).await;
    // The manual promises these.
    assert!(
        requests.load(Relaxed) <= 100 && tokens.load(Relaxed) <= 14_000,
        "{requests:?} {tokens:?}"
    );
}

#[tokio::test]
async fn every_case_catches_a_server_with_one_flaw() {
    assert_every_case_has_a_flaw(Suite::Server, FLAWS.iter().map(|(ids, _)| *ids));
    assert_caught(Suite::Server, FLAWS, start).await;
}

#[tokio::test]
async fn a_refused_feature_and_a_model_that_declines_are_no_failures() {
    for (flaw, status) in [
        (
            Flaw::Refuses("advisor_20260301|count_tokens|get_weather|budget_tokens"),
            Status::Unsupported,
        ),
        (
            Flaw::Request(
                r#""tool_choice":\{"type":"tool"[^}]*\}"#,
                r#""tool_choice":{"type":"none"}"#,
            ),
            Status::Inconclusive,
        ),
    ] {
        let (mut runner, _server) = start(flaw).await;
        let misses = misses(Suite::Server, &mut runner).await;
        assert!(misses.len() > 5 && misses.iter().all(|miss| miss.status == status), "{misses:#?}");
    }
}

#[tokio::test]
async fn a_server_that_translates_answers_only_for_what_it_decides_itself() {
    for (flaw, id, status) in [
        (Flaw::Waives("without `tool_result`"), "invalid/unanswered-call", Status::Inconclusive),
        (Flaw::Waives("^max_tokens: Field required"), "invalid/no-max-tokens", Status::Failed),
        (Flaw::Refuses("stop_sequences"), "stop/sequence", Status::Failed),
    ] {
        let (runner, _server) = start(flaw).await;
        let result = runner.translating(true).run(&case(Suite::Server, id)).await;
        assert_eq!(result.status, status, "{id}");
    }
}

#[tokio::test]
async fn one_status_with_other_words_is_another_cause_and_odd_spaces_show() {
    let server = Server::bind(LOOPBACK, |request: Request| {
        let body = String::from_utf8_lossy(&request.body);
        ready(match body.contains("sky") {
            true => answer(Flaw::None, &request),
            false if body.contains("Hello") => Response::json(500, "a\u{2028}crash"),
            false => Response::json(500, "no messages"),
        })
    });
    let server = server.unwrap();
    let mut runner = Runner::server(front(&server.base_url()), DEFAULT_MODEL, AMPLE).await.unwrap();
    let mut results = Vec::new();
    for id in ["invalid/no-messages", "invalid/empty-messages", "invalid/wrong-type"] {
        results.push(runner.run(&case(Suite::Server, id)).await);
    }
    CaseResult::link_causes(&mut results);
    let causes = Vec::from_iter(results.iter().map(|result| result.same_cause_as.as_deref()));
    assert_eq!(causes, [Some("server/invalid/empty-messages"), None, None]);
    assert_eq!(results[2].mismatch.as_ref().unwrap().observed, r"500 a\u2028crash");
}

#[tokio::test]
async fn a_server_that_refuses_everything_cannot_be_tested() {
    let server = Server::bind(LOOPBACK, |_| ready(Response::error(404, "model: x"))).unwrap();
    let why = Runner::server(front(&server.base_url()), "x", AMPLE).await.err().unwrap();
    assert!(why.to_string().contains("HTTP 404"), "{why}");
}

#[tokio::test]
async fn the_key_and_extra_headers_stay_out_of_an_outcome() {
    let server = Server::bind(LOOPBACK, |request: Request| {
        let echo =
            ["x-api-key", "authorization", "x-team"].map(|name| request.header(name).unwrap());
        let status = if request.body.ends_with(b"}") { 200 } else { 500 };
        let leak = format!("{} {}", "x".repeat(370), echo.join(" "));
        ready(Response::error(status, leak).with_header("request-id", echo[2]))
    });
    let upstream = Upstream::parse(&server.as_ref().unwrap().base_url()).unwrap();
    let front = Front::new(upstream, Some("hunter2"), &[("X-Team".into(), "Token osprey".into())]);
    let mut runner = Runner::server(front.unwrap(), DEFAULT_MODEL, AMPLE).await.unwrap();
    let outcome = runner.run(&case(Suite::Server, "invalid/malformed-json")).await;
    let all = format!("{outcome:?}");
    assert!(outcome.status == Status::Failed && all.contains("REDACTED"), "{all}");
    assert!(!all.contains("hunt") && !all.contains("osprey"), "{all}");
}
