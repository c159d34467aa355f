use std::mem::discriminant;

use msgtape_protocol::{ApiError, Ending, Event, OnEvent, Parser, StreamWriter};
use proptest::prelude::*;
use proptest::sample::Index;
use serde_json::Value;
use testkit::generate::{Stream, config, damaged_stream, stream};

use crate::trace::Trace;

const RESETS: &str = "the current type must be the open block's, and reset when that block ends";

fn split<'a>(body: &'a [u8], cuts: &[Index]) -> Vec<&'a [u8]> {
    let mut ends: Vec<usize> = cuts.iter().map(|cut| cut.index(body.len() + 1)).collect();
    ends.extend([0, body.len()]);
    ends.sort();
    ends.windows(2).map(|pair| &body[pair[0]..pair[1]]).collect()
}

/// All but positions, which differ between layouts of one stream.
fn meaning(trace: Trace) -> impl PartialEq + std::fmt::Debug {
    let defects: Vec<_> =
        trace.reply.defects.iter().map(|defect| discriminant(&defect.kind)).collect();
    (trace.events, trace.reply.message, defects)
}

proptest! {
    #![proptest_config(config(192))]

    #[test]
    fn a_written_message_is_read_back(Stream { body, message, .. } in stream()) {
        let trace = Trace::of(body);
        prop_assert_eq!(trace.joined("text"), message.text());
        prop_assert_eq!(trace.reply.message, message);
        prop_assert_eq!(trace.reply.defects, []);
        prop_assert!(trace.reply.round.complete);
    }

    #[test]
    fn current_type_follows_the_open_block_and_resets(Stream { body, .. } in stream(), cut: Index, fails: bool) {
        let events: Vec<&str> = body.split_inclusive("\n\n").collect();
        let mut parser = Parser::new();
        let mut expected = None;
        prop_assert_eq!(parser.current_type(), None, "{}, but it is set at the start", RESETS);
        for event in &events[..=cut.index(events.len())] {
            let data: Value = serde_json::from_str(event.split_once("data: ").unwrap().1).unwrap();
            match data["type"].as_str().unwrap() {
                "content_block_start" => expected = data["content_block"]["type"].as_str().map(String::from),
                "content_block_delta" | "ping" => {}
                _ => expected = None,
            }
            parser.feed(event.as_bytes(), &mut ());
            prop_assert_eq!(parser.current_type(), expected.as_deref(), "{}, but not after {}", RESETS, data);
            prop_assert_eq!(parser.has_ended(), data["type"] == "message_stop");
        }
        if fails {
            parser.feed(StreamWriter::default().error(&ApiError::for_status(529, "")).as_bytes(), &mut ());
        } else {
            parser.finish(Ending::Reset, &mut ());
        }
        prop_assert_eq!(parser.current_type(), None, "{}, but it outlasts a broken stream", RESETS);
    }

    #[test]
    fn nothing_is_open_once_a_damaged_stream_has_ended(body in damaged_stream()) {
        let mut parser = Parser::new();
        for line in body.split_inclusive(|&byte| byte == b'\n') {
            parser.feed(line, &mut ());
            prop_assert!(!parser.has_ended() || parser.current_type().is_none(), "{RESETS}, but it outlasts the last event");
        }
        parser.finish(Ending::Complete, &mut ());
        prop_assert_eq!(parser.current_type(), None, "{}, but it outlasts the stream", RESETS);
    }

    #[test]
    fn starts_and_ends_balance(body in damaged_stream()) {
        let trace = Trace::of(body);
        trace.assert_balanced();
        prop_assert!(trace.message().is_object());
    }

    #[test]
    fn any_chunking_gives_the_same_events(body in damaged_stream(), cuts: Vec<Index>) {
        let whole = Trace::of(&body);
        prop_assert_eq!(&Trace::of_chunks(split(&body, &cuts), Ending::Complete), &whole);
        prop_assert_eq!(&Trace::of_chunks(body.chunks(1), Ending::Complete), &whole);
    }

    #[test]
    fn any_line_ending_gives_the_same_events(
        Stream { body, .. } in stream(),
        ending in prop::sample::select(&["\r\n", "\r"]),
        mark in prop::sample::select(&["", "\u{feff}"]),
        cuts: Vec<Index>,
    ) {
        let other = format!("{mark}{}", body.replace('\n', ending));
        let plain = Trace::of(body);
        prop_assert_eq!(&Trace::of_chunks(split(other.as_bytes(), &cuts), Ending::Complete), &plain);
        prop_assert_eq!(&Trace::of_chunks(other.as_bytes().chunks(1), Ending::Complete), &plain);
    }

    #[test]
    fn the_fast_path_equals_the_general_one(
        index in r"(0|0|0|1|00|01|10|-0|0\.0)",
        kind in r#"(text_delta","text|thinking_delta","thinking|input_json_delta","partial_json)"#,
        text in r#"([a潮🌊 {}/\t\x7f]|\\[nrtbf/"\\x]|\\u(00e9|D83C|df0a|0000|12|\+123)|"|\\|","text":"|"\})*"#,
        tail in r#""\} {0,3}\}"#,
        block in r#"(text|thinking|tool_use|novel)"#,
    ) {
        // A space after the last brace changes nothing in JSON, but is not the API's layout.
        let [fast, general] = ["", " "].map(|space| {
            let data = format!(r#"{{"type":"content_block_delta","index":{index},"delta":{{"type":"{kind}":"{text}{tail}{space}"#);
            let start = msgtape_protocol::json::Object::default().with("type", &*block);
            let body = StreamWriter::new("m").start(start).raw(&format!("event: content_block_delta\ndata: {data}\n\n"));
            meaning(Trace::of(body.stop().finish("end_turn")))
        });
        prop_assert_eq!(fast, general);
    }
}

proptest! {
    #![proptest_config(config(12))]

    #[test]
    fn a_cut_at_any_byte_is_never_a_success(Stream { body, .. } in stream()) {
        let body = body.as_bytes();
        for cut in 0..body.len() {
            let mut open = 0;
            let mut count = OnEvent(|event: Event<'_>| {
                open += i32::from(event.name().ends_with("_start"));
                open -= i32::from(event.name().ends_with("_end") || event.name().starts_with("advisor_") && event.name() != "advisor_start");
            });
            let mut parser = Parser::new();
            parser.feed(&body[..cut], &mut count);
            prop_assert!(!parser.finish(Ending::Complete, &mut count).complete, "cut at {}", cut);
            prop_assert_eq!(open, 0, "cut at {}", cut);
        }
    }
}
