//! Writes a request's JSON.

use msgtape_protocol::BlockKind;
use msgtape_protocol::json::{Field, Object, quote_into};

use super::ThinkingConfig;
use crate::view::Message;
use crate::{Sampling, ToolChoice};

/// Everything but the messages.
pub(super) struct Parameters<'a> {
    pub model: &'a str,
    pub max_tokens: u32,
    pub stream: bool,
    pub thinking: ThinkingConfig,
    pub sampling: Sampling,
    pub system: Option<String>,
    pub tools: Option<Field>,
    pub tool_choice: &'a ToolChoice,
}

impl Parameters<'_> {
    pub fn write(self, messages: &[Message<'_>]) -> String {
        let mut body = String::new();
        self.into_object().write(&mut body);
        // The messages are the bulk, so they are written in place and not copied into the object.
        body.pop();
        body.push_str(r#","messages":"#);
        write_list(messages, &mut body, write_message);
        body + "}"
    }

    fn into_object(self) -> Object {
        let max_tokens = match self.thinking {
            ThinkingConfig::Manual(budget) => budget.max_tokens(),
            ThinkingConfig::Absent | ThinkingConfig::Adaptive => self.max_tokens,
        };
        let typed = |name| Object::default().with("type", name);
        let tool_choice = match self.tool_choice {
            ToolChoice::Auto => None,
            ToolChoice::Any => Some(typed("any")),
            ToolChoice::Tool(name) => Some(typed("tool").with("name", name.as_str())),
        };
        let number = |value: f64| Field::Raw(value.to_string().into());
        let fields = [
            ("model", Some(self.model.into())),
            ("max_tokens", Some(u64::from(max_tokens).into())),
            ("stream", self.stream.then_some(true.into())),
            ("thinking", self.thinking.to_json().map(Field::from)),
            ("temperature", self.sampling.temperature.map(number)),
            ("top_p", self.sampling.top_p.map(number)),
            ("top_k", self.sampling.top_k.map(|count| u64::from(count).into())),
            ("system", self.system.map(Field::from)),
            ("tools", self.tools),
            ("tool_choice", tool_choice.map(Field::from)),
        ];
        fields.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
    }
}

fn write_message(message: &Message<'_>, out: &mut String) {
    let role = message.entry.role();
    out.extend([r#"{"role":""#, role, r#"","content":"#]);
    match message.blocks[..] {
        [only]
            if role == "user"
                && only.kind == BlockKind::Text
                && only.fields.iter().count() == 2 =>
        {
            quote_into(only.prose().unwrap_or_default(), out);
        }
        _ => write_list(&message.blocks, out, |block, out| block.fields.write(out)),
    }
    out.push('}');
}

fn write_list<T>(items: &[T], out: &mut String, write_item: impl Fn(&T, &mut String)) {
    out.push('[');
    for (at, item) in items.iter().enumerate() {
        if at > 0 {
            out.push(',');
        }
        write_item(item, out);
    }
    out.push(']');
}
