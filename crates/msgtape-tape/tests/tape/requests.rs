//! Requests that are stored as what is new in them.

use std::collections::BTreeMap;
use std::fs;
use std::time::Duration;

use msgtape_protocol::json::{Document, compact, quote};
use msgtape_tape::{
    Chunk, Exchange, Locator, Manifest, Origin, Overwrite, Request, Response, Tape, TapeWriter,
};
use proptest::prelude::*;

use crate::support::*;

const BREAKPOINT: &str = r#","cache_control":{"type":"ephemeral"}"#;

fn prompt(word: &str) -> String {
    let sentence =
        |n| format!("Rule {n} says to be {} at all times. ", if n == 70 { word } else { "calm" });
    format!("You are an agent.\n{}\nThat is all.\n", (0..150).map(sentence).collect::<String>())
}

/// An agent that moves its breakpoint, respells the newest message, changes a small system block
/// on each request, and makes a side call on every tenth turn.
fn agent(turns: usize, word: &str) -> Tape {
    let tools: Vec<_> = (0..9)
        .map(|n| {
            let description = quote(&format!("Tool {n} does a thing.\n").repeat(20));
            format!(
                r#"{{"name":"t{n}","description":{description},"input_schema":{{"maximum":1.50}}}}"#
            )
        })
        .collect();
    let (mut history, mut exchanges) = (String::new(), Vec::new());
    for turn in 0..turns {
        let (text, reply) =
            (quote(&format!("line of file {turn}\n").repeat(30)), format!("Read {turn}."));
        let body = format!(
            r#"{{"model":"m","messages":[{history}{{"role":"user","content":[{{"type":"text","text":{text}{BREAKPOINT}}}]}}],"system":[{{"type":"text","text":"request {turn}"}},{{"type":"text","text":{}}}],"tools":[{}]}}"#,
            quote(&prompt(word)),
            tools.join(",")
        );
        exchanges.push(exchange(exchanges.len() + 1, &body, &stream(&reply)));
        if turn % 10 == 3 {
            let side = format!(
                r#"{{"model":"small","system":"Give a title.","tools":[{}],"messages":[{{"role":"user","content":{text}}}]}}"#,
                tools[4]
            );
            exchanges.push(exchange(exchanges.len() + 1, &side, &stream("A title")));
        }
        history += &format!(
            r#"{{"role":"user","content":{text}}},{{"role":"assistant","content":"{reply}"}},"#
        );
    }
    let headers = [("anthropic-version", "2023-06-01"), ("anthropic-beta", "one,two")];
    exchanges.iter_mut().for_each(|it| it.request.headers = Some(headers.into_iter().collect()));
    Tape { manifest: Manifest::new(Origin::Recorded, "a test"), ..tape(exchanges) }
}

fn body(exchange: &Exchange) -> String {
    compact(Document::from_bytes(&exchange.request.body.as_ref().unwrap().bytes()).unwrap().root())
}

fn bodies(tape: &Tape) -> Vec<String> {
    tape.exchanges.iter().map(body).collect()
}

fn files(scratch: &Scratch, folder: &str) -> BTreeMap<String, String> {
    let read = |name: String| (name.clone(), scratch.read(&format!("{folder}/{name}")));
    scratch.list(folder).into_iter().map(read).collect()
}

fn saved(tape: &Tape) -> Scratch {
    let scratch = Scratch::new();
    tape.save(scratch.path("t"), Overwrite::Never).unwrap();
    scratch
}

fn opened(scratch: &Scratch) -> Tape {
    Tape::open(scratch.path("t")).unwrap()
}

fn record(scratch: &Scratch, tape: &Tape, order: impl IntoIterator<Item = usize>) -> TapeWriter {
    let writer = TapeWriter::create(scratch.path("t"), &tape.manifest, Overwrite::Tape).unwrap();
    order.into_iter().for_each(|at| writer.commit(&tape.exchanges[at]).unwrap());
    writer
}

#[test]
fn a_conversation_comes_back_whole_from_little_more_than_its_content() {
    let tape = agent(60, "calm");
    let scratch = saved(&tape);
    let back = opened(&scratch);
    assert!(bodies(&back) == bodies(&tape));
    for exchange in &back.exchanges {
        assert_eq!(exchange.request.betas(), Some(vec!["one", "two"]));
        assert!(exchange.request.body.as_ref().unwrap().as_whole().is_none());
    }
    let responses: usize = tape.exchanges.iter().map(|it| response_text(it).len()).sum();
    let content = body(tape.exchanges.last().unwrap()).len() + responses;
    let all: String = files(&scratch, "t").into_values().collect();
    assert!(all.len() < content * 3 / 2, "{} for {content}", all.len());
    assert_eq!(all.matches("\nYou are an agent.\n").count(), 1);
    assert_eq!(all.matches("Tool 4 does a thing.\n").count(), 20);
    assert_eq!(all.matches("line of file 3\n").count(), 30);
}

#[test]
fn a_changed_word_changes_one_line_and_the_stale_range() {
    let scratch = saved(&agent(60, "calm"));
    scratch.write("t/notes.md", "mine");
    let before = files(&scratch, "t");
    let new = agent(60, "very brief");
    let update = |tape: &mut Tape| {
        for (exchange, new) in tape.exchanges.iter_mut().zip(&new.exchanges) {
            exchange.request = Request { stale: true, ..new.request.clone() };
        }
    };
    assert_eq!(Tape::rewrite(scratch.path("t"), update), Ok(true));
    let after = files(&scratch, "t");
    assert!(after.keys().eq(before.keys()));
    let added = after.iter().flat_map(|(name, text)| {
        text.lines().filter(|line| !before[name].lines().any(|old| old == *line))
    });
    assert_eq!(
        added.collect::<Vec<_>>(),
        ["Rule 70 says to be very brief at all times. \\", r#"  "stale": [[1,66]],"#]
    );
    assert!(bodies(&opened(&scratch)) == bodies(&new));
    assert!(opened(&scratch).exchanges.iter().all(|exchange| exchange.request.stale));
    assert_eq!(Tape::rewrite(scratch.path("t"), update), Ok(false));

    new.save(scratch.path("t"), Overwrite::Tape).unwrap();
    assert_eq!(Manifest::of_tape(&scratch.path("t")).unwrap().stale, [[0; 2]; 0]);
}

#[test]
fn text_that_grows_or_holds_the_time_is_stored_once() {
    let request = |turn: usize| {
        let system = quote(&format!("It is 12:{turn:02}.\n{}Call {turn}.", prompt("calm")));
        let log: String = (0..=turn + 9).map(|n| format!("Step {n} of the log.\n")).collect();
        format!(
            r#"{{"system":{system},"messages":[{{"role":"user","content":{}}}],"model":"m"}}"#,
            quote(&log)
        )
    };
    let tape = tape((1..20).map(|turn| exchange(turn, &request(turn), "")));
    let scratch = saved(&tape);
    assert!(bodies(&opened(&scratch)) == bodies(&tape));
    let expected = r#"from 006
replace /system ["12:06.\n","12:07.\n"]
replace /system ["6.","7."]
append /messages/0/content "Step 16 of the log.\n"
"#;
    assert_eq!(scratch.read("t/007.request.txt"), expected);
}

#[test]
fn git_and_editors_change_no_request() {
    let awkward =
        "ends with a space \nTEXT\n\\\"quoted\"\nbackslash\\\nwindows\r\n\u{1b}[0m\n\n".repeat(2);
    let mut tape = agent(3, "calm");
    tape.exchanges.push(exchange(9, &format!(r#"{{"messages":[{}]}}"#, quote(&awkward)), ""));
    let scratch = saved(&tape);
    for (name, text) in files(&scratch, "t") {
        let trimmed: Vec<_> = text.lines().map(str::trim_end).collect();
        scratch.write(&format!("t/{name}"), format!("\u{feff}{}", trimmed.join("\r\n")));
    }
    scratch.write("t/002.request.txt", scratch.read("t/002.request.txt").replace('\r', " \r"));
    assert_eq!(bodies(&opened(&scratch)), bodies(&tape));
}

#[test]
fn calls_that_end_out_of_order_are_readable_throughout_and_give_the_same_files() {
    let mut tape = agent(8, "calm");
    tape.manifest.seconds = Some(1);
    let scratch = Scratch::new();
    let writer = record(&scratch, &tape, []);
    let mut committed = BTreeMap::new();
    for at in [3, 1, 8, 7, 0, 2, 6, 4, 5] {
        writer.commit(&tape.exchanges[at]).unwrap();
        committed.insert(at, body(&tape.exchanges[at]));
        assert!(bodies(&Tape::open(writer.folder()).unwrap()).iter().eq(committed.values()));
    }
    writer.finish().unwrap();
    assert!(files(&scratch, "t") == files(&saved(&tape), "t"));
}

#[test]
fn recording_the_same_traffic_again_changes_no_file() {
    let first = agent(5, "calm");
    let scratch = Scratch::new();
    record(&scratch, &first, 0..6).finish().unwrap();
    let before = files(&scratch, "t");
    assert!(opened(&scratch).manifest.seconds.is_some());

    let mut again = first.clone();
    again.manifest.created = Some("2040-01-01T00:00:00+01:00".into());
    again.exchanges.swap(3, 4);
    for (exchange, number) in again.exchanges.iter_mut().zip(1..) {
        let response = exchange.response.as_mut().unwrap();
        response.chunks = vec![Chunk { end: 9, at: Duration::from_millis(7) }];
        response.headers.append("request-id", "req_fresh");
        exchange.number = number;
    }
    record(&scratch, &again, 0..6).finish().unwrap();
    assert!(files(&scratch, "t") == before);
    assert_eq!(scratch.list(""), ["t"]);

    again.exchanges[5].response = Some(Response::stream(stream("Another answer")));
    record(&scratch, &again, 0..6).finish().unwrap();
    assert_eq!(response_text(&opened(&scratch).exchanges[5]), stream("Another answer"));
    assert_eq!(scratch.read("t/001.meta.json"), before["001.meta.json"]);
}

#[test]
fn deltas_that_a_longer_fact_has_moved_change_no_file() {
    let scratch = Scratch::new();
    let save = |deltas: &[&str]| {
        let body = msgtape_protocol::StreamWriter::new("m").text(deltas).finish("end_turn");
        tape([exchange(1, REQUEST, &body)]).save(scratch.path("t"), Overwrite::Tape).unwrap();
        files(&scratch, "t")
    };
    let first = save(&["In {{CWD}}", "/a.py"]);
    assert!(save(&["In {{CWD}}/a", ".py"]) == first);
    assert!(save(&["In {{CWD}}", "/b.py"]) != first);
}

#[test]
fn the_order_in_which_secrets_were_numbered_changes_no_file() {
    let scratch = Scratch::new();
    let save = |calls: [[&str; 3]; 2]| {
        let exchange = |([name, asked, answered], number): ([&str; 3], usize)| {
            let body = format!(r#"{{"messages":[{{"role":"user","content":"{name} {asked}"}}]}}"#);
            let response = Some(Response::stream(stream(answered)));
            Exchange { number, request: Request::messages(body), response }
        };
        let exchanges = calls.into_iter().zip(1..).map(exchange).collect();
        Tape { exchanges, ..Tape::default() }.save(scratch.path("t"), Overwrite::Tape).unwrap();
        files(&scratch, "t")
    };
    let (one, two) = ("REDACTED", "REDACTED_2");
    let first = save([["Ann", one, one], ["Bob", two, two]]);
    assert!(save([["Bob", one, one], ["Ann", two, two]]) == first);
    assert!(save([["Ann", one, two], ["Bob", two, one]]) != first);
}

#[test]
fn text_that_is_amended_out_of_every_request_is_in_no_file() {
    let (leaky, clean) = (agent(4, "hunter2"), agent(4, "REDACTED"));
    let scratch = Scratch::new();
    let writer = record(&scratch, &leaky, 0..4);
    clean.exchanges[..4].iter().for_each(|exchange| writer.amend(exchange).unwrap());
    writer.commit(&clean.exchanges[4]).unwrap();
    assert!(files(&scratch, "t.recording").values().all(|text| !text.contains("hunter2")));
    assert!(bodies(&Tape::open(writer.folder()).unwrap()) == bodies(&clean));
}

#[test]
fn a_crash_during_a_rewrite_leaves_the_old_tape_or_the_new_one() {
    let (old, new) = (agent(3, "calm"), agent(2, "brief"));
    let (scratch, wanted) = (saved(&old), files(&saved(&new), "t"));
    let gone = ["003.meta.json", "003.request.txt", "003.response.sse"];
    wanted
        .iter()
        .for_each(|(name, text)| drop(scratch.write(&format!("t/.msgtape-staged/{name}"), text)));
    gone.iter()
        .for_each(|name| drop(scratch.write(&format!("t/.msgtape-staged/{name}.removed"), "")));
    assert!(bodies(&opened(&scratch)) == bodies(&old));

    let committed = scratch.path("t/.msgtape-committed");
    fs::rename(scratch.path("t/.msgtape-staged"), &committed).unwrap();
    for name in wanted.keys().take(5) {
        assert!(bodies(&opened(&scratch)) == bodies(&new));
        fs::rename(committed.join(name), scratch.path("t").join(name)).unwrap();
    }
    assert_eq!(Tape::rewrite(scratch.path("t"), |_| {}), Ok(false));
    assert!(files(&scratch, "t") == wanted);
}

#[test]
fn a_rewrite_keeps_what_an_author_wrote() {
    let scratch = Scratch::new();
    let kept = [("001.request.json", REQUEST.to_owned()), ("002.Response.SSE", stream("Hi"))];
    kept.iter().for_each(|(name, text)| drop(scratch.write(&format!("t/{name}"), text)));
    scratch.write("t/002.request.json", REQUEST);
    scratch.write("t/002.meta.json", r#"{"comment": "mine", "status": 429}"#);
    scratch.write("t/tape.json", r#"{"version": 1, "ticket": 7}"#);
    let new =
        Request { path: "/v1/messages?a".into(), ..Request::messages(REQUEST.replace("64", "9")) };
    Tape::rewrite(scratch.path("t"), |tape| tape.exchanges[1].request = new.clone()).unwrap();
    let (files, second) = (files(&scratch, "t"), &opened(&scratch).exchanges[1]);
    assert!(kept.iter().all(|(name, text)| files[*name] == *text));
    assert_eq!(files["002.request.txt"], "from 001\nset /max_tokens 9\n");
    assert_eq!(files["tape.json"], "{\n  \"version\": 2,\n  \"ticket\": 7\n}\n");
    assert!(files["002.meta.json"].contains("mine") && !files.contains_key("002.request.json"));
    assert_eq!((&second.request.path, second.response.as_ref().unwrap().status), (&new.path, 429));
}

#[test]
fn a_value_is_found_in_the_file_that_holds_it() {
    let scratch = saved(&agent(5, "calm"));
    let tape = opened(&scratch);
    for (exchange, pointer, file, start) in [
        (5, "/system/1/text", "001", "<<TEXT\nYou are an agent."),
        (5, "/system/0/text", "006", "\"request 4\""),
        (5, "/messages/2/content", "002", "<<TEXT\nline of file 1"),
        (5, "/messages/3/content", "003", "\"Read 1.\""),
        (5, "/messages/3/absent", "003", "{"),
        (4, "/tools/0/input_schema/maximum", "001", "1.50"),
        (5, "", "006", "from 004"),
    ] {
        let body = tape.exchanges[exchange].request.body.as_ref().unwrap();
        let found = Locator::default().locate(body, pointer);
        let text = scratch.read(&format!("t/{file}.request.txt"));
        assert!(
            found.file.path.ends_with(format!("{file}.request.txt")),
            "{pointer}: {:?}",
            found.file.path
        );
        assert!(text[found.span.clone()].starts_with(start), "{pointer}");
        assert!(
            text.lines().nth(found.line() - 1).unwrap().contains(start.lines().next().unwrap())
        );
    }
}

#[test]
fn a_lost_request_file_is_an_error() {
    let scratch = saved(&agent(2, "calm"));
    fs::remove_file(scratch.path("t/002.request.txt")).unwrap();
    let lost = "002.meta.json: it describes a request whose file is missing";
    assert_says(Tape::open(scratch.path("t")).unwrap_err(), lost);
    // As version 1 recorded it.
    scratch.write("t/002.meta.json", r#"{"method":"POST","request_headers":{}}"#);
    assert_says(Tape::open(scratch.path("t")).unwrap_err(), lost);
}

#[test]
fn a_broken_request_file_names_the_line_and_the_cause() {
    for (text, expected) in [
        ("from 007\n", "line 1: it builds on request 007, which is missing"),
        ("from 001\nmove /a 1\n", "line 2: there is no edit `move`"),
        ("from 001\n\nset /messages/4 1\n", "line 3: /messages/4: the request has nothing"),
        ("from 001\nadd /a [\n  1,\n  x\n]\n", "line 4: invalid JSON"),
        ("from 001\nadd /a <<TEXT\nopen\n", "line 2: no line `TEXT` ends the block"),
        ("from 001\nadd /a @001/tools\n", "line 2: request 001 has nothing at /tools"),
        ("from 001\nreplace /model [\"gpt\",\"\"]\n", "the text to replace is not there"),
        ("from 001\norder / model\n", "each of the fields once"),
    ] {
        let scratch = Scratch::new();
        scratch.write("001.request.json", REQUEST);
        scratch.write("002.request.txt", text);
        assert_says(Tape::open(scratch.root()).unwrap_err(), expected);
    }
}

#[test]
fn a_long_version_1_tape_is_held_in_shared_parts() {
    let (tape, scratch) = (agent(40, "calm"), Scratch::new());
    for exchange in &tape.exchanges {
        let body = body(exchange);
        let indented = msgtape_protocol::json::pretty(Document::parse(&body).unwrap().root());
        scratch.write(&format!("t/{:03}.request.json", exchange.number), indented);
    }
    let back = opened(&scratch);
    let last = back.exchanges.last().unwrap().request.body.as_ref().unwrap();
    assert!(bodies(&back) == bodies(&tape) && last.as_whole().is_none());
    assert_eq!(Locator::default().locate(last, "/messages/0/role").line(), 5);
}

const EDITS: &str = r#"from 001
add /messages/1 {
  "content": <<TEXT
One \
two
\"three "
TEXT,
  "role": @001/messages/0/role
}
replace /messages/1/content ["two", "2"]
append /model "-x"
order /messages/1 role content
remove /messages/0 to 0
remove /max_tokens
"#;

#[test]
fn every_kind_of_edit_is_applied() {
    let scratch = Scratch::new();
    scratch.write("t/001.request.json", REQUEST);
    scratch.write("t/002.request.txt", EDITS);
    assert_eq!(
        body(&opened(&scratch).exchanges[1]),
        r#"{"model":"claude-sonnet-4-6-x","messages":[{"role":"user","content":"One 2\nthree "}]}"#
    );
}

/// JSON from few ingredients, so that requests resemble each other.
fn json() -> impl Strategy<Value = String> {
    let piece = prop::sample::select(vec![
        "a line of some length, to make the text long\n",
        "A sentence that is part of a very long line, and that may come many times over. ",
        "word ",
        "é。",
        "\n",
        "TEXT\n",
        "\\",
        "\\\"",
        "\r",
        "\t",
        "<<TEXT\n",
        " @001/system\n",
    ]);
    let text = prop::collection::vec(piece, 0..14).prop_map(|pieces| quote(&pieces.concat()));
    let token =
        prop::sample::select(vec!["1.50", "null", r#""\ud83d""#, r#""\u00e9""#, "[]", "{}"]);
    prop_oneof![3 => text, 1 => token.prop_map(String::from)].prop_recursive(3, 12, 4, |inner| {
        let key = prop::sample::select(vec!["a", "b", "c", "d", "e", "type", "0", "x y"]);
        let field = (key, inner.clone()).prop_map(|(key, value)| format!("\"{key}\":{value}"));
        prop_oneof![
            prop::collection::vec(inner, 0..4).prop_map(|items| format!("[{}]", items.join(","))),
            prop::collection::vec(field, 0..4).prop_map(|all| format!("{{{}}}", all.join(","))),
        ]
    })
}

fn requests() -> impl Strategy<Value = Vec<String>> {
    let field = prop::sample::subsequence(vec!["model", "system", "tools"], 1..=3);
    let request =
        (prop::collection::vec(0..6usize, 0..7), field.prop_shuffle(), 0..6usize, 0..4usize);
    (prop::collection::vec(json(), 6), prop::collection::vec(request, 1..7)).prop_map(
        |(values, all)| {
            let write = |(messages, keys, value, at): (Vec<usize>, Vec<&str>, usize, usize)| {
                let messages: Vec<_> = messages.iter().map(|&at| &*values[at]).collect();
                let field =
                    |key| format!("\"{key}\":{}", values[if key == "model" { 0 } else { value }]);
                let mut fields: Vec<_> = keys.into_iter().map(field).collect();
                fields
                    .insert(at.min(fields.len()), format!("\"messages\":[{}]", messages.join(",")));
                format!("{{{}}}", fields.join(","))
            };
            all.into_iter().map(write).collect()
        },
    )
}

proptest! {
    #![proptest_config(testkit::generate::config(400))]

    #[test]
    fn any_requests_come_back_token_for_token(requests in requests()) {
        let scratch = saved(&tape(requests.iter().zip(1..).map(|(body, n)| exchange(n, body, ""))));
        prop_assert_eq!(bodies(&opened(&scratch)), requests);
        prop_assert_eq!(Tape::rewrite(scratch.path("t"), |_| {}), Ok(false));
    }

    #[test]
    fn a_damaged_request_file_is_refused_or_can_be_used(
        damage in prop::collection::vec((any::<prop::sample::Index>(), r#"[]\[{}"\\/@,é\n 0-9]|TEXT\n|<<TEXT\n| @1/model\n|\nremove /messages/|"#, 0..4usize), 1..4),
    ) {
        let deep = format!("{}{}", "[".repeat(128), "]".repeat(128));
        let mut text: Vec<char> = format!("{EDITS}add /deep {deep}\n").chars().collect();
        for (at, piece, removed) in damage {
            let at = at.index(EDITS.len() - 12);
            text.splice(at..at + removed, piece.chars());
        }
        let scratch = Scratch::new();
        scratch.write("t/001.request.json", REQUEST);
        scratch.write("t/002.request.txt", String::from_iter(text));
        if let Ok(mut tape) = Tape::open(scratch.path("t")) {
            tape.exchanges.remove(0);
            let body = tape.exchanges[0].request.body.as_ref().unwrap();
            prop_assert!(Locator::default().locate(body, "/messages/0/content").line() > 0);
            prop_assert_eq!(msgtape_tape::diff::tapes(&tape, &tape), []);
            prop_assert_eq!(opened(&saved(&tape)).exchanges.len(), 1);
        }
    }

    #[test]
    fn any_change_of_a_long_text_comes_back(
        words in prop::collection::vec("(one |two\n|é\\. |three four five\n)", 60..200),
        changes in prop::collection::vec((any::<prop::sample::Index>(), "(|one |new\n|é)"), 1..4),
    ) {
        let mut changed = words.clone();
        changes.into_iter().for_each(|(at, word)| changed[at.index(words.len())] = word);
        let requests = [words, changed].map(|it| format!(r#"{{"system":{},"messages":[1]}}"#, quote(&it.concat())));
        let scratch = saved(&tape(requests.iter().zip(1..).map(|(body, n)| exchange(n, body, ""))));
        prop_assert_eq!(bodies(&opened(&scratch)), requests);
    }
}
