//! What must hold of every request, checked on its JSON alone.

use std::collections::HashMap;

use msgtape_client::{PLACEHOLDER, Request};
use msgtape_protocol::{Catalog, PrefixCheck};
use serde_json::Value;

/// The system prompt, the tools and the content so far, less its thinking.
pub struct Prefix(String);

pub fn check(request: &Request, body: &Value, signed: &HashMap<String, String>) {
    budget(body);
    rank(request, body);
    pairing(body);
    placeholder(body);
    let model = Catalog::builtin().find(request.model());
    if model.is_some_and(|model| model.prefix_check != PrefixCheck::Never) {
        Prefix::walk(body, |prefix, signature| assert_eq!(signed[signature], prefix.0, "{body}"));
    }
}

fn budget(body: &Value) {
    if let Some(budget) = body["thinking"]["budget_tokens"].as_u64() {
        assert!((1024..body["max_tokens"].as_u64().unwrap()).contains(&budget), "{body}");
    }
}

fn rank(request: &Request, body: &Value) {
    let rank = |model: &Value| Catalog::builtin().find(model.as_str()?)?.advisor_rank;
    let tool = items(&body["tools"]).iter().find(|tool| tool["name"] == "advisor");
    assert_eq!(request.headers().any(|(name, _)| name == "anthropic-beta"), tool.is_some());
    assert_eq!(body["system"].is_string(), tool.is_some());
    match tool {
        Some(tool) => {
            assert!(rank(&tool["model"]).unwrap() >= rank(&body["model"]).unwrap().max(2))
        }
        None => assert!(!request.body().contains("srvtoolu_"), "{body}"),
    }
}

fn pairing(body: &Value) {
    let messages = items(&body["messages"]);
    for (at, message) in messages.iter().enumerate() {
        let next = messages.get(at + 1).unwrap_or(&Value::Null);
        assert_eq!(ids(message, "tool_use"), ids(next, "tool_result"), "{body}");
    }
    let is_paused = !unanswered_calls(body).is_empty();
    assert!(messages.last().unwrap()["role"] == "user" || is_paused, "a prefill: {body}");
}

/// The advisor calls that the next response must answer.
fn unanswered_calls(body: &Value) -> Vec<&str> {
    let mut open = Vec::new();
    for message in items(&body["messages"]) {
        let (calls, results) =
            (ids(message, "server_tool_use"), ids(message, "advisor_tool_result"));
        if ids(message, "tool_result").is_empty() {
            assert!(open.iter().all(|id| results.contains(id)), "an unanswered call: {body}");
        }
        open.extend(calls);
        assert!(results.iter().all(|id| open.contains(id)), "a result with no call: {body}");
        open.retain(|id| !results.contains(id));
    }
    open
}

fn placeholder(body: &Value) {
    for blocks in
        items(&body["messages"]).iter().filter_map(|message| message["content"].as_array())
    {
        let said = Vec::from_iter(blocks.iter().filter(|block| block["type"] != "thinking"));
        assert!(said.iter().any(|block| block["text"] != " "), "an empty message: {body}");
        assert!(said.iter().all(|block| block["text"] != ""), "an empty text: {body}");
        assert!(said.len() == 1 || said.iter().all(|block| block["text"] != PLACEHOLDER), "{body}");
    }
}

impl Prefix {
    pub fn of_request(body: &Value) -> Self {
        Self::walk(body, |_, _| {})
    }

    pub fn push(&mut self, part: &str) {
        self.0.extend([part, "|"]);
    }

    pub fn text(&self) -> &str {
        &self.0
    }

    fn walk(body: &Value, mut at_thinking: impl FnMut(&Self, &str)) -> Self {
        let mut prefix = Self(format!("{}{}", body["system"], body["tools"]));
        for content in items(&body["messages"]).iter().map(|message| &message["content"]) {
            content.as_str().into_iter().for_each(|text| prefix.push(text));
            for block in items(content) {
                match block["signature"].as_str() {
                    Some(signature) => at_thinking(&prefix, signature),
                    None => prefix.push(block["text"].as_str().unwrap_or_else(|| id(block))),
                }
            }
        }
        prefix
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn ids<'a>(message: &'a Value, block_type: &str) -> Vec<&'a str> {
    items(&message["content"]).iter().filter(|block| block["type"] == block_type).map(id).collect()
}

fn id(block: &Value) -> &str {
    block["id"].as_str().or(block["tool_use_id"].as_str()).unwrap()
}
