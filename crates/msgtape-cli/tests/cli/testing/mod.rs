//! The page on testing shows files that are run, and shows them whole.

mod example;

use msgtape_http::transport::{Request, Transport, Upstream};
use msgtape_protocol::Reply;
use serde_json::json;

use crate::support::repository;

#[test]
fn the_page_shows_the_helpers_and_examples_as_they_are() {
    let read = |file| std::fs::read_to_string(repository().join(file)).unwrap().replace('\r', "");
    let page = read("docs/testing.md");
    for (language, file) in [
        ("python", "helpers/conftest.py"),
        ("python", "interop/suites/python/test_example.py"),
        ("js", "helpers/msgtape.mjs"),
        ("js", "interop/suites/node/example.test.mjs"),
        ("rust", "crates/msgtape-cli/tests/cli/testing/example.rs"),
    ] {
        let block = format!("```{language}\n{}```\n", read(file));
        assert!(page.contains(&block), "docs/testing.md has a stale copy of {file}");
    }
}

/// Stands for the user's own client, which retries twice.
async fn ask(base_url: &str, question: &str) -> Option<String> {
    let transport = Transport::new(Upstream::parse(base_url).unwrap()).unwrap();
    let messages = json!([{"role": "user", "content": question}]);
    let body = json!({"model": "claude-sonnet-4-6", "max_tokens": 4096, "stream": true, "messages": messages});
    let request = Request::post("/v1/messages", body.to_string());
    let request = request.header("anthropic-version", "2023-06-01").unwrap();
    for _ in 0..3 {
        let mut response = transport.send(request.clone()).await.unwrap();
        if response.status == 200 {
            let reply = Reply::from_stream(&response.body.collect().await.unwrap().0);
            return reply.round.complete.then(|| reply.message.text());
        }
    }
    None
}
