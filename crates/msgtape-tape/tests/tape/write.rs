//! Writing tapes, and what may never be lost or replaced.

use std::fs;
use std::thread;

use msgtape_protocol::Ending;
use msgtape_tape::{
    ErrorKind, Exchange, Manifest, Origin, Overwrite, Request, Response, Tape, TapeName,
    TapeWriter, is_stored,
};
use proptest::prelude::*;

use crate::support::*;

fn create(
    scratch: &Scratch,
    name: &str,
    overwrite: Overwrite,
) -> Result<TapeWriter, msgtape_tape::Error> {
    TapeWriter::create(scratch.path(name), &Manifest::new(Origin::Recorded, "a test"), overwrite)
}

fn record(scratch: &Scratch, text: &str) -> TapeWriter {
    let writer = create(scratch, "t", Overwrite::Tape).unwrap();
    writer.commit(&exchange(writer.next_number(), REQUEST, &stream(text))).unwrap();
    writer
}

fn answers(folder: impl AsRef<std::path::Path>) -> Vec<String> {
    let responses = Tape::open(folder)
        .unwrap()
        .exchanges
        .into_iter()
        .map(|exchange| exchange.response.unwrap());
    responses.map(|response| response.reply().message.text()).collect()
}

#[test]
fn a_request_is_indented_with_its_tokens_unchanged_and_only_allowed_headers_are_kept() {
    let scratch = Scratch::new();
    let mut sent = exchange(1, r#"{"z":1.50,"a":"\u00e9"}"#, "");
    sent.request.headers =
        Some([("X-Api-Key", "secret"), ("anthropic-beta", "b")].into_iter().collect());
    tape([sent]).save(scratch.path("t"), Overwrite::Never).unwrap();
    assert_eq!(scratch.read("t/001.request.json"), "{\n  \"z\": 1.50,\n  \"a\": \"\\u00e9\"\n}\n");
    assert!(scratch.read("t/001.meta.json").contains("anthropic-beta"));
    assert!(!scratch.read("t/001.meta.json").contains("secret"));
    assert!(scratch.read("t/.gitattributes").contains("*.response.* -text"));
}

#[test]
fn the_old_tape_stays_until_the_new_one_is_finished_and_its_other_files_after() {
    let scratch = Scratch::new();
    scratch.write("t/scenario.toml", "mine");
    record(&scratch, "old").finish().unwrap();
    scratch.write("t/002.response.sse", stream("older"));
    scratch.write("t/notes/a.md", "mine too");
    let writer = record(&scratch, "new");
    assert_eq!(answers(scratch.path("t")), ["old", "older"]);
    writer.finish().unwrap();
    assert_eq!(answers(scratch.path("t")), ["new"]);
    assert_eq!(
        [scratch.read("t/scenario.toml"), scratch.read("t/notes/a.md")],
        ["mine", "mine too"]
    );
    assert_eq!(scratch.list(""), ["t"]);
}

#[test]
fn recordings_that_are_kept_aside_do_not_overwrite_each_other() {
    let scratch = Scratch::new();
    assert_eq!(answers(record(&scratch, "one").keep().unwrap()), ["one"]);
    assert_eq!(answers(record(&scratch, "two").keep().unwrap()), ["two"]);
    assert_eq!(create(&scratch, "t", Overwrite::Never).unwrap().keep(), None);
    assert_eq!(scratch.list(""), ["t.recording", "t.recording-2"]);
}

#[test]
fn only_a_tape_is_replaced_and_only_when_asked() {
    let scratch = Scratch::new();
    record(&scratch, "old").finish().unwrap();
    assert_eq!(create(&scratch, "t", Overwrite::Never).unwrap_err().kind, ErrorKind::Exists);
    for name in ["file", "notes/a.md", "project/tape.json", "project/src/main.rs"] {
        scratch.write(name, "{}");
    }
    for name in ["file", "notes", "project"] {
        assert_says(create(&scratch, name, Overwrite::Tape).unwrap_err(), "will not be replaced");
    }
    assert_eq!(scratch.list(""), ["file", "notes", "project", "t"]);
}

#[test]
fn a_tape_that_appeared_meanwhile_is_not_overwritten() {
    let scratch = Scratch::new();
    let slow = create(&scratch, "t", Overwrite::Never).unwrap();
    record(&scratch, "first").finish().unwrap();
    assert_eq!(slow.finish().unwrap_err().kind, ErrorKind::Exists);
    assert_eq!(answers(scratch.path("t")), ["first"]);
}

#[cfg(unix)]
#[test]
fn nothing_is_written_through_a_link() {
    let (scratch, elsewhere) = (Scratch::new(), Scratch::new());
    record(&elsewhere, "old").finish().unwrap();
    std::os::unix::fs::symlink(elsewhere.path("t"), scratch.path("link")).unwrap();
    for name in ["link", "link/", "link/."] {
        assert_says(create(&scratch, name, Overwrite::Tape).unwrap_err(), "symbolic link");
    }
    let name: TapeName = "link/inner".parse().unwrap();
    assert_says(name.within(scratch.root()).unwrap_err(), "leads out of");
}

#[test]
fn a_crash_during_a_commit_leaves_no_other_exchange() {
    let scratch = Scratch::new();
    let writer = record(&scratch, "one");
    writer.commit(&exchange(2, REQUEST, &stream("two"))).unwrap();
    // Going back through the commit: each rename is undone, then each write.
    let parts = ["request.txt", "response.sse", "meta.json"];
    let path = |part, suffix| writer.folder().join(format!("002.{part}{suffix}"));
    for part in parts {
        fs::rename(path(part, ""), path(part, ".partial")).unwrap();
        assert_eq!(answers(writer.folder()), ["one"]);
    }
    for part in parts {
        fs::write(path(part, ".partial"), "{").unwrap();
        assert_eq!(answers(writer.folder()), ["one"]);
        fs::remove_file(path(part, ".partial")).unwrap();
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_fails_the_commit_and_the_recording() {
    let scratch = Scratch::new();
    record(&scratch, "old").finish().unwrap();
    let writer = record(&scratch, "new");
    std::os::unix::fs::symlink("/dev/full", writer.folder().join("002.response.sse.partial"))
        .unwrap();
    assert_says(
        writer.commit(&exchange(2, REQUEST, &stream("lost"))).unwrap_err(),
        "002.response.sse: No space left",
    );
    assert_says(writer.finish().unwrap_err(), "No space left");
    assert_eq!([answers(scratch.path("t")), answers(writer.folder())], [["old"], ["new"]]);
}

#[test]
fn threads_share_a_writer() {
    let scratch = Scratch::new();
    let writer = create(&scratch, "t", Overwrite::Never).unwrap();
    let commit = || {
        let number = writer.next_number();
        writer.commit(&exchange(number, REQUEST, &stream(&number.to_string()))).unwrap();
    };
    thread::scope(|scope| (0..32).for_each(|_| drop(scope.spawn(commit))));
    assert_eq!(
        answers(writer.folder()),
        (1..=32).map(|number| number.to_string()).collect::<Vec<_>>()
    );
}

#[test]
fn an_amended_exchange_counts_once() {
    let scratch = Scratch::new();
    let writer = record(&scratch, "one");
    let response = Response { ending: Ending::Reset, ..Response::stream(stream("one")) };
    writer.amend(&Exchange { response: Some(response), ..exchange(1, REQUEST, "") }).unwrap();
    let tape = Tape::open(writer.folder()).unwrap();
    assert_eq!(
        (writer.committed(), tape.exchanges[0].response.as_ref().unwrap().ending),
        (1, Ending::Reset)
    );
}

#[test]
fn an_oauth_exchange_is_never_stored() {
    let scratch = Scratch::new();
    let writer = create(&scratch, "t", Overwrite::Never).unwrap();
    let answered = |number, status| Exchange {
        number,
        response: Some(Response::json(status, "{}")),
        ..Exchange::default()
    };
    writer.commit(&answered(1, 401)).unwrap();
    let oauth = Request { path: "/v1/oauth/token".into(), ..Request::default() };
    assert_says(
        writer.commit(&Exchange { request: oauth, ..answered(2, 200) }).unwrap_err(),
        "never stored",
    );
    assert_eq!(writer.committed(), 1);
}

#[test]
fn only_our_calls_and_those_asked_for_are_stored() {
    for path in [
        "/v1/messages?beta=true",
        "/v1/messages/count_tokens",
        "/v1/models/x",
        "/gateway/v1/messages",
    ] {
        assert!(is_stored(path, &[]), "{path}");
    }
    let also = ["/v1/skills".to_owned(), "/v1/oauth".into()];
    assert!(is_stored("/v1/skills/1?a=b", &also));
    for path in ["/v1/skillset", "/v1/oauth/token", "/v1/OAuth/token"] {
        assert!(!is_stored(path, &also), "{path}");
    }
}

#[test]
fn a_name_that_could_escape_or_not_be_checked_out_is_refused() {
    for name in [
        "",
        "..",
        "a/../b",
        "/etc",
        "a//b",
        r"a\b",
        "C:x",
        "nul",
        "a/COM1.txt",
        "a.",
        ".git",
        "a\n",
        "a.recording",
    ] {
        assert!(name.parse::<TapeName>().is_err(), "{name:?}");
    }
    assert!("tests/test_löwe[case 1]".parse::<TapeName>().is_ok());
}

proptest! {
    #![proptest_config(testkit::generate::config(256))]

    #[test]
    fn any_text_gives_a_safe_name(text in r"(\.\.|/|\\|con|\.recording|[ .:\x00]|\PC{0,90}){0,24}") {
        let name = TapeName::sanitised(&text);
        prop_assert_eq!(name.as_str().parse(), Ok(name.clone()));
    }
}
