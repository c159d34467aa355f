//! Random conversations against a model of the API, which judges every request that it is sent.

mod invariants;
mod server;

use std::future::pending;

use msgtape_client::Thinking;
use msgtape_driver::Session;
use msgtape_driver::scenario::{Abort, Scenario, Tool, Turn};
use proptest::prelude::*;
use proptest::sample::select;

use server::{Behaviour, Server};

const MODELS: [&str; 8] = [
    "claude-haiku-4-5",
    "claude-sonnet-4-6",
    "claude-haiku-5-5",
    "claude-opus-4-8",
    "claude-sonnet-5-5",
    "claude-sonnet-5-6",
    "claude-fable-5-2",
    "local",
];
const ADVISORS: [&str; 4] =
    ["claude-sonnet-4-6", "claude-opus-4-8", "claude-opus-5-5", "claude-fable-5-2"];

fn turn() -> impl Strategy<Value = Turn> {
    let commands = ["/think", "/think 1024", "/think 4096", "/think adaptive", "/advisor off"];
    let say = prop_oneof![
        8 => Just("A question".to_owned()),
        2 => select(commands.to_vec()).prop_map(String::from),
        2 => select(ADVISORS.to_vec()).prop_map(|model| format!("/advisor {model}")),
        1 => Just("/compact".to_owned()),
    ];
    (say, prop::option::weighted(0.2, 1..25usize)).prop_map(|(say, abort)| Turn {
        say,
        abort_after: abort.map(Abort::Reports),
        ..Turn::default()
    })
}

prop_compose! {
    fn scenario()(
        model in select(MODELS.to_vec()),
        fallbacks in prop::collection::vec(select(MODELS.to_vec()), 0..3),
        advisor in prop::option::weighted(0.8, select(ADVISORS.to_vec())),
        thinking in select(vec![Thinking::Off, Thinking::On]),
        max_tokens in select(vec![1025, 2000, 4096, 100_000]),
        turns in prop::collection::vec(turn(), 1..14),
    ) -> Scenario {
        Scenario {
            fallback_models: fallbacks.into_iter().map(Into::into).collect(),
            saved_advisor: advisor.map(Into::into),
            thinking,
            max_tokens: Some(max_tokens),
            tools: vec![Tool { name: "tide".into(), result: "Noon".into(), ..Tool::default() }],
            turns,
            ..Scenario::new(model)
        }
    }
}

proptest! {
    #![proptest_config(testkit::generate::config(300))]

    /// The server repeats its script for ever, so a loop with no bound of its own would not end.
    #[test]
    fn every_request_is_valid_and_every_turn_ends(
        scenario in scenario(),
        script in prop::collection::vec(Behaviour::any(), 1..24),
    ) {
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let mut session = Session::start(&scenario, Server::new(script), |_| {}).unwrap();
        for turn in &scenario.turns {
            let before = session.conversation.transcript().clone();
            session.upstream.start_turn();
            let outcome = runtime.block_on(session.take(turn, pending(), |_| {}));
            let is_compacted = turn.say == "/compact" && outcome.is_ok();
            let after = session.conversation.transcript().entries();
            prop_assert!(is_compacted || after.starts_with(before.entries()));
        }
    }
}
