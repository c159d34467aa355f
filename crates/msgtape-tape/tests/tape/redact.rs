//! Secrets never reach the disk, prose is left alone, and the tape still replays.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use msgtape_protocol::json::{Document, quote};
use msgtape_tape::redact::{Keys, Redactor, Secret};
use msgtape_tape::{Exchange, Manifest, Overwrite, RedactRules, Response, Tape};
use proptest::prelude::*;

use crate::support::*;

const KEY: &str = "gateway-key-4f9a";
const ORG: &str = "1b9d6bcd-bbfd-4b2d-9b5d-ab8dfbbd4bed";
const ZEROS: &str = "00000000-0000-0000-0000-000000000000";

/// Built at run time, so that no secret scanner takes this file for a leak.
fn shaped(prefix: &str, length: usize) -> String {
    prefix.chars().chain("A1B2".chars().cycle().take(length)).collect()
}

fn blob(offset: usize, id: &str) -> String {
    STANDARD.encode([&vec![0xfe; offset], id.as_bytes(), &[0xff]].concat())
}

fn saying(text: &str) -> String {
    REQUEST.replace("\"Hi\"", &quote(text))
}

fn with_key(key: &str, mut exchange: Exchange) -> Exchange {
    exchange.request.headers =
        Some([("authorization", format!("Bearer {key}"))].into_iter().collect());
    exchange
}

fn incoming(redactor: &Redactor, key: &str, body: &str) -> Option<String> {
    redactor.request(&Document::parse(body).unwrap(), &Keys::of([("x-api-key", key)]))
}

fn with_patterns(patterns: &[&str]) -> RedactRules {
    RedactRules {
        patterns: patterns.iter().map(|&pattern| pattern.into()).collect(),
        ..RedactRules::default()
    }
}

#[test]
fn keys_and_url_credentials_are_overwritten_in_text() {
    let jwt = format!("{}.{}.sig", shaped("eyJ", 12), shaped("eyJ", 12));
    let keys = [
        shaped("sk-ant-api03-", 90),
        shaped("sk-proj-", 40),
        shaped("ghp_", 36),
        shaped("AKIA", 16),
        shaped("AIza", 35),
        jwt,
        KEY.into(),
    ];
    let cases = keys.iter().map(|key| (format!("a:\n{key}."), "a:\nREDACTED.")).chain([
        (shaped("Bearer ", 24), "Bearer REDACTED"),
        ("at postgres://ann:p@ss@db/x".into(), "at postgres://REDACTED@db/x"),
        (
            "(https://a.test/?q=1&access_token=abcd1234efgh).".into(),
            "(https://a.test/?q=1&access_token=REDACTED).",
        ),
        (
            shaped("-----BEGIN PRIVATE KEY-----\n", 64) + "\n-----END",
            "-----BEGIN PRIVATE KEY-----\nREDACTED\n-----END",
        ),
    ]);
    for (text, expected) in cases {
        assert_eq!(
            incoming(&Redactor::default(), KEY, &saying(&text)),
            Some(saying(expected)),
            "{text}"
        );
    }
}

#[test]
fn escapes_do_not_hide_a_secret() {
    let body = saying(&format!("{KEY} https://ann:pw@a.test"))
        .replace("gateway", "\\u0067ateway")
        .replace('/', "\\/");
    let expected = saying("REDACTED https://REDACTED@a.test").replace('/', "\\/");
    assert_eq!(incoming(&Redactor::default(), KEY, &body), Some(expected));
}

#[test]
fn prose_and_code_are_left_alone() {
    let texts = [
        "a task-oriented-dialogue-system-2000 and sk-learn-is-a-library-for-python",
        "export ANTHROPIC_API_KEY=sk-ant-... # or YOUR_API_KEY",
        "Bearer authentication/authorization is a test",
        "ssh://git@host/repo, https://host:8080/@ann and postgres://${USER}:${PASSWORD}@db",
        "https://a.test/?key=value&api_key={key}&token=YOUR_TOKEN_HERE&page_size=abcd1234efgh",
        "row 1b9d6bcd-bbfd-4b2d-9b5d-ab8dfbbd4bed, commit 4fda38988f2939fa6ea9cdefcf120693e10ef491",
    ];
    for text in texts {
        for key in ["test", "YOUR_API_KEY"] {
            assert_eq!(incoming(&Redactor::default(), key, &saying(text)), None, "{text}");
        }
    }
}

#[test]
fn fields_are_secret_by_their_position() {
    let body = |user: &str, token: &str, id| {
        let (zeroed, kept) = (blob(1, id), blob(1, ORG));
        format!(
            r#"{{"metadata":{{"user_id":"{user}"}},"mcp_servers":[{{"authorization_token":"{token}"}}],"system":"{token}","messages":[{{"content":[
            {{"type":"redacted_thinking","data":"{zeroed}"}},{{"content":{{"encrypted_content":"{zeroed}"}}}},
            {{"type":"image","source":{{"data":"{kept}"}}}},{{"type":"document","source":{{"data":"{KEY}"}}}},
            {{"type":"tool_use","input":{{"metadata":{{"user_id":"7"}},"signature":"{kept}"}}}}]}}]}}"#
        )
    };
    let redacted = incoming(&Redactor::default(), KEY, &body("ann", "mcp-token-77", ORG));
    assert_eq!(redacted, Some(body("REDACTED", "REDACTED", ZEROS)));
}

#[test]
fn a_uuid_in_a_signature_becomes_zeros_at_any_alignment() {
    for offset in 0..6 {
        let body = |id| writer().thinking(&["Hm"], &blob(offset, id)).finish("end_turn");
        let mut exchange = exchange(1, REQUEST, &body(ORG));
        assert_eq!(Redactor::default().exchange(&mut exchange).count(Secret::OpaqueId), 1);
        assert_eq!(response_text(&exchange), body(ZEROS));
    }
}

#[test]
fn a_stream_cut_inside_a_signature_gives_nothing_away() {
    let cut = |id| {
        let body = writer().thinking(&[], &blob(0, &format!("{id} and more after it"))).cut();
        body[..body.rfind("=\"").unwrap_or_else(|| body.rfind("\"}}").unwrap()) - 6].to_owned()
    };
    let mut exchange = exchange(1, REQUEST, &cut(ORG));
    Redactor::default().exchange(&mut exchange);
    assert_eq!(response_text(&exchange), cut(ZEROS));
}

#[test]
fn planted_secrets_are_nowhere_on_the_disk() {
    let (scratch, key) = (Scratch::new(), shaped("sk-ant-api03-", 40));
    let body = writer().text(&[&key[..9], &key[9..20], &key[20..], " of ", &ORG[..5], &ORG[5..]]);
    let body = body
        .tool_use("toolu_1", "login", &["{\"key\":\"gateway-", "key-4f9a\"}"])
        .finish("tool_use");
    let mut first = with_key(KEY, exchange(1, &saying("hunter2-swordfish"), &body));
    first.request.path = "/v1/messages?beta=true&key=abc".into();
    let headers =
        [("anthropic-organization-id", ORG), ("set-cookie", "a=biscuit"), ("request-id", KEY)];
    first.response.as_mut().unwrap().headers = headers.into_iter().collect();
    let other_org = ORG.replace('b', "c");
    let limit = format!(
        r#"{{"type":"error","error":{{"type":"rate_limit_error","message":"Over (org: {other_org})"}}}}"#
    );
    let second = Exchange {
        response: Some(Response::json(429, limit)),
        ..exchange(2, &format!("{{\"cut\":\"{KEY} {ORG}"), "")
    };

    let manifest =
        Manifest { redact: with_patterns(&[r"hunter2\-swordfish"]), ..Manifest::default() };
    let (redactor, mut tape) = (
        Redactor::new(&manifest.redact, |_| None).unwrap(),
        Tape { manifest, ..tape([first, second]) },
    );
    let report = redactor.exchange(&mut tape.exchanges[0]).to_string();
    assert_eq!(
        report,
        "2 mentions of the key in use, 1 key-shaped string, 1 URL credential, 1 account id, 1 string matching --redact"
    );
    redactor.exchange(&mut tape.exchanges[1]);
    tape.save(scratch.path("t"), Overwrite::Never).unwrap();

    let disk: String =
        scratch.list("t").iter().map(|name| scratch.read(&format!("t/{name}"))).collect();
    for secret in [
        "sk-ant",
        "A1B2",
        "gateway-",
        "4f9a",
        &ORG[9..],
        &other_org,
        "biscuit",
        "key=abc",
        "hunter2",
    ] {
        assert!(!disk.contains(secret), "{secret} is in {disk}");
    }
    let stored = Tape::open(scratch.path("t")).unwrap();
    assert_eq!(
        stored.exchanges[0].response.as_ref().unwrap().reply().message.text(),
        format!("REDACTED of {ZEROS}")
    );
    let at_replay = Redactor::new(&stored.manifest.redact, |_| None).unwrap();
    assert_eq!(
        incoming(&at_replay, "", &saying("é hunter2-swordfish")),
        Some(saying("é REDACTED"))
    );
}

#[test]
fn a_secret_with_another_value_at_replay_still_matches() {
    let rules = RedactRules { env: vec!["SHOP".into(), "UNSET".into()], ..RedactRules::default() };
    let with_env =
        |value: &str| Redactor::new(&rules, |name| (name == "SHOP").then(|| value.into())).unwrap();
    let mut recorded = with_key(KEY, exchange(1, &saying(&format!("{KEY} and pä\"ss")), ""));
    with_env("pä\"ss").exchange(&mut recorded);
    let replayed =
        incoming(&with_env("stand-in"), "sk-dummy-key", &saying("sk-dummy-key and stand-in"));
    assert_eq!(replayed.as_deref(), Some(request_text(&recorded)));
    assert_eq!(with_env("x").unusable_env(), ["SHOP", "UNSET"]);
}

#[test]
fn a_placeholder_that_completes_another_match_is_settled_at_once() {
    let redacted = incoming(&Redactor::default(), KEY, &saying("x://h?token=://a:b@"));
    assert_eq!(redacted, Some(saying("x://h?token=REDACTED")));
}

#[test]
fn a_bad_pattern_is_named() {
    assert_says(Redactor::new(&with_patterns(&["("]), |_| None).unwrap_err(), "unclosed group");
}

proptest! {
    #![proptest_config(testkit::generate::config(96))]

    /// The live client echoes the original text; at replay it echoes what the tape holds.
    #[test]
    fn redaction_is_idempotent_and_alike_for_requests_and_responses(
        pieces in prop::collection::vec(prop::sample::select(vec![
            KEY.to_owned(), shaped("sk-ant-", 14), "x-".into(), "://a:b@".into(), "ABCD".into(), "?token=".into(), " ".into(), "\n\"".into(),
        ]), 1..8),
        patterns in prop::sample::subsequence(vec!["[A-Z]{4}", "x-[A-Z]+", "z*"], 0..3),
    ) {
        let redactor = Redactor::new(&with_patterns(&patterns), |_| None).unwrap();
        let text = pieces.concat();
        let deltas: Vec<&str> = text.split_inclusive(['-', 'A']).collect();
        let mut recorded = with_key(KEY, exchange(1, &saying(&text), &writer().text(&deltas).finish("end_turn")));
        redactor.exchange(&mut recorded);
        let served = saying(&recorded.response.as_ref().unwrap().reply().message.text());
        prop_assert_eq!(&served, request_text(&recorded));
        prop_assert_eq!(incoming(&redactor, KEY, &served), None);
        prop_assert!(redactor.exchange(&mut recorded).is_empty());
    }
}

#[test]
fn a_plain_text_document_is_text() {
    let document =
        format!(r#"{{"type":"document","source":{{"type":"text","data":"KEY={KEY}"}}}}"#);
    assert_eq!(
        incoming(&Redactor::default(), KEY, &document),
        Some(document.replace(KEY, "REDACTED"))
    );
}

#[test]
fn a_gateways_key_in_the_query_is_overwritten() {
    let path = Redactor::default()
        .path("/v1/messages?subscription-key=s3&sort_key=name", &Keys::default());
    assert_eq!(path, "/v1/messages?subscription-key=REDACTED&sort_key=name");
}

#[test]
fn a_key_that_a_broken_stream_cut_short_is_overwritten() {
    let cut = writer().text(&["It is gateway", "-key-4f"]).cut();
    let mut exchange = with_key(KEY, exchange(1, &saying("See gateway-key"), &cut));
    Redactor::default().exchange(&mut exchange);
    assert_eq!(exchange.response.as_ref().unwrap().reply().message.text(), "It is REDACTED");
    assert_eq!(request_text(&exchange), saying("See gateway-key"));
}

#[test]
fn a_secret_that_is_a_protocol_word_leaves_the_protocol_whole() {
    let redactor = Redactor::new(&with_patterns(&["user|text"]), |_| None).unwrap();
    let body = r#"{"role":"user","content":[{"type":"text","text":"I am user"}]}"#;
    assert_eq!(incoming(&redactor, KEY, body), Some(body.replace("am user", "am REDACTED")));
}
