//! `msgtape conform`.

use std::future::ready;
use std::io::{Read, Write};

use msgtape_http::server::{Body, LOOPBACK, Request, Response, Server};
use msgtape_protocol::StreamWriter;
use serde_json::Value;
use tokio::runtime::Runtime;

use crate::support::{Finished, Sandbox, finish};

const MARKUP: &str = "</pre><script>alert(1)</script><img src=x onerror='y'>\"]]>\u{1b}[2J";

/// A server whose stream has markup and the caller's secrets everywhere, and a block left open.
struct Careless {
    server: Server,
    _runtime: Runtime,
}

impl Careless {
    fn start() -> Self {
        let answer = |request: Request| {
            let secrets =
                ["x-api-key", "x-team"].map(|name| request.header(name).unwrap_or_default());
            let text = format!("{MARKUP} {}", secrets.join(" "));
            let open = msgtape_protocol::json::Object::default().with("type", MARKUP);
            let body = StreamWriter::new(MARKUP).start(open).text(&[&text]).finish(&text);
            ready(Response::event_stream(Body::whole(body)))
        };
        let runtime = Runtime::new().unwrap();
        let server = runtime.block_on(async { Server::bind(LOOPBACK, answer).unwrap() });
        Self { server, _runtime: runtime }
    }

    fn conform(&self, sandbox: &Sandbox, more: &[&str]) -> Finished {
        let base_url = self.server.base_url();
        let mut command = sandbox.command(&["conform", "server", &base_url, "--model", "m"]);
        finish(command.args(more).env("TEAM_KEY", "kestrel"), "")
    }
}

fn lines(finished: &Finished) -> Vec<Value> {
    finished.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn the_reference_client_passes_with_no_set_up() {
    let run = Sandbox::new().run(&["conform", "client", "--strict", "--format", "json"]);
    assert_eq!(run.status, 0, "{run:?}");
    let outcomes = lines(&run);
    assert!(outcomes.iter().all(|outcome| outcome["status"] == "passed"));
    assert!(outcomes.iter().any(|outcome| outcome["id"] == "client/policy/rank"));
}

#[test]
fn a_list_needs_no_subject_and_follows_only() {
    let sandbox = Sandbox::new();
    let list = |args: &[&str]| sandbox.run(&[&["conform"], args].concat());
    assert!(list(&["server", "--list"]).stdout.lines().all(|line| line.starts_with("server/")));
    assert_eq!(list(&["gateway", "--list", "--only", "timing"]).stdout.lines().count(), 5);
    assert!(!list(&["client", "--list", "--", "any"]).stdout.contains("client/policy"));
    assert!(
        list(&["client", "--list", "--only=policy", "--", "any"]).stdout.contains("policy/rank")
    );
    let translating = list(&["gateway", "--list", "--translator"]).stdout;
    assert!(translating.lines().filter(|line| line.starts_with("translator/")).count() >= 50);
    let named = |name| list(&["client", "--list", "--only", name]).stdout;
    assert!(named("retry-after").starts_with("client/retry/retry-after "));
    assert!(named("thinking").lines().all(|line| line.starts_with("client/thinking/")));
    let mistyped = list(&["client", "--only", "think"]);
    assert!(mistyped.status == 2 && mistyped.stderr.contains("no case is under `think`"));
}

#[test]
fn an_unreachable_subject_exits_2() {
    // Bound, so that nothing else takes the port, and never listening.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(LOOPBACK).unwrap();
    let url = format!("http://{}", socket.local_addr().unwrap());
    for args in [
        &["conform", "server", &url, "--model=m"][..],
        &["conform", "gateway", &url, "--upstream-port=0"],
        &["conform", "client", "--", "no-such-adapter"],
    ] {
        let run = Sandbox::new().run(args);
        assert!(run.status == 2 && run.stdout.is_empty(), "{run:?}");
    }
}

#[test]
fn an_advisory_fails_only_under_strict() {
    let (sandbox, server) = (Sandbox::new(), Careless::start());
    assert_eq!(server.conform(&sandbox, &["--only=http/request-id"]).status, 0);
    assert_eq!(server.conform(&sandbox, &["--only=http/request-id", "--strict"]).status, 1);
}

#[test]
fn a_failure_shows_expected_against_observed_and_keeps_its_tape() {
    let (sandbox, server) = (Sandbox::new(), Careless::start());
    let run =
        server.conform(&sandbox, &["--only=invalid/no-model", "--format=json", "--save=kept"]);
    let failure = &lines(&run)[0];
    assert_eq!((run.status, &failure["expected"]), (1, &"400".into()));
    assert!(
        failure["observed"].as_str().unwrap().starts_with("200") && failure["severity"] == "error"
    );
    assert!(msgtape_tape::Tape::exists(sandbox.path("kept/server/invalid/no-model/front")));
}

#[test]
fn a_pass_removes_our_old_tapes_and_nothing_else() {
    let (sandbox, server) = (Sandbox::new(), Careless::start());
    let tape = |case: &str, source: &str| {
        let place = format!("kept/server/stream/{case}/front");
        sandbox.write(&format!("{place}/tape.json"), format!(r#"{{"source":"{source}"}}"#));
        sandbox.write(&format!("{place}/001.request.json"), "{}");
        place
    };
    let ours = |case| tape(case, &format!("msgtape conform, server/stream/{case}, front"));
    let (_, annotated, foreign) = (ours("opening"), ours("indexes"), tape("closing", "mine"));
    sandbox.write(&format!("{annotated}/notes.txt"), "mine");
    let run = server.conform(&sandbox, &["--only=opening,indexes,closing", "--save=kept"]);
    assert_eq!(run.status, 0, "{run:?}");
    let files = |place: &str| std::fs::read_dir(sandbox.path(place)).unwrap().count();
    assert_eq!([files("kept/server/stream"), files(&annotated), files(&foreign)], [2, 1, 2]);
    assert_eq!(sandbox.read(&format!("{annotated}/notes.txt")), "mine");
}

#[test]
fn a_path_that_cannot_be_written_costs_no_results() {
    let (sandbox, server) = (Sandbox::new(), Careless::start());
    sandbox.write("file", "").write("kept/server", "");
    for option in ["--html=file/report.html", "--html=kept", "--save=file"] {
        let run = server.conform(&sandbox, &[option]);
        assert!(run.status == 2 && run.stdout.is_empty(), "{run:?}");
    }
    let run = server.conform(&sandbox, &["--only=no-model,no-messages", "--save=kept"]);
    assert!(run.status == 2 && run.stdout.contains("2 cases: 2 failed"), "{run:?}");
}

#[test]
fn a_server_that_goes_away_ends_the_run() {
    let listener = std::net::TcpListener::bind(LOOPBACK).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    // It answers the first call, whose response the stream cases share, and no other.
    std::thread::spawn(move || {
        let (mut socket, body) = (listener.accept().unwrap().0, StreamWriter::new("m"));
        let body = body.text(&["Blue."]).finish("end_turn");
        assert!(socket.read(&mut [0; 1]).unwrap() > 0);
        write!(socket, "HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{body}", body.len()).unwrap();
        let _ = std::io::copy(&mut socket, &mut std::io::sink());
        listener.incoming().for_each(drop);
    });
    let only = "--only=stream/opening,invalid";
    let run = Sandbox::new().run(&["conform", "server", &url, "--model=m", only]);
    assert!(run.status == 2 && run.stderr.contains("the server went away"), "{run:?}");
    assert!(run.stdout.contains("2 cases: 1 passed, 1 inconclusive"), "{run:?}");
}

#[test]
fn known_failures_pass_until_they_are_stale() {
    let (sandbox, server) = (Sandbox::new(), Careless::start());
    let run_with = |file: &str| {
        sandbox.write("known.txt", file);
        let only = "--only=stream/opening,stream/block-lifecycle";
        let run = server.conform(&sandbox, &[only, "--known-failures=known.txt", "--format=json"]);
        let statuses = lines(&run).into_iter().map(|line| line["status"].as_str().unwrap().into());
        (run.status, statuses.collect::<Vec<String>>().join(" "))
    };
    let listed =
        "\u{feff}# ours\r\nserver/stream/block-lifecycle  # reported\r\nclient/text/deltas\r\n";
    assert_eq!(run_with(""), (1, "passed failed".into()));
    assert_eq!(run_with(listed), (0, "passed known".into()));
    assert_eq!(run_with(&format!("{listed}stream/opening")), (1, "stale known".into()));
    assert_eq!(run_with(&format!("{listed}server/gone")), (1, "passed known stale".into()));
}

#[test]
fn markup_in_a_stream_stays_text() {
    let (sandbox, server) = (Sandbox::new(), Careless::start());
    let human = server.conform(&sandbox, &["--only=stream,stop", "--html=report.html"]).stdout;
    let junit = server.conform(&sandbox, &["--only=stream,stop", "--format=junit"]).stdout;
    let page = sandbox.read("report.html");
    assert!(page.contains("&#60;script&#62;alert(1)") && page.contains("class=\"bar other cut\""));
    assert!(junit.contains("&lt;script&gt;") && human.contains("<script>"));
    for active in ["<script", "<img", "onerror='"] {
        assert!(!page.contains(active) && !junit.contains(active), "{active}");
    }
    assert!([page, junit, human].iter().all(|report| !report.contains('\u{1b}')));
}

#[test]
fn the_key_and_extra_headers_reach_no_report_and_no_tape() {
    let (sandbox, server) = (Sandbox::new(), Careless::start());
    let secrets = ["--key-env=TEAM_KEY", "--header=X-Team: osprey"];
    let outputs = ["--only=stream,stop", "--html=report.html", "--save=kept"];
    let run = server.conform(&sandbox, &[&secrets[..], &outputs].concat());
    let tape = sandbox.read("kept/server/stream/valid/front/001.response.sse");
    let meta = sandbox.read("kept/server/stream/valid/front/001.meta.json");
    assert!(tape.contains("REDACTED REDACTED") && run.stdout.contains("REDACTED"), "{run:?}");
    for text in [run.stdout, run.stderr, tape, meta, sandbox.read("report.html")] {
        assert!(!text.contains("kestrel") && !text.contains("osprey"), "{text}");
    }
}

#[test]
fn each_adapter_can_be_printed() {
    for (sdk, import) in
        [("python", "import anthropic"), ("typescript", "/sdk"), ("vercel-ai", "\"ai\"")]
    {
        assert!(Sandbox::new().run(&["conform", "adapter", sdk]).stdout.contains(import));
    }
}

#[cfg(unix)]
#[test]
fn a_misbehaving_adapter_is_explained_and_sees_no_credentials() {
    for (script, explanation) in [
        ("echo 'no module named x' >&2; exit 3", "no module named x"),
        ("echo loading; cat", "(logs belong on standard error): loading"),
        (
            r#"read call; echo "{\"error\":\"[$ANTHROPIC_AUTH_TOKEN]\"}""#,
            "sent no request with the prompt to ANTHROPIC_BASE_URL/v1/messages, and answered: []",
        ),
    ] {
        let sandbox = Sandbox::new();
        let mut command = sandbox.command(&["conform", "client", "--", "sh", "-c", script]);
        let run = finish(command.env("ANTHROPIC_AUTH_TOKEN", "dummy-token"), "");
        assert!(run.status == 2 && run.stderr.contains(explanation), "{run:?}");
    }
}

#[cfg(unix)]
#[test]
fn a_signal_ends_the_adapter_and_what_it_started() {
    use nix::sys::signal::{Signal, kill};

    for signal in [Signal::SIGINT, Signal::SIGTERM] {
        let sandbox = Sandbox::new();
        assert!(sandbox.program("mkfifo").arg("held").status().unwrap().success());
        let adapter =
            ["conform", "client", "--timeout=600", "--", "sh", "-c", "sleep 600 >held; true"];
        let mut msgtape = sandbox.command(&adapter);
        let mut msgtape = msgtape.stderr(std::process::Stdio::null()).spawn().unwrap();
        // The pipe opens when the shell's child starts, and ends when that does.
        let mut held = std::fs::File::open(sandbox.path("held")).unwrap();
        kill(nix::unistd::Pid::from_raw(msgtape.id().cast_signed()), signal).unwrap();
        assert_eq!(msgtape.wait().unwrap().code(), Some(2));
        assert_eq!(held.read(&mut [0; 1]).unwrap(), 0);
    }
}

#[test]
fn a_run_of_mostly_inconclusive_cases_does_not_pass() {
    let (sandbox, server) = (Sandbox::new(), Careless::start());
    let run = server.conform(&sandbox, &["--only=stream/opening,advisor/call,advisor/usage"]);
    assert!(run.status == 2 && run.stderr.contains("inconclusive (2 of 3)"), "{run:?}");
    assert_eq!(server.conform(&sandbox, &["--only=stream/opening,advisor/call"]).status, 0);
}

#[test]
fn a_failure_can_be_filed_as_it_stands_and_one_cause_appears_once() {
    let (sandbox, server) = (Sandbox::new(), Careless::start());
    let only = "--only=no-model,no-messages,stream/block-lifecycle";
    let run = server.conform(&sandbox, &[only, "--subject=careless 1.2", "-HX-Team: osprey"]);
    for line in [
        "with      a call that is not streamed; it has max_tokens 8, no model",
        "source    https://",
        "versions  careless 1.2; msgtape 0.",
        "also      failed server/invalid/no-messages",
    ] {
        assert!(run.stdout.contains(line), "{line}: {run:?}");
    }
    let repeats: Vec<_> =
        run.stdout.lines().filter_map(|line| line.strip_prefix("  repeat    msgtape ")).collect();
    assert_eq!(repeats.len(), 2, "{run:?}");
    let words = shlex::split(repeats[1]).unwrap();
    let again = sandbox.run(&words.iter().map(String::as_str).collect::<Vec<_>>());
    assert!(
        again.stdout.contains("failed server/invalid/no-model")
            && again.stdout.contains("1 case: 1 failed")
    );
}

#[test]
fn a_header_that_only_names_the_provider_is_not_hidden() {
    let (sandbox, server) = (Sandbox::new(), Careless::start());
    let run = server.conform(
        &sandbox,
        &["--only=no-version", "--header=X-Provider: anthropic", "-HX-Key: harbour"],
    );
    assert!(!run.stdout.contains("harbour"), "{run:?}");
    assert!(run.stdout.contains("no anthropic-version header"), "{run:?}");
    assert!(run.stdout.contains("'X-Provider: anthropic'"), "{run:?}");
}
