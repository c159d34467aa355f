//! A sweep of an agent's conversation, with a client that costs next to nothing.

use std::path::Path;

use anyhow::ensure;
use msgtape_protocol::Reply;

use super::Trial;
use crate::client::Connection;
use crate::process::{output, quietly};
use crate::{Bench, report, timing};

/// Names a file of requests and their replies, and turns this program into the client.
pub const CLIENT_VARIABLE: &str = "BENCH_RETRY";

/// Each reply has nine places to be cut, so with the unharmed run these make a hundred.
const TURNS: usize = 11;

pub fn run(bench: &mut Bench) -> anyhow::Result<()> {
    let trial = Trial::new(bench, &bench.options.msgtape, TURNS)?;
    trial.record()?;
    let agent = trial.agent(1)?;
    let turns = Vec::from_iter(agent.requests().zip(&agent.replies));
    let turns = bench.write("turns.json", serde_json::to_string(&turns)?)?;
    let mut sweep = trial.server("sweep", 1);
    sweep.args(["--all", "--only=cut", "--"]).arg(std::env::current_exe()?);
    let said = output(sweep.env(CLIENT_VARIABLE, turns))?;
    ensure!(said.trim_end().ends_with("99 runs: ✓ 99 recovered"), "the sweep gave:\n{said}");
    let [time] = timing::race([&mut || quietly(&mut sweep).expect("it ran before")]);
    report::table("Sweeping a conversation", &["Work", "msgtape and its client together"]);
    report::row(&[format!("100 runs of {TURNS} turns, one at a time"), report::duration(time)]);
    Ok(())
}

/// Asks again for a reply that breaks, and sends back the ids and signatures that it then gets.
pub fn converse(turns: &Path) -> anyhow::Result<()> {
    let turns: Vec<(String, String)> = serde_json::from_slice(&std::fs::read(turns)?)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let mut connection = Connection::open(&runtime, &std::env::var("ANTHROPIC_BASE_URL")?)?;
    let mut fresh = Vec::<(String, String)>::new();
    for (request, recorded) in turns {
        let request = fresh.iter().fold(request, |text, (old, new)| text.replace(old, new));
        let (status, body) = connection.ask(request.clone())?;
        ensure!(status == 200, "{}", String::from_utf8_lossy(&body));
        if !Reply::from_stream(&body).round.complete {
            let (_, again) = connection.ask(request)?;
            fresh.extend(tokens(recorded.as_bytes()).into_iter().zip(tokens(&again)));
        }
    }
    Ok(())
}

fn tokens(stream: &[u8]) -> Vec<String> {
    let blocks = Reply::from_stream(stream).message.content;
    blocks.iter().filter_map(|block| Some(block.signature().or(block.call_id())?.into())).collect()
}
