//! Every command that reads files, on what is not ours or is past a limit, under caps on memory and
//! processor time. A command that hits a cap dies by a signal, which fails the test.

#![cfg(target_os = "linux")]

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use msgtape_protocol::StreamWriter;

use crate::support::{Finished, Sandbox, finish};

const READERS: [&str; 5] =
    ["check {}", "show {}", "diff {} {}", "import {} --out tapes", "replay {} -- true"];

fn capped(sandbox: &Sandbox, script: &str) -> Finished {
    let script = format!("ulimit -d 1500000; ulimit -t 60; {script}");
    finish(sandbox.program("sh").args(["-c", &script]), "")
}

fn assert_refused(sandbox: &Sandbox, commands: &[&str], path: &str, cause: &str) {
    for command in commands {
        let ended = capped(sandbox, &format!("exec msgtape {}", command.replace("{}", path)));
        let said = ended.stdout + &ended.stderr;
        assert!(matches!(ended.status, 1 | 2), "{command} {path}: status {}: {said}", ended.status);
        assert!(said.contains(path) && said.contains(cause), "{command} {path}: {said}");
    }
}

#[test]
fn what_belongs_to_another_api_is_named() {
    let sandbox = Sandbox::new();
    let chunk =
        r#"{"id":"c","object":"chat.completion.chunk","choices":[{"delta":{"content":"Hi"}}]}"#;
    sandbox
        .write("openai.sse", format!("data: {chunk}\n\ndata: [DONE]\n\n"))
        .write("page.sse", "<!DOCTYPE html>\n<html><body>502 Bad Gateway</body></html>\n");
    assert_refused(&sandbox, &READERS, "openai.sse", "OpenAI");
    assert_refused(&sandbox, &READERS, "page.sse", "HTML");
}

#[test]
fn an_endless_line() {
    for command in ["check", "show"] {
        let endless = "{ printf 'event: message_start\\ndata: '; tr '\\0' x < /dev/zero; }";
        let ended = capped(&Sandbox::new(), &format!("{endless} | msgtape {command} -"));
        assert!(
            ended.status == 1 && (ended.stdout + &ended.stderr).contains("limit of 64 MiB"),
            "{command}"
        );
    }
}

#[test]
fn deep_nesting() {
    let sandbox = Sandbox::new();
    let deep = "[".repeat(200_000) + &"]".repeat(200_000);
    sandbox
        .write("deep.json", format!(r#"{{"model":"m","max_tokens":1,"messages":{deep}}}"#))
        .write("deep.har", format!(r#"{{"log":{{"version":"1.2","entries":{deep}}}}}"#))
        .write("deep.yaml", format!("interactions:\n- request: {deep}\n"));
    assert_refused(&sandbox, &READERS[..2], "deep.json", "128");
    assert_refused(&sandbox, &READERS, "deep.har", "128");
    assert_refused(&sandbox, &READERS, "deep.yaml", "128");
}

#[test]
fn a_gzip_bomb() {
    let gzip = |bytes: &[u8]| {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(bytes).unwrap();
        encoder.finish().unwrap()
    };
    let sandbox = Sandbox::new();
    sandbox.write(
        "bomb.yaml.gz",
        [gzip(b"interactions:\n- request:\n"), gzip(&[b' '; 1 << 20]).repeat(4096)].concat(),
    );
    assert_refused(&sandbox, &["check {}"], "bomb.yaml.gz", "limit of 512 MiB");
}

#[test]
fn yaml_aliases_that_multiply() {
    let level =
        |n: usize| format!("    l{n}: &l{n} [{}]\n", vec![format!("*l{}", n - 1); 9].join(", "));
    let levels: String = (1..30).map(level).collect();
    let sandbox = Sandbox::new();
    sandbox.write("laughs.yaml", format!("interactions:\n- request:\n    l0: &l0 [ha]\n{levels}"));
    assert_refused(&sandbox, &READERS, "laughs.yaml", "alias");
}

#[test]
fn a_huge_block_index() {
    let sandbox = Sandbox::new();
    let stream = StreamWriter::new("m").text(&["Hi"]).finish("end_turn");
    sandbox.write("index.sse", stream.replace("\"index\":0", "\"index\":4000000000000"));
    assert_refused(&sandbox, &READERS[..2], "index.sse", "index 4000000000000");
}

#[test]
fn a_symlink_loop() {
    let sandbox = Sandbox::new();
    sandbox.write("circle/inner/a.sse", StreamWriter::new("m").text(&["Hi"]).finish("end_turn"));
    std::os::unix::fs::symlink("..", sandbox.path("circle/inner/back")).unwrap();
    assert_refused(&sandbox, &READERS[..4], "circle", "loop");
}
