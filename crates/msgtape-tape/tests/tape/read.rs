//! Opening tapes: recorded, written by hand, and mangled on the way.

use std::path::Path;
use std::time::Duration;

use msgtape_protocol::Ending;
use msgtape_tape::redact::Redactor;
use msgtape_tape::{Chunk, Exchange, Origin, Overwrite, Request, Response, Tape, Var, read_text};

use crate::support::*;

fn chunk(end: usize, ms: u64) -> Chunk {
    Chunk { end, at: Duration::from_millis(ms) }
}

#[test]
fn a_tape_of_format_version_1_opens() {
    let tape =
        Tape::open(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/tape/version-1")).unwrap();
    assert_eq!(tape.manifest.origin, Some(Origin::Synthetic));
    assert_eq!(
        tape.manifest.vars,
        [Var { name: "DATE".into(), pattern: r"\d{4}-\d\d-\d\d".into() }]
    );
    assert_eq!(tape.manifest.ignore, ["/temperature"]);
    let redactor = Redactor::new(&tape.manifest.redact, |name| Some(name.to_lowercase())).unwrap();
    assert_eq!(redactor.hide("ACME-1 shop_token swordfish"), "REDACTED REDACTED REDACTED");

    let [first, second] = &tape.exchanges[..] else { panic!("{tape:?}") };
    let response = first.response.as_ref().unwrap();
    assert_eq!(first.request.betas(), Some(vec!["one", "two"]));
    assert_eq!(response.headers.get("request-id"), Some("req_01Synthetic"));
    assert_eq!(response.chunks, [chunk(100, 41), chunk(response.body.bytes.len(), 90)]);
    assert_eq!(
        (response.headers_at.as_millis(), response.ending, response.edited),
        (40, Ending::Reset, false)
    );
    assert_eq!(response.reply().message.text(), "Hello");
    assert_eq!((second.number, &*second.request.method, &second.request.body), (3, "GET", &None));
}

#[test]
fn a_body_alone_is_a_tape() {
    let scratch = Scratch::new();
    scratch.write("t/1.Response.SSE", stream("Hi").trim_end());
    scratch.write("t/002.request.json.txt", utf16(REQUEST));
    let tape = Tape::open(scratch.path("t")).unwrap();
    let response = tape.exchanges[0].response.as_ref().unwrap();
    assert_eq!(tape.exchanges[0].request, Request::default());
    assert_eq!(response_text(&tape.exchanges[0]), stream("Hi"));
    assert_eq!((response.status, response.delivery().len()), (200, 6));
    assert_eq!((request_text(&tape.exchanges[1]), &tape.exchanges[1].response), (REQUEST, &None));
}

#[test]
fn numbers_past_999_keep_their_order() {
    let scratch = Scratch::new();
    tape([1000, 999, 101].map(|number| exchange(number, REQUEST, "")))
        .save(scratch.path("t"), Overwrite::Never)
        .unwrap();
    let tape = Tape::open(scratch.path("t")).unwrap();
    assert_eq!(
        tape.exchanges.iter().map(|exchange| exchange.number).collect::<Vec<_>>(),
        [101, 999, 1000]
    );
}

/// Records `wire` in two chunks, saves `saved` over it, and opens the tape.
fn reopened(wire: &str, saved: impl AsRef<[u8]>) -> Response {
    let scratch = Scratch::new();
    let response = Response {
        chunks: vec![chunk(5, 1), chunk(wire.len(), 2)],
        ..Response::stream(wire.to_owned())
    };
    let recorded = Exchange { number: 1, response: Some(response), ..Exchange::default() };
    tape([recorded]).save(scratch.path("t"), Overwrite::Never).unwrap();
    scratch.write("t/001.response.sse", saved);
    Tape::open(scratch.path("t")).unwrap().exchanges.remove(0).response.unwrap()
}

#[test]
fn what_git_and_editors_do_is_undone() {
    let lf = stream("Hé");
    let crlf = lf.replace('\n', "\r\n");
    let saves = [
        lf.clone().into(),
        crlf.clone().into(),
        lf.trim_end().into(),
        format!("{}\r\n", crlf.trim_end()).into(),
        format!("\u{feff}{lf}\n").into(),
        utf16(&crlf),
    ];
    for wire in [&lf, &crlf, lf.trim_end()] {
        for saved in &saves {
            let response = reopened(wire, saved);
            assert_eq!(
                (&response.body.bytes[..], response.chunks.len(), response.edited),
                (wire.as_bytes(), 2, false)
            );
        }
    }
}

#[test]
fn an_edited_body_is_served_without_its_old_chunks() {
    let response = reopened(&stream("Hi"), stream("Goodbye").trim_end());
    assert_eq!((response.edited, response.chunks.len()), (true, 0));
    assert_eq!(response.body.bytes, stream("Goodbye"));
}

#[test]
fn a_blank_line_that_the_wire_lacked_stays_missing() {
    let wire = stream("Hi");
    assert!(!reopened(wire.trim_end(), wire.trim_end()).reply().round.complete);
}

#[test]
fn a_broken_tape_names_the_file_and_the_cause() {
    let cases = [
        ("tape.json", r#"{"version":3,"origin":{}}"#, "tape.json: the tape has format version 3"),
        ("tape.json", "[1]", "tape.json: expected an object, found an array"),
        ("001.meta.json", "{\n\"status\": \"ok\"}", "at line 2"),
        ("001.meta.json", r#"{"status":20}"#, "`status` must be an HTTP status"),
        ("001.meta.json", r#"{"chunks":[[9,0],[3,0]]}"#, "rising order"),
        (
            "002.meta.json",
            r#"{"body_sha256":"00"}"#,
            "002.meta.json: it describes a response whose file is missing",
        ),
        ("001.response.json", "{}", "the same part of the same exchange"),
    ];
    for (name, content, expected) in cases {
        let scratch = Scratch::new();
        scratch.write("001.response.sse", stream("Hi"));
        scratch.write(name, content);
        assert_says(Tape::open(scratch.root()).unwrap_err(), expected);
    }
    assert_says(Tape::open(Scratch::new().root()).unwrap_err(), "not a tape");
}

#[test]
fn betas_are_known_only_from_headers_that_were_not_filtered() {
    let with =
        |name| Request { headers: Some([(name, "x")].into_iter().collect()), ..Request::default() };
    assert_eq!(with("Anthropic-Version").betas(), Some(vec![]));
    assert_eq!(with("content-type").betas(), None);
}

#[test]
fn text_files_are_read_as_people_save_them() {
    let scratch = Scratch::new();
    assert_eq!(read_text(&scratch.write("a", "\u{feff}é")).unwrap(), "é");
    assert_eq!(read_text(&scratch.write("b", utf16("é"))).unwrap(), "é");
    assert_says(read_text(&scratch.write("c", b"a\n\xe9")).unwrap_err(), "line 2 is not UTF-8");
}

#[test]
fn a_body_that_is_plainly_not_the_apis_is_named() {
    let pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n";
    for (file, body, cause) in [
        ("001.response.sse", pointer, "git lfs pull"),
        ("001.request.json", pointer, "git lfs pull"),
        ("001.response.sse", "data: {\"choices\":[]}\n\n", "an OpenAI stream"),
        ("001.response.json", "<html>Sign in</html>", "an HTML page"),
    ] {
        let scratch = Scratch::new();
        scratch.write(file, body);
        let error = Tape::open(scratch.root()).unwrap_err().to_string();
        assert!(error.contains(file) && error.contains(cause), "{error}");
    }
    let proxy_error = Scratch::new();
    proxy_error.write("001.response.json", "<html>Bad Gateway</html>");
    proxy_error.write("001.meta.json", r#"{"status": 502}"#);
    assert_eq!(Tape::open(proxy_error.root()).unwrap().exchanges.len(), 1);
}

#[test]
fn a_misspelt_field_is_refused_and_an_authors_own_is_not() {
    let scratch = Scratch::new();
    scratch.write("001.response.sse", stream("Hi"));
    scratch.write("001.meta.json", r#"{"comment": "rate limit", "staus": 429}"#);
    assert_says(
        Tape::open(scratch.root()).unwrap_err(),
        "no field `staus`; did you mean `status`?",
    );
    scratch.write("001.meta.json", r#"{"comment": "rate limit", "status": 429}"#);
    assert!(Tape::open(scratch.root()).is_ok());
}
