//! Parsing and accumulating, through the library.

use std::hint::black_box;
use std::path::Path;

use anyhow::ensure;
use msgtape_protocol::{Ending, Reply, ReplyReader};

use crate::inputs::Prose;
use crate::{Bench, pair, report, timing};

const CHUNK: usize = 16 << 10;

pub fn run(bench: &mut Bench) -> anyhow::Result<()> {
    let inputs = &mut bench.inputs;
    report::table(
        "Parsing in the library",
        &["Input", "msgtape", "sse-core + serde_json", "Ratio"],
    );
    let plain = inputs.stream(20_000_000, Prose::Plain);
    compare("20 MB of 145-byte events, 16 KiB chunks", &[chunked(plain.as_bytes())])?;
    let events = plain.split_inclusive("\n\n").map(str::as_bytes).collect();
    compare("The same, event by event", &[events])?;
    let small = Vec::from_iter((0..200).map(|_| inputs.stream(29_000, Prose::Plain)));
    compare(
        "200 replies of 200 events",
        &Vec::from_iter(small.iter().map(|body| chunked(body.as_bytes()))),
    )?;
    let escaped = inputs.stream(20_000_000, Prose::Escaped);
    compare("20 MB full of escapes and CJK", &[chunked(escaped.as_bytes())])?;
    if let Some(folder) = &bench.options.streams {
        let bodies = read_streams(folder)?;
        let streams = Vec::from_iter(bodies.iter().map(|body| chunked(body)));
        compare(&format!("{} real streams", streams.len()), &streams)?;
    }
    Ok(())
}

pub fn ours(chunks: &[&[u8]]) -> Reply {
    let mut reader = ReplyReader::new();
    let keep = |event: msgtape_protocol::Event<'_>| _ = black_box(event);
    chunks.iter().for_each(|chunk| reader.feed(chunk, keep));
    reader.finish(Ending::Complete, keep)
}

fn theirs(chunks: &[&[u8]]) -> anyhow::Result<pair::Message> {
    let mut reader = pair::Reader::new();
    chunks.iter().try_for_each(|chunk| reader.feed(chunk))?;
    Ok(reader.message)
}

fn compare(name: &str, streams: &[Vec<&[u8]>]) -> anyhow::Result<()> {
    for chunks in streams {
        ensure!(agree(&ours(chunks), &theirs(chunks)?), "{name}: the contenders' messages differ");
    }
    let [our_time, their_time] = timing::race([
        &mut || streams.iter().for_each(|chunks| drop(black_box(ours(chunks)))),
        &mut || streams.iter().for_each(|chunks| drop(black_box(theirs(chunks)))),
    ]);
    let bytes = streams.iter().flatten().map(|chunk| chunk.len()).sum();
    let ratio = report::ratio(their_time / our_time);
    let speeds = [our_time, their_time].map(|time| report::throughput(bytes, time));
    report::row(&[name, &speeds[0], &speeds[1], &ratio]);
    Ok(())
}

fn agree(ours: &Reply, theirs: &pair::Message) -> bool {
    let same_block = |(ours, theirs): (&msgtape_protocol::Block, &pair::Block)| {
        ours.type_name() == theirs.kind
            && theirs.start.contains(&theirs.kind)
            && (theirs.text.is_empty() || ours.prose() == Some(&theirs.text))
            && (theirs.signature.is_empty() || ours.signature() == Some(&theirs.signature))
    };
    ours.round.complete
        && ours.round.usage.output_tokens == theirs.usage.output_tokens
        && ours.message.content.len() == theirs.blocks.len()
        && ours.message.content.iter().zip(&theirs.blocks).all(same_block)
}

pub fn chunked(body: &[u8]) -> Vec<&[u8]> {
    body.chunks(CHUNK).collect()
}

fn read_streams(folder: &Path) -> anyhow::Result<Vec<Vec<u8>>> {
    let mut bodies = Vec::new();
    for entry in walkdir::WalkDir::new(folder) {
        let entry = entry?;
        if entry.path().extension().is_some_and(|extension| extension == "sse") {
            bodies.push(std::fs::read(entry.path())?);
        }
    }
    ensure!(!bodies.is_empty(), "{} holds no .sse file", folder.display());
    Ok(bodies)
}
