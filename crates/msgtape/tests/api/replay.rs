//! The test API, as a test uses it.

use msgtape::{Match, ProblemKind, Replay, Step};

use crate::support::{ask, asking, panic_of, plain, text_of};

/// The first request and response of the tape.
fn recorded() -> (String, String) {
    let exchange = msgtape::tape::Tape::open(plain()).unwrap().exchanges.remove(0);
    let text = |bytes: &[u8]| String::from_utf8(bytes.into()).unwrap();
    (text(&exchange.request.body.unwrap().bytes()), text(&exchange.response.unwrap().body.bytes))
}

fn reworded() -> String {
    recorded().0.replace("two high tides", "three high tides")
}

#[test]
fn in_a_plain_test() {
    let replay = Replay::tape(plain()).fault("status:529").strict().start();
    assert!(ask(&replay, &recorded().0).contains("overloaded_error"));
    assert_eq!(ask(&replay, &recorded().0), recorded().1);
    assert_eq!(replay.requests()[1].body, recorded().0);
}

#[tokio::test]
async fn in_an_async_test() {
    let replay = Replay::start(plain());
    assert_eq!(ask(&replay, &recorded().0), recorded().1);
}

#[test]
fn a_miss_fails_the_test_with_its_diff() {
    let message = panic_of(|| drop(ask(&Replay::start(plain()), &reworded())));
    assert!(message.contains("- Why are there two high tides a day?"), "{message}");
    assert!(message.contains("+ Why are there three high tides a day?"), "{message}");
}

#[test]
fn a_test_that_is_already_failing_keeps_its_own_panic() {
    let message = panic_of(|| {
        let replay = Replay::start(plain());
        panic!("own failure at {}", replay.base_url());
    });
    assert!(message.starts_with("own failure"));
}

#[test]
fn finishing_hands_over_the_verdict_instead() {
    let verdict = Replay::start(plain()).finish();
    assert_eq!(verdict.problems[0].kind, ProblemKind::NoRequest);
}

#[test]
fn a_reworded_request_can_be_let_through() {
    let tape = || Replay::tape(plain());
    for lenient in [tape().in_order(), tape().ignore("/messages"), tape().var("COUNT", "two|three")]
    {
        assert!(ask(&lenient.start(), &reworded()).contains("message_stop"));
    }
}

#[test]
fn a_bad_setting_says_what_is_wrong() {
    let missing = panic_of(|| drop(Replay::start("no/such/tape")));
    assert!(missing.contains("no tape at no/such/tape; MSGTAPE_RECORD=missing"), "{missing}");
    assert!(panic_of(|| drop(Replay::start("no.yaml"))).contains("no.yaml: no such file"));
    assert!(panic_of(|| drop(Replay::tape(plain()).allow("all"))).contains(r#"no rule "all""#));
    assert!(panic_of(|| drop(Replay::tape(plain()).fault("cut"))).contains("needs a place"));
}

#[test]
fn parallel_replays_do_not_disturb_each_other() {
    std::thread::scope(|scope| {
        for _ in 0..16 {
            scope.spawn(in_a_plain_test);
        }
    });
}

#[test]
fn advice_names_methods_and_not_flags() {
    let replay = Replay::start(plain());
    ask(&replay, &recorded().0.replacen('{', r#"{"temperature": 0.5,"#, 1));
    (0..2).for_each(|_| drop(ask(&replay, &recorded().0)));
    let report = replay.finish().to_string();
    for remedy in [r#".ignore("/temperature")"#, "MSGTAPE_UPDATE=1", ".repeat()"] {
        assert!(report.contains(remedy) && !report.contains(" --"), "{report}");
    }
}

#[test]
fn a_changed_system_prompt_is_drift_in_the_same_conversation() {
    let replay = Replay::tape(plain()).matching(Match::Conversation).start();
    assert_eq!(ask(&replay, &recorded().0.replacen('{', r#"{"system": "Hi","#, 1)), recorded().1);
    assert_eq!(replay.finish().drift.len(), 1);
}

#[test]
fn a_script_gets_facts_and_more_steps() {
    let first = Step::from("{{PORT}}, in {{CWD}}").expect("Where");
    let folder = tempfile::tempdir().unwrap();
    let replay = Replay::script(first).set("PORT", "Oslo").cwd(&folder).start();
    let expected = format!("Oslo, in {}", folder.path().display());
    assert_eq!(text_of(&replay, "Where?"), expected);
    replay.reply("At noon.");
    assert_eq!(text_of(&replay, "When?"), "At noon.");
}

#[test]
fn a_rule_can_be_allowed() {
    let blank = asking(" ");
    let replay = Replay::script(["Hi."]).start();
    ask(&replay, &blank);
    let rule = replay.finish().problems[0].rule.unwrap();
    assert!(ask(&Replay::script(["Hi."]).allow(rule).start(), &blank).contains("Hi."));
}

#[test]
fn a_snapshot_shows_each_request_as_a_change_and_without_facts() {
    let replay = Replay::script(["One", "Two"]).set("ORDER", "A-1742").start();
    text_of(&replay, "Find A-1742.");
    text_of(&replay, "Cancel it.");
    let expected = r#"request 1
  model: "claude-sonnet-4-6"
  max_tokens: 64
  stream: true
  user: "Find {{ORDER}}."

request 2, as a change
  - user: "Find {{ORDER}}."
  + user: "Cancel it."
"#;
    assert_eq!(replay.snapshot(), expected);
}
