use msgtape_protocol::{ApiError, StreamWriter};
use serde_json::{Value, json};

use crate::support::{Sandbox, finish};

fn stream() -> StreamWriter {
    StreamWriter::new("claude-sonnet-4-6").padded()
}

fn advised() -> String {
    stream()
        .thinking(&["Ask ", "first."], "c2ln")
        .advisor_call("srvtoolu_1")
        .advisor_result("srvtoolu_1", "Wait for slack water.")
        .text(&["Leave ", "at six."])
        .tool_use("toolu_1", "book", &["{\"hour\":", "6}"])
        .finish("tool_use")
}

fn lines(output: &str) -> Vec<Value> {
    output.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn a_tape_is_rendered_turn_by_turn() {
    let sandbox = Sandbox::new();
    let first =
        json!({"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": "When?"}]});
    let mut second = first.clone();
    second["messages"].as_array_mut().unwrap().extend([
        json!({"role": "assistant", "content": "Six."}),
        json!({"role": "user", "content": "Why?"}),
    ]);
    sandbox
        .write("t/001.request.json", first.to_string())
        .write("t/001.response.sse", advised())
        .write("t/002.request.json", second.to_string())
        .write("t/002.response.json", ApiError::for_status(400, "No.").to_envelope().to_string())
        .write("t/002.meta.json", r#"{"status": 400}"#);
    let shown = sandbox.run(&["show", "t"]);
    assert_eq!((shown.status, &*shown.stderr), (0, ""));
    insta::assert_snapshot!(shown.stdout, @r#"
    #1 POST /v1/messages
    m · 1 message · max_tokens 9
    User:
    When?
    💭 Thinking:
    Ask first.
    🧭 Consulting the advisor…
    ✔ Advisor:
    Wait for slack water.
    Reply:
    Leave at six.
    🔧 Tool call: book
    {"hour":6}
    ── tool_use · 25 in, 20 out

    #2 POST /v1/messages
    m · 3 messages · max_tokens 9
    Changed since #1:
    a block was removed, at /messages/1/content/0
    - {"type":"thinking","signature":"c2ln","thinking":"Ask first."}
    a block was removed, at /messages/1/content/1
    - {"name":"advisor","type":"server_tool_use","id":"srvtoolu_1","input":{}}
    a block was removed, at /messages/1/content/2
    - {"type":"advisor_tool_result","content":{"text":"Wait for slack water.","type":"advisor_result"},"tool_use_id":"srvtoolu_1"}
    a message changed, at /messages/1/content/0/text
    - Leave at six.
    + Six.
    a block was removed, at /messages/1/content/4
    - {"name":"book","type":"tool_use","id":"toolu_1","input":{"hour":6}}
    User:
    Why?
    ✘ 400 invalid_request_error: No.
    "#);
}

#[test]
fn events_and_the_message_are_json_lines_from_a_file_or_a_pipe() {
    let sandbox = Sandbox::new();
    sandbox.write("reply.sse", advised());
    let events = lines(&sandbox.run(&["show", "--events", "reply.sse"]).stdout);
    assert_eq!(events[1], json!({"type": "thinking", "index": 0, "text": "Ask "}));
    assert_eq!(events.last().unwrap()["complete"], true);

    let piped = finish(&mut sandbox.command(&["show", "--message", "-"]), advised());
    assert_eq!(piped.stdout, sandbox.run(&["show", "--message", "reply.sse"]).stdout);
    assert_eq!(lines(&piped.stdout)[0]["content"][4]["input"], json!({"hour": 6}));
}

#[test]
fn a_broken_stream_exits_1_after_printing_what_it_has() {
    let sandbox = Sandbox::new();
    sandbox.write("cut.sse", stream().text(&["So far"]).advisor_call("srvtoolu_1").cut());
    let shown = sandbox.run(&["show", "cut.sse"]);
    assert_eq!(shown.status, 1);
    assert_eq!(
        shown.stdout,
        "Reply:\nSo far\n🧭 Consulting the advisor…\n⚠ Advisor interrupted\n── incomplete · 25 in, 1 out\n"
    );
    assert!(shown.stderr.starts_with("error: cut.sse: event 8 (byte "), "{}", shown.stderr);
    assert!(shown.stderr.ends_with("the stream ends without `message_stop`\n"), "{}", shown.stderr);

    sandbox
        .write("failed.sse", stream().text(&["So far"]).error(&ApiError::for_status(529, "Busy")));
    let message = sandbox.run(&["show", "--message", "failed.sse"]);
    assert_eq!(
        (message.status, &*message.stderr),
        (1, "error: failed.sse: overloaded_error: Busy\n")
    );
    assert_eq!(lines(&message.stdout)[0]["content"][0]["text"], "So far");
}

#[test]
fn files_as_people_save_them_show_the_same() {
    let (sandbox, clean) = (Sandbox::new(), advised());
    let utf16 = |text: &str| {
        Vec::from_iter(format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes))
    };
    let saved: [(&str, Vec<u8>); 5] = [
        ("mark.sse", format!("\u{feff}{clean}").into()),
        ("CRLF.SSE", clean.replace('\n', "\r\n").into()),
        ("réponse 1.txt", clean.trim_end().into()),
        (
            "curl.txt",
            format!("HTTP/2 200 \r\ncontent-type: text/event-stream\r\n\r\n{clean}").into(),
        ),
        ("powershell.txt", utf16(&clean.replace('\n', "\r\n"))),
    ];
    let expected =
        sandbox.write("clean.sse", &clean).run(&["show", "--message", "clean.sse"]).stdout;
    for (name, bytes) in saved {
        let shown = sandbox.write(name, bytes).run(&["show", "--message", name]);
        assert_eq!((shown.status, &shown.stdout), (0, &expected), "{name}: {}", shown.stderr);
    }
}

#[test]
fn recorded_escape_sequences_do_nothing_to_the_terminal() {
    const HOSTILE: &str = "\u{1b}]0;title\u{7}\u{9b}2J\r\u{202e}";
    let sandbox = Sandbox::new();
    let body = stream()
        .thinking(&[HOSTILE], HOSTILE)
        .text(&[HOSTILE])
        .advisor_error(HOSTILE, HOSTILE)
        .tool_use(HOSTILE, HOSTILE, &[HOSTILE])
        .finish(HOSTILE);
    let request = json!({"model": HOSTILE, "messages": [{"role": "user", "content": HOSTILE}]});
    sandbox.write("t/001.response.sse", body).write("t/001.request.json", request.to_string());
    for form in [&[][..], &["--events"], &["--message"]] {
        // With colour forced, nothing but our own escaping stands between the text and the terminal.
        let shown =
            finish(sandbox.command(&["show", "t"]).args(form).env("CLICOLOR_FORCE", "1"), "");
        let output = shown.stdout + &shown.stderr;
        assert!(output.contains("]0;title"), "{output}");
        assert!(
            !output.contains("\u{1b}]") && !output.contains(['\u{7}', '\u{9b}', '\r', '\u{202e}']),
            "{output:?}"
        );
    }
    let message = lines(&sandbox.run(&["show", "--message", "t"]).stdout);
    assert_eq!(message[0]["content"][1]["text"], HOSTILE);
}

#[test]
fn nothing_to_show_exits_2() {
    let sandbox = Sandbox::new();
    sandbox.write("notes/todo.txt", "milk").write("ask.json", r#"{"model":"m","messages":[]}"#);
    for (args, cause) in [
        (&["show", "notes"][..], "notes: holds no Messages API traffic"),
        (&["show", "--message", "ask.json"], "ask.json: holds no response"),
        (&["show", "absent.sse"], "absent.sse"),
    ] {
        let shown = sandbox.run(args);
        assert!(shown.status == 2 && shown.stderr.contains(cause), "{shown:?}");
    }
}

#[test]
fn requests_are_printed_whole_one_on_each_line() {
    let sandbox = Sandbox::new();
    sandbox.write("t/001.request.json", "{\n \"z\": 1.50,\n \"messages\": [ 1 ]\n}");
    sandbox
        .write("t/002.request.txt", "from 001\nadd /messages/1 <<TEXT\na\nb\nTEXT\nadd /a true\n");
    sandbox.write("t/003.meta.json", r#"{"method":"GET","path":"/v1/models"}"#);
    let run = sandbox.run(&["show", "--requests", "t"]);
    let lines = [r#"{"z":1.50,"messages":[1]}"#, r#"{"z":1.50,"messages":[1,"a\nb"],"a":true}"#];
    assert_eq!((run.status, Vec::from_iter(run.stdout.lines())), (0, lines.into()));
}

#[test]
fn no_form_prints_a_key_however_it_was_split() {
    let key = format!("sk-ant-api03-{}", "Zq7x9Kp2".repeat(11));
    let (start, end) = key.split_at(20);
    let body = StreamWriter::new("claude-sonnet-4-6")
        .thinking(&["It is ", start, end, "."], "c2ln")
        .text(&["Use ", &start[..4], &start[4..], end, " now."])
        .tool_use("toolu_1", "run", &[r#"{"command":""#, start, end, r#""}"#])
        .finish("tool_use");
    let request = format!(
        r#"{{"system":"{key}","messages":[{{"role":"user","content":[{{"type":"tool_result","content":"{key}"}}]}}]}}"#
    );
    let sandbox = Sandbox::new();
    sandbox.write("t/001.request.json", request).write("t/001.response.sse", &body);
    let live = crate::support::finish(&mut sandbox.command(&["show", "-"]), &body);
    let forms = [
        &["show", "t"][..],
        &["show", "--events", "t"],
        &["show", "--message", "t"],
        &["show", "--requests", "t"],
    ];
    for run in forms.map(|args| sandbox.run(args)).into_iter().chain([live]) {
        assert!(
            run.status == 0 && !run.stdout.contains("Zq7x") && !run.stdout.contains("9Kp2"),
            "{run:?}"
        );
    }
    assert!(sandbox.run(&["show", "t"]).stdout.contains("Use REDACTED now."));
}
