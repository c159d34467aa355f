//! Scripts, served as tapes are.

use msgtape_http::replay::{Options, ProblemKind, Reaction, Run};
use msgtape_protocol::Script;
use msgtape_tape::facts::Facts;
use serde_json::{Value, json};

use crate::support::{Got, Rig, asking, followed, kinds, post, saying, tape, with_faults};

const WEATHER: &str = r#"
steps:
  - reply:
      - thinking: The city is given.
      - text: Let me look that up for you.
      - tool: weather
        input: {city: Oslo}
  - expect: "12"
    reply: It is 12 degrees.
"#;

fn rig(script: &str, options: Options) -> Rig {
    Rig::new(Script::parse(script).unwrap().into(), options)
}

fn question() -> Value {
    let mut request = asking("How warm is Oslo?");
    request["tools"] = json!([{"name": "weather", "input_schema": {"type": "object"}}]);
    request["thinking"] = json!({"type": "enabled", "budget_tokens": 1024});
    request
}

fn answering(request: &Value, content: Value, result: &str) -> Value {
    let id = &content.as_array().unwrap().last().unwrap()["id"];
    let result = json!([{"type": "tool_result", "tool_use_id": id, "content": result}]);
    followed(request, content, result)
}

async fn finish(rig: &Rig, request: &Value, call: &Got) {
    let last = rig.ask(&answering(request, call.content(), "12 C")).await;
    assert_eq!(last.text(), "It is 12 degrees.");
    rig.assert_passed();
}

fn reactions(rig: &Rig) -> Vec<Reaction> {
    rig.run.verdict().recovery.iter().map(|recovery| recovery.reaction).collect()
}

#[tokio::test]
async fn a_tool_loop_is_served_and_a_token_count_uses_no_step() {
    let rig = rig(WEATHER, Options::default());
    let count = json!({"model": question()["model"], "messages": question()["messages"]});
    let count = rig.client.send(post("/v1/messages/count_tokens", count)).await;
    assert_eq!(count.json(), json!({"input_tokens": 25}));
    let call = rig.ask(&question()).await;
    finish(&rig, &question(), &call).await;
}

#[tokio::test]
async fn the_rules_judge_what_comes_back() {
    let rig = rig(WEATHER, Options::default());
    let mut content = rig.ask(&question()).await.content();
    content[0]["signature"] = content[0]["signature"].as_str().unwrap()[..20].into();
    assert_eq!(rig.ask(&answering(&question(), content, "12 C")).await.status, 400);
    assert_eq!(kinds(&rig.run.verdict()), [ProblemKind::Refusal]);
}

#[tokio::test]
async fn an_unmet_expectation_is_a_miss_that_names_its_line() {
    let rig = rig(WEATHER, Options::default());
    let content = rig.ask(&question()).await.content();
    assert_eq!(rig.ask(&answering(&question(), content, "no idea")).await.status, 422);
    assert_eq!(
        rig.run.verdict().problems[0].message,
        "POST /v1/messages got no reply from the script: step 2 (line 8) expects \"12\" in the \
         newest user message, which is \"no idea\""
    );
}

#[tokio::test]
async fn a_plain_step_that_is_left_fails_the_run() {
    let rig = rig(WEATHER, Options::default());
    rig.ask(&question()).await;
    let verdict = rig.run.verdict();
    assert_eq!(kinds(&verdict), [ProblemKind::Unfinished]);
    assert_eq!(verdict.unused, ["step 2 (line 8) of the script"]);
}

#[tokio::test]
async fn a_retry_after_each_fault_gets_the_step_again_with_fresh_ids() {
    let rig = rig(WEATHER, with_faults(&["status:529", "cut@tool-input", "error:api_error@text"]));
    assert_eq!(rig.ask(&question()).await.status, 529);
    let cut = rig.ask(&question()).await;
    assert!(rig.ask(&question()).await.reply().round.error.is_some());
    let call = rig.ask(&question()).await;
    assert_ne!(cut.content()[2]["id"], call.content()[2]["id"]);
    finish(&rig, &question(), &call).await;
    assert_eq!(reactions(&rig), [Reaction::Retried; 3]);
}

#[tokio::test]
async fn a_client_that_resumes_gets_the_rest_of_the_step() {
    let rig = rig(WEATHER, with_faults(&["cut@text"]));
    let partial = rig.ask(&question()).await;
    let resumed = followed(&question(), partial.content(), "Go on.".into());
    let call = rig.ask(&resumed).await;
    assert_eq!(partial.text() + &call.text(), "Let me look that up for you.");
    finish(&rig, &resumed, &call).await;
    assert_eq!(reactions(&rig), [Reaction::Resumed]);
}

#[tokio::test]
async fn running_a_broken_call_fails_the_run() {
    let rig = rig(WEATHER, with_faults(&["cut@tool-input"]));
    let mut content = rig.ask(&question()).await.content();
    content[2]["input"] = json!({});
    rig.ask(&answering(&question(), content, "12 C")).await;
    assert_eq!(kinds(&rig.run.verdict()), [ProblemKind::RanBrokenCall]);
}

#[tokio::test]
async fn a_reply_that_lacks_only_its_stop_may_be_gone_on_from() {
    let script = "[{reply: One, fault: 'cut@event:6'}, {reply: Two}]";
    let rig = rig(script, Options::default());
    let first = rig.ask(&asking("Count.")).await;
    assert!(first.body.contains("message_delta") && !first.body.contains("message_stop"));
    let second = rig.ask(&followed(&asking("Count."), first.content(), "Next.".into())).await;
    assert_eq!(second.text(), "Two");
    rig.assert_passed();
}

#[tokio::test]
async fn a_steps_fault_fires_on_that_step_and_its_retry_may_be_unstreamed() {
    let rig = rig("[{reply: One}, {reply: Two and more, fault: cut@text}]", Options::default());
    assert!(rig.ask(&asking("1")).await.reply().round.complete);
    assert!(!rig.ask(&asking("2")).await.reply().round.complete);
    let mut whole = asking("2");
    whole["stream"] = false.into();
    assert_eq!(rig.ask(&whole).await.json()["content"][0]["text"], "Two and more");
    assert_eq!(reactions(&rig), [Reaction::RetriedWithoutStreaming]);
}

#[tokio::test]
async fn a_client_that_hangs_up_on_a_stall_gets_the_step_again() {
    let rig = rig("[{reply: One, fault: 'stall:60s@text'}, {reply: Two}]", Options::default());
    rig.client.abandon(post("/v1/messages", asking("1"))).await;
    while rig.run.verdict().recovery.is_empty() {
        tokio::task::yield_now().await;
    }
    assert_eq!(rig.ask(&asking("1")).await.text(), "One");
    assert_eq!(rig.ask(&asking("2")).await.text(), "Two");
    rig.assert_passed();
}

#[tokio::test]
async fn only_a_wait_that_the_script_spells_out_is_asked_for() {
    let rig = rig("[{status: 529}, {status: 429, headers: {retry-after: 2}}]", Options::default());
    assert_eq!(rig.ask(&asking("1")).await.headers["retry-after-ms"], "1");
    assert!(!rig.ask(&asking("1")).await.headers.contains_key("retry-after-ms"));
}

#[tokio::test]
async fn steps_are_added_while_it_runs_and_get_the_runs_facts() {
    let facts = Facts::default().set("CITY", "Oslo").unwrap();
    let rig = rig("[]", Options { facts, ..Options::default() });
    rig.run.add_steps(["{{CITY}} in {{CWD}}, {{unknown}}"].into()).unwrap();
    let folder = std::env::current_dir().unwrap();
    let expected = format!("Oslo in {}, {{{{unknown}}}}", folder.display());
    assert_eq!(rig.ask(&asking("Where?")).await.text(), expected);
    rig.assert_passed();
}

#[tokio::test]
async fn a_tape_answers_before_a_script_beside_it() {
    let script = Script::parse("[{reply: Scripted, repeat: true}]").unwrap();
    let tapes = vec![script.into(), tape([(asking("1"), saying("Recorded"))])];
    let run = Run::new(tapes, Options::default()).unwrap();
    let server = msgtape_http::server::Server::bind(msgtape_http::server::LOOPBACK, run).unwrap();
    let client = crate::support::Client::new(&server.base_url());
    assert_eq!(client.ask(&asking("2")).await.text(), "Scripted");
    assert_eq!(client.ask(&asking("1")).await.text(), "Recorded");
}

#[test]
fn a_mistake_names_its_file_and_line() {
    let folder = tempfile::tempdir().unwrap();
    let cases = [
        ("a.yaml", "# A comment: here\nstep:\n  - reply: Hi\n", "line 2: a script has no key"),
        ("a.json", "{\n\"step\": []}", "line 2: a script has no key"),
        ("b", "\u{feff}steps:\r\n  - reply: Hi\r\n  - replay: Ho\r\n", "line 3: step 2"),
        ("c.json", "[\n  {\"reply\": \"Hi\",\n   \"status\": 7}\n]", "line 3: step 1"),
        ("d.json", "{\"steps\": [\n{\"reply\": \"Hi\",\n\"fault\": \"cut\"}]}", "line 3: \"cut\""),
    ];
    for (name, text, cause) in cases {
        let path = folder.path().join(name);
        std::fs::write(&path, text).unwrap();
        let run = msgtape_import::load::servable(&path)
            .and_then(|script| Run::new(vec![script], Options::default()));
        let error = run.unwrap_err();
        assert!(error.path == path && error.cause.starts_with(cause), "{error}");
    }
}
