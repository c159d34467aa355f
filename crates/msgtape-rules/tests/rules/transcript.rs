//! Runs every rule on a transcript in the form of the rules' examples.

use msgtape_protocol::platform::Platform;
use msgtape_protocol::{Exchange, Request, Response};
use msgtape_rules::{Conversation, Finding, Rule};

/// A request or a response: its first line, less the marker, and the rest.
type Section<'a> = (&'a str, &'a str);

/// A request with header lines is judged as a live one.
pub fn check(transcript: &str) -> Vec<Finding> {
    let mut conversation = Conversation::default();
    let check = |exchange: Exchange| match (&exchange.request.headers, &exchange.response) {
        (Some(_), None) => conversation.judge(&exchange.request),
        _ => conversation.check_exchange(&exchange),
    };
    read(transcript).into_iter().flat_map(check).collect()
}

pub fn read(transcript: &str) -> Vec<Exchange> {
    let request = |(line, rest): Section<'_>| {
        let (method, path) = line.split_once(' ').unwrap();
        let (platform, path) = Platform::split_mount(path).unwrap_or((Platform::Anthropic, path));
        let (header_lines, body) = rest.split_at(rest.find('{').unwrap_or(0));
        let pairs = header_lines.lines().map(|line| line.split_once(": ").unwrap());
        let headers = (!header_lines.is_empty()).then(|| pairs.collect());
        Request {
            method: method.into(),
            path: path.into(),
            headers,
            platform,
            body: Some(expand(body).into()),
            ..Request::default()
        }
    };
    let response = |(status, body): Section<'_>| Response {
        is_stream: !body.starts_with('{'),
        ..Response::json(status.parse().unwrap(), expand(body))
    };
    let exchange = |(number, (asked, answered)): (_, (Option<_>, Option<_>))| Exchange {
        number,
        request: asked.map(request).unwrap_or_default(),
        response: answered.map(response),
    };
    (1..).zip(exchanges(transcript)).map(exchange).collect()
}

/// Each finding as `severity rule`.
pub fn verdicts(findings: &[Finding]) -> Vec<String> {
    findings.iter().map(|finding| format!("{} {}", finding.severity, finding.rule.id)).collect()
}

fn exchanges(transcript: &str) -> Vec<(Option<Section<'_>>, Option<Section<'_>>)> {
    let is_marker = |at: &usize| matches!(transcript.get(*at..at + 2), Some("> " | "< "));
    let line_starts = [0].into_iter().chain(transcript.match_indices('\n').map(|(at, _)| at + 1));
    let starts: Vec<_> = line_starts.filter(is_marker).chain([transcript.len()]).collect();
    let mut exchanges = Vec::new();
    for text in starts.windows(2).map(|pair| &transcript[pair[0]..pair[1]]) {
        let section = text[2..].split_once('\n');
        match exchanges.last_mut() {
            _ if text.starts_with('>') => exchanges.push((section, None)),
            Some((_, response @ None)) => *response = section,
            _ => exchanges.push((None, section)),
        }
    }
    exchanges
}

/// Writes out what an example only names.
fn expand(body: &str) -> Vec<u8> {
    let Some((before, (name, after))) =
        body.split_once('<').and_then(|(before, rest)| Some((before, rest.split_once('>')?)))
    else {
        return body.into();
    };
    let numbered = |count, item: &str| -> Vec<u8> {
        (0..count).flat_map(|at: u32| item.replace('#', &at.to_string()).into_bytes()).collect()
    };
    let expansion = match name {
        "0xFF" => vec![0xff],
        "128 MB" => vec![b'a'; 128_000_000],
        "100,000 messages" => br#"{"role":"user","content":"Hi"},"#.repeat(100_000),
        "10 MB" => vec![b'A'; 10 << 20],
        "600 images" => {
            br#"{"type":"image","source":{"type":"file","file_id":"file_1"}},"#.repeat(600)
        }
        "20 images" => {
            br#"{"type":"image","source":{"type":"file","file_id":"file_1"}},"#.repeat(20)
        }
        "24 properties" => numbered(24, r#""p#":{"type":"string"},"#),
        "20 strict tools" => numbered(
            20,
            r#"{"name":"t#","strict":true,"input_schema":{"type":"object","additionalProperties":false}},"#,
        ),
        _ => panic!("no expansion for <{name}>"),
    };
    [before.as_bytes(), &expansion, after.as_bytes()].concat()
}

/// A rule's failing example with more edits, each of the last occurrence. `'` stands for `"`.
pub fn failing(id: &str, edits: &[(&str, &str)]) -> String {
    edited(Rule::find(id).unwrap().example.failing(), edits)
}

/// The same for its passing example.
pub fn passing(id: &str, edits: &[(&str, &str)]) -> String {
    edited(Rule::find(id).unwrap().example.passing(), edits)
}

#[track_caller]
pub fn assert_finds(transcript: &str, expected: &[&str]) {
    assert_eq!(verdicts(&check(transcript)), expected, "{transcript}");
}

fn edited(text: String, edits: &[(&str, &str)]) -> String {
    edits.iter().fold(text, |text, (old, new)| {
        let (before, after) = text.rsplit_once(&old.replace('\'', "\"")).expect(old);
        [before, &new.replace('\'', "\""), after].concat()
    })
}
