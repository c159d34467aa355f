//! Replay under wrk, beside three mock servers that give a reply of the same length.

use std::process::Command;

use anyhow::{Context, ensure};
use msgtape_protocol::Reply;
use msgtape_protocol::json::{Document, pretty, quote};

use crate::inputs::reordered;
use crate::process::{HEADERS, Running, output};
use crate::{Bench, report};

/// Clients, and whether each request has a connection of its own.
const LOADS: [(u32, bool); 4] = [(16, false), (256, false), (16, true), (256, true)];
const SECONDS: &str = "2s";

/// The command of a server that gives this text.
type Start = fn(&Bench, &str) -> anyhow::Result<Command>;

struct Contender {
    name: &'static str,
    command: Start,
    /// The path of its base URL.
    prefix: &'static str,
    text: String,
}

pub fn run(bench: &mut Bench) -> anyhow::Result<()> {
    let (small, large) = (bench.inputs.request(0), bench.inputs.request(100));
    let contenders = prepare(bench)?;
    let shuffled = reordered(Document::parse(&large)?.root()).to_string();
    let equivalent = large.replacen('{', r#"{"cache_control":{"type":"ephemeral"},"#, 1);
    let size = format!("{} KB", large.len() / 1000);
    let mut memory = vec![0; contenders.len()];

    let names = Vec::from_iter(contenders.iter().map(|contender| contender.name));
    report::table("One request under load", &[&["Measure"], &names[..], &["Ratio"]].concat());
    let requests = [
        ("small".into(), &small, &small),
        (size.clone(), &large, &large),
        (size.clone() + ", keys reordered", &large, &shuffled),
        (size + ", `cache_control` added", &large, &equivalent),
    ];
    for (name, recorded, request) in requests {
        put_on_tape(bench, recorded)?;
        let mut best = Vec::new();
        for (contender, memory) in contenders.iter().zip(&mut memory) {
            let server = contender.start(bench, request)?;
            let url = format!("{}{}/v1/messages", server.base_url, contender.prefix);
            let mut rates = LOADS.iter().map(|&load| wrk(bench, &url, request, load));
            best.push(rates.try_fold(0.0, |best, rate| rate.map(|rate| rate.max(best)))?);
            *memory = server.peak_memory()?.max(*memory);
        }
        let ratio = best[0] / best[1..].iter().copied().fold(0.0, f64::max);
        let rates = best.iter().map(|rate| format!("{rate:.0}"));
        row(format!("Requests a second: {name}"), rates, ratio);
    }
    let smallest = memory[1..].iter().min().context("there are no peers")?;
    let ratio = *smallest as f64 / memory[0] as f64;
    row("Peak memory".into(), memory.into_iter().map(report::memory), ratio);
    Ok(())
}

fn row(measure: String, cells: impl Iterator<Item = String>, ratio: f64) {
    report::row(&Vec::from_iter([measure].into_iter().chain(cells).chain([report::ratio(ratio)])));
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
    // llmsim sends each word and each space as a delta of its own.
    let words = ["tide"; 98].join(" ");
    let generator = quote(&format!("fixed:{words}"));
    bench.write(
        "llmsim.toml",
        format!("[latency]\nprofile = \"instant\"\n[response]\ngenerator = {generator}\n"),
    )?;

    let llmsim = |bench: &Bench, _: &str| {
        let mut command = bench.program(bench.options.peers.join("bin/llmsim"));
        command.args(["serve", "--config", "llmsim.toml"]);
        command.env("RUST_LOG", "llmsim::=off,tower_http::=off").env("LLMSIM_HOST", "127.0.0.1");
        Ok(command)
    };
    let contender = |name, command, prefix, text: &String| Contender {
        name,
        command,
        prefix,
        text: text.clone(),
    };
    let ours: Start = |bench, _| Ok(bench.msgtape(&["replay", "load", "--repeat"]));
    Ok(vec![
        contender("msgtape", ours, "", &text),
        contender("llmsim", llmsim, "/anthropic", &words),
        contender("llmposter", Bench::llmposter, "", &text),
        contender("aimock", |bench, _| Ok(bench.aimock(&["--fixtures", "aimock.json"])), "", &text),
    ])
}

impl Contender {
    /// Starts the server, and checks its first answer.
    fn start(&self, bench: &Bench, request: &str) -> anyhow::Result<Running> {
        let server = Running::start((self.command)(bench, &self.text)?)?;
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
