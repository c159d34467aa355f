//! Replay under wrk, beside three mock servers that give a reply of the same length.

use std::process::Command;
use std::time::Instant;

use anyhow::{Context, ensure};
use msgtape_protocol::Reply;
use msgtape_protocol::json::{Document, pretty, quote};

use crate::inputs::reordered;
use crate::process::{HEADERS, Running, output};
use crate::{Bench, report, timing};

/// Clients, and whether each request has a connection of its own.
const LOADS: [(u32, bool); 4] = [(16, false), (256, false), (16, true), (256, true)];
const SECONDS: &str = "3s";
const STARTS: usize = 15;

struct Contender {
    name: &'static str,
    command: Box<dyn Fn(&Bench) -> Command>,
    /// The path of its base URL.
    prefix: &'static str,
    text: String,
}

pub fn run(bench: &mut Bench) -> anyhow::Result<()> {
    let (small, large) = (bench.inputs.request(0), bench.inputs.request(100));
    let contenders = prepare(bench)?;
    let shuffled = reordered(Document::parse(&large)?.root()).to_string();
    // No longer equal, so it is redacted and linted before it is matched.
    let equivalent = large.replacen('{', r#"{"cache_control":{"type":"ephemeral"},"#, 1);
    let size = format!("{} KB, 201 messages", large.len() / 1000);
    let mut summary = Vec::new();
    let mut memory = vec![0; contenders.len()];

    let columns = ["Request", "Server", "16, keep-alive", "256, keep-alive", "16, new", "256, new"];
    report::table("Replay: requests a second, by clients and connections", &columns);
    let requests = [
        ("small".into(), &small, &small, 10.0),
        (size.clone(), &large, &large, 4.0),
        (size.clone() + ", reordered", &large, &shuffled, 2.0),
        (size + ", equivalent", &large, &equivalent, 2.0),
    ];
    for (name, recorded, request, target) in requests {
        put_on_tape(bench, recorded)?;
        let mut best = Vec::new();
        for (contender, memory) in contenders.iter().zip(&mut memory) {
            let server = contender.start(bench, request)?;
            let url = format!("{}{}/v1/messages", server.base_url, contender.prefix);
            let rates = LOADS
                .iter()
                .map(|&load| wrk(bench, &url, request, load))
                .collect::<Result<Vec<_>, _>>()?;
            let cells = rates.iter().map(|rate| format!("{rate:.0}"));
            report::row(&Vec::from_iter(
                [name.clone(), contender.name.into()].into_iter().chain(cells),
            ));
            best.push(rates.into_iter().fold(0.0, f64::max));
            *memory = server.peak_memory()?.max(*memory);
        }
        let ratio = best[0] / best[1..].iter().copied().fold(0.0, f64::max);
        summary.push((
            format!("Requests a second: {name}"),
            Vec::from_iter(best.iter().map(|rate| format!("{rate:.0}"))),
            ratio,
            target,
        ));
    }

    put_on_tape(bench, &small)?;
    let start_up = |contender: &Contender| {
        let once = |_| {
            let begun = Instant::now();
            contender.start(bench, &small).map(|_server| begun.elapsed().as_secs_f64())
        };
        (0..STARTS).map(once).collect::<anyhow::Result<_>>().map(timing::median)
    };
    let times = contenders.iter().map(start_up).collect::<Result<Vec<_>, _>>()?;
    let smaller = |values: &[f64]| values[1..].iter().copied().fold(f64::MAX, f64::min) / values[0];
    summary.push((
        "Start to first answer".into(),
        Vec::from_iter(times.iter().copied().map(report::duration)),
        smaller(&times),
        2.0,
    ));
    let ratio = smaller(&Vec::from_iter(memory.iter().map(|&bytes| bytes as f64)));
    summary.push((
        "Peak memory".into(),
        Vec::from_iter(memory.into_iter().map(report::memory)),
        ratio,
        4.0,
    ));

    let names = Vec::from_iter(contenders.iter().map(|contender| contender.name));
    report::table(
        "Replay: each server at its best",
        &[&["Measure"], &names[..], &["Ratio", "Target"]].concat(),
    );
    for (measure, cells, ratio, target) in summary {
        report::row(&[&[measure], &cells[..], &report::against_target(ratio, target)].concat());
    }
    Ok(())
}

fn put_on_tape(bench: &Bench, request: &str) -> anyhow::Result<()> {
    bench.write("load/001.request.json", pretty(Document::parse(request)?.root())).map(drop)
}

/// Writes each server's fixture. We come first. The peers have their logs and journals off.
fn prepare(bench: &mut Bench) -> anyhow::Result<Vec<Contender>> {
    let (stream, text) = bench.inputs.reply();
    bench.write("load/001.response.sse", stream)?;
    let content = quote(&text);
    bench.write(
        "aimock.json",
        format!(r#"{{"fixtures":[{{"match":{{}},"response":{{"content":{content}}}}}]}}"#),
    )?;
    let streaming = "streaming: {latency: 0, chunk_size: 20}";
    bench.write(
        "llmposter.yaml",
        format!("fixtures:\n  - response: {{content: {content}}}\n    {streaming}\n"),
    )?;
    // llmsim sends each word and each space as a delta of its own.
    let words = ["tide"; 98].join(" ");
    let generator = quote(&format!("fixed:{words}"));
    bench.write(
        "llmsim.toml",
        format!("[latency]\nprofile = \"instant\"\n[response]\ngenerator = {generator}\n"),
    )?;

    let peer = |name: &'static str, args: &'static [&str]| {
        Box::new(move |bench: &Bench| {
            let mut command = bench.program(bench.options.peers.join("bin").join(name));
            command
                .args(args)
                .env("RUST_LOG", "llmsim::=off,tower_http::=off")
                .env("LLMSIM_HOST", "127.0.0.1");
            command
        })
    };
    let contender = |name, command, prefix, text: &String| Contender {
        name,
        command,
        prefix,
        text: text.clone(),
    };
    Ok(vec![
        contender(
            "msgtape",
            Box::new(|bench: &Bench| bench.msgtape(&["replay", "load", "--repeat"])),
            "",
            &text,
        ),
        contender(
            "llmsim",
            peer("llmsim", &["serve", "--config", "llmsim.toml"]),
            "/anthropic",
            &words,
        ),
        contender(
            "llmposter",
            peer("llmposter", &["--fixtures", "llmposter.yaml", "--capture-capacity", "0"]),
            "",
            &text,
        ),
        contender(
            "aimock",
            Box::new(|bench: &Bench| bench.aimock(&["--fixtures", "aimock.json"])),
            "",
            &text,
        ),
    ])
}

impl Contender {
    /// Starts the server, and checks its first answer.
    fn start(&self, bench: &Bench, request: &str) -> anyhow::Result<Running> {
        let server = Running::start((self.command)(bench))?;
        let (status, body) = bench.ask(&format!("{}{}", server.base_url, self.prefix), request)?;
        let (reply, events) =
            (Reply::from_stream(&body), body.windows(2).filter(|pair| pair == b"\n\n").count());
        let is_right = status == 200 && reply.round.complete && reply.message.text() == self.text;
        ensure!(
            is_right && (200..=201).contains(&events),
            "{}: a wrong answer, of {events} events",
            self.name
        );
        Ok(server)
    }
}

/// Requests a second that are answered with 200.
fn wrk(
    bench: &Bench,
    url: &str,
    request: &str,
    (clients, reconnect): (u32, bool),
) -> anyhow::Result<f64> {
    bench.write("request.json", request)?;
    bench.write(
        "post.lua",
        "wrk.method = 'POST'\nwrk.body = io.open('request.json'):read('*a')\n",
    )?;
    let mut wrk = bench.program("wrk");
    wrk.args(["--threads=1", "--timeout=30s", "--script=post.lua", "--duration", SECONDS]);
    let connection = ("connection", if reconnect { "close" } else { "keep-alive" });
    for (name, value) in
        HEADERS.into_iter().chain([("content-type", "application/json"), connection])
    {
        wrk.args(["--header", &format!("{name}: {value}")]);
    }
    let printed = output(wrk.args(["--connections", &clients.to_string(), url]))?;
    let figure = |label: &str| {
        let line = printed.lines().find(|line| line.contains(label))?;
        line.split_whitespace().find_map(|word| word.parse::<f64>().ok())
    };
    let (rate, total) =
        figure("Requests/sec:").zip(figure("requests in")).context("wrk printed no rate")?;
    // aimock promises keep-alive to a client that asked to close, then refuses its next request.
    let refused = figure("Non-2xx").unwrap_or(0.0);
    ensure!(refused == 0.0 || reconnect, "{url} refused requests:\n{printed}");
    Ok(rate * (1.0 - refused / total.max(1.0)))
}
