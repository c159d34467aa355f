//! Visits the strings of valid JSON, each with its role.

use msgtape_protocol::json::{Json, Kind};

use super::{Edit, Finder, Role, escapes, number_edit};

/// The edits to the document that `value` is in, in order.
pub fn edits(value: Json<'_>, finder: &mut impl Finder) -> Vec<Edit> {
    edits_except(value, &[], finder)
}

/// As [`edits`], but passing over the strings that start at the positions in `except`.
pub fn edits_except(value: Json<'_>, except: &[usize], finder: &mut impl Finder) -> Vec<Edit> {
    let mut visit = Visit { finder, except, edits: Vec::new() };
    visit.value(value, "", Role::Other, None);
    visit.edits
}

/// As [`edits`], for a value that was cut out of a request, where it stood under `key`.
pub fn edits_under(key: &str, value: Json<'_>, finder: &mut impl Finder) -> Vec<Edit> {
    let mut visit = Visit { finder, except: &[], edits: Vec::new() };
    visit.value(value, key, role_of(key), None);
    visit.edits
}

/// The role of a string that its key alone decides.
pub fn role_of(key: &str) -> Role {
    match key {
        "text" => Role::Text,
        "thinking" => Role::Thinking,
        "signature" => Role::Opaque,
        "tool_use_id" | "tool_id" | "request_id" | "previous_message_id" | "container" => Role::Id,
        "authorization_token" => Role::McpToken,
        _ if key.starts_with("encrypted_") => Role::Opaque,
        _ => Role::Other,
    }
}

/// The inside of a string value, and where that starts.
pub fn inside(string: Json<'_>) -> (&str, usize) {
    let raw = string.raw();
    (&raw[1..raw.len() - 1], string.span().start + 1)
}

struct Visit<'a, F> {
    finder: &'a mut F,
    except: &'a [usize],
    edits: Vec<Edit>,
}

impl<F: Finder> Visit<'_, F> {
    /// `key` is what `value` stands under in `parent`.
    fn value(&mut self, value: Json<'_>, key: &str, role: Role, parent: Option<Json<'_>>) {
        match value.kind() {
            Kind::String => self.string(value, role),
            Kind::Array => {
                value.items().for_each(|item| self.value(item, key, Role::Other, parent))
            }
            Kind::Object => self.object(value, key, parent),
            _ => {}
        }
    }

    fn object(&mut self, object: Json<'_>, own_key: &str, parent: Option<Json<'_>>) {
        for (name, value) in object.entries() {
            let key = inside(name).0;
            // The protocol's own words are neither secret nor variable.
            if !is_protocol_word(key) {
                self.string(name, Role::Other);
            }
            let role = match (own_key, key) {
                // These are the user's own data, in which the protocol's names mean nothing.
                (_, "input") => {
                    self.all_strings(value, Role::ToolInput);
                    continue;
                }
                (_, "input_schema" | "input_examples" | "schema") => {
                    self.all_strings(value, Role::Other);
                    continue;
                }
                (_, "type" | "role" | "stop_reason")
                    if value.as_str().is_some_and(|tag| is_protocol_word(&tag)) =>
                {
                    continue;
                }
                ("source", "data") if parent.is_some_and(is_media) && !object.is_type("text") => {
                    continue;
                }
                (_, "data") if object.is_type("redacted_thinking") => Role::Opaque,
                // A model's id is its name.
                (_, "id") if !object.is_type("model") && own_key != "data" => Role::Id,
                ("metadata", "user_id") => Role::UserId,
                ("error", "message") => Role::ErrorText,
                _ => role_of(key),
            };
            self.value(value, key, role, Some(object));
        }
    }

    fn all_strings(&mut self, value: Json<'_>, role: Role) {
        for inner in value.walk() {
            match inner.kind() {
                Kind::String => self.string(inner, role),
                Kind::Number if role == Role::ToolInput => {
                    self.edits.extend(number_edit(inner.raw(), inner.span().start, self.finder));
                }
                _ => {}
            }
        }
    }

    fn string(&mut self, string: Json<'_>, role: Role) {
        let (escaped, start) = inside(string);
        if self.finder.may_find(role, escaped) && !self.except.contains(&start) {
            self.edits.extend(
                escapes::edits(escaped, role, self.finder)
                    .into_iter()
                    .map(|edit| edit.shifted(start)),
            );
        }
    }
}

/// Whether it is spelled like the API's keys and tags, such as `tool_use`.
pub fn is_protocol_word(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_')
}

fn is_media(block: Json<'_>) -> bool {
    block.is_type("image") || block.is_type("document")
}
