//! What a test pays for a run of its own, beside the same call to a server that is running.

use std::path::Path;

use anyhow::{Context, ensure};
use msgtape::Replay;

use crate::process::{Running, output};
use crate::{Bench, report, timing};

pub fn run(bench: &mut Bench) -> anyhow::Result<()> {
    let columns = ["Runner", "With its own tape", "With a running server", "Difference"];
    report::table("A test's own run", &columns);
    let row = |name: &str, [taped, bare]: [f64; 2]| {
        let [taped, bare, more] = [taped, bare, taped - bare].map(report::duration);
        report::row(&[name, &taped, &bare, &more]);
    };
    let (request, (reply, _)) = (bench.inputs.request(2), bench.inputs.reply());
    bench.write("request.json", &request)?;
    bench.write("reply.sse", &reply)?;
    record(bench, &request)?;
    let server = Running::start(bench.msgtape(&["replay", "tapes/call", "--repeat"]))?;

    let packages = Path::new(env!("CARGO_MANIFEST_DIR")).join("../packages");
    for (name, program, file, script) in [
        ("pytest", "python", "cost.py", include_str!("../runners/cost.py")),
        ("Node", "node", "cost.cjs", include_str!("../runners/cost.cjs")),
    ] {
        let mut command = bench.program(program);
        command.arg(bench.write(file, script)?).env("RUNNING_URL", &server.base_url);
        command.env("MSGTAPE_BINARY", &bench.options.msgtape).env("PACKAGES", &packages);
        command.env("PYTHONPATH", packages.join("python/src"));
        let printed = output(command.env("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1"))?;
        let times = printed.lines().last().and_then(|line| line.split_once(' '));
        let (taped, bare) = times.context("no result")?;
        row(name, [taped.parse()?, bare.parse()?]);
    }

    let call = |base_url: &str| {
        assert!(bench.ask(base_url, &request).is_ok_and(|(_, body)| body == reply.as_bytes()));
    };
    let tape = bench.scratch.join("tapes/call");
    let mut taped = || call(Replay::start(&tape).base_url());
    row("Rust", timing::race([&mut taped, &mut || call(&server.base_url)]));
    Ok(())
}

/// A recorded tape has facts of the machine, which a run has to look up.
fn record(bench: &Bench, request: &str) -> anyhow::Result<()> {
    let upstream = Running::start(bench.msgtape(&["replay", "reply.sse"]))?;
    let record = ["record", "tapes/call", "--upstream", &upstream.base_url];
    let recorder = Running::start(bench.msgtape(&record))?;
    bench.ask(&recorder.base_url, request)?;
    ensure!(recorder.stop()?.success(), "the recording failed");
    Ok(())
}
