mod flaws;
mod subject;

use std::time::Duration;

use msgtape_conform::{Answer, Call, Calling, Client, ReferenceClient, Runner, Status, Suite};
use msgtape_protocol::Message;

use crate::support::{AMPLE, assert_caught, assert_every_case_has_a_flaw, assert_passes, case};
use flaws::FLAWS;
use subject::{Flaw, Flawed};

/// Makes each call, if it has a client, and gives the same answer whatever came of it.
struct Stubborn(Option<Flawed>, Answer);

impl Client for Stubborn {
    fn call<'a>(&'a mut self, base_url: &'a str, call: &'a Call) -> Calling<'a> {
        Box::pin(async move {
            if let Some(client) = &mut self.0 {
                client.call(base_url, call).await?;
            }
            Ok(self.1.clone())
        })
    }
}

struct HangsOnTools;

impl Client for HangsOnTools {
    fn call<'a>(&'a mut self, base_url: &'a str, call: &'a Call) -> Calling<'a> {
        match call.params.get("tools") {
            Some(_) => Box::pin(std::future::pending()),
            None => Box::pin(async { Flawed::new(Flaw::None).call(base_url, call).await }),
        }
    }
}

/// Hangs on every call but the first.
struct AnswersOnce(bool);

impl Client for AnswersOnce {
    fn call<'a>(&'a mut self, base_url: &'a str, call: &'a Call) -> Calling<'a> {
        match std::mem::replace(&mut self.0, true) {
            true => Box::pin(std::future::pending()),
            false => Box::pin(async { Flawed::new(Flaw::None).call(base_url, call).await }),
        }
    }
}

#[tokio::test]
async fn the_reference_client_passes() {
    let mut runner = Runner::client(ReferenceClient::default(), AMPLE).await.unwrap();
    assert_passes(Suite::Client, &mut runner).await;
}

#[tokio::test]
async fn the_client_without_its_flaw_passes() {
    let mut runner = Runner::client(Flawed::new(Flaw::None), AMPLE).await.unwrap();
    assert_passes(Suite::Client, &mut runner).await;
}

#[tokio::test]
async fn every_case_catches_a_client_with_one_flaw() {
    assert_every_case_has_a_flaw(Suite::Client, FLAWS.iter().map(|(ids, _)| *ids));
    let start = async |flaw| (Runner::client(Flawed::new(flaw), AMPLE).await.unwrap(), ());
    assert_caught(Suite::Client, FLAWS, start).await;
}

#[tokio::test]
async fn a_client_with_one_answer_to_everything_fails() {
    for (answer, id) in [
        (Answer::Error("no".into()), "text/deltas"),
        (Answer::Unsupported("no".into()), "text/deltas"),
        (Answer::Message(Message::default()), "broken/reset"),
    ] {
        let client = Stubborn(Some(Flawed::new(Flaw::None)), answer);
        let mut runner = Runner::client(client, AMPLE).await.unwrap();
        assert_eq!(runner.run(&case(Suite::Client, id)).await.status, Status::Failed);
    }
}

#[tokio::test]
async fn a_client_that_never_calls_cannot_be_tested() {
    let client = Stubborn(None, Answer::Error("no route".into()));
    let why = Runner::client(client, AMPLE).await.err().unwrap().to_string();
    assert!(why.contains("sent no request") && why.ends_with("no route"), "{why}");
}

#[tokio::test]
async fn a_hang_fails_its_case() {
    let mut runner = Runner::client(HangsOnTools, Duration::from_millis(50)).await.unwrap();
    let outcome = runner.run(&case(Suite::Client, "tools/parallel")).await;
    assert_eq!(outcome.mismatch.unwrap().observed, "no answer within 50ms");
}

#[tokio::test]
async fn the_wait_that_a_case_demands_is_added_to_the_limit() {
    let mut runner = Runner::client(AnswersOnce(false), Duration::from_millis(50)).await.unwrap();
    let outcome = runner.run(&case(Suite::Client, "retry/retry-after")).await;
    assert_eq!(outcome.mismatch.unwrap().observed, "no answer within 1.05s");
}

#[tokio::test]
async fn leaving_out_a_finished_turns_thinking_is_no_failure() {
    let forgetful = Flawed::new(Flaw::History(r#"\{[^{}]*"signature"[^{}]*\},"#, ""));
    let mut runner = Runner::client(forgetful, AMPLE).await.unwrap();
    for (id, status) in
        [("history/finished-thinking", Status::Passed), ("history/thinking", Status::Failed)]
    {
        assert_eq!(runner.run(&case(Suite::Client, id)).await.status, status, "{id}");
    }
}

async fn status_of(client: impl Client + 'static, id: &str) -> Status {
    let mut runner = Runner::client(client, AMPLE).await.unwrap();
    runner.run(&case(Suite::Client, id)).await.status
}

#[tokio::test]
async fn a_fair_spelling_passes() {
    let between_texts = r#""\},\{"type":"text","text":""#;
    for (id, flaw) in [
        ("text/several-blocks", Flaw::Report(between_texts, "")),
        ("text/several-blocks", Flaw::Report(between_texts, r"\n\n")),
        ("request/tools", Flaw::Request(r#""type":"object""#, r#""type":"object","required":[]"#)),
        ("request/thinking", Flaw::Request(r#"\{"budget_tokens[^}]*\}"#, r#"{"type":"adaptive"}"#)),
        ("stop/sequence", Flaw::Report(r#""stop_sequence":"END","#, "")),
    ] {
        assert_eq!(status_of(Flawed::new(flaw), id).await, Status::Passed, "{id}");
    }
    let demands_more =
        Flaw::Request(r#""type":"object""#, r#""type":"object","required":["port"]"#);
    assert_eq!(status_of(Flawed::new(demands_more), "request/tools").await, Status::Failed);
}

/// Marks as incomplete each reply whose stop reason the function picks.
struct Marking(Flawed, fn(Option<&str>) -> bool);

impl Client for Marking {
    fn call<'a>(&'a mut self, base_url: &'a str, call: &'a Call) -> Calling<'a> {
        Box::pin(async move {
            Ok(match self.0.call(base_url, call).await? {
                Answer::Message(reply) if self.1(reply.envelope.text("stop_reason")) => {
                    Answer::Incomplete(reply)
                }
                other => other,
            })
        })
    }
}

#[tokio::test]
async fn a_client_may_mark_a_reply_incomplete_but_not_a_whole_one() {
    let marking = |picks| Marking(Flawed::new(Flaw::Accepts(|_| true)), picks);
    for id in ["broken/cut-at-event", "stop/max-tokens"] {
        let honest = marking(|reason| matches!(reason, None | Some("max_tokens")));
        assert_eq!(status_of(honest, id).await, Status::Passed, "{id}");
    }
    assert_eq!(status_of(marking(|_| true), "text/deltas").await, Status::Failed);
    assert_eq!(status_of(marking(|_| true), "broken/reset").await, Status::Inconclusive);
}

/// Reports an error with every reply, and gives the reply all the same.
struct Complaining(Flawed);

impl Client for Complaining {
    fn call<'a>(&'a mut self, base_url: &'a str, call: &'a Call) -> Calling<'a> {
        Box::pin(async move {
            Ok(match self.0.call(base_url, call).await? {
                Answer::Message(reply) => Answer::Recovered(reply, "cannot read an event".into()),
                other => other,
            })
        })
    }
}

#[tokio::test]
async fn an_error_beside_a_whole_reply_is_an_advisory_and_excuses_no_loss() {
    for (flaw, id, status) in [
        (Flaw::Accepts(|_| true), "events/unknown-event", Status::Advisory),
        (Flaw::Accepts(|_| true), "broken/cut-at-event", Status::Passed),
        (Flaw::Body("High", "Low"), "events/unknown-event", Status::Failed),
    ] {
        assert_eq!(status_of(Complaining(Flawed::new(flaw)), id).await, status, "{id}");
    }
}
