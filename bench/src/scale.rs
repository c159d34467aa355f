//! Time and memory of whole commands, at a size and at ten times that size.

use anyhow::ensure;
use msgtape_protocol::StreamWriter;
use msgtape_protocol::json::quote;

use crate::inputs::{Inputs, MODEL, Prose};
use crate::process::Cost;
use crate::{Bench, parse, report, timing};

type Generator = fn(&mut Inputs, usize) -> String;

pub fn run(bench: &mut Bench) -> anyhow::Result<()> {
    let columns = ["Input", "Work", "A tenth of it", "All of it"];
    report::table("Large inputs", &columns);
    let many_events: Generator = |inputs, bytes| inputs.stream(bytes, Prose::Plain);
    let request: Generator = |inputs, bytes| inputs.request(bytes / 2080);
    let (show, check) = (&["show", "--message", "input"][..], &["check", "input"][..]);
    let cases: [(&str, Generator, usize, &[&[&str]]); 4] = [
        ("200 MB of events", many_events, 200_000_000, &[show, check, &["diff", "input", "input"]]),
        ("One 50 MB event", one_event, 50_000_000, &[show, check]),
        ("10 MB of tool input", tool_input, 10_000_000, &[show, check]),
        ("A 20 MB request", request, 20_000_000, &[check]),
    ];
    for (name, generate, bytes, commands) in cases {
        let inputs = [bytes / 10, bytes].map(|bytes| generate(&mut bench.inputs, bytes));
        for args in commands {
            let [small, large] =
                [measure(bench, args, &inputs[0])?, measure(bench, args, &inputs[1])?];
            let work = format!("`{}`", args.join(" ").replace(" input", ""));
            report::row(&[name, &work, &small.to_string(), &large.to_string()]);
        }
    }
    let [small, large] = [5_000_000, 50_000_000].map(|bytes| {
        let stream = one_event(&mut bench.inputs, bytes);
        let chunks = Vec::from_iter(stream.as_bytes().chunks(64));
        timing::repeated(|| {
            ensure!(parse::ours(&chunks).round.complete, "the stream is broken");
            Ok(())
        })
    });
    let [small, large] = [small?, large?].map(report::duration);
    report::row(&["One 50 MB event", "library, 64-byte chunks", &small, &large]);
    Ok(())
}

fn measure(bench: &Bench, args: &[&str], input: &str) -> anyhow::Result<Cost> {
    bench.write("input", input)?;
    let costs = (0..5).map(|_| bench.cost(&bench.msgtape(args), 0));
    Ok(Cost::median(costs.collect::<anyhow::Result<Vec<_>>>()?))
}

fn one_event(inputs: &mut Inputs, bytes: usize) -> String {
    StreamWriter::new(MODEL).text(&[&inputs.words(bytes)]).finish("end_turn")
}

fn tool_input(inputs: &mut Inputs, bytes: usize) -> String {
    let input = format!(r#"{{"content":{}}}"#, quote(&inputs.words(bytes)));
    let fragments =
        Vec::from_iter((0..input.len()).step_by(40).map(|at| &input[at..input.len().min(at + 40)]));
    StreamWriter::new(MODEL).tool_use("toolu_01", "write", &fragments).finish("tool_use")
}
