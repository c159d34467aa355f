//! What the test runners' packages need: names, lanes, expectations, shared tapes and pruning.

use std::path::Path;

use msgtape_http::replay::{Options, Owner, SuiteSettings, Summary, TestId};
use msgtape_http::transport::Request;
use msgtape_tape::Tape;
use serde_json::{Value, json};

use crate::control::{Opened, Suite};
use crate::recording::{answer_on, recording, upstream};
use crate::support::{Client, asking, post, save};

async fn lane(suite: &Suite) -> (Value, Client) {
    let mut lane = suite.client.send(post("/_msgtape/lanes", "")).await.json();
    (lane["id"].take(), Client::new(lane["base_url"].as_str().unwrap()))
}

async fn tell(run: &Opened, call: &str, body: Value) {
    let got = run.client.send(post(call, body)).await;
    assert_eq!(got.status, 200, "{}", got.body);
}

fn text(summary: &Summary) -> String {
    summary.parts().into_iter().map(|(_, text)| text + "\n").collect()
}

fn with_tapes(names: &[&str]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    names.iter().for_each(|name| save(&folder.path().join(name), "Now?", name));
    folder
}

fn pruning(folder: &Path) -> Suite {
    Suite::with(folder, Options::default(), SuiteSettings { prune: true, ..Default::default() })
}

async fn pass(suite: &Suite, opening: Value) {
    let run = suite.open(opening).await;
    run.client.ask(&asking("Now?")).await;
    assert_eq!(suite.close(&run, "").await["ok"], true);
}

/// The names are those that the helpers of version 0.1.0 give.
#[test]
fn a_tests_tape_keeps_its_released_name() {
    for (id, name) in [
        ("tests/test_a.py::test_b", "tests/test_a/test_b"),
        ("t.py::TestC::test_d[a b]", "t/TestC/test_d_a_b_-0d5f1561"),
        ("t.py::test_d[a::b/c]@group", "t/test_d_a_b_c_-0b5730b3"),
        ("t.py::nul", "t/_nul-d8ebdb05"),
        ("t.py::test[naïve 🌊]", "t/test_na_ve_-fe5bdf9f"),
        ("my tests/t.py::test[c]@d]", "my_tests/t/test_c_d_-93431438"),
    ] {
        assert_eq!(TestId::Pytest(id.into()).tape_name(), name);
    }
    let node = |file: &str, name: &str| TestId::Node { file: file.into(), name: name.into() };
    assert_eq!(node("test/agent.test.mjs", "greets").tape_name(), "test/agent/greets");
    assert_eq!(
        node("test/agent.spec.ts", "the agent > notes a/b").tape_name(),
        "test/agent_spec/the_agent_notes_a_b-62412256"
    );
}

#[tokio::test]
async fn a_lane_leads_to_its_open_run_and_never_guesses() {
    let folder = with_tapes(&["high", "low"]);
    let suite = Suite::new(folder.path(), None);
    let (lane, client) = lane(&suite).await;
    for name in ["high", "low"] {
        let run = suite.open(json!({"tape": name, "lane": lane})).await;
        assert_eq!(client.ask(&asking("Now?")).await.text(), name);
        assert_eq!(suite.close(&run, "").await["ok"], true);
    }
    assert!(client.ask(&asking("Now?")).await.error().message.contains("no test had a tape open"));

    let high = suite.open(json!({"tape": "high", "lane": lane})).await;
    let low = suite.open(json!({"tape": "low", "lane": lane})).await;
    assert!(client.ask(&asking("Now?")).await.error().message.contains("several tests"));
    for (run, name) in [(&low, "low"), (&high, "high")] {
        let header = format!("{}/0", run.path.rsplit('/').next().unwrap());
        let named = post("/v1/messages", asking("Now?")).header("x-msgtape-run", &header);
        assert_eq!(client.send(named.unwrap()).await.text(), name);
    }
    assert_eq!(suite.close(&high, "").await["ok"], true);
    assert_eq!(suite.close(&low, "").await["ok"], true);
    assert_eq!(suite.service.finish(true).await.unwrap().verdicts.len(), 2);
}

#[tokio::test]
async fn a_runs_requests_can_be_read_without_their_key_also_after_it_is_closed() {
    let folder = with_tapes(&["tide"]);
    let suite = Suite::new(folder.path(), None);
    let run = suite.open(json!({"tape": "tide"})).await;
    run.client.ask(&asking("Now?")).await;
    suite.close(&run, "").await;
    let got = run.client.send(Request::get("/requests")).await;
    let request = &got.json()[0];
    assert_eq!(request["body"].as_str().unwrap().parse::<Value>().unwrap(), asking("Now?"));
    assert_eq!((&request["status"], &request["path"]), (&json!(200), &json!("/v1/messages")));
    assert!(got.body.contains("anthropic-version") && !got.body.contains("dummy"));
}

#[tokio::test]
async fn a_test_may_expect_a_refusal_or_no_request_and_fails_if_it_is_wrong() {
    let folder = with_tapes(&["tide"]);
    let suite = Suite::new(folder.path(), None);
    let (lane, client) = lane(&suite).await;
    let (refused, valid) = (Some(asking("")), Some(asking("Now?")));
    for (tape, expected, request, complaint) in [
        ("none", json!({"refusals": [""]}), &refused, None),
        ("tide", json!({"refusals": ["400"]}), &refused, None),
        ("tide", json!({"refusals": ["no-such-rule"]}), &refused, Some("none came")),
        ("tide", json!({"refusals": [""]}), &valid, Some("none came")),
        ("tide", json!({}), &refused, Some("refused")),
        ("none", json!({"no_request": true}), &None, None),
        ("tide", json!({"no_request": true}), &valid, Some("expects no request")),
        ("tide", json!({}), &None, Some("no request arrived")),
        ("none", json!({}), &valid, Some("there is no tape at")),
    ] {
        let run = suite.open(json!({"tape": tape, "lane": lane})).await;
        tell(&run, "/expect", expected.clone()).await;
        if let Some(request) = request {
            client.ask(request).await;
        }
        let verdict = suite.close(&run, "").await;
        let report = verdict["report"].as_str().unwrap();
        assert_eq!(verdict["ok"], complaint.is_none(), "{expected}: {report}");
        assert!(report.contains(complaint.unwrap_or_default()), "{expected}: {report}");
    }
}

#[tokio::test]
async fn an_expected_rule_must_be_the_one_that_refuses_and_an_allowed_one_refuses_nothing() {
    let folder = with_tapes(&["tide"]);
    let suite = Suite::new(folder.path(), None);
    let problems = async |mut opening: Value| {
        opening["tape"] = "tide".into();
        let run = suite.open(opening).await;
        run.client.ask(&asking("")).await;
        suite.close(&run, "").await["problems"].take()
    };
    let rule = problems(json!({})).await[0]["rule"].take();
    assert_eq!(problems(json!({"expect": {"refusals": [rule]}})).await, json!([]));
    let other = problems(json!({"expect": {"refusals": ["tool-result-without-call"]}})).await;
    assert_eq!([&other[0]["kind"], &other[1]["kind"]], ["refusal", "expectation"]);
    assert_eq!(problems(json!({"allow": [rule]})).await[0]["kind"], "miss");
    let unknown = suite.try_open(json!({"tape": "tide", "allow": ["no-such-rule"]})).await;
    assert!(unknown.status == 400 && unknown.body.contains("no-such-rule"));
}

#[tokio::test]
async fn a_runs_folder_and_facts_are_its_own() {
    let (folder, upstream) = (tempfile::tempdir().unwrap(), upstream());
    let suite = Suite::new(&folder.path().join("tapes"), recording(&upstream, true, &[]));
    for (cwd, order, asked_for, is_served) in [
        ("/srv/first", "Kestrel", "Kestrel", true),
        ("/opt/second/app", "Osprey", "Osprey", true),
        ("/opt/second/app", "Osprey", "Falcon", false),
    ] {
        let run = suite.open(json!({"tape": "tide", "cwd": cwd, "set": {"ORDER": order}})).await;
        run.client.ask(&asking(&format!("Save {asked_for} in {cwd}/notes"))).await;
        let verdict = suite.close(&run, "").await;
        assert_eq!(verdict["ok"], is_served, "{}", verdict["report"]);
    }
}

#[tokio::test]
async fn a_run_chooses_how_to_match() {
    let folder = with_tapes(&["tide"]);
    let suite = Suite::new(folder.path(), None);
    let with = |key: &str, value: Value| {
        let mut request = asking("Now?");
        request[key] = value;
        request
    };
    let mut other = asking("Tell me of the wind instead");
    other["messages"] =
        json!([other["messages"][0], {"role": "assistant", "content": "No"}, other["messages"][0]]);
    let blocks = json!([{"role": "user", "content": [{"type": "text", "text": "Now?"}]}]);
    let requests = [asking("Now?"), with("messages", blocks), with("max_tokens", 7.into()), other];
    for (loosest, mode) in ["exact", "content", "conversation", "order"].into_iter().enumerate() {
        for (distance, request) in requests.iter().enumerate() {
            let run = suite.open(json!({"tape": "tide", "match": mode})).await;
            run.client.ask(request).await;
            let verdict = suite.close(&run, "").await;
            assert_eq!(verdict["ok"], distance <= loosest, "{mode}: {}", verdict["report"]);
        }
    }
    let told = text(&suite.service.finish(true).await.unwrap());
    assert!(told.contains("drift in 2 runs: max_tokens"), "{told}");
}

#[tokio::test]
async fn advice_is_in_the_words_of_the_lanes_runner() {
    let folder = with_tapes(&["tide"]);
    let mut changed = asking("Now?");
    changed["max_tokens"] = 7.into();
    for (owner, runner, update, ignore) in [
        (Owner::Command, None, "use --update", "--ignore /max_tokens"),
        (Owner::Package, Some("pytest"), "--tape-update", r#"ignore=["/max_tokens"]"#),
        (Owner::Command, Some("pytest"), "MSGTAPE_UPDATE=1", r#"ignore=["/max_tokens"]"#),
        (Owner::Package, Some("node"), "MSGTAPE_UPDATE=1", r#"ignore: ["/max_tokens"]"#),
    ] {
        let settings = SuiteSettings { owner, ..SuiteSettings::default() };
        let suite = Suite::with(folder.path(), Options::default(), settings);
        let lane = suite.client.send(post("/_msgtape/lanes", json!({"runner": runner}))).await;
        let run = suite.open(json!({"tape": "tide", "lane": lane.json()["id"]})).await;
        let advice = run.client.ask(&changed).await.error().message;
        assert!(advice.contains(update) && advice.contains(ignore), "{advice}");
    }
}

#[tokio::test]
async fn a_script_comes_as_an_object_as_yaml_as_a_file_or_step_by_step() {
    let folder = with_tapes(&["tide"]);
    std::fs::write(folder.path().join("low.yaml"), "steps:\n  - reply: In {{CWD}}").unwrap();
    let suite = Suite::new(folder.path(), None);
    let (lane, _) = lane(&suite).await;
    for mut opening in [
        json!({"script": {"steps": [{"reply": "In {{CWD}}"}]}}),
        json!({"script": "steps:\n  - reply: In {{CWD}}"}),
        json!({"tape": "low.yaml"}),
        json!({"tape": "tide", "lane": lane}),
    ] {
        opening["cwd"] = "/srv/harbour".into();
        let run = suite.open(opening.clone()).await;
        if opening["lane"].is_string() {
            tell(&run, "/steps", json!([{"reply": "In {{CWD}}"}])).await;
        }
        assert_eq!(run.client.ask(&asking("Now?")).await.text(), "In /srv/harbour");
        assert_eq!(suite.close(&run, "").await["ok"], true, "{opening}");
    }
}

#[tokio::test]
async fn steps_that_are_mistaken_or_late_are_refused_with_the_cause() {
    let folder = with_tapes(&["tide"]);
    let suite = Suite::new(folder.path(), None);
    for (script, cause) in [
        (json!("steps:\n  - reply: Low\n    stopp: max_tokens"), "line 3"),
        (json!([{"reply": "Low", "fault": "cut"}]), "needs a place"),
    ] {
        let got = suite.try_open(json!({"script": script})).await;
        assert!(got.status == 400 && got.body.contains(cause), "{}", got.body);
    }
    let run = suite.open(json!({"tape": "tide"})).await;
    let got = run.client.send(post("/steps", json!([{"reply": "Low"}]))).await;
    assert!(got.status == 409 && got.body.contains("before the first request"), "{}", got.body);
}

#[tokio::test]
async fn a_request_outside_any_run_never_makes_a_folder_of_tapes_a_tape() {
    let (folder, upstream) = (tempfile::tempdir().unwrap(), upstream());
    std::fs::create_dir(folder.path().join("empty")).unwrap();
    for name in ["tapes", "empty"] {
        let suite = Suite::new(&folder.path().join(name), recording(&upstream, true, &[]));
        assert_ne!(suite.client.ask(&asking("Now?")).await.status, 200);
        assert!(suite.service.finish(true).await.is_err());
        assert!(!Tape::exists(folder.path().join(name)));
    }
    for (name, stray_comes_first) in [("before", true), ("after", false)] {
        let path = folder.path().join(name);
        let suite = Suite::new(&path, recording(&upstream, true, &[]));
        if stray_comes_first {
            suite.client.ask(&asking("Now?")).await;
        }
        pass(&suite, json!({"tape": "tide"})).await;
        suite.client.ask(&asking("Now?")).await;
        let summary = suite.service.finish(true).await.unwrap();
        assert!(!summary.is_ok() && text(&summary).contains("outside any test's run"));
        assert!(!Tape::exists(&path) && Tape::exists(path.join("tide")));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn of_the_tests_that_share_a_tape_only_the_first_records_it() {
    let (folder, upstream) = (with_tapes(&["tide"]), upstream());
    let suite = Suite::new(folder.path(), recording(&upstream, false, &["*".into()]));
    let first = suite.open(json!({"tape": "tide"})).await;
    let overlapping = suite.open(json!({"tape": "tide"})).await;
    let (waited, ()) =
        tokio::join!(async { overlapping.client.ask(&asking("First?")).await }, async {
            first.client.ask(&asking("First?")).await;
            assert_eq!(suite.close(&first, "").await["mode"], "record");
        });
    assert_eq!(waited.text(), "Fresh");
    assert_eq!(suite.close(&overlapping, "").await["mode"], "replay");

    let later = suite.open(json!({"tape": "tide"})).await;
    assert_eq!(later.client.ask(&asking("Second?")).await.status, 422);
    assert_eq!(suite.close(&later, "").await["ok"], false);
    assert_eq!(answer_on(&folder.path().join("tide")), "Fresh");
}

#[tokio::test]
async fn tapes_that_no_run_opened_are_named_and_pruned_only_on_request() {
    let folder = with_tapes(&["a/used", "a/spare", "b/spare", "c/spare"]);
    let path = |name| folder.path().join(name);
    std::fs::write(path("c/spare/notes.md"), "Mine").unwrap();

    let suite = Suite::new(folder.path(), None);
    pass(&suite, json!({"tape": "a/used"})).await;
    let told = text(&suite.service.finish(true).await.unwrap());
    assert!(told.matches("spare").count() == 3 && Tape::exists(path("a/spare")), "{told}");

    let suite = pruning(folder.path());
    pass(&suite, json!({"tape": "a/used"})).await;
    assert!(suite.service.finish(true).await.unwrap().is_ok());
    assert!(Tape::exists(path("a/used")) && !path("a/spare").exists() && !path("b").exists());
    assert!(!Tape::exists(path("c/spare")) && path("c/spare/notes.md").exists());
}

#[tokio::test]
async fn a_request_outside_any_run_keeps_the_tape_that_answers_it() {
    let folder = with_tapes(&["used"]);
    crate::support::save(&folder.path().join("spare"), "Wind?", "West");
    let suite = pruning(folder.path());
    suite.client.ask(&asking("Now?")).await;
    assert!(suite.service.finish(true).await.unwrap().is_ok());
    assert!(Tape::exists(folder.path().join("used")) && !folder.path().join("spare").exists());
}

#[tokio::test]
async fn nothing_is_pruned_unless_the_whole_suite_passed() {
    let folder = with_tapes(&["used", "spare"]);
    for reason in ["did not pass", "deselected", "was skipped", "did not say"] {
        let suite = pruning(folder.path());
        pass(&suite, json!({"tape": "used"})).await;
        match reason {
            "deselected" => {
                for extent in [json!({"partial": "deselected"}), json!({"partial": null})] {
                    suite.client.send(post("/_msgtape/suite", extent)).await;
                }
            }
            "was skipped" => {
                let run = suite.open(json!({"tape": "used"})).await;
                suite.close(&run, "?failed=true").await;
            }
            "did not say" => drop(lane(&suite).await),
            _ => {}
        }
        let told = text(&suite.service.finish(reason != "did not pass").await.unwrap());
        assert!(told.contains("nothing was pruned") && told.contains(reason), "{told}");
        assert!(Tape::exists(folder.path().join("spare")));
    }
}

#[cfg(unix)]
#[tokio::test]
async fn pruning_follows_no_link_out_of_the_folder_and_keeps_a_tape_used_through_one() {
    let folder = with_tapes(&["tapes/real", "outside"]);
    let path = |name| folder.path().join(name);
    std::os::unix::fs::symlink(path("outside"), path("tapes/away")).unwrap();
    std::os::unix::fs::symlink(path("tapes/real"), path("tapes/alias")).unwrap();
    let suite = pruning(&path("tapes"));
    pass(&suite, json!({"tape": "alias"})).await;
    assert!(text(&suite.service.finish(true).await.unwrap()).contains("nothing to prune"));
    assert!(Tape::exists(path("outside")) && Tape::exists(path("tapes/real")));
}
