//! No command prints a secret of a file that was never redacted, whole or in part.

use super::*;
use crate::support::Sandbox;

/// The secrets of two files that differ in nothing else. No two share five characters.
const KEYS: [&str; 2] = ["Zq7Lw2Xv9Tb4Rk8Mn3Yc6Hd1Pf5Gs0Ja", "Ue4Bn8Qc1Ky6Wt3Dz9Fm2Vh7Lr5Xp0Cg"];
const PASSWORDS: [&str; 2] = ["w8Nf3jRq6Ys", "g2Tk7vEm4Zb"];

fn key(nth: usize) -> String {
    format!("sk-ant-api03-{}", KEYS[nth])
}

/// A request that breaks rules, with secrets on the lines that the findings point at.
fn request(nth: usize) -> Value {
    let (key, password) = (key(nth), PASSWORDS[nth]);
    let file = format!("{}\nDB_PASSWORD={password}\n{} {key}", ["old", "new"][nth], "x".repeat(40));
    let call =
        json!({"type": "tool_use", "id": key, "name": "login", "input": {"password": password}});
    json!({"model": "claude-sonnet-4-6", "max_tokens": 64, "stream": true, "temperature": key, "system": file, "messages": [
        {"role": "user", "content": format!("{key} {nth}")},
        {"role": "assistant", "content": [call, {"type": key}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "other", "content": file}]},
    ]})
}

/// A stream that breaks rules, with a key split between deltas.
fn stream(nth: usize) -> String {
    let key = key(nth);
    let input = format!("{{\"key\":\"{key}\",");
    let blocks = StreamWriter::new("claude-sonnet-4-6")
        .thinking(&[&key], "")
        .text(&["Use ", &key[..22], &key[22..], [" now", " later"][nth]])
        .tool_use("toolu_1", "login", &[&input[..30], &input[30..]]);
    let (broken, last) = (format!("data: {key}\n\n"), [&key[..22], &key[22..]]);
    // It is cut after a delta that holds only the end of the key.
    let cut = blocks.text(&last).cut();
    let cut = &cut[..cut.rfind("event: content_block_stop").unwrap_or(cut.len())];
    cut.replacen("event: content_block_start", &(broken + "event: content_block_start"), 1)
}

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    for (nth, tape) in ["a", "b"].into_iter().enumerate() {
        sandbox.write(&format!("{tape}/001.request.json"), format!("{:#}", request(nth)));
        sandbox.write(&format!("{tape}/001.response.sse"), stream(nth));
    }
    sandbox
}

/// The lines that hold a piece of a secret.
fn leaks(printed: &str) -> Vec<&str> {
    let pieces = || {
        let secrets = KEYS.into_iter().chain(PASSWORDS);
        secrets.flat_map(|secret| (5..=secret.len()).map(move |end| &secret[end - 5..end]))
    };
    printed.lines().filter(|line| pieces().any(|piece| line.contains(piece))).collect()
}

#[test]
fn show_diff_and_check_print_no_secret() {
    let sandbox = sandbox();
    let commands = [
        "show a",
        "show a --events",
        "show a --message",
        "show a --requests",
        "show a/001.request.json",
        "show a/001.response.sse",
        "diff a b",
        "diff a/001.request.json b/001.request.json",
        "diff a/001.response.sse b/001.response.sse",
        "check a",
        "check a --format json",
        "check a --format junit",
    ];
    let leaking = commands.into_iter().filter_map(|command| {
        let Finished { stdout, stderr, .. } = sandbox.run(&command.split(' ').collect::<Vec<_>>());
        assert!(!stdout.is_empty(), "{command}: {stderr}");
        let lines = leaks(&(stdout + &stderr)).join("\n");
        (!lines.is_empty()).then(|| format!("{command}:\n{lines}\n"))
    });
    let leaking: String = leaking.collect();
    assert!(leaking.is_empty(), "{leaking}");
}

#[tokio::test]
async fn a_miss_prints_no_secret() {
    let sandbox = sandbox();
    let replay = Running::start(&mut sandbox.command(&["replay", "a"]));
    // One that the rules refuse, and one that is only not on the tape.
    let refused = Request::post("/v1/messages", request(1).to_string());
    let mut printed = String::new();
    for request in [refused, prompt(request(1)["system"].as_str().unwrap())] {
        let (status, body, _) = replay.call(request).await;
        assert!(status >= 400, "{body}");
        printed += &body;
    }
    printed += &replay.stop(Signal::SIGTERM).stderr;
    assert!(printed.contains("REDACTED"), "{printed}");
    assert_eq!(leaks(&printed), [""; 0]);
}
