//! The test API, as a test uses it.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;

use msgtape::{ProblemKind, Replay};

fn plain() -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "..", "..", "fixtures", "text", "plain"].iter().collect()
}

fn recorded(part: &str) -> String {
    std::fs::read_to_string(plain().join(format!("001.{part}"))).unwrap()
}

fn reworded() -> String {
    recorded("request.json").replace("two high tides", "three high tides")
}

/// A blocking client, so that it would hang if the server needed the caller's thread.
fn ask(replay: &Replay, body: &str) -> String {
    let mut socket = TcpStream::connect(replay.base_url().trim_start_matches("http://")).unwrap();
    let headers = "anthropic-version: 2023-06-01\r\nx-api-key: dummy";
    let length = body.len();
    write!(
        socket,
        "POST /v1/messages HTTP/1.0\r\n{headers}\r\ncontent-length: {length}\r\n\r\n{body}"
    )
    .unwrap();
    let mut response = String::new();
    socket.read_to_string(&mut response).unwrap();
    response.split_once("\r\n\r\n").unwrap().1.into()
}

fn panic_of(test: impl FnOnce()) -> String {
    *catch_unwind(AssertUnwindSafe(test)).unwrap_err().downcast::<String>().unwrap()
}

#[test]
fn in_a_plain_test() {
    let replay = Replay::tape(plain()).fault("status:529").strict().start();
    assert!(ask(&replay, &recorded("request.json")).contains("overloaded_error"));
    assert_eq!(ask(&replay, &recorded("request.json")), recorded("response.sse"));
    assert_eq!(replay.requests()[1].body, recorded("request.json"));
}

#[tokio::test]
async fn in_an_async_test() {
    let replay = Replay::start(plain());
    assert_eq!(ask(&replay, &recorded("request.json")), recorded("response.sse"));
}

#[test]
fn a_miss_fails_the_test_with_its_diff() {
    let message = panic_of(|| drop(ask(&Replay::start(plain()), &reworded())));
    assert!(message.contains(r#"- "Why are there two high tides a day?""#), "{message}");
    assert!(message.contains(r#"+ "Why are there three high tides a day?""#), "{message}");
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
    assert!(
        panic_of(|| drop(Replay::start("no/such/tape"))).contains("no/such/tape: no such file")
    );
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
