//! `show --message` and `check` as whole processes, beside a process that only parses.

use std::io::Read;
use std::path::Path;

use anyhow::ensure;
use msgtape_protocol::Reply;

use crate::inputs::Prose;
use crate::process::{output, quietly};
use crate::{Bench, pair, report, timing};

/// Names a stream, and turns this program into the pair's process.
pub const PAIR_VARIABLE: &str = "BENCH_PARSE_WITH_THE_PAIR";

pub fn run(bench: &mut Bench) -> anyhow::Result<()> {
    let columns = ["Command", "msgtape", "sse-core + serde_json", "Ratio"];
    report::table("Commands on a 20 MB stream", &columns);
    let stream = bench.inputs.stream(20_000_000, Prose::Plain);
    let message = Reply::from_stream(stream.as_bytes()).message;
    bench.write("large.sse", &stream)?;

    let mut show = bench.msgtape(&["show", "--message", "large.sse"]);
    let mut check = bench.msgtape(&["check", "--strict", "large.sse"]);
    let mut pair = bench.program(std::env::current_exe()?);
    pair.env(PAIR_VARIABLE, "large.sse");
    let prose_bytes: usize =
        message.content.iter().filter_map(|block| block.prose()).map(str::len).sum();
    ensure!(output(&mut show)?.trim_end() == message.to_json(), "show prints another message");
    ensure!(output(&mut pair)?.trim().parse() == Ok(prose_bytes), "the pair reads other text");
    output(&mut check)?;

    let [show_time, check_time, pair_time] = timing::race([
        &mut || quietly(&mut show).expect("it ran before"),
        &mut || quietly(&mut check).expect("it ran before"),
        &mut || quietly(&mut pair).expect("it ran before"),
    ]);
    for (name, time) in [("`show --message`", show_time), ("`check`", check_time)] {
        let [ours, theirs] = [time, pair_time].map(report::duration);
        report::row(&[name, &ours, &theirs, &report::ratio(pair_time / time)]);
    }
    Ok(())
}

pub fn parse_with_the_pair(stream: &Path) -> anyhow::Result<()> {
    let (mut file, mut reader) = (std::fs::File::open(stream)?, pair::Reader::new());
    let mut chunk = vec![0; 64 << 10];
    while let length @ 1.. = file.read(&mut chunk)? {
        reader.feed(&chunk[..length])?;
    }
    println!("{}", reader.message.blocks.iter().map(|block| block.text.len()).sum::<usize>());
    Ok(())
}
