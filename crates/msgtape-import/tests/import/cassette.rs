//! Cassettes in the forms that projects have, all written for these tests.

use std::io::Write;
use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::Compression;
use flate2::write::{DeflateEncoder, GzEncoder, ZlibEncoder};
use msgtape_import::{cassette, load};
use msgtape_protocol::json::quote;
use msgtape_tape::redact::Redactor;
use msgtape_tape::{Error, Exchange, Tape};
use proptest::prelude::*;

use crate::support::*;

const URL: &str = "https://api.anthropic.com/v1/messages";

fn read(text: &str) -> Result<Tape, Error> {
    cassette::read(Path::new("c"), text.as_bytes())
}

#[track_caller]
fn only_exchange(text: &str) -> Exchange {
    let [exchange] = read(text).unwrap().exchanges.try_into().unwrap();
    exchange
}

/// A VCR cassette with these fields in its request and its response.
fn vcr(request: &str, response: &str) -> String {
    format!(
        "interactions:\n- request: {{method: post, uri: '{URL}', {request}}}\n  response: {{{response}}}\n"
    )
}

fn har(content: &str, encoding: &str) -> String {
    let request =
        format!(r#"{{"method":"POST","url":"{URL}","postData":{{"text":{}}}}}"#, quote(REQUEST));
    let response = format!(
        r#"{{"status":200,"headers":[{{"name":"Content-Encoding","value":"{encoding}"}}],"content":{content}}}"#
    );
    format!(r#"{{"log":{{"entries":[{{"request":{request},"response":{response}}}]}}}}"#)
}

macro_rules! compress {
    ($encoder:ident, $bytes:expr) => {{
        let mut encoder = $encoder::new(Vec::new(), Compression::default());
        encoder.write_all($bytes.as_ref()).unwrap();
        encoder.finish().unwrap()
    }};
}

#[test]
fn every_layout_gives_the_same_exchange() {
    let body = stream("Hé");
    let (request, text, encoded) = (quote(REQUEST), quote(&body), STANDARD.encode(&body));
    let gzip = compress!(GzEncoder, body);
    let binary = |encoding, bytes| {
        format!(
            "status: {{code: 200}}, headers: {{Content-Encoding: [{encoding}]}}, body: {{string: !!binary {}}}",
            STANDARD.encode(bytes)
        )
    };
    let hex = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>();
    let chunks = |encode: &dyn Fn(&[u8]) -> String| {
        quote(&format!(r#"["{}","{}"]"#, encode(&gzip[..7]), encode(&gzip[7..])))
    };
    let plain = format!("body: {request}");
    let cassettes = [
        vcr(
            &plain,
            &format!(
                "status: {{code: 200}}, headers: {{content-encoding: [gzip]}}, body: {{string: {text}}}"
            ),
        ),
        vcr(&plain, &binary("gzip", gzip.clone())),
        vcr(&plain, &binary("deflate", compress!(ZlibEncoder, body))),
        vcr(&plain, &binary("deflate", compress!(DeflateEncoder, body))),
        vcr(
            &format!("body: !!binary {}", STANDARD.encode(REQUEST)),
            &format!("status_code: 200, content: {text}"),
        ),
        vcr(
            &format!(
                "body: {REQUEST}, headers: {{? !!python/object/new:multidict.istr [Accept] : [a]}}"
            ),
            &format!("code: 200, status: 200 OK, body: {text}"),
        ),
        vcr(
            &format!("body: {{encoding: UTF-8, string: {request}}}"),
            &format!("status: {{code: '200'}}, body: {{string: !binary {encoded}}}"),
        ),
        format!(
            r#"{{"http_interactions":[{{"request":{{"method":"post","uri":"{URL}","body":{{"string":{request}}}}},"response":{{"status":{{"code":200}},"body":{{"string":"","base64_string":"{encoded}"}}}}}}]}}"#
        ),
        har(&format!(r#"{{"text":{text}}}"#), "br"),
        har(&format!(r#"{{"text":"{encoded}","encoding":"base64"}}"#), "zstd"),
        har(
            &format!(
                r#"{{"text":{},"encoding":"base64"}}"#,
                chunks(&|bytes| STANDARD.encode(bytes))
            ),
            "gzip",
        ),
        har(&format!(r#"{{"text":{},"_isBinary":true}}"#, chunks(&hex)), "gzip"),
    ];
    for cassette in cassettes {
        let exchange = only_exchange(&cassette);
        let response = exchange.response.as_ref().unwrap();
        assert_eq!(
            (request_text(&exchange), response_text(&exchange)),
            (REQUEST, &*body),
            "{cassette}"
        );
        assert_eq!(
            (&*exchange.request.method, response.status, response.headers.get("content-encoding")),
            ("POST", 200, None)
        );
        assert_eq!(response.body.path, Path::new("c#001.response.sse"));
    }
}

#[test]
fn brotli_is_read() {
    // One stored block, then an empty last one.
    let brotli = STANDARD.encode(b"\x8b\x00\x80{}\x03");
    assert_eq!(
        response_text(&only_exchange(&har(
            &format!(r#"{{"text":"{brotli}","encoding":"base64"}}"#),
            "br"
        ))),
        "{}"
    );
}

#[test]
fn a_parsed_body_keeps_its_order_tokens_and_types() {
    let yaml = r#"parsed_body: {z: &t [1.50, 12345678901234567890, 1.0e-05], a: *t, s: ['1', 1e5, 089, no, !!str 2], 7: ~, e: "\uD83D\uDE00", r: '\ud83d'}"#;
    let numbers = "[1.50,12345678901234567890,1.0e-05]";
    let expected = format!(
        r#"{{"z":{numbers},"a":{numbers},"s":["1","1e5","089","no","2"],"7":null,"e":"\uD83D\uDE00","r":"\\ud83d"}}"#
    );
    assert_eq!(request_text(&only_exchange(&vcr(yaml, "code: 500"))), expected);
}

#[test]
fn an_escaped_surrogate_pair_in_a_body_is_its_character() {
    let exchange = only_exchange(&vcr(r#"body: "\"\uD83D\uDE00 \\ud83d\\ude00\"""#, "code: 500"));
    assert_eq!(request_text(&exchange), r#""😀 \ud83d\ude00""#);
}

#[test]
fn other_apis_are_counted_and_a_gateway_is_not_one() {
    let call = |method, url, body| {
        format!("- request: {{method: {method}, uri: '{url}', body: '{body}'}}\n")
    };
    let calls = [
        call("POST", "https://api.openai.com/v1/chat/completions", REQUEST),
        call("GET", "https://api.openai.com/v1/models", ""),
        call("POST", "https://sms.test/v1/messages", "{}"),
        call("OPTIONS", URL, ""),
        call("POST", "https://api.anthropic.com/v1/oauth/token", "{}"),
        call("POST", "http://ann:pw@localhost:4000/llm/v1/messages?beta=true", REQUEST),
    ];
    let tape = read(&format!("interactions:\n{}", calls.concat())).unwrap();
    assert_eq!(
        (tape.skipped, tape.exchanges[0].number, &*tape.exchanges[0].request.path),
        (5, 1, "/v1/messages?beta=true")
    );
}

#[test]
fn a_browser_that_kept_no_body_gives_no_response() {
    assert_eq!(only_exchange(&har(r#"{"size":0}"#, "")).response, None);
}

#[test]
fn each_message_of_an_event_file_is_an_exchange() {
    let both = stream("one") + &stream("two");
    let events: Vec<_> = both.lines().filter_map(|line| line.strip_prefix("data: ")).collect();
    for text in [events.join("\r\n\r\n"), format!("[{}]", events.join(",\n"))] {
        let tape = read(&text).unwrap();
        assert_eq!(
            tape.exchanges.iter().map(response_text).collect::<Vec<_>>(),
            [stream("one"), stream("two")]
        );
    }
}

#[test]
fn the_loader_reads_a_cassette_however_it_was_saved() {
    let (scratch, text) = (Scratch::new(), vcr(&format!("body: '{REQUEST}'"), "code: 500"));
    scratch.write("a.yaml.gz", compress!(GzEncoder, text));
    scratch.write("b.YML", utf16(&text.replace('\n', "\r\n")));
    scratch.write("c", format!("\u{feff}---\n{text}"));
    scratch.write("d.yaml", "interactions:\n- request: {method: GET, uri: 'https://a.test/'}\n");
    let items = load::scan(scratch.root()).unwrap().items;
    let tapes = items
        .iter()
        .filter_map(|item| item.load().unwrap())
        .map(|input| input.into_tape().unwrap());
    assert_eq!(
        tapes.map(|tape| request_text(&tape.exchanges[0]).to_owned()).collect::<Vec<_>>(),
        [REQUEST; 3]
    );
}

#[test]
fn bad_cassettes_are_refused_with_the_place_and_the_cause() {
    let aliases: String = (1..12)
        .map(|n| format!("a{n}: &a{n} [{}]\n", vec![format!("*a{}", n - 1); 9].join(",")))
        .collect();
    let cases = [
        (format!("a0: &a0 lol\n{aliases}"), "YAML aliases expand past the limit"),
        ("a: &a [*a]".into(), "line 1: an alias refers to a value that holds it"),
        (format!("a:\n{}x", "- ".repeat(200)), "line 2: nested deeper than the limit of 128"),
        (format!("a: {}", "[".repeat(999)), "line 1: nested deeper than the limit of 128"),
        ("interactions:\n- 'open".into(), "line 2: invalid YAML"),
        ("interactions:\n- response: {}".into(), "interaction 1: it has no request"),
        (vcr("body: !!binary '%'", "code: 200"), "interaction 1: a body is not valid base64"),
        (vcr("body: !!binary H4sIAAAA", "code: 200"), "broken gzip data"),
        ("{\"type\":\"ping\"}\n{\"type\":".into(), "line 2: invalid JSON"),
        ("name: x".into(), "not a cassette"),
    ];
    for (text, expected) in cases {
        assert_says(read(&text).unwrap_err(), expected);
    }
}

#[test]
fn a_gzip_bomb_is_refused() {
    let member = compress!(GzEncoder, vec![0; 1 << 20]);
    let bomb = STANDARD.encode(member.repeat(513));
    assert_says(
        read(&vcr(&format!("body: !!binary {bomb}"), "code: 200")).unwrap_err(),
        "larger than the limit of 512 MiB",
    );
}

proptest! {
    #![proptest_config(testkit::generate::config(256))]

    #[test]
    fn a_damaged_cassette_is_refused_or_can_be_redacted_and_compared(
        is_har: bool,
        damage in prop::collection::vec((any::<prop::sample::Index>(), r#"[]\[{}"'\\:,?&*!é\n -]|\\ud83d|&a |\*a |\? |://a:b@|\\n"#), 1..4),
    ) {
        let body = quote(&writer().thinking(&["sk-ant-api03-", "0000000000é"], "c2ln").tool_use("t", "n", &["{\"a\":\"b\"}"]).cut());
        let mut text = match is_har {
            true => har(&format!(r#"{{"text":{body}}}"#), ""),
            false => vcr(&format!("parsed_body: &a {REQUEST}"), &format!("code: 200, body: {body}")),
        };
        for (at, piece) in damage {
            let (at, _) = text.char_indices().nth(at.index(text.chars().count())).unwrap();
            text.insert_str(at, &piece);
        }
        if let Ok(mut tape) = read(&text) {
            let redactor = Redactor::default();
            for exchange in &mut tape.exchanges {
                redactor.exchange(exchange);
                prop_assert!(redactor.exchange(exchange).is_empty());
            }
            prop_assert_eq!(msgtape_tape::diff::tapes(&tape, &tape), []);
        }
    }
}

#[test]
fn a_body_that_python_pickled_is_its_content() {
    let (encoded, text) = (STANDARD.encode(REQUEST), quote(REQUEST));
    for body in [
        format!(
            "!!python/object/new:_io.BytesIO {{state: !!python/tuple [!!binary {encoded}, 0, null]}}"
        ),
        format!(
            "!!python/object/new:_io.StringIO {{state: !!python/tuple [{text}, \"\\n\", 0, null]}}"
        ),
        format!("!!python/object/apply:builtins.iter {{args: [[!!binary {encoded}]], state: 0}}"),
        format!("!!python/object/apply:builtins.bytearray [{text}, latin-1]"),
    ] {
        let exchange = only_exchange(&vcr(&format!("body: {body}"), "code: 500"));
        assert_eq!(request_text(&exchange), REQUEST, "{body}");
    }
}

#[test]
fn a_browser_s_events_are_the_stream() {
    let body = stream("Hi");
    let event = |event: &str| {
        let (name, data) = event["event: ".len()..].split_once("\ndata: ").unwrap();
        format!(r#"{{"eventName":"{name}","data":{}}}"#, quote(data))
    };
    let events = Vec::from_iter(body.split_terminator("\n\n").map(event)).join(",");
    let cassette = har(r#"{"size":0}"#, "br")
        .replace(r#""response":"#, &format!(r#""_eventSourceMessages":[{events}],"response":"#));
    assert_eq!(response_text(&only_exchange(&cassette)), body);
}

#[test]
fn a_folder_gives_compressed_cassettes_and_passes_over_archives_and_apple_files() {
    let (scratch, text) = (Scratch::new(), vcr(&format!("body: '{REQUEST}'"), "code: 500"));
    scratch.write("a.zz", compress!(ZlibEncoder, text));
    scratch.write("b.gz", compress!(ZlibEncoder, text));
    scratch.write("c.tar.gz", &compress!(GzEncoder, "Dear diary".repeat(9))[..20]);
    for name in ["._a.sse", "._b.yaml", "t/._001.response.sse", "t/._tape.json"] {
        scratch.write(name, b"\0\x05\x16\x07\0\x02\0\0Mac OS X");
    }
    let items = load::scan(scratch.root()).unwrap().items;
    let found = Vec::from_iter(items.iter().map(|item| item.load().unwrap().is_some()));
    assert_eq!(found, [true, true, false]);
    read(&text).unwrap().save(scratch.path("t"), msgtape_tape::Overwrite::Never).unwrap();
}

fn framed(stream: &str) -> Vec<u8> {
    let mut frames = Vec::new();
    msgtape_protocol::platform::FrameEncoder::default().feed(stream.as_bytes(), &mut frames);
    frames
}

#[test]
fn every_platform_s_calls_come_out_in_the_api_s_own_form() {
    let body = r#"{"anthropic_version":"v","max_tokens":1,"messages":[]}"#;
    let (events, frames) =
        (quote(&stream("Hi")), format!("!!binary {}", STANDARD.encode(framed(&stream("Hi")))));
    let call = |method, url: &str, body, answer: &str| {
        format!(
            "- request: {{method: {method}, uri: 'https://{url}', body: '{body}'}}\n  response: {{code: 200, body: {answer}}}\n"
        )
    };
    let bedrock = "bedrock-runtime.us-east-1.amazonaws.com/model";
    let archive = compress!(GzEncoder, "a file");
    let calls = [
        call(
            "POST",
            &format!("{bedrock}/anthropic.claude-x-v1%3A0/invoke-with-response-stream"),
            body,
            &frames,
        ),
        call(
            "POST",
            "aiplatform.googleapis.com/v1/projects/p/locations/global/publishers/anthropic/models/claude-x:streamRawPredict",
            body,
            &events,
        ),
        call("POST", "shop.services.ai.azure.com/anthropic/v1/messages", REQUEST, &events),
        call("POST", "gateway.test/messages", REQUEST, &events),
        call("POST", &format!("{bedrock}/anthropic.claude-x/converse"), "{}", "'{}'"),
        call("POST", &format!("{bedrock}/meta.llama/invoke"), "{}", "'{}'"),
        call("GET", "api.openai.com/v1/files", "", "'{}'"),
        call("GET", "api.anthropic.com/v1/messages/batches/b/results", "", "'{}'"),
        call(
            "GET",
            "api.anthropic.com/v1/files/f/content",
            "",
            &format!("!!binary {}", STANDARD.encode(&archive)),
        ),
    ];
    let tape = read(&format!("interactions:\n{}", calls.concat())).unwrap();
    assert_eq!((tape.exchanges.len(), tape.skipped, tape.skipped_converse), (6, 3, 1));
    let scratch = Scratch::new();
    tape.save(scratch.path("t"), msgtape_tape::Overwrite::Never).unwrap();
    let saved = Tape::open(scratch.path("t")).unwrap().exchanges;
    for (exchange, platform) in saved.iter().zip(["Bedrock", "Vertex", "Foundry", "Anthropic"]) {
        let Exchange { request, response, .. } = exchange;
        assert_eq!(
            (&*format!("{:?}", request.platform), &*request.path),
            (platform, "/v1/messages")
        );
        assert_eq!(response.as_ref().unwrap().reply().message.text(), "Hi");
    }
    assert_eq!(saved[4].request.path, "/v1/messages/batches/b/results");
    assert_eq!(saved[5].response.as_ref().unwrap().body.bytes, archive);
}

#[test]
fn a_file_of_bedrock_s_frames_is_a_stream() {
    let (scratch, mut frames) = (Scratch::new(), framed(&stream("Hi")));
    scratch.write("reply.bin", &frames);
    let found = load::scan(scratch.root()).unwrap().items[0].load().unwrap().unwrap();
    let response = found.into_tape().unwrap().exchanges.remove(0).response.unwrap();
    assert_eq!(response.reply().message.text(), "Hi");
    frames[200] ^= 1;
    assert_says(load::one(&scratch.write("reply.bin", frames)).unwrap_err(), "checksum");
}
