//! `import` and `check` of real VCR.py cassettes, beside libyaml only parsing them.

use std::path::Path;

use anyhow::ensure;

use crate::process::{output, quietly};
use crate::{Bench, report, timing};

/// The cassettes are copied until they are this large, so that starting a process counts for little.
const BYTES: usize = 10_000_000;

pub fn run(bench: &mut Bench) -> anyhow::Result<()> {
    let Some(folder) = &bench.options.cassettes else { return Ok(()) };
    let cassettes = read(folder)?;
    let (mut files, mut bytes) = (Vec::new(), 0);
    while bytes < BYTES {
        for cassette in &cassettes {
            files.push(bench.write(&format!("cassettes/{}.yaml", files.len()), cassette)?);
            bytes += cassette.len();
        }
    }
    let mut libyaml = bench.program(bench.options.peers.join("bin/libyaml"));
    output(libyaml.args(&files))?;
    let import =
        |out: usize| bench.msgtape(&["import", "cassettes", "--out", &format!("new{out}")]);
    let is_whole = output(&mut import(0))?.contains(&format!(" into {} tapes", files.len()));
    ensure!(is_whole, "a cassette was not imported");
    let mut check = bench.msgtape(&["check", "cassettes"]);
    let mut check =
        || check.output().is_ok_and(|output| matches!(output.status.code(), Some(0 | 1)));
    ensure!(check(), "a cassette was not checked");

    let mut round = 0;
    let [import, check, libyaml] = timing::race([
        &mut || {
            round += 1;
            quietly(&mut import(round)).expect("it ran before");
        },
        &mut || _ = check(),
        &mut || quietly(&mut libyaml).expect("it ran before"),
    ]);
    report::table("Real VCR.py cassettes", &["Work", "msgtape", "libyaml, parsing only", "Ratio"]);
    let size = format!("{} copies of {} cassettes", files.len() / cassettes.len(), cassettes.len());
    for (name, time) in [("import", import), ("check", check)] {
        let name = format!("`{name}` {size}, {}", report::memory(bytes as u64));
        let [ours, theirs] = [time, libyaml].map(report::duration);
        report::row(&[name, ours, theirs, report::ratio(libyaml / time)]);
    }
    Ok(())
}

/// The files that VCR.py wrote of calls to the API itself.
fn read(folder: &Path) -> anyhow::Result<Vec<String>> {
    let mut cassettes = Vec::new();
    for entry in walkdir::WalkDir::new(folder).sort_by_file_name() {
        let path = entry?.into_path();
        if path.extension().is_some_and(|extension| extension == "yaml") {
            cassettes.push(std::fs::read_to_string(path)?);
        }
    }
    cassettes.retain(|text| {
        text.starts_with("interactions:")
            && text.contains("uri: https://api.anthropic.com/v1/messages")
    });
    ensure!(!cassettes.is_empty(), "{} holds no VCR.py cassette", folder.display());
    Ok(cassettes)
}
