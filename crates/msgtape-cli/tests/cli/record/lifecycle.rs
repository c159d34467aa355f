use msgtape_tape::Tape;

use super::*;
use crate::support::{Sandbox, finish};

/// The tests that use it make no call.
const UNUSED: &str = "--upstream=http://127.0.0.1:1";

#[tokio::test]
async fn without_a_command_it_serves_until_a_signal() {
    let (_upstream, url) = upstream(echo);
    for signal in [Signal::SIGINT, Signal::SIGTERM] {
        let sandbox = Sandbox::new();
        let mut command = sandbox.command(&["record", "tapés/a b"]);
        // A proxy is never used for loopback.
        command.env("ANTHROPIC_BASE_URL", &url).env("HTTP_PROXY", "http://127.0.0.1:1");
        let recorder = Running::start(&mut command);
        assert_eq!(recorder.call(prompt("hello")).await.1, echo_of("hello"));
        let finished = recorder.stop(signal);
        assert_eq!((finished.status, &*finished.stdout), (0, ""));
        assert_eq!(finished.stderr, "msgtape: recorded 1 exchange in tapés/a b\n");
        assert_eq!(sandbox.read("tapés/a b/001.response.sse"), echo_of("hello"));
    }
}

#[tokio::test]
async fn a_tape_is_replaced_only_with_force_and_only_after_success() {
    let ((_upstream, url), sandbox) = (upstream(echo), Sandbox::new());
    let record = async |text, status| {
        let mut command = sandbox.command(&["record", "tape", "--force", "--upstream", &url]);
        let recorder = Running::start(command.args(WAITER));
        recorder.call(prompt(text)).await;
        (recorder.exit(status), sandbox.read("tape/001.response.sse"))
    };
    record("first", 0).await;
    let refused = sandbox.run(&["record", "tape", UNUSED, "--", "touch", "ran"]);
    assert!(refused.status == 2 && refused.stderr.contains("--force"), "{refused:?}");
    assert!(!sandbox.path("ran").exists());

    let (failed, stored) = record("second", 7).await;
    assert_eq!((failed.status, stored), (7, echo_of("first")));
    assert!(failed.stderr.contains("is in tape.recording"), "{failed:?}");
    assert_eq!(sandbox.read("tape.recording/001.response.sse"), echo_of("second"));

    let (passed, stored) = record("third", 0).await;
    assert_eq!((passed.status, stored), (0, echo_of("third")));
}

#[test]
fn force_never_replaces_another_folder() {
    let sandbox = Sandbox::new();
    sandbox.write("src/main.rs", "precious");
    for folder in ["src", ".", "src/main.rs"] {
        let refused = sandbox.run(&["record", folder, "--force", UNUSED, "--", "true"]);
        assert_eq!(refused.status, 2, "{refused:?}");
    }
    assert_eq!(sandbox.read("src/main.rs"), "precious");
}

#[test]
fn what_cannot_work_is_refused_and_leaves_nothing() {
    let sandbox = Sandbox::new();
    let taken = std::net::TcpListener::bind(LOOPBACK).unwrap();
    let port = taken.local_addr().unwrap().port();
    let (listen, itself) =
        (format!("--port={port}"), format!("--upstream=http://localhost:{port}"));
    for (arguments, cause) in [
        (&[UNUSED, &listen][..], "cannot listen on 127.0.0.1:"),
        (&[&itself, &listen], "is where this server would listen"),
        (&["--upstream=localhost:1"], "must start with http://"),
        (&[UNUSED, "--redact=("], "invalid redaction pattern"),
        (&[UNUSED, "--redact-env=MISSPELT"], "MISSPELT"),
        (&[UNUSED, "--var=DATE=("], "DATE"),
        (&[UNUSED, "--ignore=temperature"], "JSON pointer"),
        (&[UNUSED, "--", "no-such-program"], "cannot run no-such-program"),
    ] {
        let refused = finish(sandbox.command(&["record", "tape"]).args(arguments), "");
        assert!(refused.status == 2 && refused.stderr.contains(cause), "{refused:?}");
        assert_eq!(std::fs::read_dir(sandbox.path("")).unwrap().count(), 0);
    }
}

#[test]
fn a_command_that_makes_no_call_fails_the_run() {
    let finished = Sandbox::new().run(&["record", "tape", UNUSED, "--", "true"]);
    assert_eq!(finished.status, 1);
    assert_eq!(finished.stderr, "msgtape: tape was not written: there was no request to record\n");
}

#[tokio::test]
async fn a_signal_reaches_the_command_which_may_still_use_the_server() {
    let (_upstream, url) = upstream(echo);
    let script = "trap 'echo caught; read status; exit $status' INT TERM
        echo $ANTHROPIC_BASE_URL; while kill -0 $PPID; do sleep 0.05; done";
    for signal in [Signal::SIGINT, Signal::SIGTERM] {
        let sandbox = Sandbox::new();
        let arguments = ["record", "tape", "--upstream", &url, "--", "sh", "-c", script];
        let mut recorder = Running::start(&mut sandbox.command(&arguments));
        kill(Pid::from_raw(recorder.child.id().cast_signed()), signal).unwrap();
        assert_eq!((&mut recorder.stdout).lines().next().unwrap().unwrap(), "caught");
        recorder.call(prompt("cleaning up")).await;
        assert_eq!(recorder.exit(0).status, 0);
        assert_eq!(Tape::open(sandbox.path("tape")).unwrap().exchanges.len(), 1);
    }
}

#[test]
fn a_command_that_is_killed_gives_the_shells_status() {
    let finished = Sandbox::new().run(&["record", "tape", UNUSED, "--", "sh", "-c", "kill -9 $$"]);
    assert_eq!(finished.status, 128 + 9);
}

#[test]
fn the_command_keeps_its_credentials_only_if_it_may_record() {
    let sandbox = Sandbox::new();
    sandbox.write("hello.sse", echo_of("hello"));
    let environment = |server: &[&str]| {
        let mut command = sandbox.command(server);
        command.args(["--", "env"]).envs([
            ("ANTHROPIC_API_KEY", "planted-key"),
            ("ANTHROPIC_AUTH_TOKEN", "planted-token"),
            ("ANTHROPIC_IDENTITY_TOKEN_FILE", "planted-file"),
            ("ANTHROPIC_CUSTOM_HEADERS", "x-gateway: planted\nanthropic-beta: some-beta"),
            ("CLAUDE_CODE_OAUTH_TOKEN", "planted-login"),
            ("OUR_OWN_NAME", "sk-ant-planted"),
            ("CLAUDE_CODE_MAX_OUTPUT_TOKENS", "100"),
            ("no_proxy", "inside.test"),
        ]);
        finish(&mut command, "").stdout
    };
    let (recording, replaying) =
        (environment(&["record", "tape", UNUSED]), environment(&["replay", "hello.sse"]));
    assert_eq!([&recording, &replaying].map(|seen| seen.matches("planted").count()), [6, 0]);
    assert!(replaying.contains("ANTHROPIC_API_KEY=sk-ant-dummy"));
    for kept in [
        "ANTHROPIC_BASE_URL=http://127.0.0.1:",
        "NO_PROXY=inside.test,127.0.0.1\n",
        "no_proxy=inside.test,127.0.0.1\n",
        "OUTPUT_TOKENS=100\n",
        "anthropic-beta: some-beta\n",
    ] {
        assert!(recording.contains(kept) && replaying.contains(kept), "{kept}");
    }
}

#[tokio::test]
async fn a_tape_that_is_replaced_keeps_its_rules() {
    let ((_upstream, url), sandbox) = (upstream(echo), Sandbox::new());
    for rules in [&["--redact", r"pin-\d+", "--ignore", "/top_k", "--also", "/v1/files"][..], &[]] {
        let mut command = sandbox.command(&["record", "tape", "--force", "--upstream", &url]);
        let recorder = Running::start(command.args(rules).args(WAITER));
        recorder.call(prompt("Use pin-1234")).await;
        recorder.exit(0);
        assert!(sandbox.read("tape/001.request.json").contains("Use REDACTED"));
        let manifest = sandbox.read("tape/tape.json");
        assert!(manifest.contains("/top_k") && manifest.contains("/v1/files"), "{manifest}");
    }
}
