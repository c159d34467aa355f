//! The gate, the ranks and the surfaces.

use msgtape_client::{
    Attempt, Conversation, Gate, GateClosed, NoAdvisor, Notice, Provider, Settings, Surface,
};
use msgtape_protocol::{AdvisorPairError, Catalog};
use serde_json::json;

use crate::support::{self, *};

/// A catalog in which only Haiku has a rank, and that is too low to advise.
fn without_candidates() -> Catalog {
    let others = Catalog::builtin().models().iter().filter(|model| model.id != HAIKU);
    let models = Vec::from_iter(others.map(|model| json!({"id": model.id})));
    Catalog::builtin().extended(&json!({"models": models}).to_string()).unwrap()
}

fn below(advisor: &str, executor: &str) -> NoAdvisor {
    AdvisorPairError::BelowExecutor { advisor: advisor.into(), executor: executor.into() }.into()
}

#[test]
fn the_first_no_of_the_gate_is_the_reason() {
    let catalog = without_candidates();
    let mut gate = Gate {
        disable_variable: Some("1".into()),
        provider: Provider::Vertex,
        capability: false,
        feature: false,
        experimental: false,
    };
    assert_eq!(gate.check(&catalog), Err(GateClosed::Disabled));
    gate.disable_variable = None;
    assert_eq!(gate.check(&catalog), Err(GateClosed::Provider(Provider::Vertex)));
    gate.provider = Provider::FirstParty;
    assert_eq!(gate.check(&catalog), Err(GateClosed::Capability));
    gate.capability = true;
    assert_eq!(gate.check(&catalog), Err(GateClosed::Feature));
    gate.experimental = true;
    assert_eq!(gate.check(&catalog), Err(GateClosed::NoCandidate));
    assert_eq!(gate.check(Catalog::builtin()), Ok(()));
    assert_eq!(Gate::default().check(Catalog::builtin()), Ok(()));
}

#[test]
fn the_variable_closes_the_gate_only_when_it_is_true() {
    let is_open = |value: &str| {
        let gate = Gate { disable_variable: Some(value.into()), ..Gate::default() };
        gate.check(Catalog::builtin()).is_ok()
    };
    assert!(!["1", "true", "YES", " On "].into_iter().any(is_open));
    assert!(["", "0", "false", "off", "2"].into_iter().all(is_open));
}

#[test]
fn every_other_provider_closes_the_gate() {
    for name in ["bedrock", "vertex", "foundry", "gateway"] {
        let gate = Gate { provider: name.parse().unwrap(), ..Gate::default() };
        let reason = gate.check(Catalog::builtin()).unwrap_err().to_string();
        assert_eq!(reason, format!("the provider is {name}, not first-party"));
    }
}

#[test]
fn with_no_candidate_the_request_is_that_of_a_single_model() {
    let mut conversation =
        Conversation::new(advised(HAIKU, OPUS), Gate::default(), without_candidates()).unwrap();
    let first = drive(conversation.ask("Q"), [says("A")]);
    assert_eq!(first.notices, [Notice::AdvisorSkipped(GateClosed::NoCandidate.into())]);
    assert_eq!(
        first.requests[0].body(),
        r#"{"model":"claude-haiku-4-5","max_tokens":4096,"stream":true,"messages":[{"role":"user","content":"Q"}]}"#
    );
    assert_eq!(drive(conversation.ask("Q"), [says("A")]).notices, [], "it is said once");
}

#[test]
fn an_advisor_brings_its_tool_beta_and_paragraph() {
    let settings = Settings {
        system: Some("Be brief.".into()),
        betas: vec!["other".into(), "advisor-tool-2026-03-01".into()],
        advisor_max_uses: Some(3),
        ..advised(SONNET, OPUS)
    };
    let request = build(&settings, &asked("Q"));
    let body = support::json(&request);
    let tool = json!({"type": "advisor_20260301", "name": "advisor", "model": OPUS, "max_uses": 3});
    assert_eq!(body["tools"], json!([tool]));
    assert!(body["system"].as_str().unwrap().starts_with("Be brief.\n\nYou can consult"));
    assert_eq!(request.headers().last(), Some(("anthropic-beta", "other,advisor-tool-2026-03-01")));

    let request = build(&Settings::new(SONNET), &asked("Q"));
    let headers = [("content-type", "application/json"), ("anthropic-version", "2023-06-01")];
    assert_eq!(Vec::from_iter(request.headers()), headers);
}

#[test]
fn the_builder_refuses_an_invalid_pair() {
    let settings = advised(OPUS, SONNET);
    let built = Attempt::new(&settings, Catalog::builtin()).build(asked("Q").entries());
    assert_eq!(built.unwrap_err().to_string(), below(SONNET, OPUS).to_string());
}

#[test]
fn an_advisor_needs_rank_two_and_the_executors() {
    let set = |model, advisor| conversation(Settings::new(model)).set_advisor(Some(advisor));
    assert_eq!(set(HAIKU, SONNET), Ok(Notice::AdvisorSet(Some(SONNET.into()))));
    assert_eq!(set(SONNET, SONNET), Ok(Notice::AdvisorSet(Some(SONNET.into()))));
    assert_eq!(set(OPUS, SONNET), Err(below(SONNET, OPUS)));
    assert_eq!(set(HAIKU, HAIKU), Err(AdvisorPairError::CannotAdvise(HAIKU.into()).into()));
    let unranked = || Err(AdvisorPairError::Unranked("claude-opus-4-5".into()).into());
    assert_eq!(set("claude-opus-4-5", OPUS), unranked());
    assert_eq!(set(HAIKU, "claude-opus-4-5"), unranked());
}

#[test]
fn a_refused_change_keeps_the_advisor() {
    let mut conversation = conversation(advised(OPUS, STRONG));
    assert!(conversation.set_advisor(Some(SONNET)).is_err());
    assert_eq!(conversation.settings().advisor.as_deref(), Some(STRONG));
    assert_eq!(conversation.set_advisor(None), Ok(Notice::AdvisorSet(None)));
    assert_eq!(conversation.settings().advisor, None);
}

#[test]
fn each_attempt_chooses_again() {
    let advisors = |base, fallback: &str, advisor| {
        let fallback_models = vec![fallback.into()];
        let mut conversation = conversation(Settings { fallback_models, ..advised(base, advisor) });
        let log = drive(conversation.ask("Q"), [error(404, "model: gone"), says("A")]);
        Vec::from_iter(log.advisors().iter().map(Option::is_some))
    };
    assert_eq!(advisors(SONNET, HAIKU, OPUS), [true, true]);
    assert_eq!(advisors(SONNET, STRONG, OPUS), [true, false]);
    assert_eq!(advisors(SONNET, "unknown", OPUS), [true, false]);
    assert_eq!(advisors(STRONG, SONNET, OPUS), [false, false]);
}

#[test]
fn an_invalid_advisor_at_the_start_is_fatal_except_in_the_background() {
    let start = |surface: &str, advisor| {
        let mut conversation = conversation(advised(OPUS, STRONG));
        let started = conversation.start_advisor(advisor, surface.parse().unwrap());
        (started, conversation.settings().advisor.clone())
    };
    let unknown = || NoAdvisor::from(AdvisorPairError::Unknown("nobody".into()));
    assert_eq!(start("foreground", "nobody").0, Err(unknown()));
    assert_eq!(start("foreground", SONNET).0, Err(below(SONNET, OPUS)));
    assert_eq!(start("remote", SONNET).0, Err(below(SONNET, OPUS)));
    assert_eq!(start("background", "nobody"), (Ok(Notice::AdvisorSkipped(unknown())), None));
    assert_eq!(start("foreground", OPUS).1.as_deref(), Some(OPUS));
}

#[test]
fn a_closed_gate_at_the_start_is_never_fatal() {
    let gate = Gate { capability: false, ..Gate::default() };
    let mut conversation =
        Conversation::new(Settings::new("unknown"), gate, Catalog::builtin().clone()).unwrap();
    let skipped = Notice::AdvisorSkipped(GateClosed::Capability.into());
    assert_eq!(conversation.start_advisor("nobody", Surface::Foreground), Ok(skipped));
    assert_eq!(
        conversation.advisor_status().to_string(),
        "The advisor is off. There are no candidates: the client capability is off."
    );
}

#[test]
fn only_the_remote_surface_does_not_save() {
    let surfaces = [Surface::Foreground, Surface::Background, Surface::Remote];
    assert_eq!(surfaces.map(Surface::saves_advisor), [true, true, false]);
}

#[test]
fn the_status_lists_the_candidates() {
    let status = |settings| conversation(settings).advisor_status().to_string();
    assert_eq!(
        status(advised("claude-fable-5-2", "claude-mythos-5-2")),
        "The advisor is claude-mythos-5-2. Candidates: claude-fable-5-2, claude-mythos-5-2."
    );
    assert!(status(Settings::new("smol")).ends_with("`smol` is not in the model catalog."));
    assert!(status(Settings::new("claude-opus-4-5")).contains("has no advisor rank"));
}
