//! The named ways in which a response or a request differs from what a plain writer produces.

use serde::Deserialize;

/// Declares each name together with the words that a report has for it.
macro_rules! named {
    ($(#[$doc:meta])* $name:ident { $($variant:ident $words:literal)* }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
        #[serde(rename_all = "kebab-case")]
        pub(crate) enum $name { $($variant),* }

        impl $name {
            pub fn words(&self) -> &'static str {
                match self { $(Self::$variant => $words),* }
            }
        }
    };
}

named! {
    /// An unusual spelling of a response, or a malformation of it.
    Quirk {
        Crlf "lines end in CRLF"
        LoneCr "lines end in CR"
        ByteOrderMark "a byte-order mark comes first"
        Comments "there are comment lines"
        NoSpace "no space follows a field's colon"
        MultiLineData "each event has two data lines"
        OtherFields "events have id, retry and unknown fields"
        DataFirst "each event's name follows its data"
        ExtraBlankLines "there are extra blank lines"
        Padding "the JSON is padded with spaces"
        EscapedSurrogates "a character is escaped as a surrogate pair"
        EndsInsideText "the body ends cleanly inside the text"
        EndsInsideMessageStop "the body ends cleanly inside message_stop"
        NoLastBlankLine "the last blank line is missing"
        InvalidJson "the data of one text delta is not JSON"
        TruncatedInput "the tool's input ends inside a string"
        MalformedInput "the tool's input is not JSON"

        Pings "there are pings"
        UnknownEvent "there are events of an unknown type"
        UnknownDelta "there is a delta of an unknown type"
        UnknownFields "every event has an unknown field"
        UnknownMessageStartField "message_start has an unknown field"
        UnknownBlockStartField "content_block_start has an unknown field"
        UnknownTextDeltaField "each text delta has an unknown field"
        UnknownMessageDeltaField "message_delta has an unknown field"
        TypeLast "type is the last key of each block event"
        EmptyTextDelta "the first text delta is empty"
        EmptyThinkingDelta "an empty thinking delta comes before the signature"
        EarlierSignature "another signature comes before the real one"
        InputInStart "the tool's input is whole in its start event"
        CompactionDelta "the summary comes in a compaction_delta"
        OverlappingBlocks "the second block starts before the first one's last delta"
        NoSecondBlockStart "the second block has no start event"
        TwoMessageDeltas "there are two message_delta events"
        WholeInStart "message_start holds the whole message"
        NoInputTokens "message_delta has no input_tokens"
        NullInputTokens "input_tokens is null in message_delta"
        ErrorThenStop "an error event comes before the stream ends properly"
        StartsAgain "the stream starts again after two deltas"

        NoChoicesFirst "the first chunk has no choices"
        NullFields "unused fields of each delta are null"
        EmptyFields "unused fields of each delta are empty"
        FinishWithContent "the finish reason comes in the chunk of the last delta"
        UsageWithFinish "the usage comes unasked, in the chunk of the finish reason"
        NoDone "there is no [DONE]"
        WholeCalls "each call comes whole in one chunk"
        CallsInOneChunk "all calls come whole in one chunk"
        InterleavedCalls "the calls' arguments come in turns, each with its index"
        RepeatedIds "every fragment of a call repeats its id"
        NoArguments "the call's arguments are an empty string"
        ReasoningField "the reasoning is in `reasoning`"
        ErrorChunk "a chunk with an error ends the stream after two deltas"
    }
}

named! {
    /// A change to a request after it has been written.
    Tamper {
        Truncated "its JSON is cut short"
        UnknownRole "its role is `visitor`"
        NoStreamField "it has no stream field"
        AlteredSignature "its signature is altered"
        AlteredResultId "its result names another call"
    }
}

const TEXT_DELTA: &str = r#""text_delta""#;
const SIGNATURE: &str = r#""signature_delta""#;
const BLOCK_STOP: &str = "event: content_block_stop";
const MESSAGE_DELTA: &str = "event: message_delta";
const LAST_INPUT_TOKENS: &str =
    r#"},"usage":{"input_tokens":25,"cache_creation_input_tokens":0,"cache_read_input_tokens":0,"#;

impl Quirk {
    /// Whether it also applies to a body that is no stream.
    pub fn fits_any_body(&self) -> bool {
        matches!(self, Self::EscapedSurrogates | Self::EndsInsideText)
    }

    pub fn is_cut(&self) -> bool {
        matches!(self, Self::EndsInsideText | Self::EndsInsideMessageStop)
    }

    pub fn applied_to_input(input: String, quirk: &Self) -> String {
        match quirk {
            Self::TruncatedInput => input.replace(r#" tides only"}"#, ""),
            Self::MalformedInput => input.replace(":2,", ":two,"),
            _ => input,
        }
    }

    /// The quirks of chat completions alone are the business of their writer.
    pub fn applied(body: String, quirk: &Self) -> String {
        let mut events: Vec<&str> = body.split_inclusive("\n\n").collect();
        let place = |mark: &str| events.iter().position(|event| event.contains(mark));
        let each = |mark: &str, edit: &dyn Fn(&str) -> String| -> String {
            let edited = |event: &&str| match event.contains(mark) {
                true => edit(event),
                false => (*event).into(),
            };
            events.iter().map(edited).collect()
        };
        let before = |mark, extra: &str| each(mark, &|event| format!("{extra}{event}"));
        let without = |mark| each(mark, &|_| String::new());
        let with_field = |event_type: &str| {
            let start = format!(r#"{{"type":"{event_type}"#);
            body.replace(&start, &format!(r#"{{"future_field":"kept-field",{}"#, &start[1..]))
        };
        match quirk {
            Self::Crlf => body.replace('\n', "\r\n"),
            Self::LoneCr => body.replace('\n', "\r") + ": end\r\r",
            Self::ByteOrderMark => format!("\u{feff}{body}"),
            Self::Comments => each("", &|event| {
                format!(": keep-alive\n\n{}", event.replace("\ndata: ", "\n: data: {}\ndata: "))
            }),
            Self::NoSpace => body.replace("event: ", "event:").replace("data: ", "data:"),
            Self::MultiLineData => each("", &|event| event.replacen("\",", "\",\ndata: ", 1)),
            Self::OtherFields => each("", &|event| {
                format!("id: 7\n{}", event.replacen('\n', "\nretry: 3000\ntrace: abc\n", 1))
            }),
            Self::DataFirst => each("", &|event| {
                let (name, data) = event.trim_end().split_once('\n').expect("it has two lines");
                format!("{data}\n{name}\n\n")
            }),
            Self::ExtraBlankLines => body.replace("\n\n", "\n\n\n\n\n"),
            Self::Padding => body.replace("}\n", "      }\n"),
            Self::EscapedSurrogates => body.replace('🌊', r"\ud83c\udf0a"),
            Self::EndsInsideText => body[..body.find("Brest").expect("the usual text") + 2].into(),
            Self::EndsInsideMessageStop => body.trim_end_matches("_stop\"}\n\n").into(),
            Self::NoLastBlankLine => body[..body.len() - 1].into(),
            Self::InvalidJson => each(" Brest", &|event| {
                format!("{}\n\n", event.trim_end().trim_end_matches(['}', ']']))
            }),

            Self::Pings => {
                let ping = "event: ping\ndata: {\"type\": \"ping\"}\n\n";
                events.join(ping)
            }
            Self::UnknownEvent => {
                let unknown = event(r#""future_event","text":"no","mark":"kept-event""#);
                before("event: content_block_st", &unknown)
                    .replace(MESSAGE_DELTA, &(unknown + MESSAGE_DELTA))
            }
            Self::UnknownDelta => {
                before(BLOCK_STOP, &delta(r#""future_delta","hint":"kept-delta""#))
            }
            Self::UnknownFields => with_field(""),
            Self::UnknownMessageStartField => with_field("message_start"),
            Self::UnknownBlockStartField => with_field("content_block_start"),
            Self::UnknownTextDeltaField => with_field("text_delta"),
            Self::UnknownMessageDeltaField => with_field("message_delta"),
            Self::TypeLast => each("event: content_block", &|event| {
                let (name, data) = event.split_once("{").expect("it has data");
                let (first, rest) = data.split_once(',').expect("it has an index");
                format!("{name}{{{}, {first}}}\n\n", &rest[..rest.len() - "}\n\n".len()])
            }),
            Self::EmptyTextDelta => {
                let (empty, first) = (delta(r#""text_delta","text":"""#), place(TEXT_DELTA));
                events.insert(first.expect("it has text"), &empty);
                events.concat()
            }
            Self::EmptyThinkingDelta => {
                before(SIGNATURE, &delta(r#""thinking_delta","thinking":"""#))
            }
            Self::EarlierSignature => {
                before(SIGNATURE, &delta(r#""signature_delta","signature":"RWFybGllcg==""#))
            }
            Self::InputInStart => {
                without("input_json_delta").replace(r#""input":{}"#, r#""input":{"port":"Cork"}"#)
            }
            Self::CompactionDelta => each(r#""compaction","#, &|event| {
                let (start, summary) = event.split_once(r#""compaction","#).expect("it is marked");
                let summary = format!(r#""compaction_delta",{}"#, summary.replace("}}\n\n", ""));
                format!("{start}\"compaction\",\"content\":null}}}}\n\n{}", delta(&summary))
            }),
            Self::OverlappingBlocks => {
                let stop = place(BLOCK_STOP).expect("it has blocks");
                events[stop - 1..=stop + 1].rotate_right(1);
                events.concat()
            }
            Self::NoSecondBlockStart => without(r#""content_block_start","index":1"#),
            Self::TwoMessageDeltas => {
                let earlier = r#""message_delta","delta":{"stop_reason":null,"stop_sequence":null},"usage":{"input_tokens":25,"output_tokens":30}"#;
                before(MESSAGE_DELTA, &event(earlier))
            }
            Self::WholeInStart => {
                events[0].replace(r#""stop_reason":null"#, r#""stop_reason":"tool_use""#)
                    + events[events.len() - 1]
            }
            Self::NoInputTokens => body.replace(LAST_INPUT_TOKENS, r#"},"usage":{"#),
            Self::NullInputTokens => {
                body.replace(LAST_INPUT_TOKENS, r#"},"usage":{"input_tokens":null,"#)
            }
            Self::ErrorThenStop => {
                let error =
                    r#""error","error":{"type":"api_error","message":"Internal server error"}"#;
                before(BLOCK_STOP, &event(error))
            }
            Self::StartsAgain => events[..4].concat() + &body,
            _ => body.clone(),
        }
    }
}

impl Tamper {
    pub fn applied(self, body: String) -> String {
        match self {
            Self::Truncated => body.strip_suffix("]}").expect("the messages come last").into(),
            Self::UnknownRole => body.replace(r#""user""#, r#""visitor""#),
            Self::NoStreamField => body.replace(r#""stream":false,"#, ""),
            Self::AlteredSignature => {
                body.replace(r#""signature":""#, r#""signature":"QUxURVJFRCAg"#)
            }
            Self::AlteredResultId => {
                let (key, mut altered) = (r#""tool_use_id":""#, body.clone());
                for (at, _) in body.rmatch_indices(key) {
                    let id = at + key.len();
                    altered.insert(id + body[id..].find('"').expect("a string ends"), 'x');
                }
                altered
            }
        }
    }
}

/// An event, from the text of its data after `"type":`.
fn event(data: &str) -> String {
    let name = data.split('"').nth(1).expect("the type comes first");
    format!("event: {name}\ndata: {{\"type\":{data}}}\n\n")
}

/// A delta of the first block, from its text after `"type":`.
fn delta(delta: &str) -> String {
    event(&format!(r#""content_block_delta","index":0,"delta":{{"type":{delta}}}"#))
}
