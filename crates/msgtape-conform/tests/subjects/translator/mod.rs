mod flaws;
mod reply;
mod request;
mod subject;

use std::time::Duration;

use msgtape_conform::{DEFAULT_MODEL, Runner, ScriptedUpstream, StartError, Status, Suite};
use msgtape_http::server::{LOOPBACK, Server};

use crate::support::{AMPLE, assert_caught, assert_every_case_has_a_flaw, assert_passes};
use crate::support::{case, front, misses};
use flaws::{FLAWS, SLOW_FLAWS};
use subject::{Flaw, translate};

async fn try_start(flaw: Flaw, timeout: Duration) -> Result<(Runner, Server), StartError> {
    let upstream = ScriptedUpstream::bind(LOOPBACK).unwrap();
    let address = upstream.address();
    let gateway = Server::bind(LOOPBACK, move |request| translate(flaw, address, request)).unwrap();
    let runner = Runner::gateway(front(&gateway.base_url()), upstream, DEFAULT_MODEL, timeout);
    Ok((runner.await?, gateway))
}

async fn start(flaw: Flaw) -> (Runner, Server) {
    try_start(flaw, AMPLE).await.unwrap()
}

#[tokio::test]
async fn a_correct_translator_is_noticed_and_passes_in_either_spelling() {
    for flaw in [Flaw::None, Flaw::Respells] {
        let (mut runner, _gateway) = start(flaw).await;
        assert_eq!(runner.suite(), Suite::Translator);
        assert_passes(Suite::Translator, &mut runner).await;
    }
}

#[tokio::test]
async fn every_case_catches_a_translator_with_one_flaw() {
    let named = FLAWS.iter().chain(SLOW_FLAWS).map(|(ids, _)| *ids);
    assert_every_case_has_a_flaw(Suite::Translator, named);
    assert_caught(Suite::Translator, FLAWS, start).await;
}

#[tokio::test]
async fn buffering_and_a_lost_hang_up_are_caught() {
    let start = async |flaw| try_start(flaw, Duration::from_secs(4)).await.unwrap();
    assert_caught(Suite::Translator, SLOW_FLAWS, start).await;
}

#[tokio::test]
async fn what_chat_completions_has_no_standard_way_to_say_is_unsupported() {
    let (mut runner, _gateway) = start(Flaw::OnlyStandard).await;
    let misses = misses(Suite::Translator, &mut runner).await;
    assert!(
        misses.len() > 8 && misses.iter().all(|miss| miss.status == Status::Unsupported),
        "{misses:#?}"
    );
}

#[tokio::test]
async fn a_translator_that_asks_for_no_stream_is_not_blamed_for_a_cut() {
    let (mut runner, _gateway) = start(Flaw::Sent(r#""stream":true"#, r#""stream":false"#)).await;
    let result = runner.run(&case(Suite::Translator, "broken/cut")).await;
    assert_eq!(result.status, Status::Inconclusive, "{result:?}");
}

#[tokio::test]
async fn an_api_that_the_suite_cannot_play_is_named() {
    let why = try_start(Flaw::Calls("/v1/responses"), AMPLE).await.err().unwrap().to_string();
    assert!(why.contains("called /v1/responses"), "{why}");
}
