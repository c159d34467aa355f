//! A chat completion, chunk by chunk, as Messages events.

use serde_json::{Value, json};

use super::request::list;

#[derive(Default)]
pub struct Translation {
    /// The events that have not been taken yet.
    pub events: String,
    /// The type of the block that is open.
    open: Option<&'static str>,
    blocks: usize,
    /// Each call's id, name and arguments. Their fragments can interleave, so they go out last.
    calls: Vec<[String; 3]>,
    last_choice: Option<Value>,
    usage: Value,
}

impl Translation {
    pub fn new() -> Self {
        let message = json!({
            "id": "msg_01Translated", "type": "message", "role": "assistant", "model": "routed", "content": [],
            "stop_reason": null, "stop_sequence": null, "usage": {"input_tokens": 0, "output_tokens": 0},
        });
        let mut translation = Self::default();
        translation.emit("message_start", json!({"message": message}));
        translation
    }

    /// Takes a chunk, or a whole completion.
    pub fn add(&mut self, data: &str) -> Result<(), String> {
        let chunk: Value = serde_json::from_str(data).map_err(|error| error.to_string())?;
        if let Some(error) = chunk.get("error") {
            return Err(error["message"].to_string());
        }
        if chunk["usage"].is_object() {
            self.usage = chunk["usage"].clone();
        }
        let choice = &chunk["choices"][0];
        let delta = choice.get("delta").unwrap_or(&choice["message"]);
        for (field, kind) in
            [("reasoning_content", "thinking"), ("reasoning", "thinking"), ("content", "text")]
        {
            if let Some(more) = delta[field].as_str().filter(|more| !more.is_empty()) {
                if self.open != Some(kind) {
                    self.start(kind, json!({kind: ""}));
                }
                self.delta(json!({"type": format!("{kind}_delta"), kind: more}));
            }
        }
        for (nth, fragment) in list(&delta["tool_calls"]).iter().enumerate() {
            let index = fragment["index"].as_u64().map_or(nth, |index| index as usize);
            self.calls.resize(self.calls.len().max(index + 1), Default::default());
            let text = |pointer| fragment.pointer(pointer).and_then(Value::as_str);
            let [id, name, arguments] = &mut self.calls[index];
            *id = text("/id").map_or(id.clone(), |id| id.replace(['.', ':'], "_"));
            *name += text("/function/name").unwrap_or_default();
            *arguments += text("/function/arguments").unwrap_or_default();
        }
        if choice["finish_reason"].is_string() {
            self.last_choice = Some(choice.clone());
        }
        Ok(())
    }

    pub fn finish(&mut self) -> Result<(), String> {
        let choice = self.last_choice.take().ok_or("the completion has no finish reason")?;
        let reason = match choice["finish_reason"].as_str() {
            Some("length") => "max_tokens",
            Some("content_filter") => "refusal",
            _ if !self.calls.is_empty() => "tool_use",
            _ if choice["stop_reason"].is_string() => "stop_sequence",
            _ => "end_turn",
        };
        for [id, name, arguments] in std::mem::take(&mut self.calls) {
            self.start("tool_use", json!({"id": id, "name": name, "input": {}}));
            self.delta(json!({"type": "input_json_delta", "partial_json": arguments}));
        }
        self.stop();
        let count = |pointer| self.usage.pointer(pointer).and_then(Value::as_u64).unwrap_or(0);
        let cached = count("/prompt_tokens_details/cached_tokens");
        let usage = json!({
            "input_tokens": count("/prompt_tokens") - cached,
            "cache_read_input_tokens": cached,
            "output_tokens": count("/completion_tokens"),
        });
        let delta = json!({"stop_reason": reason, "stop_sequence": choice["stop_reason"]});
        self.emit("message_delta", json!({"delta": delta, "usage": usage}));
        self.emit("message_stop", json!({}));
        Ok(())
    }

    pub fn emit(&mut self, name: &str, mut event: Value) {
        event["type"] = name.into();
        self.events += &format!("event: {name}\ndata: {event}\n\n");
    }

    fn start(&mut self, kind: &'static str, mut block: Value) {
        self.stop();
        block["type"] = kind.into();
        self.emit("content_block_start", json!({"index": self.blocks, "content_block": block}));
        self.open = Some(kind);
    }

    fn delta(&mut self, delta: Value) {
        self.emit("content_block_delta", json!({"index": self.blocks, "delta": delta}));
    }

    fn stop(&mut self) {
        if self.open == Some("thinking") {
            self.delta(json!({"type": "signature_delta", "signature": "VHJhbnNsYXRlZA=="}));
        }
        if self.open.take().is_some() {
            self.emit("content_block_stop", json!({"index": self.blocks}));
            self.blocks += 1;
        }
    }
}
