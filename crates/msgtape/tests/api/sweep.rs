//! One test under every fault.

use msgtape::Replay;
use msgtape::protocol::Reply;
use msgtape::sweep::{Outcome, Settings};

use crate::support::{ask, asking, panic_of, text_of};

fn cuts() -> Settings {
    Settings { only: vec!["cut".into()], ..Settings::default() }
}

fn whole_reply(replay: &Replay) -> Result<Reply, &'static str> {
    let reply = Reply::from_stream(ask(replay, &asking("Tide?")).as_bytes());
    reply.round.complete.then_some(reply).ok_or("the reply broke")
}

fn outcomes(test: fn(&Replay) -> Result<Reply, &'static str>) -> Vec<Outcome> {
    let sweep = Replay::script(["High tide is at noon, give or take."]).sweep(cuts(), test);
    sweep.entries().map(|entry| entry.trial.outcome).collect()
}

#[test]
fn a_client_may_retry_fail_or_panic() {
    assert_eq!(
        outcomes(|it| whole_reply(it).or_else(|_| whole_reply(it))),
        [Outcome::Recovered; 5]
    );
    assert_eq!(outcomes(whole_reply), [Outcome::GaveUp; 5]);
    assert_eq!(outcomes(|it| Ok(whole_reply(it).unwrap())), [Outcome::GaveUp; 5]);
}

#[test]
fn a_failure_panics_with_the_report() {
    let trusting = |replay: &Replay| Ok::<_, String>(text_of(replay, "Tide?"));
    let report = panic_of(|| drop(Replay::script(["At noon."]).sweep(cuts(), trusting)));
    assert!(report.contains("✗ 4 swallowed"), "{report}");
    assert!(report.contains(r#"only: vec!["1:cut@text".into()]"#), "{report}");
}

#[test]
fn an_assertion_on_half_a_reply_is_no_giving_up() {
    let report_of = |check: fn(String)| {
        let test = move |replay: &Replay| {
            check(text_of(replay, "Tide?"));
            Ok::<_, String>(())
        };
        panic_of(|| drop(Replay::script(["High tide is at noon."]).sweep(cuts(), test)))
    };
    for report in [
        report_of(|text| assert_eq!(text, "High tide is at noon.")),
        report_of(|text| assert!(text.ends_with("noon."))),
    ] {
        assert!(report.contains("✗ 4 swallowed") && report.contains("by value"), "{report}");
    }
}

#[test]
fn an_assertion_on_an_exit_status_is_giving_up() {
    let command = |replay: &Replay| {
        let reply = whole_reply(replay);
        assert_eq!(i32::from(reply.is_err()), 0, "the Exit Code");
        reply
    };
    assert_eq!(outcomes(command), [Outcome::GaveUp; 5]);
}

#[test]
fn a_client_that_hangs_is_left_behind() {
    let settings = Settings { only: vec!["cut@text".into()], timeout: Some(2.0), ..cuts() };
    let stuck = |replay: &Replay| {
        whole_reply(replay).inspect_err(|_| {
            loop {
                std::thread::park();
            }
        })
    };
    let report = panic_of(|| drop(Replay::script(["At noon."]).sweep(settings, stuck)));
    assert!(report.contains("✗ 1 hung"), "{report}");
}

#[test]
fn a_test_that_fails_unharmed_is_not_swept() {
    let failing = |replay: &Replay| whole_reply(replay).and(Err::<(), _>("no tide table"));
    let report = panic_of(|| drop(Replay::script(["At noon."]).sweep(cuts(), failing)));
    assert!(report.contains("unharmed") && report.contains("no tide table"), "{report}");
}
