//! `msgtape replay --update`, on a suite that the command itself has recorded.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use msgtape_http::transport::Method;
use msgtape_tape::Tape;

use super::*;
use crate::support::Sandbox;

const TURNS: usize = 3;

/// A test whose system prompt, of 20 KB, has this word in its middle.
#[derive(Clone, Copy)]
struct Test {
    tape: usize,
    word: &'static str,
    passes: bool,
}

fn suite(tapes: usize, word: &'static str) -> Vec<Test> {
    (0..tapes).map(|tape| Test { tape, word, passes: true }).collect()
}

impl Test {
    /// Gives its run's verdict, or nothing if the server has gone.
    async fn run(self, client: &Transport) -> Option<Value> {
        let call = async |request| {
            let (body, _) = client.send(request).await.ok()?.body.collect().await.ok()?;
            String::from_utf8(body).ok()
        };
        let opening = json!({"tape": format!("test{}", self.tape)}).to_string();
        let opened = call(Request::post("/_msgtape/runs", opening)).await?;
        let opened: Value = serde_json::from_str(&opened).ok()?;
        let run = format!("/_msgtape/runs/{}", opened["id"].as_str().unwrap());
        for request in self.requests() {
            let request = Request::post(format!("{run}/v1/messages"), request.to_string());
            let request = request.header("anthropic-version", "2023-06-01").unwrap();
            call(request.header("x-api-key", "dummy").unwrap()).await?;
        }
        let closing = Request::get(format!("{run}?failed={}", !self.passes));
        serde_json::from_str(&call(Request { method: Method::DELETE, ..closing }).await?).ok()
    }

    fn requests(self) -> Vec<Value> {
        let rule = |nth| {
            let word = if nth == 150 { self.word } else { "careful" };
            format!("Rule {nth}: be {word} when you read a tide table for any harbour at all.\n")
        };
        let system = String::from_iter((0..300).map(rule));
        let question = format!("When is high water in harbour {}?", self.tape);
        let mut messages = vec![json!({"role": "user", "content": question})];
        let turn = |nth| {
            let request = json!({"model": "claude-sonnet-4-6", "max_tokens": 64, "stream": true,
                "system": system, "messages": messages});
            messages.push(json!({"role": "assistant", "content": format!("You said {question}")}));
            messages.push(json!({"role": "user", "content": format!("And on day {nth}?")}));
            request
        };
        (0..TURNS).map(turn).collect()
    }
}

fn server(sandbox: &Sandbox, flags: &[&str]) -> Command {
    sandbox.command(&[&["replay", "tapes"], flags, &WAITER].concat())
}

/// Gives how many runs passed, and what the command printed.
async fn run(server: &mut Command, tests: &[Test]) -> (usize, String) {
    let (server, mut passed) = (Running::start(server), 0);
    for test in tests {
        passed += usize::from(test.run(&server.client).await.unwrap()["ok"] == true);
    }
    (passed, server.exit(0).stderr)
}

async fn recorded(tapes: usize) -> Sandbox {
    let ((_upstream, url), sandbox) = (upstream(echo), Sandbox::new());
    let mut recorder = server(&sandbox, &["--record-missing", "--upstream", &url]);
    assert_eq!(run(&mut recorder, &suite(tapes, "brief")).await.0, tapes);
    sandbox
}

fn files(folder: &Path) -> BTreeMap<PathBuf, String> {
    let read = |path: PathBuf| match path.is_dir() {
        true => files(&path),
        false => [(path.clone(), std::fs::read_to_string(path).unwrap())].into(),
    };
    folder.read_dir().unwrap().flat_map(|entry| read(entry.unwrap().path())).collect()
}

/// The size of a unified diff, as `git diff` would print it.
fn diff_bytes(old: &BTreeMap<PathBuf, String>, new: &BTreeMap<PathBuf, String>) -> usize {
    let paths = std::collections::BTreeSet::from_iter(old.keys().chain(new.keys()));
    let size = |path: &PathBuf| {
        let [old, new] = [old, new].map(|files| files.get(path).map_or("", String::as_str));
        let name = path.to_string_lossy();
        similar::TextDiff::from_lines(old, new)
            .unified_diff()
            .header(&name, &name)
            .to_string()
            .len()
    };
    paths.into_iter().map(size).sum()
}

#[tokio::test]
async fn one_changed_word_is_written_into_forty_tapes_and_printed_once() {
    let sandbox = recorded(41).await;
    let mut tests = suite(41, "terse");
    tests[40].word = "brief";
    let (before, unchanged) = (files(&sandbox.path("tapes")), files(&sandbox.path("tapes/test40")));
    assert_eq!(run(&mut server(&sandbox, &[]), &tests).await.0, 1);

    let (passed, told) = run(&mut server(&sandbox, &["--update"]), &tests).await;
    assert_eq!((passed, told.matches("terse").count()), (41, 1), "{told}");
    assert!(told.contains("drift in 40 runs") && told.contains("updated 40 tapes"), "{told}");
    let after = files(&sandbox.path("tapes"));
    assert!(diff_bytes(&before, &after) < 40 * 3000);
    assert_eq!(files(&sandbox.path("tapes/test40")), unchanged);

    let (passed, told) = run(&mut server(&sandbox, &["--match", "exact"]), &tests).await;
    assert!(passed == 41 && !told.contains("drift"), "{told}");
}

#[tokio::test]
async fn neither_ci_nor_a_failed_test_updates_a_tape() {
    let sandbox = recorded(1).await;
    let (before, mut tests) = (files(&sandbox.path("tapes")), suite(1, "terse"));
    let (passed, told) = run(server(&sandbox, &["--update"]).env("CI", "true"), &tests).await;
    assert!(passed == 0 && told.contains("CI is set"), "{told}");
    tests[0].passes = false;
    run(&mut server(&sandbox, &["--update"]), &tests).await;
    assert_eq!(files(&sandbox.path("tapes")), before);
}

#[tokio::test]
async fn a_command_updates_its_tape_only_if_it_passes_and_only_with_the_same_step() {
    let sandbox = recorded(1).await;
    let before = files(&sandbox.path("tapes"));
    let replay = async |flags: &[&str], requests: Vec<Value>, status| {
        let server = Running::start(&mut server(&sandbox, flags));
        for request in requests {
            server.call(Request { body: request.to_string().into(), ..prompt("") }).await;
        }
        server.exit(status)
    };
    let changed = suite(1, "terse")[0].requests();
    assert!(replay(&["--update"], changed.clone(), 3).await.stderr.contains("no tape is updated"));
    let unrelated = json!({"model": "claude-sonnet-4-6", "max_tokens": 9, "messages": [
        {"role": "user", "content": "A"}, {"role": "user", "content": "B"}]});
    let finished = replay(&["--update", "--match", "order"], vec![unrelated; TURNS], 0).await;
    assert_eq!(files(&sandbox.path("tapes")), before, "{finished:?}");

    let finished = replay(&["--update"], changed.clone(), 0).await;
    assert_eq!((finished.status, finished.stderr.matches("terse").count()), (0, 1), "{finished:?}");
    assert_eq!(replay(&[], changed, 0).await.status, 0);
}

#[tokio::test]
async fn only_the_updated_tapes_are_stale_and_only_until_they_are_recorded_again() {
    let (sandbox, (_upstream, url)) = (recorded(2).await, upstream(echo));
    let mut tests = suite(2, "brief");
    tests[1].word = "terse";
    run(&mut server(&sandbox, &["--update"]), &tests).await;
    for recordings in [1, 0] {
        let mut recorder = server(&sandbox, &["--rerecord-stale", "--upstream", &url]);
        let (passed, told) = run(&mut recorder, &tests).await;
        assert_eq!((passed, told.matches("recorded ").count()), (2, recordings), "{told}");
        assert!(!told.contains("test0"), "{told}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_kill_during_an_update_leaves_the_old_tape_or_the_new_one() {
    let sandbox = recorded(1).await;
    let (tape, words) = (sandbox.path("tapes/test0"), ["terse", "brief"]);
    for round in 0..40 {
        let server = Running::start(&mut server(&sandbox, &["--update"]));
        let client = server.client.clone();
        let updating = tokio::spawn(async move {
            for word in words.into_iter().cycle() {
                suite(1, word)[0].run(&client).await?;
            }
            Some(())
        });
        // Odd rounds kill it while its new files are on the disk, which lasts only a moment.
        let is_writing =
            || tape.read_dir().unwrap().any(|entry| entry.is_ok_and(|entry| entry.path().is_dir()));
        while round % 2 == 1 && !is_writing() {
            assert!(!updating.is_finished());
        }
        std::thread::sleep(Duration::from_micros(round * if round % 2 == 1 { 40 } else { 2000 }));
        drop(server);
        updating.await.unwrap();

        let stored = Tape::open(&tape).unwrap().exchanges;
        let request = |exchange: &msgtape_tape::Exchange| -> Value {
            assert_eq!(exchange.response.as_ref().unwrap().ending, Ending::Complete);
            serde_json::from_slice(&exchange.request.body.as_ref().unwrap().bytes()).unwrap()
        };
        let stored = Vec::from_iter(stored.iter().map(request));
        assert!(words.iter().any(|word| suite(1, word)[0].requests() == stored), "round {round}");
        // The next update completes or clears what the kill left.
        Tape::rewrite(&tape, |_| {}).unwrap();
    }
}
