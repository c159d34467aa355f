//! Secrets never reach the disk, prose is left alone, and the tape still replays.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use msgtape_protocol::json::quote;
use msgtape_tape::redact::{Redactor, RuleError, Secret};
use msgtape_tape::{Exchange, Manifest, Overwrite, RedactRules, Response, Tape};
use proptest::prelude::*;
use serde_json::{Value, json};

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

fn sent(exchange: &Exchange) -> String {
    String::from_utf8(exchange.request.body.as_ref().unwrap().bytes().into()).unwrap()
}

fn said(exchange: &Exchange) -> String {
    exchange.response.as_ref().unwrap().reply().message.text()
}

/// A request's body as a tape would hold it, unless that is as it is.
fn stored(redactor: &Redactor, key: &str, body: &str) -> Option<String> {
    let mut exchange = with_key(key, exchange(1, body, ""));
    redactor.exchange(&mut exchange);
    Some(sent(&exchange)).filter(|stored| stored != body)
}

/// Redacts a conversation of questions and answers as a recorder does. Gives the last request's
/// messages, and the replies.
fn converse(redactor: &Redactor, turns: &[(&str, &str)]) -> (Vec<String>, Vec<String>) {
    let (mut messages, mut exchanges) = (Vec::new(), Vec::<Exchange>::new());
    for (question, answer) in turns {
        messages.push(json!({"role": "user", "content": question}));
        let mut next = exchange(1, &json!({"messages": messages}).to_string(), &stream(answer));
        redactor.exchange(&mut next);
        if redactor.take_outdated() {
            exchanges.iter_mut().for_each(|earlier| drop(redactor.exchange_again(earlier)));
        }
        exchanges.push(next);
        messages.push(json!({"role": "assistant", "content": answer}));
    }
    let last: Value = serde_json::from_str(&sent(exchanges.last().unwrap())).unwrap();
    let texts =
        last["messages"].as_array().unwrap().iter().map(|it| it["content"].as_str().unwrap());
    (texts.map(String::from).collect(), exchanges.iter().map(said).collect())
}

/// Makes the tape `t` of one question, in the place of any that is there. Gives all its files.
fn record(scratch: &Scratch, rules: &[&str], question: &str) -> Result<String, RuleError> {
    let folder = scratch.path("t");
    let redactor = Redactor::for_tape(&with_patterns(rules), Some(&folder), &BTreeMap::new())?;
    let mut tape = tape([exchange(1, &saying(question), &stream(question))]);
    redactor.tape(&mut tape);
    tape.save(folder, Overwrite::Tape).unwrap();
    Ok(scratch.list("t").iter().map(|name| scratch.read(&format!("t/{name}"))).collect())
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
        ("at postgres://ann:p@ss@db/x".into(), "at postgres://ann:REDACTED@db/x"),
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
            stored(&Redactor::default(), KEY, &saying(&text)),
            Some(saying(expected)),
            "{text}"
        );
    }
}

#[test]
fn escapes_do_not_hide_a_secret() {
    let body = saying(&format!("{KEY} https://ann:pw12@a.test"))
        .replace("gateway", "\\u0067ateway")
        .replace('/', "\\/");
    let expected = saying("REDACTED https://ann:REDACTED_2@a.test").replace('/', "\\/");
    assert_eq!(stored(&Redactor::default(), KEY, &body), Some(expected));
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
            assert_eq!(stored(&Redactor::default(), key, &saying(text)), None, "{text}");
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
    let redacted = stored(&Redactor::default(), KEY, &body("ann", "mcp-token-77", ORG));
    assert_eq!(redacted, Some(body("REDACTED", "REDACTED_2", ZEROS)));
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
    let (scratch, key) =
        (Scratch::new(), format!("sk-ant-{}", "api03-Zq7Lw2Xv9Tb4Rk8Mn3Yc6Hd1Pf5Gs0Ja"));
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
        "1 key in use, 1 key-shaped string, 1 URL credential, 1 account id, 1 string matching --redact"
    );
    redactor.exchange(&mut tape.exchanges[1]);
    tape.save(scratch.path("t"), Overwrite::Never).unwrap();

    let disk: String =
        scratch.list("t").iter().map(|name| scratch.read(&format!("t/{name}"))).collect();
    for secret in [
        "sk-ant",
        "Tb4Rk8",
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
        format!("REDACTED_4 of {ZEROS}")
    );
}

#[test]
fn each_secret_has_one_placeholder_of_its_own() {
    let turns = [
        ("DB_PASSWORD=tr0ub4dor\nAPI_TOKEN=k3Jd82mQx0Lp", "Use k3Jd82mQx0Lp, not tr0ub4dor."),
        ("REDACTED_3 is another tool's. password: orange", "An orange? PGPASSWORD=orange psql"),
    ];
    let (messages, replies) = converse(&Redactor::default(), &turns);
    assert_eq!(replies, ["Use REDACTED_2, not REDACTED.", "An orange? PGPASSWORD=REDACTED_4 psql"]);
    let first = "DB_PASSWORD=REDACTED\nAPI_TOKEN=REDACTED_2";
    assert_eq!(
        messages,
        [first, &replies[0], "REDACTED_3 is another tool's. password: REDACTED_4"]
    );
}

#[test]
fn what_the_model_made_up_stays_also_when_it_comes_back() {
    for made_up in [
        "postgres://postgres:postgres@localhost/db",
        "postgres://app:s3cretPw9@localhost/db",
        "uses: docker://python:3.12@sha256:4fda38988f2939fa6ea9cdefcf120693e10ef491",
        "https://jira.test/browse?key=PROJ-1234",
        "ANTHROPIC_API_KEY=sk-ant-api03-xxxxxxxxxxxxxxxxxxxxxxxx",
        "key = \"sk-1234567890abcdef1234567890abcdef\"",
        "aws_access_key_id = AKIAIOSFODNN7EXAMPLE",
        "curl -H 'Authorization: Bearer abc123def456ghi789jkl012'",
        "DB_PASSWORD=orange\nJWT_SECRET=k3Jd82mQx0LpZ7w1",
    ] {
        let turns = [("Write a config.", made_up), (made_up, made_up)];
        let (messages, replies) = converse(&Redactor::default(), &turns);
        assert_eq!([&messages[1..], &replies[..]], [[made_up; 2]; 2]);
    }
}

#[test]
fn a_value_is_the_secret_of_whoever_said_it_first() {
    let turns = [
        ("Log in with tr0ub4dor", "I chose k3Jd82mQx0Lp for the app."),
        ("APP_SECRET=k3Jd82mQx0Lp", "And DB_PASSWORD=tr0ub4dor"),
    ];
    let (messages, replies) = converse(&Redactor::default(), &turns);
    assert_eq!(messages, ["Log in with REDACTED", turns[0].1, turns[1].0]);
    assert_eq!(replies, [turns[0].1, "And DB_PASSWORD=REDACTED"]);
}

#[test]
fn a_secret_that_is_marked_late_leaves_earlier_replies_too() {
    let turns = [("Try tr0ub4dor", "Trying tr0ub4dor"), ("password: tr0ub4dor", "Done")];
    let (messages, replies) = converse(&Redactor::default(), &turns);
    assert_eq!(messages, ["Try REDACTED", "Trying REDACTED", "password: REDACTED"]);
    assert_eq!(replies[0], "Trying REDACTED");
}

#[test]
fn a_tools_output_inside_a_reply_is_the_users() {
    let reply = |value| {
        let output = json!([{"type": "text", "text": format!("DB_PASSWORD={value}")}]);
        let result =
            json!({"type": "mcp_tool_result", "tool_use_id": "mcptoolu_1", "content": output});
        json!({"type": "message", "role": "assistant", "content": [result]}).to_string()
    };
    let response = Some(Response::json(200, reply("tr0ub4dor")));
    let mut exchange = Exchange { response, ..exchange(1, REQUEST, "") };
    Redactor::default().exchange(&mut exchange);
    assert_eq!(response_text(&exchange), reply("REDACTED"));
}

#[test]
fn a_secret_in_a_tools_input_is_known_by_its_key() {
    let call = |value| json!({"type": "tool_use", "input": {"password": value, "token": 7, "user_name": "x"}});
    let redacted = stored(&Redactor::default(), "", &call("tr0ub4dor").to_string());
    assert_eq!(redacted, Some(call("REDACTED").to_string()));
}

#[test]
fn variables_are_hidden_by_their_name_or_by_a_rule() {
    let environment = [
        ("SHOP_API_KEY", "k3Jd82mQx0Lp"),
        ("DATABASE_URL", "postgres://app:tr0ub4dor@db/shop"),
        ("PIN", "pä\"ss"),
        ("PWD", "/home/ann/project1"),
        ("SSH_AUTH_SOCK", "/tmp/ssh-Xk29dLq0Zr4b/agent.7"),
        ("TOKENIZERS_PARALLELISM", "false"),
    ];
    let environment = BTreeMap::from(environment.map(|(name, value)| (name.into(), value.into())));
    let with = |name: &str| {
        let rules = RedactRules { env: vec![name.into()], ..RedactRules::default() };
        Redactor::for_tape(&rules, None, &environment)
    };
    let kept = "/home/ann/project1 /tmp/ssh-Xk29dLq0Zr4b/agent.7 false";
    assert_eq!(
        stored(
            &with("PIN").unwrap(),
            "",
            &saying(&format!("k3Jd82mQx0Lp tr0ub4dor pä\"ss {kept}"))
        ),
        Some(saying(&format!("REDACTED REDACTED_2 REDACTED_3 {kept}")))
    );
    assert_eq!(with("UNSET").unwrap_err(), RuleError::Variable("UNSET".into()));
}

#[test]
fn a_rule_hides_text_as_typed_and_the_tape_neither_spells_nor_confirms_it() {
    for (rule, secret) in [
        ("Pa$$w0rd", "Pa$$w0rd"),
        ("ann+test@example.com", "ann+test@example.com"),
        ("open(sesame", "open(sesame"),
        ("(?i)secret", "Secret"),
        ("acme.corp", "acme-corp"),
        (r"acme\s+corp", "acme corp"),
    ] {
        let scratch = Scratch::new();
        let disk = record(&scratch, &[rule], &format!("Use {secret} now")).unwrap();
        assert_eq!(disk.matches("Use REDACTED now").count(), 2, "{disk}");
        assert!(!disk.to_lowercase().contains(&secret[..4].to_lowercase()), "{disk}");
        let words = if secret.contains(' ') { 2 } else { 0 };
        let expected = RedactRules { unstored: 1, words, ..RedactRules::default() };
        assert_eq!(Manifest::of_tape(&scratch.path("t")).unwrap().redact, expected);
    }
}

#[test]
fn a_rule_that_found_nothing_is_reported_without_its_text() {
    let rules = with_patterns(&["Hi", "hunter2", "hunter("]);
    let redactor = Redactor::for_tape(&rules, None, &BTreeMap::new()).unwrap();
    stored(&redactor, "", REQUEST);
    let idle = [
        "--redact rule 2 found nothing",
        "--redact rule 3 found nothing, and is no regular expression",
    ];
    assert_eq!(redactor.idle_rules(), idle);
    assert_eq!(record(&Scratch::new(), &[""], "Hi"), Err(RuleError::Empty));
}

#[test]
fn replacing_a_tape_never_lets_out_what_it_hid() {
    let scratch = Scratch::new();
    let question = "Bill acme-corp for ACME-17";
    let first = record(&scratch, &["acme.corp", "ACME-[0-9]+"], question).unwrap();
    assert_says(record(&scratch, &[], question).unwrap_err(), "give --redact again");
    assert_eq!(record(&scratch, &["acme.corp"], question).unwrap(), first);
    // Another rule does not take the old one's place.
    let disk = record(&scratch, &["Oslo"], &format!("{question}\nIn Oslo, acme-corp owes ACME-18"))
        .unwrap();
    assert!(disk.contains("In REDACTED_3, REDACTED owes REDACTED_4"), "{disk}");
}

#[test]
fn a_password_that_reads_as_a_pattern_is_not_stored() {
    let disk = record(&Scratch::new(), &[r"Xk9\d+Lm2Qz"], r"Use Xk9\d+Lm2Qz").unwrap();
    assert!(!disk.contains("Lm2Qz"), "{disk}");
}

#[test]
fn a_wide_rule_leaves_a_tape_that_still_says_which_call_it_holds() {
    for rule in [r"/\S+", "[a-z]{8}"] {
        let disk = record(&Scratch::new(), &[rule], "Read /srv/accounts").unwrap();
        assert!(disk.contains("/v1/messages") && !disk.contains("accounts"), "{disk}");
    }
}

#[test]
fn a_clouds_ids_and_credentials_are_hidden_everywhere() {
    let (session, key_id) = (shaped("IQoJb3JpZ2lu", 40), shaped("ASIA", 16));
    let signature =
        format!("AWS4-HMAC-SHA256 Credential={key_id}/20260101/eu/bedrock, Signature=9f8e7d6c5b4a");
    let mut call = exchange(1, &saying(&format!("{session} gr7k2m9q4x1z 9f8e7d6c5b4a")), "");
    call.request.path =
        "/model/arn%3Aaws%3Abedrock%3Aeu-west-1%3A417281930562%3Ainference-profile%2Fp/invoke"
            .into();
    let headers = [
        ("authorization", &*signature),
        ("x-amz-security-token", &session),
        ("x-amzn-bedrock-guardrailidentifier", "gr7k2m9q4x1z"),
        ("host", "acme-eu2.services.ai.azure.com"),
    ];
    call.request.headers = Some(headers.into_iter().collect());
    let error = |[account, project, resource]: [&str; 3]| {
        format!(
            "Account {account} may not use projects/{project}/locations/eu, {project} or {resource}"
        )
    };
    let envelope = |ids| json!({"error": {"message": error(ids)}}).to_string();
    call.response = Some(Response::json(403, envelope(["417281930562", "shop-4711", "acme-eu2"])));
    Redactor::default().exchange(&mut call);
    assert!(call.request.path.contains("eu-west-1%3AREDACTED%3A"), "{}", call.request.path);
    assert_eq!(sent(&call), saying("REDACTED_2 REDACTED_3 9f8e7d6c5b4a"));
    assert_eq!(response_text(&call), envelope(["REDACTED", "REDACTED_4", "REDACTED_5"]));
}

#[test]
fn what_a_server_says_is_not_taken_for_the_models() {
    let error = |account| {
        let data = json!({"type": "error", "error": {"message": format!("arn:aws:iam::{account}:user/a is throttled")}});
        format!("event: error\ndata: {data}\n\n")
    };
    let mut cut = exchange(1, REQUEST, &error("417281930562"));
    Redactor::default().exchange(&mut cut);
    assert_eq!(response_text(&cut), error("REDACTED"));

    let response = Some(Response::json(200, "DB_PASSWORD=tr0ub4dor"));
    let mut download = Exchange { response, ..Exchange::default() };
    download.request.path = "/v1/files/file_1/content".into();
    Redactor::default().exchange(&mut download);
    assert_eq!(response_text(&download), "DB_PASSWORD=REDACTED");
}

#[test]
fn an_idempotency_key_is_no_secret() {
    for name in ["idempotency-key", "x-idempotency-key"] {
        let mut call = exchange(1, &saying("order-7f3a9c1e5b"), "");
        call.request.headers = Some([(name, "order-7f3a9c1e5b")].into_iter().collect());
        assert!(Redactor::default().exchange(&mut call).is_empty());
    }
}

#[test]
fn data_for_programs_loses_only_real_keys() {
    let message = |key: &str| {
        json!({"text": format!("DB_PASSWORD=tr0ub4dor sk-ant-api03-xxxxxxxxxxxx\n{key}")})
            .to_string()
    };
    let real = format!("ghp_{}", "Zq7Lw2Xv9Tb4Rk8Mn3Yc6Hd1Pf5Gs0JaU7e2");
    assert_eq!(Redactor::hide_real_keys(&message(&real)), message("REDACTED"));
    assert_eq!(Redactor::without_account(&blob(1, ORG)), blob(1, ZEROS));
}

proptest! {
    #![proptest_config(testkit::generate::config(96))]

    #[test]
    fn redaction_is_alike_for_requests_and_responses(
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
        prop_assert_eq!(saying(&said(&recorded)), sent(&recorded));
        prop_assert!(!sent(&recorded).contains(KEY));
    }
}

#[test]
fn a_plain_text_document_is_text() {
    let document =
        format!(r#"{{"type":"document","source":{{"type":"text","data":"KEY={KEY}"}}}}"#);
    assert_eq!(
        stored(&Redactor::default(), KEY, &document),
        Some(document.replace(KEY, "REDACTED"))
    );
}

#[test]
fn a_key_in_the_query_is_overwritten_and_a_files_name_is_not() {
    for (query, expected) in [
        ("subscription-key=s3&sort_key=name", "subscription-key=REDACTED&sort_key=name"),
        ("key=abc", "key=REDACTED"),
        ("key=a.csv&page_token=7f3a9c1e5b2d", "key=a.csv&page_token=7f3a9c1e5b2d"),
        ("key=PROJ-1234", "key=PROJ-1234"),
    ] {
        let mut call = exchange(1, REQUEST, "");
        call.request.path = format!("/v1/messages?{query}");
        Redactor::default().exchange(&mut call);
        assert_eq!(call.request.path, format!("/v1/messages?{expected}"));
    }
}

#[test]
fn a_key_that_a_broken_stream_cut_short_is_overwritten() {
    let cut = writer().text(&["It is gateway", "-key-4f"]).cut();
    let mut exchange = with_key(KEY, exchange(1, &saying("See gateway-key"), &cut));
    Redactor::default().exchange(&mut exchange);
    assert_eq!(exchange.response.as_ref().unwrap().reply().message.text(), "It is REDACTED");
    assert_eq!(sent(&exchange), saying("See gateway-key"));
}

#[test]
fn a_secret_that_is_a_protocol_word_leaves_the_protocol_whole() {
    let redactor = Redactor::new(&with_patterns(&["user|text"]), |_| None).unwrap();
    let body = r#"{"role":"user","content":[{"type":"text","text":"I am user"}]}"#;
    assert_eq!(stored(&redactor, KEY, body), Some(body.replace("am user", "am REDACTED")));
}

#[test]
fn a_known_secret_is_hidden_in_base64_and_in_a_url() {
    let (key, typed) = ("gateway/key+4f9a", "Pa$$w0rd");
    let redactor = || Redactor::new(&with_patterns(&[typed]), |_| None).unwrap();
    let words = [key, typed].into_iter().flat_map(|secret| {
        ["", "a", "ab", "KEY="].map(|before| STANDARD.encode(format!("{before}{secret}\n")))
    });
    for word in words.chain(["gateway%2Fkey%2B4f9a".into(), "Pa%24%24w0rd".into()]) {
        let hidden =
            stored(&redactor(), key, &saying(&format!("got={word}, and aGVsbG8gdGhlcmU=")));
        assert_eq!(hidden, Some(saying("got=REDACTED, and aGVsbG8gdGhlcmU=")), "{word}");
    }
}

#[test]
fn a_key_in_wrapped_base64_is_hidden_wherever_the_lines_end() {
    let key = shaped("gateway-", 70) + "Zq7Lw2Xv9Tb4Rk8Mn3Yc6Hd1Pf5Gs0";
    for before in 0..60 {
        let encoded = STANDARD.encode(format!("{}{key}\n", "#".repeat(before)));
        let lines = encoded.as_bytes().chunks(76).map(|line| str::from_utf8(line).unwrap());
        let printed = format!("$ base64 .env\n{}\n$ ls", Vec::from_iter(lines).join("\n"));
        let hidden = stored(&Redactor::default(), &key, &saying(&printed));
        assert_eq!(hidden, Some(saying("$ base64 .env\nREDACTED\n$ ls")), "{before}");
    }
}

#[test]
fn a_secret_that_a_tool_is_given_as_a_number_is_hidden() {
    let call = |pin: Value| {
        let call = json!({"type": "tool_use", "id": "t", "name": "pay", "input": {"n": [-1.5], "pin": pin}});
        json!({"max_tokens": 482913, "messages": [{"role": "assistant", "content": [call]}]})
    };
    let deltas = [r#"{"n": [-1.5], "pin": 48"#, "2913}"];
    let reply = msgtape_protocol::StreamWriter::new("m").tool_use("t", "pay", &deltas);
    let mut exchange = exchange(1, &call(482913.into()).to_string(), &reply.finish("tool_use"));
    Redactor::new(&with_patterns(&["482913"]), |_| None).unwrap().exchange(&mut exchange);
    assert_eq!(serde_json::from_str::<Value>(&sent(&exchange)).unwrap(), call("REDACTED".into()));
    let reply: Value =
        serde_json::from_str(&exchange.response.unwrap().reply().message.to_json()).unwrap();
    assert_eq!(reply["content"][0]["input"], json!({"n": [-1.5], "pin": "REDACTED"}));
}
