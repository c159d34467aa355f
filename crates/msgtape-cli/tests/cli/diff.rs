//! `msgtape diff`.

use msgtape_protocol::StreamWriter;

use crate::support::{Sandbox, finish};

const REQUEST: &str = r#"{"model":"claude-sonnet-4-6","max_tokens":64,"messages":[]}"#;

fn stream(deltas: &[&str]) -> String {
    StreamWriter::new("claude-sonnet-4-6").text(deltas).finish("end_turn")
}

#[test]
fn equal_streams_give_no_output() {
    let sandbox = Sandbox::new();
    sandbox.write("a.sse", stream(&["Hel", "lo"]));
    let saved = stream(&["H", "ello"]).replace("msg_01", "msg_02").replace('\n', "\r\n");
    let run = finish(&mut sandbox.command(&["diff", "a.sse", "-"]), saved.trim_end());
    assert_eq!((run.status, &*run.stdout, &*run.stderr), (0, "", ""));
}

#[test]
fn a_difference_is_placed_and_inert() {
    let sandbox = Sandbox::new();
    sandbox.write("a.sse", stream(&["Hello"])).write("b.sse", stream(&["\u{1b}[2J\u{9b}"]));
    let run = sandbox.run(&["diff", "a.sse", "b.sse"]);
    assert_eq!(run.status, 1);
    insta::assert_snapshot!(run.stdout, @r#"
    --- a.sse
    +++ b.sse
    exchange 1, block 0 (text)
    content changed, at /content/0/text
    - Hello
    + \u001b[2J\u009b
    "#);
}

#[test]
fn token_counts_count_unless_ignored() {
    let sandbox = Sandbox::new();
    sandbox.write("a.sse", stream(&["a"])).write("b.sse", stream(&["a"]).replace(":25,", ":26,"));
    assert!(sandbox.run(&["diff", "a.sse", "b.sse"]).stdout.contains("exchange 1, usage"));
    assert_eq!(sandbox.run(&["diff", "a.sse", "b.sse", "--ignore-usage"]).status, 0);
}

#[test]
fn a_bare_body_is_compared_with_its_like_in_a_tape() {
    let sandbox = Sandbox::new();
    sandbox.write("t/001.request.json", REQUEST).write("t/001.response.sse", stream(&["a"]));
    sandbox.write("a.sse", stream(&["a"])).write("a.json", REQUEST);
    let status = |a, b| sandbox.run(&["diff", a, b]).status;
    assert_eq!([status("t", "a.sse"), status("a.json", "t"), status("a.json", "a.sse")], [0, 0, 1]);
}

#[test]
fn folders_are_compared_by_path() {
    let sandbox = Sandbox::new();
    sandbox.write("a/t/001.request.json", REQUEST).write("b/t/001.request.json", REQUEST);
    sandbox.write("a/README.md", "Hello");
    assert_eq!(sandbox.run(&["diff", "a", "b"]).status, 0);
    sandbox.write("b/u.sse", stream(&["a"]));
    let run = sandbox.run(&["diff", "a", "b"]);
    assert_eq!((run.status, &*run.stdout), (1, "only in b: u.sse\n"));
}

#[test]
fn what_cannot_be_compared_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write("a.sse", stream(&["a"])).write("docs/page.html", "<html>");
    let cases = [
        ("a.sse", "gone", "gone: no such file"),
        ("a.sse", "docs/page.html", "an HTML page"),
        ("a.sse", "docs", "docs is not a tape"),
        ("docs", "docs", "nothing to compare"),
        ("-", "-", "only one side"),
    ];
    for (a, b, expected) in cases {
        let run = sandbox.run(&["diff", a, b]);
        assert!(run.status == 2 && run.stderr.contains(expected), "{run:?}");
    }
}

#[test]
fn a_change_that_many_tapes_have_is_shown_once() {
    let sandbox = Sandbox::new();
    for name in ["t", "u"] {
        sandbox.write(&format!("a/{name}/001.request.json"), REQUEST);
        sandbox.write(&format!("b/{name}/001.request.json"), REQUEST.replace("64", "65"));
    }
    insta::assert_snapshot!(sandbox.run(&["diff", "a", "b"]).stdout.replace('\\', "/"), @r"
    --- a/t
    +++ b/t
    exchange 1, request
    max_tokens changed, at /max_tokens
    - 64
    + 65
    --- a/u
    +++ b/u
    changes as in b/t
    ");
}
