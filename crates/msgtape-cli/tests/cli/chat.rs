//! `msgtape chat`, with piped lines and a scripted server.

use std::collections::VecDeque;
use std::io::Write;
use std::process::Stdio;
use std::sync::{Arc, Mutex};

use msgtape_driver::scenario::{Expectations, Scenario};
use msgtape_http::server::{Body, LOOPBACK, Request, Response, Server};
use msgtape_protocol::StreamWriter;
use msgtape_tape::Tape;
use serde_json::{Value, json};

use crate::support::{Finished, Sandbox, finish};

const SONNET: &str = "claude-sonnet-4-6";
const OPUS: &str = "claude-opus-4-8";

/// Gives its scripted responses, then plain answers, and keeps the requests.
struct Upstream {
    server: Server,
    requests: Arc<Mutex<Vec<Request>>>,
    _runtime: tokio::runtime::Runtime,
}

impl Upstream {
    fn start(script: impl IntoIterator<Item = Response>) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .unwrap();
        let script = Mutex::new(VecDeque::from_iter(script));
        let requests = Arc::new(Mutex::new(Vec::new()));
        let seen = requests.clone();
        let answer = move |request| {
            seen.lock().unwrap().push(request);
            let plain = || stream(StreamWriter::new(SONNET).text(&["Noon."]).finish("end_turn"));
            std::future::ready(script.lock().unwrap().pop_front().unwrap_or_else(plain))
        };
        let server = runtime.block_on(async { Server::bind(LOOPBACK, answer) }).unwrap();
        Self { server, requests, _runtime: runtime }
    }

    fn command(&self, sandbox: &Sandbox, flags: &[&str]) -> std::process::Command {
        let mut command = sandbox.command(&["chat", "--upstream", &self.server.base_url()]);
        command.args(["--settings", "settings.json"]).args(flags);
        if !flags.contains(&"--model") {
            command.args(["--model", SONNET]);
        }
        command
    }

    fn chat(&self, sandbox: &Sandbox, flags: &[&str], lines: &str) -> Finished {
        finish(&mut self.command(sandbox, flags), lines)
    }

    fn bodies(&self) -> Vec<Value> {
        let requests = self.requests.lock().unwrap();
        requests.iter().map(|request| serde_json::from_slice(&request.body).unwrap()).collect()
    }
}

fn stream(body: String) -> Response {
    Response::event_stream(Body::whole(body))
}

fn saved(sandbox: &Sandbox) -> Value {
    serde_json::from_str(&sandbox.read("settings.json")).unwrap()
}

#[test]
fn each_line_is_a_turn_however_the_lines_were_saved() {
    let upstream = Upstream::start([]);
    let run = upstream.chat(&Sandbox::new(), &[], "\u{feff}One\r\n\r\nTwo");
    let reply = "Reply:\nNoon.\n── end_turn · 25 in, 4 out\n";
    assert_eq!((run.status, &*run.stdout, &*run.stderr), (0, &*reply.repeat(2), ""));
    assert_eq!(
        upstream.bodies()[1]["messages"],
        json!([
            {"role": "user", "content": "One"},
            {"role": "assistant", "content": [{"type": "text", "text": "Noon."}]},
            {"role": "user", "content": "Two"},
        ])
    );
}

#[test]
fn the_default_model_is_the_newest_sonnet_that_can_have_the_advisor() {
    for (flags, lines, model, advisor) in [
        (&[][..], "One\n", "claude-sonnet-5-5", Value::Null),
        (&[], "/advisor opus\nOne\n", "claude-sonnet-5-5", json!("claude-opus-5-5")),
        (&["--advisor", "Opus"], "One\n", "claude-sonnet-5-5", json!("claude-opus-5-5")),
        (&["--advisor", OPUS], "One\n", "claude-sonnet-5", json!(OPUS)),
    ] {
        let (upstream, sandbox) = (Upstream::start([]), Sandbox::new());
        let mut command = sandbox.command(&["chat", "--settings", "settings.json"]);
        command.args(flags).env("ANTHROPIC_BASE_URL", upstream.server.base_url());
        let run = finish(&mut command, lines);
        let sent = &upstream.bodies()[0];
        assert_eq!((&sent["model"], &sent["tools"][0]["model"]), (&json!(model), &advisor));
        assert!(run.stderr.contains(&format!("{model} thinks anyway")), "{run:?}");
    }
}

#[test]
fn a_failed_turn_does_not_end_the_conversation_and_its_text_is_inert() {
    let upstream = Upstream::start([Response::error(400, "No\u{1b}[2J")]);
    let run = upstream.chat(&Sandbox::new(), &[], "One\n/thinc\nTwo\n");
    assert_eq!((run.status, upstream.bodies().len()), (1, 2));
    let errors = "error: HTTP 400, invalid_request_error: No\\u001b[2J\n\
                  error: `/thinc` is no command; try /help\n";
    assert_eq!(run.stderr, errors);
}

#[test]
fn think_and_advisor_are_saved_and_a_flag_comes_first() {
    let (upstream, sandbox) = (Upstream::start([]), Sandbox::new());
    sandbox.write("settings.json", "\u{feff}{\"theme\": 1.50}\r\n");
    let run = upstream.chat(&sandbox, &[], &format!("/think\n/advisor {OPUS}\n"));
    assert!(run.stdout.contains("extra token cost"), "{run:?}");
    assert_eq!(saved(&sandbox), json!({"theme": 1.5, "thinking": "on", "advisor": OPUS}));

    upstream.chat(&sandbox, &[], "One\n");
    upstream.chat(&sandbox, &["--think", "off", "--advisor", "off"], "One\n");
    let [first, second] = &upstream.bodies()[..] else { panic!("two requests") };
    assert_eq!(first["thinking"], json!({"type": "enabled", "budget_tokens": 2000}));
    assert_eq!(first["tools"][0]["model"], OPUS);
    assert!(second.get("thinking").is_none() && second.get("tools").is_none());
    assert_eq!(saved(&sandbox)["advisor"], OPUS);
}

#[test]
fn settings_that_were_saved_for_another_model_do_not_stop_this_one() {
    let (upstream, sandbox) = (Upstream::start([]), Sandbox::new());
    sandbox.write("settings.json", json!({"thinking": 3000, "advisor": SONNET}).to_string());
    let run = upstream.chat(&sandbox, &["--model", OPUS], "One\n");
    assert!(run.status == 0 && run.stderr.contains("ranks below"), "{run:?}");
    assert_eq!(upstream.bodies()[0]["thinking"]["type"], "adaptive");
}

#[test]
fn a_remote_advisor_is_not_saved() {
    let (upstream, sandbox) = (Upstream::start([]), Sandbox::new());
    upstream.chat(&sandbox, &["--surface", "remote"], &format!("/advisor {OPUS}\n/think\nOne\n"));
    assert_eq!(upstream.bodies()[0]["tools"][0]["model"], OPUS);
    assert_eq!(saved(&sandbox), json!({"thinking": "on"}));
}

#[test]
fn damaged_settings_are_named_and_left_alone() {
    let (upstream, sandbox) = (Upstream::start([]), Sandbox::new());
    for (damaged, cause) in [
        ("{\"thinking\": ", "line 1"),
        ("[]", "found an array"),
        ("{\"thinking\": \"lots\"}", "`lots`"),
    ] {
        let run = upstream.chat(sandbox.write("settings.json", damaged), &[], "/think\n");
        assert!(
            run.stderr.starts_with("error: settings.json: the settings are damaged"),
            "{run:?}"
        );
        assert!(run.status == 2 && run.stderr.contains(cause), "{run:?}");
        assert_eq!(sandbox.read("settings.json"), damaged);
    }
}

#[test]
fn a_bad_start_sends_nothing_except_in_the_background() {
    let (upstream, sandbox) = (Upstream::start([]), Sandbox::new());
    for (flags, cause) in [
        (["--advisor", "nobody"], "`nobody` is not in the model catalog"),
        (["--advisor", "claude-haiku-4-5"], "ranks too low"),
        (["--think", "4096"], "budget is 4096, but it must be at least 1024 and below max_tokens"),
    ] {
        let run = upstream.chat(&sandbox, &flags, "One\n");
        assert!(run.status == 2 && run.stderr.contains(cause), "{run:?}");
    }
    assert!(upstream.bodies().is_empty());
    let run = upstream.chat(&sandbox, &["--advisor", "nobody", "--surface", "background"], "One\n");
    assert!(run.status == 0 && run.stderr.contains("Going on without the advisor"), "{run:?}");
}

#[test]
fn the_environment_and_the_flags_reach_the_gate() {
    let sandbox = Sandbox::new();
    let has_advisor = |flags: &[&str], variable: &str| {
        let upstream = Upstream::start([]);
        let mut command = upstream.command(&sandbox, &[flags, &["--advisor", OPUS]].concat());
        finish(command.env("CLAUDE_CODE_DISABLE_ADVISOR_TOOL", variable), "One\n");
        upstream.bodies()[0].get("tools").is_some()
    };
    assert!(has_advisor(&["--no-advisor-feature", "--experimental-advisor"], "0"));
    assert!(!has_advisor(&[], "Yes"));
    for flags in
        [&["--provider", "bedrock"][..], &["--no-advisor-capability"], &["--no-advisor-feature"]]
    {
        assert!(!has_advisor(flags, ""), "{flags:?}");
    }
}

#[test]
fn a_recorded_chat_is_a_fixture_without_the_key_or_the_home_folder() {
    let advised =
        StreamWriter::new("local").advisor_call("srvtoolu_1").advisor_result("srvtoolu_1", "Look.");
    let upstream = Upstream::start([stream(advised.text(&["Noon."]).finish("end_turn"))]);
    let (sandbox, key) = (Sandbox::new(), "k3y-0f-the-t3st-8241");
    sandbox.write("models.json", r#"{"models": [{"id": "local", "advisor_rank": 2}]}"#);
    let flags =
        ["--model", "local", "--models", "models.json", "--advisor", OPUS, "--record", "tape"];
    let mut command = upstream.command(&sandbox, &flags);
    command.env("ANTHROPIC_API_KEY", key).env("HOME", "/home/ann-lee");
    command.env("USERPROFILE", "/home/ann-lee");
    let run = finish(&mut command, format!("Mine is {key}\n/think\nIn /home/ann-lee/notes\n"));
    assert_eq!(run.status, 0, "{run:?}");
    assert_eq!(upstream.requests.lock().unwrap()[0].header("x-api-key"), Some(key));
    assert!(!sandbox.read("tape/scenario.toml").contains(key));
    assert!(sandbox.read("tape/scenario.toml").contains("In {{HOME}}/notes"));

    let (scenario, tape) =
        (Scenario::read(sandbox.path("tape")).unwrap(), Tape::open(sandbox.path("tape")).unwrap());
    let (mut expectations, mut built) = (Expectations::new(&scenario.expect), Vec::<Value>::new());
    let observe = |report: msgtape_driver::Progress<'_>| {
        expectations.observe(report);
        if let msgtape_driver::Progress::Request(request) = report {
            built.push(serde_json::from_str(request.body()).unwrap());
        }
    };
    msgtape_driver::play(&scenario, &tape, observe).unwrap();
    assert_eq!((expectations.verdict(), scenario.expect.len()), (Ok(()), 6));
    let recorded = tape.exchanges.iter().map(|it| it.request.body.as_ref().unwrap().bytes());
    assert_eq!(
        built,
        Vec::from_iter(recorded.map(|it| serde_json::from_slice::<Value>(&it).unwrap()))
    );

    let again = upstream.chat(&sandbox, &["--record", "tape"], "Other\n");
    assert!(again.status == 2 && again.stderr.contains("--force"), "{again:?}");
    upstream.chat(&sandbox, &["--record", "tape", "--force"], "Other\n");
    assert_eq!(Scenario::read(sandbox.path("tape")).unwrap().turns, ["Other".into()]);
}

#[cfg(unix)]
#[test]
fn an_interrupt_aborts_the_reply_and_keeps_the_conversation() {
    use std::io::{BufRead, BufReader};
    use std::time::Duration;

    use msgtape_http::server::Chunk;
    use msgtape_protocol::Ending;

    let begun = Chunk::after(
        Duration::ZERO,
        StreamWriter::new(SONNET).text(&["Half"]).advisor_call("srvtoolu_1").cut(),
    );
    let stalled =
        Body::script([begun, Chunk::after(Duration::from_secs(600), "\n")], Ending::Complete);
    let (upstream, sandbox) = (Upstream::start([Response::event_stream(stalled)]), Sandbox::new());
    let mut command = upstream.command(&sandbox, &["--advisor", OPUS, "--record", "tape"]);
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(b"One\nTwo\n").unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    lines.find(|line| line.contains("Consulting")).unwrap();
    let kill = format!("kill -INT {}", child.id());
    assert!(sandbox.program("sh").args(["-c", &kill]).status().unwrap().success());

    assert_eq!(lines.next().unwrap(), "⚠ Advisor interrupted");
    assert!(lines.last().unwrap().contains("end_turn"));
    assert_eq!(child.wait().unwrap().code(), Some(1));
    assert_eq!(
        upstream.bodies()[1]["messages"][1]["content"],
        json!([{"type": "text", "text": "Half"}])
    );
    assert!(Scenario::read(sandbox.path("tape")).unwrap().turns[0].abort_after.is_some());
}

#[test]
fn a_closed_pipe_ends_the_conversation_quietly() {
    let (upstream, sandbox) = (Upstream::start([]), Sandbox::new());
    let mut command = upstream.command(&sandbox, &[]);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    drop(child.stdout.take());
    child.stdin.take().unwrap().write_all(b"One\nTwo\nThree\n").unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &b""[..]));
    assert!(upstream.bodies().len() < 3);
}

#[test]
fn a_conversation_with_no_reply_replaces_no_fixture() {
    let sandbox = Sandbox::new();
    let answer = stream(StreamWriter::new("m").text(&["Hello."]).finish("end_turn"));
    let api = Upstream::start([answer, Response::error(404, "no such path")]);
    let flags = ["--model", "m", "--record", "tape", "--force"];
    assert_eq!(api.chat(&sandbox, &flags, "first\n").status, 0);
    assert_eq!(api.chat(&sandbox, &flags, "second\n").status, 1);
    assert!(sandbox.read("tape/scenario.toml").contains("first"));
    assert!(sandbox.read("tape.recording/scenario.toml").contains("second"));
}
