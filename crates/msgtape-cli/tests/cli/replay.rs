//! `msgtape replay`, as a process. What it serves is tested in `msgtape-http`.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};

use msgtape_protocol::StreamWriter;

use crate::support::{Finished, Sandbox, finish};

const QUESTION: &str = r#"{
  "model": "claude-sonnet-4-6",
  "max_tokens": 64,
  "stream": true,
  "messages": [{"role": "user", "content": "Marée?"}]
}
"#;

fn answer() -> String {
    StreamWriter::new("claude-sonnet-4-6").text(&["Basse"]).finish("end_turn")
}

fn with_tape() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("tide/001.request.json", QUESTION).write("tide/001.response.sse", answer());
    sandbox
}

/// A server that the test talks to. Dropping it kills it.
struct Serving {
    child: Child,
    address: String,
}

impl Serving {
    fn start(sandbox: &Sandbox, args: &[&str]) -> Self {
        let mut command = sandbox.command(&[&["replay"], args].concat());
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut url = String::new();
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut url).unwrap();
        Self { child, address: url.trim().trim_start_matches("http://").into() }
    }

    fn ask(&self, body: &str) -> String {
        let mut socket = TcpStream::connect(&self.address).unwrap();
        let head =
            "POST /v1/messages HTTP/1.0\r\nanthropic-version: 2023-06-01\r\nx-api-key: dummy";
        write!(socket, "{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len()).unwrap();
        let mut response = String::new();
        socket.read_to_string(&mut response).unwrap();
        response.split_once("\r\n\r\n").unwrap().1.into()
    }

    #[cfg(unix)]
    fn end(mut self) -> (i32, String) {
        drop(self.child.stdin.take());
        let mut stderr = String::new();
        self.child.stderr.take().unwrap().read_to_string(&mut stderr).unwrap();
        (self.child.wait().unwrap().code().unwrap(), stderr)
    }
}

impl Drop for Serving {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

#[test]
fn files_as_people_save_them_are_served_like_clean_ones() {
    let utf16 = |text: &str| -> Vec<u8> {
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
    };
    let curl = format!(
        "HTTP/2 200\r\ncontent-type: text/event-stream\r\ncontent-length: 3\r\n\r\n{}",
        answer()
    );
    let sandbox = Sandbox::new();
    sandbox
        .write("mes marées/001.REQUEST.JSON", format!("\u{feff}{}", QUESTION.replace('\n', "\r\n")))
        .write("mes marées/001.response.sse.txt", answer().trim_end())
        .write("utf16/001.request.json", utf16(QUESTION))
        .write("utf16/001.response.sse", utf16(&answer()))
        .write("curl.txt", curl)
        .write("TRIMMED.SSE", answer().trim_end());
    for path in ["mes marées", "utf16", "curl.txt", "TRIMMED.SSE"] {
        assert_eq!(
            Serving::start(&sandbox, &[path]).ask(&QUESTION.replace('\n', "")),
            answer(),
            "{path}"
        );
    }
}

#[test]
fn a_bare_stream_answers_every_valid_request() {
    let sandbox = with_tape();
    let serving = Serving::start(&sandbox, &["tide/001.response.sse"]);
    for question in ["One", "Two", "Two"] {
        assert_eq!(serving.ask(&QUESTION.replace("Marée?", question)), answer());
    }
    assert!(serving.ask(&QUESTION.replace("Marée?", "")).contains("invalid_request_error"));
}

#[test]
fn what_cannot_be_replayed_is_named_before_the_server_starts() {
    let sandbox = with_tape();
    sandbox
        .write("page.sse", "<!DOCTYPE html><html><title>502</title></html>")
        .write("openai.sse", "data: {\"object\":\"chat.completion.chunk\",\"choices\":[]}\n\n")
        .write("rules/tape.json", r#"{"ignore": ["model"]}"#);
    std::fs::create_dir(sandbox.path("empty")).unwrap();
    for (args, cause) in [
        (&["nowhere"][..], "nowhere: no such file or folder"),
        (&["empty"], "empty: the folder is empty"),
        (&["page.sse"], "HTML"),
        (&["openai.sse"], "OpenAI"),
        (&["tide/001.request.json"], "no response to serve"),
        (&["rules"], "rules: \"model\" is not a JSON pointer"),
        (&["tide", "--fault", "cut"], "needs a place"),
        (&["tide", "--var", "A=("], "the var \"A\""),
        (&["tide", "--pace", "0"], "not a pace"),
    ] {
        let Finished { status, stdout, stderr } =
            sandbox.run(&[&["replay"], args, &["--", "msgtape", "-V"]].concat());
        assert!(status == 2 && stdout.is_empty() && stderr.contains(cause), "{args:?}: {stderr}");
    }
}

#[test]
fn nothing_is_recorded_in_ci() {
    let sandbox = Sandbox::new();
    let mut command =
        sandbox.command(&["replay", "new", "--record-missing", "--", "msgtape", "-V"]);
    let finished = finish(command.env("CI", "true"), "");
    assert_eq!(finished.status, 2);
    assert!(finished.stderr.contains("nothing is recorded when CI is set"));
    assert!(!sandbox.path("new").exists());
}

#[test]
fn a_command_that_asks_nothing_fails_the_run() {
    let finished = with_tape().run(&["replay", "tide", "--", "msgtape", "-V"]);
    assert_eq!(finished.status, 1);
    assert!(finished.stderr.contains("no request arrived"));
}

/// Runs a command that prints its base URL, waits while `test` plays the client, and exits.
#[cfg(unix)]
fn under_command(args: &[&str], status: u8, test: impl FnOnce(&Serving)) -> (i32, String) {
    let (sandbox, script) =
        (with_tape(), format!("echo $ANTHROPIC_BASE_URL; read _; exit {status}"));
    let serving =
        Serving::start(&sandbox, &[&["tide"], args, &["--", "sh", "-c", &script]].concat());
    test(&serving);
    serving.end()
}

#[cfg(unix)]
#[test]
fn the_status_is_the_commands_unless_it_passed_a_failed_run() {
    let hit = |serving: &Serving| assert_eq!(serving.ask(QUESTION), answer());
    assert_eq!(
        under_command(&[], 0, hit),
        (0, "msgtape: replay of tide passed: 1 of 1 requests served\n".into())
    );
    assert_eq!(under_command(&[], 7, hit).0, 7);
    assert_eq!(under_command(&["--fault", "cut@thinking"], 0, hit).0, 1);

    let (status, stderr) =
        under_command(&[], 0, |serving| drop(serving.ask(&QUESTION.replace("Marée", "Vent"))));
    assert_eq!(status, 1);
    insta::assert_snapshot!(stderr, @r#"
    msgtape: replay of tide failed: 0 of 1 requests served
    msgtape: miss: POST /v1/messages is not on the tape. The nearest request is tide/001, at 001.request.json:5 (- recorded, + sent):
    msgtape:   a message changed, at /messages/0/content/0/text
    msgtape:   - Marée?
    msgtape:   + Vent?
    msgtape:   If the change is meant, use --update to accept it, which needs no key.
    msgtape: unused: tide/001
    "#);
}

#[cfg(unix)]
#[test]
fn the_command_keeps_its_key_only_if_it_may_record() {
    let sandbox = with_tape();
    let key_seen = |tape| {
        let upstream = ["--record-missing", "--upstream", "http://127.0.0.1:1"];
        let show_key = ["--", "sh", "-c", "echo $ANTHROPIC_API_KEY"];
        let mut command = sandbox.command(&[&["replay", tape][..], &upstream, &show_key].concat());
        finish(command.env("ANTHROPIC_API_KEY", "made-up-for-this-test"), "").stdout
    };
    assert_eq!(key_seen("new"), "made-up-for-this-test\n");
    assert!(key_seen("tide").contains("dummy"));
}

#[cfg(unix)]
#[test]
fn without_a_command_a_signal_brings_the_verdict() {
    let sandbox = with_tape();
    let serving = Serving::start(&sandbox, &["."]);
    assert_eq!(serving.ask(QUESTION), answer());
    let signal = format!("kill -TERM {}", serving.child.id());
    assert!(sandbox.program("sh").args(["-c", &signal]).status().unwrap().success());
    assert_eq!(serving.end().0, 0);
}
