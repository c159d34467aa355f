//! A Messages request as a chat-completions request.

use serde_json::{Value, json};

/// With `respells` it makes the other choice wherever there are two fair ones.
pub fn translated(asked: &Value, respells: bool) -> Value {
    let mut sent = json!({"model": "routed", "stream": asked["stream"] == true});
    let limit = if respells { "max_completion_tokens" } else { "max_tokens" };
    let same = ["temperature", "top_p", "top_k"].map(|key| (key, key));
    for (from, to) in [("max_tokens", limit), ("stop_sequences", "stop")].into_iter().chain(same) {
        if let Some(value) = asked.get(from) {
            sent[to] = value.clone();
        }
    }
    if asked["stream"] == true {
        sent["stream_options"] = json!({"include_usage": true});
    }
    if asked.get("thinking").is_some() {
        sent["reasoning_effort"] = json!("low");
    }
    if let Some(schema) = asked.pointer("/output_config/format/schema") {
        sent["response_format"] =
            json!({"type": "json_schema", "json_schema": {"name": "output", "schema": schema}});
    }
    add_tools(asked, &mut sent, respells);
    let role = if respells { "developer" } else { "system" };
    let system = asked
        .get("system")
        .map(|system| json!({"role": role, "content": content(&blocks(system), respells)}));
    let turns = list(&asked["messages"]).iter().flat_map(|message| turn(message, respells));
    sent["messages"] = system.into_iter().chain(turns).collect();
    sent
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn add_tools(asked: &Value, sent: &mut Value, respells: bool) {
    let choice = &asked["tool_choice"];
    let mut functions = Vec::new();
    for tool in list(&asked["tools"]) {
        let is_ruled_out = choice["type"] == "none"
            || (choice["type"] == "tool" && choice["name"] != tool["name"]);
        if tool["name"] == "web_search" {
            sent["web_search_options"] = json!({});
        } else if !(respells && is_ruled_out) {
            let function = json!({"name": tool["name"], "description": tool["description"], "parameters": tool["input_schema"]});
            functions.push(json!({"type": "function", "function": function}));
        }
    }
    if functions.is_empty() {
        return;
    }
    sent["tools"] = functions.into();
    sent["tool_choice"] = match choice["type"].as_str() {
        Some("tool") if !respells => {
            json!({"type": "function", "function": {"name": choice["name"]}})
        }
        Some("any" | "tool") => json!("required"),
        Some("none") => json!("none"),
        _ if respells => Value::Null,
        _ => json!("auto"),
    };
    if choice["disable_parallel_tool_use"] == true {
        sent["parallel_tool_calls"] = json!(false);
    }
}

fn turn(message: &Value, respells: bool) -> Vec<Value> {
    let id = |id: &Value| {
        if respells { json!(format!("call_{}", id.as_str().unwrap())) } else { id.clone() }
    };
    let (mut messages, mut calls, mut said) = (Vec::new(), Vec::new(), Vec::new());
    for block in blocks(&message["content"]) {
        match block["type"].as_str().unwrap() {
            "tool_use" => {
                let input = if respells {
                    format!("{:#}", block["input"])
                } else {
                    block["input"].to_string()
                };
                let function = json!({"name": block["name"], "arguments": input});
                calls.push(
                    json!({"id": id(&block["id"]), "type": "function", "function": function}),
                );
            }
            "tool_result" => {
                let (mut texts, media): (Vec<_>, Vec<_>) =
                    blocks(&block["content"]).into_iter().partition(|part| part["type"] == "text");
                texts.splice(..0, (block["is_error"] == true).then(|| text("Error:")));
                let content = content(&texts, respells);
                messages.push(json!({"role": "tool", "tool_call_id": id(&block["tool_use_id"]), "content": content}));
                said.extend(media);
            }
            "thinking" | "redacted_thinking" => {}
            _ => said.push(block),
        }
    }
    let mut own = json!({"role": message["role"], "content": (!said.is_empty()).then(|| content(&said, respells))});
    if !calls.is_empty() {
        own["tool_calls"] = calls.into();
    }
    messages.extend((!said.is_empty() || own.get("tool_calls").is_some()).then_some(own));
    messages
}

fn content(blocks: &[Value], as_parts: bool) -> Value {
    let part = |block: &Value| {
        let source = |key| block["source"][key].as_str().unwrap_or_default();
        let image = |url: String| json!({"type": "image_url", "image_url": {"url": url}});
        match (block["type"].as_str().unwrap(), source("type")) {
            ("image", "url") => image(source("url").into()),
            ("image", _) => {
                image(format!("data:{};base64,{}", source("media_type"), source("data")))
            }
            ("document", _) => text(source("data")),
            _ => text(block["text"].as_str().unwrap_or_default()),
        }
    };
    let parts: Vec<_> = blocks.iter().map(part).collect();
    match parts.iter().map(|part| part["text"].as_str()).collect::<Option<Vec<_>>>() {
        Some(texts) if !as_parts || texts.is_empty() => texts.join("\n\n").into(),
        _ => parts.into(),
    }
}

fn blocks(content: &Value) -> Vec<Value> {
    content.as_str().map_or_else(|| list(content).to_vec(), |words| vec![text(words)])
}

fn text(words: &str) -> Value {
    json!({"type": "text", "text": words})
}
