//! `msgtape import`.

use crate::support::{Sandbox, finish};

/// A VCR.py cassette with one call of ours, and one to another API.
fn cassette(prompt: &str) -> String {
    format!(
        "interactions:
- request:
    method: POST
    uri: https://api.anthropic.com/v1/messages
    headers: {{X-Api-Key: [gateway-key-4f9a]}}
    parsed_body: {{model: claude-sonnet-4-6, messages: [{{role: user, content: {prompt}}}]}}
  response:
    status: {{code: 529}}
    body: {{string: '{{}}'}}
- request: {{method: GET, uri: 'https://weather.test/'}}
"
    )
}

#[test]
fn a_folder_becomes_redacted_tapes() {
    let sandbox = Sandbox::new();
    sandbox
        .write("in/a.yaml", cassette("gateway-key-4f9a ACME-7 teapot"))
        .write("in/notes.md", "Hello");
    let args = ["import", "in", "--out", "out", "--redact", "ACME-[0-9]+", "--redact-env", "SHOP"];
    let run = finish(sandbox.command(&args).env("SHOP", "teapot"), "");
    assert_eq!(run.status, 0);
    insta::assert_snapshot!(run.stdout.replace('\\', "/"), @r"
    in/a.yaml -> out/a (1 exchange)
    Imported 1 exchange into 1 tape.
    Skipped 1 exchange with other APIs.
    Skipped 1 unrelated file.
    Redacted 1 key in use, 1 string matching --redact, 1 value of the environment.
    ");
    assert!(sandbox.read("out/a/001.request.json").contains("REDACTED REDACTED_2 REDACTED_3"));
    let manifest = sandbox.read("out/a/tape.json");
    assert!(
        manifest.contains("imported") && manifest.contains("SHOP") && !manifest.contains("teapot")
    );
    assert!(!sandbox.read("out/a/001.meta.json").contains("gateway-key"));
}

#[test]
fn names_that_clash_or_could_escape_lose_no_tape() {
    let sandbox = Sandbox::new();
    let files = ["x/a.yaml", "y/A.yml", "z/a.yaml", "...yaml", "polly/login/recording.har"];
    for (at, file) in files.iter().enumerate() {
        sandbox.write(file, cassette(&format!("prompt {at}")));
    }
    assert_eq!(sandbox.run(&[&["import", "--out", "out"], &files[..]].concat()).status, 0);
    for (at, name) in ["a", "A-2", "a-3", "tape", "login"].iter().enumerate() {
        assert!(
            sandbox.read(&format!("out/{name}/001.request.json")).contains(&format!("prompt {at}"))
        );
    }
}

#[test]
fn only_a_tape_is_overwritten_and_only_by_force() {
    let sandbox = Sandbox::new();
    let import = |flags: &[&str]| sandbox.run(&[&["import", "a.yaml", "--out"], flags].concat());
    sandbox.write("a.yaml", cassette("first"));
    assert_eq!(import(&["out"]).status, 0);
    sandbox.write("a.yaml", cassette("second")).write("src/a/main.rs", "mine");
    let refused = import(&["out"]);
    assert!(refused.status == 2 && refused.stderr.contains("--force"), "{refused:?}");
    assert!(sandbox.read("out/a/001.request.json").contains("first"));
    assert_eq!([import(&["out", "--force"]).status, import(&["src", "--force"]).status], [0, 2]);
    assert!(sandbox.read("out/a/001.request.json").contains("second"));
    assert_eq!(sandbox.read("src/a/main.rs"), "mine");
}

#[test]
fn a_broken_cassette_fails_the_run_but_not_the_others() {
    let sandbox = Sandbox::new();
    sandbox.write("in/a.yaml", cassette("[open")).write("in/b.yaml", cassette("fine"));
    let run = sandbox.run(&["import", "in", "--out", "out"]);
    assert!(run.status == 2 && run.stderr.contains("a.yaml: line 6: invalid YAML"), "{run:?}");
    assert!(sandbox.path("out/b/001.request.json").exists() && !sandbox.path("out/a").exists());
}

#[test]
fn finding_nothing_and_an_unset_secret_are_failures() {
    let sandbox = Sandbox::new();
    sandbox.write("a.yaml", cassette("x").replace("/v1/messages", "/v1/skills"));
    let run = sandbox.run(&["import", "a.yaml", "--out", "out"]);
    assert!(run.status == 2 && run.stdout.contains("Skipped 2 exchanges"), "{run:?}");
    let run = sandbox.run(&["import", "a.yaml", "--out", "out", "--redact-env", "UNSET"]);
    assert!(run.status == 2 && run.stderr.contains("UNSET"), "{run:?}");
    assert!(!sandbox.path("out").exists());
}

#[test]
fn a_key_is_redacted_wherever_in_the_cassette_it_was_used() {
    let later = "\
- request:
    method: POST
    uri: https://api.anthropic.com/v1/messages
    headers: {Authorization: [Basic dXNlcjpwYXNzd29yZC03Nzc3]}
- request: {method: GET, uri: 'https://weather.test/', headers: {X-Api-Key: [weather-key-5555]}}
";
    let sandbox = Sandbox::new();
    sandbox.write("a.yaml", cassette("password-7777 weather-key-5555") + later);
    assert_eq!(sandbox.run(&["import", "a.yaml", "--out", "out"]).status, 0);
    assert!(sandbox.read("out/a/001.request.json").contains(r#""REDACTED REDACTED_2""#));
}
