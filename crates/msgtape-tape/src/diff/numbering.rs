//! Replaces what is new in every recording with numbers that are not.

use std::collections::HashMap;

use msgtape_protocol::json::Json;

use crate::rewrite::{self, Edit, Finder, Role};

/// How the API's ids start.
const ID_PREFIXES: [&str; 6] = ["srvtoolu", "mcptoolu", "toolu", "msg", "req", "container"];

/// Numbers ids and signatures by first appearance: `toolu_1`, `msg_1`, `id_1`, `signature_1`.
///
/// One value always gets one number, so what refers to what can still be seen. Encrypted data
/// counts as a signature. An empty value stays empty.
#[derive(Debug, Default)]
pub struct Numbering {
    numbers: HashMap<&'static str, HashMap<String, usize>>,
}

impl Numbering {
    /// The value's text, with its ids and signatures numbered and all else as it was.
    pub fn json(&mut self, value: Json<'_>) -> String {
        rewrite::value(value, self).unwrap_or_else(|| value.raw().into())
    }

    /// The name of one id.
    pub fn id(&mut self, id: &str) -> String {
        self.name(id_prefix(id).unwrap_or("id"), id)
    }

    /// The name of one signature, or of other encrypted data.
    pub fn signature(&mut self, signature: &str) -> String {
        self.name("signature", signature)
    }

    fn name(&mut self, kind: &'static str, value: &str) -> String {
        if value.is_empty() {
            return String::new();
        }
        let numbers = self.numbers.entry(kind).or_default();
        let next = numbers.len() + 1;
        format!("{kind}_{}", numbers.entry(value.into()).or_insert(next))
    }
}

/// Makes all signatures alike, and numbers ids without regard to their spelling, which differs
/// between servers. It starts afresh for each value, so that an added call renumbers nothing else.
#[derive(Debug, Default)]
pub(super) struct Blindness {
    /// The ids of the message before, which a tool result refers to.
    earlier: HashMap<String, usize>,
    own: HashMap<String, usize>,
}

impl Blindness {
    pub fn after(message: Json<'_>) -> Self {
        let mut blindness = Self::default();
        blindness.json(message);
        Self { earlier: blindness.own, ..Self::default() }
    }

    /// The value's text, unless it has nothing to overlook.
    pub fn json(&mut self, value: Json<'_>) -> Option<String> {
        rewrite::value(value, self)
    }

    fn id(&mut self, id: &str) -> String {
        if let Some(number) = self.earlier.get(id) {
            return format!("earlier_id_{number}");
        }
        let next = self.own.len() + 1;
        format!("id_{}", self.own.entry(id.into()).or_insert(next))
    }
}

impl Finder for Blindness {
    fn find(&mut self, role: Role, text: &str) -> Vec<Edit> {
        let with = match role {
            _ if text.is_empty() => return Vec::new(),
            Role::Id => self.id(text),
            Role::Opaque => "signature".into(),
            Role::ErrorText => return quoted_ids(text, |id| self.id(id)),
            _ => return Vec::new(),
        };
        vec![Edit { span: 0..text.len(), with }]
    }

    fn may_find(&self, role: Role, _: &str) -> bool {
        is_numbered(role)
    }
}

fn is_numbered(role: Role) -> bool {
    matches!(role, Role::Id | Role::Opaque | Role::ErrorText)
}

fn quoted_ids(text: &str, mut name: impl FnMut(&str) -> String) -> Vec<Edit> {
    let mut at = 0;
    let words = text.split(|it: char| !it.is_ascii_alphanumeric() && it != '_');
    let ids = words
        .filter(|word| id_prefix(word).is_some() && word.contains(|it: char| it.is_ascii_digit()));
    ids.filter_map(|id| {
        let start = at + text[at..].find(id)?;
        at = start + id.len();
        Some(Edit { span: start..at, with: name(id) })
    })
    .collect()
}

impl Finder for Numbering {
    fn find(&mut self, role: Role, text: &str) -> Vec<Edit> {
        let with = match role {
            Role::Id => self.id(text),
            Role::Opaque => self.signature(text),
            Role::ErrorText => return quoted_ids(text, |id| self.id(id)),
            _ => return Vec::new(),
        };
        vec![Edit { span: 0..text.len(), with }]
    }

    fn may_find(&self, role: Role, _: &str) -> bool {
        is_numbered(role)
    }
}

fn id_prefix(id: &str) -> Option<&'static str> {
    let (prefix, _) = id.split_once('_')?;
    ID_PREFIXES.into_iter().find(|known| *known == prefix)
}
