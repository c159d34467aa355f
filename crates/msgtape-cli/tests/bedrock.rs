//! Real Bedrock cassettes are imported, checked, and replayed to a Bedrock client.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

use msgtape_http::transport::{Request, Transport, Upstream};
use msgtape_protocol::platform::FrameDecoder;
use serde_json::Value;

fn main() -> std::process::ExitCode {
    testkit::outside::run(&[("real_bedrock_cassettes_replay", replay_all)])
}

fn msgtape(folder: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_msgtape"));
    command.env_clear().current_dir(folder);
    command
}

fn replay_all(shared: &Path) {
    let expected = std::fs::read_to_string(shared.join("bedrock/expected.jsonl")).unwrap();
    let rows: Vec<Value> =
        expected.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(rows.len(), 15);
    let runtime = tokio::runtime::Runtime::new().unwrap();
    for rows in rows.chunk_by(|a, b| a["file"] == b["file"]) {
        let cassette = shared.join("bedrock").join(rows[0]["file"].as_str().unwrap());
        let scratch = tempfile::tempdir().unwrap();
        let succeeds = |command: &mut Command| {
            let output = command.output().unwrap();
            assert!(output.status.success(), "{cassette:?}: {output:?}");
        };
        succeeds(msgtape(scratch.path()).arg("import").arg(&cassette).args(["--out", "tapes"]));
        if rows.iter().all(|row| row["status"] == 200) {
            succeeds(msgtape(scratch.path()).args(["check", "tapes"]));
        }
        let mut replay = msgtape(scratch.path());
        replay.args([
            "replay",
            "tapes",
            "--strict",
            "--",
            "/bin/sh",
            "-c",
            "echo $MSGTAPE_URL; read _; exit 0",
        ]);
        let mut server = replay
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let url = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let client = Transport::new(Upstream::parse(&url).unwrap()).unwrap();
        rows.iter().for_each(|row| runtime.block_on(replay_one(&client, row)));
        let output = server.wait_with_output().unwrap();
        assert!(output.status.success(), "{cassette:?}: {output:?}");
    }
}

async fn replay_one(client: &Transport, row: &Value) {
    let request = Request::post(row["path"].as_str().unwrap(), row["request"].to_string());
    let mut response = client.send(request).await.unwrap();
    let (body, _) = response.body.collect().await.unwrap();
    assert_eq!(response.status, row["status"], "{}", String::from_utf8_lossy(&body));
    let Some(expected) = row["events"].as_array() else {
        return assert_eq!(serde_json::from_slice::<Value>(&body).unwrap(), row["body"]);
    };
    let mut events = Vec::new();
    FrameDecoder::default().feed(&body, &mut events).unwrap();
    let data =
        str::from_utf8(&events).unwrap().lines().filter_map(|line| line.strip_prefix("data: "));
    let events: Vec<Value> = data.map(|data| serde_json::from_str(data).unwrap()).collect();
    assert_eq!(&events, expected, "{}", row["file"]);
}
