//! A reader that leaves early, as `| head` does.

use msgtape_protocol::StreamWriter;

use crate::support::Sandbox;

#[test]
fn a_closed_pipe_ends_quietly_and_changes_no_verdict() {
    let sandbox = Sandbox::new();
    let long = || StreamWriter::new("claude-sonnet-4-6").text(&["a line of text\n"; 10_000]);
    sandbox.write("whole.sse", long().finish("end_turn")).write("cut.sse", long().cut());
    for (command, status) in [
        ("show whole.sse", 0),
        ("show --events whole.sse", 0),
        ("show --message whole.sse", 0),
        ("check whole.sse", 0),
        ("check cut.sse", 1),
        ("check --format junit cut.sse", 1),
        ("diff whole.sse cut.sse", 1),
        ("import whole.sse --out tapes", 0),
        ("rules", 0),
        ("conform client --list", 0),
        ("conform adapter python", 0),
        ("completions zsh", 0),
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output =
            sandbox.command(&Vec::from_iter(command.split(' '))).stdout(writer).output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(status), "{command}: {stderr}");
        assert!(stderr.is_empty() || stderr.starts_with("Checked"), "{command}: {stderr}");
    }
    assert!(sandbox.path("tapes/whole/001.response.sse").exists());
}
