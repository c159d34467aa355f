//! Operations that have no peer, at their usual size and at ten times that.

use std::hint::black_box;
use std::net::TcpListener;

use anyhow::ensure;
use msgtape_client::{Attempt, Settings, Transcript};
use msgtape_protocol::json::{Document, Field, Object, pretty, quote};
use msgtape_protocol::{Catalog, Reply, StreamWriter};
use msgtape_tape::redact::Redactor;
use msgtape_tape::{Exchange, RedactRules, Request, Response};

use crate::inputs::{MODEL, Prose};
use crate::process::{Running, quietly, send};
use crate::{Bench, report, timing};

type Operation = fn(&mut Bench, usize) -> anyhow::Result<f64>;

pub fn run(bench: &mut Bench) -> anyhow::Result<()> {
    report::table("Operations with no peer", &["Work", "Size", "Time", "At a tenth of the size"]);
    let operations: [(&str, Operation, usize, &str); 8] = [
        ("`import` a VCR.py cassette", import, 1_000, "exchanges"),
        ("`diff` two tapes", diff, 1_000, "exchanges"),
        ("Redact an exchange (library)", redact, 1_000, "tool rounds"),
        ("Build a request (library)", build_request, 1_000, "turns"),
        ("A miss with its diff (HTTP)", miss, 10_000, "exchanges"),
        ("Open one tape of a folder (HTTP)", start_up, 10_000, "tapes"),
        ("Replay a job with a `--var` (CPU)", job_with_a_var, 10_000, "requests"),
        ("Replay a job with a changed prompt (CPU)", job_with_drift, 5_000, "requests"),
    ];
    for (name, operation, size, unit) in operations {
        let [small, large] =
            [operation(bench, size / 10)?, operation(bench, size)?].map(report::duration);
        report::row(&[name, &format!("{size} {unit}"), &large, &small]);
    }
    suites(bench)
}

/// The gateway is our recorder. The server is a replay, which fails many cases but answers all.
fn suites(bench: &mut Bench) -> anyhow::Result<()> {
    let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port().to_string();
    let upstream = format!("http://127.0.0.1:{port}");
    let gateway = Running::start(bench.msgtape(&["record", "gateway", "--upstream", &upstream]))?;
    bench.write("server.sse", short_reply())?;
    let server = Running::start(bench.msgtape(&["replay", "server.sse"]))?;
    for (args, status) in [
        (&["conform", "client"][..], 0),
        (&["conform", "gateway", &gateway.base_url, "--upstream-port", &port], 0),
        (&["conform", "server", &server.base_url, "--model", MODEL], 1),
    ] {
        let time = timing::repeated(|| {
            let ended = bench.msgtape(args).output()?.status;
            ensure!(ended.code() == Some(status), "{args:?}: {ended}");
            Ok(())
        })?;
        report::row(&[
            &format!("`conform {}`", args[1]),
            "every case",
            &report::duration(time),
            "",
        ]);
    }
    Ok(())
}

/// Writes a tape of different small requests, and gives the last.
fn write_tape(
    bench: &mut Bench,
    name: &str,
    exchanges: usize,
    stream: &str,
) -> anyhow::Result<String> {
    let mut request = String::new();
    for number in 1..=exchanges {
        request = bench.inputs.request(0);
        bench.write(
            &format!("{name}/{number:03}.request.json"),
            pretty(Document::parse(&request)?.root()),
        )?;
        bench.write(&format!("{name}/{number:03}.response.sse"), stream)?;
    }
    Ok(request)
}

fn short_reply() -> String {
    StreamWriter::new(MODEL).text(&["At noon."]).finish("end_turn")
}

fn import(bench: &mut Bench, exchanges: usize) -> anyhow::Result<f64> {
    let mut cassette = String::from("version: 1\ninteractions:\n");
    for _ in 0..exchanges {
        let (request, response) = (quote(&bench.inputs.request(2)), quote(&bench.inputs.reply().0));
        cassette += &format!(
            "- request:\n    method: POST\n    uri: https://api.anthropic.com/v1/messages\n    body: {request}\n  \
             response:\n    status: {{code: 200}}\n    body:\n      string: {response}\n"
        );
    }
    bench.write("cassette.yaml", cassette)?;
    let time = timing::repeated(|| {
        quietly(&mut bench.msgtape(&["import", "cassette.yaml", "--out", "imported", "--force"]))
    })?;
    let last = bench.scratch.join(format!("imported/cassette/{exchanges:03}.response.sse"));
    ensure!(last.exists(), "the import is not whole");
    Ok(time)
}

fn diff(bench: &mut Bench, exchanges: usize) -> anyhow::Result<f64> {
    let names = ["old", "new"].map(|side| format!("{side}{exchanges}"));
    for name in &names {
        let (stream, _) = bench.inputs.reply();
        write_tape(bench, name, exchanges, &stream)?;
    }
    timing::repeated(|| {
        let status = bench.msgtape(&["diff", &names[0], &names[1]]).output()?.status;
        ensure!(status.code() == Some(1), "diff saw no difference");
        Ok(())
    })
}

fn redact(bench: &mut Bench, rounds: usize) -> anyhow::Result<f64> {
    let key = format!("sk-ant-api03-{}", "Zx9".repeat(30));
    let request =
        Request::messages(bench.inputs.request(rounds).replacen("Go ", &format!("{key} "), 1));
    let response = Response::stream(bench.inputs.stream(rounds * 290, Prose::Plain));
    let exchange = Exchange { number: 1, request, response: Some(response) };
    let redactor = Redactor::new(&RedactRules::default(), |_| None)?;
    timing::repeated(|| {
        let mut redacted = exchange.clone();
        redactor.exchange(&mut redacted);
        let body = redacted.request.body.map(|body| body.bytes()).unwrap_or_default();
        ensure!(!String::from_utf8_lossy(&body[..400]).contains(&key), "the key is still there");
        Ok(())
    })
}

fn build_request(bench: &mut Bench, turns: usize) -> anyhow::Result<f64> {
    // This model checks prefixes, which is the most work.
    let settings = Settings::new("claude-sonnet-5-5");
    let attempt = Attempt::new(&settings, Catalog::builtin());
    let mut transcript = Transcript::default();
    for _ in 0..turns {
        transcript.push_question(&*format!("Go {}", bench.inputs.words(200)));
        let (thinking, text) = (bench.inputs.words(400), format!("So {}", bench.inputs.words(800)));
        let stream = StreamWriter::new(&settings.model)
            .thinking(&[&thinking], "c2lnbmF0dXJl")
            .text(&[&text]);
        let request = attempt.build(transcript.entries())?;
        transcript
            .push_reply(Reply::from_stream(stream.finish("end_turn").as_bytes()), Some(&request));
    }
    transcript.push_question("And then?");
    ensure!(
        attempt.build(transcript.entries())?.body().matches("c2lnbmF0dXJl").count() == turns,
        "thinking was lost"
    );
    timing::repeated(|| Ok(black_box(attempt.build(transcript.entries())).map(drop)?))
}

fn miss(bench: &mut Bench, exchanges: usize) -> anyhow::Result<f64> {
    let name = format!("misses{exchanges}");
    write_tape(bench, &name, exchanges, &short_reply())?;
    let server = Running::start(bench.msgtape(&["replay", &name]))?;
    timing::repeated(|| {
        let request = bench.inputs.request(0);
        let (status, _) = bench.ask(&server.base_url, &request)?;
        ensure!((400..500).contains(&status), "an unrecorded request got {status}");
        Ok(())
    })
}

fn job_with_a_var(bench: &mut Bench, requests: usize) -> anyhow::Result<f64> {
    job(bench, requests, &["--var", r"ORDER=order-\d+"], ["order-1", "order-2"])
}

fn job_with_drift(bench: &mut Bench, requests: usize) -> anyhow::Result<f64> {
    job(bench, requests, &["--match", "conversation"], ["Summarise item ", "Shorten item "])
}

/// Asks about each of many documents, last first, and with another start than was recorded.
fn job(
    bench: &mut Bench,
    requests: usize,
    flags: &[&str],
    [then, now]: [&str; 2],
) -> anyhow::Result<f64> {
    let documents = Vec::from_iter((0..requests).map(|_| bench.inputs.prose(1_000)));
    let request = |start: &str, nth: usize| {
        let text = format!("{start}{nth}\n{}", documents[nth]);
        let message = Object::default().with("role", "user").with("content", text);
        let request =
            Object::default().with("model", MODEL).with("max_tokens", 99).with("stream", true);
        request.with("messages", Field::array([message])).to_string()
    };
    let reply = |nth: usize| StreamWriter::new(MODEL).text(&[&nth.to_string()]).finish("end_turn");
    let name = format!("job{}{requests}", flags[0]);
    for nth in 0..requests {
        bench.write(&format!("{name}/{:03}.request.json", nth + 1), request(then, nth))?;
        bench.write(&format!("{name}/{:03}.response.sse", nth + 1), reply(nth))?;
    }
    let server = Running::start(bench.msgtape(&[&["replay", &name], flags].concat()))?;
    let mut connection = bench.connect(&server.base_url)?;
    for nth in (0..requests).rev() {
        let (_, body) = connection.ask(request(now, nth))?;
        ensure!(body == reply(nth), "document {nth} got {}", String::from_utf8_lossy(&body));
    }
    Ok(server.cost()?.seconds)
}

fn start_up(bench: &mut Bench, tapes: usize) -> anyhow::Result<f64> {
    let folder = format!("suite{tapes}");
    let mut request = String::new();
    for tape in 1..=tapes {
        request = write_tape(bench, &format!("{folder}/test{tape}"), 1, &short_reply())?;
    }
    timing::repeated(|| {
        let server = Running::start(bench.msgtape(&["replay", &folder]))?;
        let (run, _) = bench.runtime.block_on(async {
            let open = format!(r#"{{"tape":"test{tapes}"}}"#);
            anyhow::Ok(send(&server.base_url, "/_msgtape/runs", &open).await?.body.collect().await?)
        })?;
        let run = Document::from_bytes(&run)?;
        let (status, _) = bench.ask(&run.root().text("base_url").unwrap_or_default(), &request)?;
        ensure!(status == 200, "the recorded request got {status}");
        Ok(())
    })
}
