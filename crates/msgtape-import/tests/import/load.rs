//! Telling files apart, as people really save them.

use msgtape_import::load::{self, Input};
use msgtape_protocol::{Accumulator, Defect, DefectKind, Reply, limits};
use msgtape_tape::{Error, Exchange, Overwrite, Response};

use crate::support::*;

const ERROR: &str = r#"{"type":"error","error":{"type":"overloaded_error","message":"Busy"}}"#;
const OPENAI: &str =
    "data: {\"object\":\"chat.completion.chunk\",\"choices\":[]}\n\ndata: [DONE]\n\n";

fn read(content: impl AsRef<[u8]>) -> Result<Input, Error> {
    let scratch = Scratch::new();
    load::one(&scratch.write("my fïle.TXT", content))?.into_tape().map(Input::Tape)
}

fn only_exchange(content: impl AsRef<[u8]>) -> Exchange {
    read(content).unwrap().into_tape().unwrap().exchanges.remove(0)
}

fn as_people_save(text: &str) -> Vec<Vec<u8>> {
    let crlf = text.replace('\n', "\r\n");
    let utf8 = [
        text,
        &format!("\u{feff}{text}"),
        &crlf,
        text.trim_end(),
        crlf.trim_end(),
        &format!("\n{}\n", text.trim_end()),
    ];
    utf8.map(Vec::from).into_iter().chain([utf16(&crlf), utf16(text.trim_end())]).collect()
}

#[test]
fn a_response_reads_the_same_however_it_was_saved() {
    let stream = stream("Héllo");
    let clean = Reply::from_stream(stream.as_bytes());
    let heads = [
        "",
        "HTTP/2 200 \ncontent-type: text/event-stream\n\n",
        "HTTP/1.1 200 Connection established\n\nHTTP/1.1 100 Continue\n\nHTTP/1.1 200 OK\nA: b\n\n",
    ];
    for body in [stream.clone(), clean.message.to_json()] {
        for saved in heads.iter().flat_map(|head| as_people_save(&format!("{head}{body}"))) {
            let reply = only_exchange(&saved).response.unwrap().reply();
            assert_eq!(reply, clean, "{}", saved.escape_ascii());
        }
    }
}

#[test]
fn a_request_reads_the_same_however_it_was_saved() {
    for saved in as_people_save(REQUEST) {
        assert_eq!(request_text(&only_exchange(saved)).trim(), REQUEST);
    }
}

#[test]
fn an_error_has_the_status_that_curl_saw_or_that_its_type_implies() {
    assert_eq!(only_exchange(ERROR).response.unwrap().status, 529);
    let seen = only_exchange(format!("HTTP/1.1 500 Oops\r\nRetry-After: 3\r\n\r\n{ERROR}"))
        .response
        .unwrap();
    assert_eq!(
        (seen.status, seen.headers.get("retry-after"), seen.body.lines_before),
        (500, Some("3"), 3)
    );
}

#[test]
fn a_stream_cut_inside_an_event_is_left_as_it_is() {
    let stream = stream("Hi");
    let cut = &stream[..stream.find("\"Hi\"}").unwrap() + 5];
    assert_eq!(response_text(&only_exchange(cut)), cut);
}

#[test]
fn broken_bodies_reach_the_linter() {
    let request = only_exchange(&REQUEST[..60]);
    assert_eq!(request_text(&request), &REQUEST[..60]);
    let bad_byte = |text: &str| {
        text.bytes().map(|byte| if byte == b'H' { 0xff } else { byte }).collect::<Vec<_>>()
    };
    assert_eq!(only_exchange(bad_byte(REQUEST)).request.body.unwrap().bytes(), bad_byte(REQUEST));
    let defects = only_exchange(bad_byte(&stream("Hi"))).response.unwrap().reply().defects;
    assert_eq!(defects[0].kind, DefectKind::InvalidUtf8);
}

#[test]
fn what_is_not_ours_is_named() {
    let cases = [
        (OPENAI, "an OpenAI stream"),
        (r#"{"choices":[]}"#, "an OpenAI response"),
        (
            "HTTP/2 502\n\n<html><title>Bad gateway</title>",
            "status 502, it is an HTML page (Bad gateway)",
        ),
        ("e\0v\0e\0", "UTF-16 without a byte-order mark"),
        ("", "empty"),
        ("```json\n{}\n```", "Markdown code fence"),
        ("{\"a\":\n}", "invalid JSON: expected value at line 2"),
        ("Dear diary", "not a Messages API stream"),
    ];
    for (content, expected) in cases {
        assert_says(read(content).unwrap_err(), expected);
    }
}

#[test]
fn a_stream_of_many_chunks_can_be_read_twice() {
    let scratch = Scratch::new();
    let body = writer().text(&["word "; 3000]).finish("end_turn");
    let Ok(Input::Stream(mut stream)) = load::one(&scratch.write("a", body.trim_end())) else {
        panic!()
    };
    let mut accumulator = Accumulator::default();
    assert!(stream.parse(&mut accumulator).unwrap().complete);
    assert_eq!(accumulator.into_message().text(), "word ".repeat(3000));
    assert_eq!(stream.response().unwrap().body.bytes, body);
}

#[test]
fn an_endless_line_is_refused_without_reading_it_all() {
    let scratch = Scratch::new();
    let path = scratch.write("a.sse", "data: ");
    std::fs::File::options()
        .write(true)
        .open(&path)
        .unwrap()
        .set_len(2 * limits::EVENT_BYTES as u64)
        .unwrap();
    let Ok(Input::Stream(mut stream)) = load::one(&path) else { panic!() };
    let mut defects = Vec::<Defect>::new();
    stream.parse(&mut defects).unwrap();
    assert_eq!(defects[0].kind, DefectKind::EventTooLarge);
    assert!(stream.response().unwrap().body.bytes.len() < limits::EVENT_BYTES + (1 << 20));
}

#[test]
fn a_file_of_a_tape_comes_with_what_the_recording_knows() {
    let scratch = Scratch::new();
    let mut recorded = exchange(1, REQUEST, "");
    recorded.request.path = "/v1/messages/count_tokens".into();
    recorded.response = Some(Response::stream(stream("Hi").trim_end().to_owned()));
    tape([recorded]).save(scratch.path("t"), Overwrite::Never).unwrap();
    let Ok(Input::Request(request)) = load::one(&scratch.path("t/001.request.json")) else {
        panic!()
    };
    assert_eq!(request.path, "/v1/messages/count_tokens");
    let Ok(Input::Response(response)) = load::one(&scratch.path("t/001.response.sse")) else {
        panic!()
    };
    assert!(!response.reply().round.complete);
}

/// Each item of a folder, with what it loads as.
fn survey(scratch: &Scratch) -> Vec<String> {
    let describe = |item: load::Item| {
        let kind = match item.load() {
            Ok(Some(Input::Stream(_))) => "stream".into(),
            Ok(Some(Input::Request(_))) => "request".into(),
            Ok(Some(Input::Response(_))) => "response".into(),
            Ok(Some(Input::Tape(_))) => "tape".into(),
            Ok(None) => "unrelated".into(),
            Err(error) => format!("{:.20}", error.cause),
        };
        format!("{} {kind}", item.path().file_name().unwrap().display())
    };
    load::scan(scratch.root()).unwrap().items.into_iter().map(describe).collect()
}

#[test]
fn a_folder_gives_ours_and_counts_the_rest() {
    let scratch = Scratch::new();
    let files = [
        ("a/001.request.json", REQUEST, "a tape"),
        ("b.log", &stream("Hi"), "b.log stream"),
        ("c.json", &REQUEST[..60], "c.json request"),
        ("d.json", ERROR, "d.json response"),
        ("e.sse", "<html>", "e.sse it is an HTML page, "),
        ("f.sse", OPENAI, "f.sse unrelated"),
        ("g.yaml", "data:\n  key: value\n", "g.yaml unrelated"),
        ("h.json", r#"{"model":"gpt-5","max_tokens":1,"messages":[]}"#, "h.json unrelated"),
        ("i.json", r#"{"messages":{"hello":"Bonjour"},"error":"Erreur"}"#, "i.json unrelated"),
        ("i.toml", "[[turns]]\nmodel = \"claude-x\"\nkey = \"messages\"", "i.toml unrelated"),
        ("j.json", r#"{"type":"content_block_stop","index":0}"#, "j.json unrelated"),
        ("j.jsonl", &format!("{REQUEST}\n{REQUEST}\n"), "j.jsonl unrelated"),
    ];
    for (name, content, _) in files {
        scratch.write(name, content);
    }
    scratch.write("a.recording-2/001.request.json", REQUEST);
    scratch.write("node_modules/k.json", REQUEST);
    assert_eq!(survey(&scratch), files.map(|(.., expected)| expected));
    assert_eq!(load::scan(scratch.root()).unwrap().left_over, [scratch.path("a.recording-2")]);
    assert_eq!(load::scan(&scratch.path("a.recording-2")).unwrap().items.len(), 1);
}

#[cfg(unix)]
#[test]
fn a_link_loop_is_named_and_the_rest_is_still_read() {
    let scratch = Scratch::new();
    scratch.write("z.json", REQUEST);
    std::os::unix::fs::symlink(".", scratch.path("loop")).unwrap();
    std::os::unix::fs::symlink("gone", scratch.path("dangling")).unwrap();
    let mut found = survey(&scratch);
    found.sort();
    assert_eq!(found, ["dangling unrelated", "loop a symbolic link loop", "z.json request"]);
}
