//! The official SDKs accumulating a stream that arrives over loopback.

use anyhow::{Context, ensure};
use msgtape_protocol::Reply;

use crate::inputs::Prose;
use crate::process::{HEADERS, Running, output};
use crate::{Bench, report, timing};

pub fn run(bench: &mut Bench) -> anyhow::Result<()> {
    report::table("Beside the official SDKs", &["Client", "Speed"]);
    let stream = bench.inputs.stream(2_000_000, Prose::Plain);
    let text = Reply::from_stream(stream.as_bytes()).message.text();
    bench.write("sdk.sse", &stream)?;
    let server = Running::start(bench.msgtape(&["replay", "sdk.sse"]))?;

    let request = bench.inputs.request(0);
    let ours = timing::repeated(|| {
        let (_, body) = bench.ask(&server.base_url, &request)?;
        ensure!(Reply::from_stream(&body).message.text() == text, "our text differs");
        Ok(())
    })?;
    report::row(&["msgtape", &report::throughput(stream.len(), ours)]);

    let options = &bench.options;
    for (name, program, script) in [
        ("TypeScript SDK", "node", &options.node_script),
        ("Python SDK", "python", &options.python_script),
    ] {
        let mut command = bench.program(program);
        command.arg(script.as_ref().context("the SDKs are not installed")?);
        command.env("ANTHROPIC_BASE_URL", &server.base_url).env("ANTHROPIC_API_KEY", HEADERS[1].1);
        let mut time = || {
            let printed = output(&mut command)?;
            let (seconds, length) = printed.trim().split_once(' ').context("no result")?;
            ensure!(length.parse() == Ok(text.len()), "the text of the {name} differs");
            Ok(seconds.parse()?)
        };
        let times = (0..3).map(|_| time()).collect::<anyhow::Result<_>>()?;
        report::row(&[name, &report::throughput(stream.len(), timing::median(times))]);
    }
    Ok(())
}
