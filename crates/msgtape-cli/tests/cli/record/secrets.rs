use base64::prelude::{BASE64_STANDARD, Engine};
use msgtape_protocol::Reply;

use super::*;
use crate::support::Sandbox;

const API_KEY: &str = "sk-ant-api03-Zq7Lw2Xv9Tb4Rk8Mn3Yc6Hd1Pf5Gs0Ja";
const BEARER: &str = "bearer4e8a2c6f0b3d";
const COOKIE: &str = "cookie9b1d5f7a3c8e";
const REFRESH_TOKEN: &str = "refresh6c0e4a8d2f";
const ACCESS_TOKEN: &str = "access3f7b1e9c5a";
const ORGANIZATION: &str = "0a1b2c3d-1111-4222-8333-4e5f6a7b8c9d";

fn opaque(label: &str) -> String {
    BASE64_STANDARD.encode(format!("\x12{label}\x22${ORGANIZATION}\x12\x0c"))
}

async fn leaky(request: server::Request) -> Response {
    let body = String::from_utf8_lossy(&request.body);
    let response = if request.uri.path() == "/v1/oauth/token" {
        Response::json(200, json!({"access_token": ACCESS_TOKEN}).to_string())
    } else if body.contains("too fast") {
        Response::error(429, format!("This would exceed the rate limit for {ORGANIZATION}"))
    } else if body.contains("next turn") {
        Response::event_stream(Body::whole(echo_of("next turn")))
    } else {
        let (start, end) = API_KEY.split_at(17);
        let stream = StreamWriter::new("claude-sonnet-4-6")
            .thinking(&["Hm."], &opaque("signature"))
            .advisor_call("srvtoolu_01")
            .advisor_encrypted("srvtoolu_01", &opaque("advice"))
            .text(&["Use ", start, end, " or ", &BEARER[..9], &BEARER[9..], " or ", ACCESS_TOKEN]);
        Response::event_stream(Body::whole(stream.finish("end_turn")))
    };
    let response = response.with_header("anthropic-organization-id", ORGANIZATION);
    response.with_header("set-cookie", &format!("session={COOKIE}"))
}

fn signed(mut request: Request) -> Request {
    for (name, value) in [
        ("x-api-key", API_KEY),
        ("authorization", &format!("Bearer {BEARER}")),
        ("cookie", &format!("session={COOKIE}")),
        ("anthropic-beta", msgtape_protocol::ADVISOR_BETA),
    ] {
        request = request.header(name, value).unwrap();
    }
    request
}

/// Three calls, the last of which sends the reply back. Gives that reply and the last request.
async fn converse(server: &Running) -> (String, Value) {
    assert_eq!(server.call(signed(prompt("too fast"))).await.0, 429);
    let stream = server.call(signed(prompt("Which key?"))).await.1;
    let message = Reply::from_stream(stream.as_bytes()).message;
    let block = |block: &msgtape_protocol::Block| serde_json::from_str(&block.fields.to_string());
    let content: Result<Vec<Value>, _> = message.content.iter().map(block).collect();
    let messages = json!([
        {"role": "user", "content": "Which key?"},
        {"role": "assistant", "content": content.unwrap()},
        {"role": "user", "content": "next turn"},
    ]);
    assert_eq!(server.call(signed(conversation(messages.clone()))).await.1, echo_of("next turn"));
    (message.text(), messages)
}

#[track_caller]
fn assert_clean(text: &str) {
    let (signature, advice) = (opaque("signature"), opaque("advice"));
    let whole = [COOKIE, REFRESH_TOKEN, ACCESS_TOKEN, ORGANIZATION, &signature, &advice, "oauth"];
    for secret in whole.into_iter().chain([&API_KEY[13..17], &API_KEY[17..], &BEARER[9..]]) {
        assert!(!text.contains(secret), "{secret} is in {text}");
    }
    let words = text.split(|one: char| !one.is_ascii_alphanumeric() && !"+/=".contains(one));
    for decoded in words.filter_map(|word| BASE64_STANDARD.decode(word).ok()) {
        assert!(!String::from_utf8_lossy(&decoded).contains(ORGANIZATION), "{text}");
    }
}

#[tokio::test]
async fn planted_secrets_are_in_no_tape_log_or_diff_and_the_next_turn_still_matches() {
    let ((upstream, url), sandbox) = (upstream(leaky), Sandbox::new());
    let url = url.replace("//", &format!("//me:{REFRESH_TOKEN}@"));
    let arguments = ["record", "tape", "--upstream", &url, "--also=/"];
    let recorder = Running::start(&mut sandbox.command(&arguments));
    let login =
        Request::post("/v1/oauth/token", json!({"refresh_token": REFRESH_TOKEN}).to_string());
    assert!(recorder.call(login).await.1.contains(ACCESS_TOKEN));
    let (live, mut live_history) = converse(&recorder).await;
    assert_eq!(live, format!("Use {API_KEY} or {BEARER} or {ACCESS_TOKEN}"));
    assert_eq!(live_history[1]["content"][0]["signature"], opaque("signature"));
    let recorded = recorder.stop(Signal::SIGTERM);
    drop(upstream);

    assert!(recorded.status == 0 && recorded.stderr.contains("redacted "), "{recorded:?}");
    assert_clean(&recorded.stderr);
    let files: Vec<_> = std::fs::read_dir(sandbox.path("tape")).unwrap().flatten().collect();
    assert_eq!(files.len(), 3 * 3 + 2);
    files.iter().for_each(|file| assert_clean(&std::fs::read_to_string(file.path()).unwrap()));

    let replay = Running::start(&mut sandbox.command(&["replay", "tape"]));
    assert_eq!(converse(&replay).await.0, "Use REDACTED or REDACTED_2 or REDACTED_3");
    // Replay sees no token exchange, so it cannot know that token.
    live_history[1]["content"][3]["text"] = format!("Use {API_KEY} or {BEARER} {COOKIE}").into();
    let (status, miss, _) = replay.call(signed(conversation(live_history))).await;
    let replayed = replay.stop(Signal::SIGTERM);
    assert!(status >= 400 && replayed.status == 1, "{replayed:?}");
    for diff in [miss, replayed.stderr] {
        assert!(
            diff.replace("\\n", "\n").contains("Use REDACTED or REDACTED_2 REDACTED\n"),
            "{diff}"
        );
        assert_clean(&diff);
    }
}

fn on_disk(sandbox: &Sandbox) -> String {
    let files = std::fs::read_dir(sandbox.path("tape")).unwrap().flatten();
    files.map(|file| std::fs::read_to_string(file.path()).unwrap()).collect()
}

#[tokio::test]
async fn a_secret_that_holds_a_fact_is_hidden_whole_however_late_it_is_marked() {
    let ((_upstream, url), sandbox) = (upstream(echo), Sandbox::new());
    let mut record = sandbox.command(&["record", "tape", "--upstream", &url]);
    let recorder = Running::start(record.env("USER", "marigold"));
    recorder.call(prompt("As marigold, try Xq7-marigold-9Zk4 and {{USER}}")).await;
    recorder.call(prompt("DB_PASSWORD=Xq7-marigold-9Zk4")).await;
    assert_eq!(recorder.stop(Signal::SIGTERM).status, 0);
    let stored = on_disk(&sandbox);
    assert_eq!(stored.matches("As {{USER}}, try REDACTED and {{=USER}}").count(), 2, "{stored}");
    assert!(!stored.contains("9Zk4") && !stored.contains("marigold"), "{stored}");
}

#[tokio::test]
async fn a_secret_of_the_environment_reaches_neither_a_miss_nor_an_updated_tape() {
    let ((_upstream, url), sandbox) = (upstream(echo), Sandbox::new());
    let asking = |system: &str| {
        let messages = json!([{"role": "user", "content": "When is high tide?"}]);
        let body = json!({"model": "claude-sonnet-4-6", "max_tokens": 9, "system": system, "messages": messages});
        let request = Request::post("/v1/messages", body.to_string());
        signed(request.header("anthropic-version", "2023-06-01").unwrap())
    };
    let recorder = Running::start(&mut sandbox.command(&["record", "tape", "--upstream", &url]));
    recorder.call(asking("Be brief.")).await;
    assert_eq!(recorder.stop(Signal::SIGTERM).status, 0);

    for (flag, status) in [("--strict", 1), ("--update", 0)] {
        let mut replay = sandbox.command(&["replay", "tape", flag]);
        let replay = Running::start(replay.env("SHOP_TOKEN", ACCESS_TOKEN));
        let answer = replay.call(asking(&format!("Be brief. Try {ACCESS_TOKEN}, {COOKIE}"))).await;
        let finished = replay.stop(Signal::SIGTERM);
        assert!(
            finished.status == status && finished.stderr.contains("Try REDACTED"),
            "{finished:?}"
        );
        assert_clean(&(answer.1 + &finished.stderr + &on_disk(&sandbox)));
    }
    assert!(on_disk(&sandbox).contains("Try REDACTED, REDACTED"));
}
