use msgtape_tape::Tape;

use super::*;
use crate::support::{Sandbox, finish};

/// The tests that use it make no call.
const UNUSED: &str = "--upstream=http://127.0.0.1:1";

#[tokio::test]
async fn without_a_command_it_serves_until_a_signal() {
    let (_upstream, url) = upstream(echo);
    for signal in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP] {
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
        (&[UNUSED, "--redact="], "rule is empty"),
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
    let script = "trap 'echo caught; read status; exit $status' INT TERM HUP
        echo $ANTHROPIC_BASE_URL; while kill -0 $PPID; do sleep 0.05; done";
    for signal in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP] {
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

#[tokio::test]
async fn a_rule_that_the_tape_cannot_store_must_be_given_again() {
    let ((_upstream, url), sandbox) = (upstream(echo), Sandbox::new());
    let arguments = ["record", "tape", "--force", "--upstream", &url];
    let mut command = sandbox.command(&arguments);
    command
        .args(["--redact", "acme.corp", "--redact", "hunter2"])
        .env("SHOP_TOKEN", "k3Jd82mQx0Lp");
    let recorder = Running::start(command.args(WAITER));
    recorder.call(prompt("Bill acme-corp with k3Jd82mQx0Lp")).await;
    let recorded = recorder.exit(0);
    assert!(recorded.stderr.contains("--redact rule 2 found nothing"), "{recorded:?}");
    assert_eq!(
        sandbox.read("tape/001.response.sse"),
        echo_of("Bill acme-corp with k3Jd82mQx0Lp")
            .replace("acme-corp with k3Jd82mQx0Lp", "REDACTED with REDACTED_2")
    );
    let refused = finish(sandbox.command(&arguments).args(["--", "touch", "ran"]), "");
    assert!(refused.status == 2 && refused.stderr.contains("give --redact again"), "{refused:?}");
    assert_eq!(std::fs::read_dir(sandbox.path("")).unwrap().count(), 1);
}

#[test]
fn importing_again_keeps_hidden_what_the_old_tape_hid() {
    let sandbox = Sandbox::new();
    sandbox.write("saved.sse", echo_of("acme-corp ACME-17"));
    let import = |rules: &[&str]| {
        sandbox.run(&[&["import", "saved.sse", "--out", "tapes", "--force"], rules].concat())
    };
    let first = import(&["--redact=acme.corp", "--redact=ACME-[0-9]+", "--redact=hunter2"]);
    assert!(first.stdout.contains("--redact rule 3 found nothing"), "{first:?}");
    assert!(import(&[]).stderr.contains("give --redact again"));
    assert_eq!(import(&["--redact=acme.corp"]).status, 0);
    assert!(sandbox.read("tapes/saved/001.response.sse").contains("REDACTED REDACTED_2"));
}

#[test]
fn a_second_recorder_of_a_tape_is_refused() {
    let sandbox = Sandbox::new();
    let arguments = ["record", "tape", "--force", UNUSED];
    let first = Running::start(sandbox.command(&arguments).args(WAITER));
    let second = finish(sandbox.command(&arguments).args(["--", "true"]), "");
    assert!(second.status == 2 && second.stderr.contains("is being recorded"), "{second:?}");
    first.exit(0);
    assert_eq!(std::fs::read_dir(sandbox.path("")).unwrap().count(), 0);
}

#[test]
fn a_chat_that_is_told_to_stop_keeps_its_scenario_without_secrets() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let (_upstream, url) = runtime.block_on(async {
        upstream(|_| async { Response::event_stream(Body::whole(echo_of("it"))) })
    });
    for signal in [Signal::SIGTERM, Signal::SIGHUP] {
        let sandbox = Sandbox::new();
        let mut command = sandbox.command(&["chat", "--record", "tape", "--upstream", &url]);
        command.env("SHOP_TOKEN", "k3Jd82mQx0Lp");
        let mut chat = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let (mut typed, mut shown) =
            (chat.stdin.take().unwrap(), BufReader::new(chat.stdout.take().unwrap()).lines());
        writeln!(typed, "Use k3Jd82mQx0Lp and password=hunter2").unwrap();
        assert!(shown.any(|line| line.unwrap().contains("You said it")));
        kill(Pid::from_raw(chat.id().cast_signed()), signal).unwrap();
        chat.wait().unwrap();
        assert!(
            sandbox.read("tape/scenario.toml").contains("Use REDACTED and password=REDACTED_2")
        );
    }
}
