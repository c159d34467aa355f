//! The thinking configuration, and the budget's invariant.

use msgtape_client::{Attempt, Budget, BudgetError, BuildError, Settings, Thinking};
use msgtape_protocol::Catalog;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::support::{self, HAIKU, OPUS, SONNET, asked};

fn body(base: &str, model: &str, thinking: Thinking, max_tokens: u32) -> Result<Value, BuildError> {
    let settings = Settings { thinking, max_tokens, ..Settings::new(base) };
    let catalog = r#"{"models":[{"id":"small","max_output_tokens":1500},
                                {"id":"plain","thinking_modes":[]}]}"#;
    let catalog = Catalog::builtin().extended(catalog).unwrap();
    let attempt = Attempt { model, ..Attempt::new(&settings, &catalog) };
    Ok(support::json(&attempt.build(asked("Q").entries())?))
}

fn thinking(base: &str, model: &str, setting: Thinking) -> Result<Value, BuildError> {
    Ok(body(base, model, setting, 4096)?["thinking"].take())
}

fn manual(tokens: u32) -> Result<Value, BuildError> {
    Ok(json!({"type": "enabled", "budget_tokens": tokens}))
}

fn adaptive() -> Result<Value, BuildError> {
    Ok(json!({"type": "adaptive", "display": "summarized"}))
}

#[test]
fn a_budget_is_from_1024_to_just_below_max_tokens() {
    let fits = |tokens, max_tokens| Budget::new(tokens, max_tokens).is_ok();
    assert!(fits(1024, 1025) && fits(4095, 4096));
    assert!(!fits(1023, 4096) && !fits(4096, 4096) && !fits(4097, 4096));
}

#[test]
fn the_error_names_both_numbers() {
    assert_eq!(
        thinking(OPUS, OPUS, Thinking::Budget(8000)).unwrap_err().to_string(),
        "the thinking budget is 8000, but it must be at least 1024 and below max_tokens, which is 4096"
    );
}

#[test]
fn the_default_is_half_of_max_tokens_within_1024_and_2000() {
    let default = |max_tokens| Budget::default_for(max_tokens).map(Budget::tokens);
    assert_eq!(
        [1025, 2049, 3000, 4096, 64000].map(default),
        [1024, 1024, 1500, 2000, 2000].map(Ok)
    );
    assert_eq!(default(1024), Err(BudgetError { tokens: 1024, max_tokens: 1024 }));
}

#[test]
fn each_setting_takes_a_mode_that_the_base_model_has() {
    let of = |model, setting| thinking(model, model, setting);
    assert!(body(SONNET, SONNET, Thinking::Off, 4096).unwrap().get("thinking").is_none());
    assert_eq!(of(SONNET, Thinking::On), manual(2000));
    assert_eq!(of("unknown", Thinking::On), manual(2000));
    assert_eq!(of(OPUS, Thinking::On), adaptive());
    assert_eq!(of(SONNET, Thinking::Adaptive), adaptive());
    assert_eq!(of("unknown", Thinking::Adaptive), adaptive());
    assert_eq!(of(HAIKU, Thinking::Budget(3000)), manual(3000));
    assert_eq!(of(OPUS, Thinking::Budget(3000)), Err(BuildError::NoManualThinking(OPUS.into())));
    assert_eq!(of(HAIKU, Thinking::Adaptive), Err(BuildError::NoAdaptiveThinking(HAIKU.into())));
}

#[test]
fn a_fallback_takes_its_nearest_mode() {
    let of = |model, setting| thinking(SONNET, model, setting);
    assert_eq!(of(OPUS, Thinking::Budget(3000)), adaptive());
    assert_eq!(of(HAIKU, Thinking::Budget(3000)), manual(3000));
    assert_eq!(of(HAIKU, Thinking::Adaptive), manual(2000));
    assert_eq!(of("claude-opus-4-6", Thinking::Adaptive), adaptive());
    assert_eq!(of(OPUS, Thinking::Off), Ok(Value::Null));
    assert_eq!(of("plain", Thinking::On), Ok(Value::Null));
}

#[test]
fn a_fallback_has_its_own_limit() {
    let small = body(SONNET, "small", Thinking::On, 4096).unwrap();
    assert_eq!(
        (&small["max_tokens"], &small["thinking"]["budget_tokens"]),
        (&json!(1500), &json!(1024))
    );
    assert_eq!(body(SONNET, HAIKU, Thinking::Off, 100_000).unwrap()["max_tokens"], 64_000);
    assert_eq!(
        body(SONNET, HAIKU, Thinking::Budget(64_000), 100_000),
        Err(BudgetError { tokens: 64_000, max_tokens: 64_000 }.into())
    );
}

/// Numbers cluster at the limits, where the mistakes are.
fn tokens() -> impl Strategy<Value = u32> {
    let edges = prop::sample::select(vec![1, 1024, 1500, 2000, 2048, 4096, 64_000, 128_000]);
    prop_oneof![4 => (edges, 0..3u32).prop_map(|(edge, step)| edge + step - 1), 1 => any::<u32>()]
}

fn model() -> impl Strategy<Value = &'static str> {
    let known = Catalog::builtin().models().iter().map(|model| model.id.as_str());
    prop_oneof![
        prop::sample::select(Vec::from_iter(known)),
        prop::sample::select(vec!["unknown", "small", "plain"])
    ]
}

proptest! {
    #![proptest_config(testkit::generate::config(2000))]

    #[test]
    fn the_budget_is_below_max_tokens_in_every_request(
        base in model(),
        fallback in prop::option::of(model()),
        max_tokens in tokens(),
        setting in prop_oneof![
            Just(Thinking::On),
            Just(Thinking::Adaptive),
            tokens().prop_map(Thinking::Budget),
        ],
    ) {
        if let Ok(body) = body(base, fallback.unwrap_or(base), setting, max_tokens) {
            let sent = body["max_tokens"].as_u64().unwrap();
            prop_assert!((1..=u64::from(max_tokens)).contains(&sent), "max_tokens must not grow, but {sent} was sent");
            if let Some(budget) = body["thinking"]["budget_tokens"].as_u64() {
                prop_assert!(
                    (1024..sent).contains(&budget),
                    "budget_tokens must be at least 1024 and below max_tokens, but a request to {} \
                     has budget_tokens {budget} and max_tokens {sent}",
                    body["model"],
                );
            }
        }
    }
}
