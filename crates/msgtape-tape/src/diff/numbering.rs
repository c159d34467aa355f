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
    /// Whether all signatures are alike, and all kinds of id.
    is_blind: bool,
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
        if self.is_blind && !signature.is_empty() {
            return "signature".into();
        }
        self.name("signature", signature)
    }

    pub(super) fn blind() -> Self {
        Self { is_blind: true, ..Self::default() }
    }

    fn name(&mut self, kind: &'static str, value: &str) -> String {
        if value.is_empty() {
            return String::new();
        }
        // Servers spell ids differently, and a comparison should not see even that.
        let kind = if self.is_blind { "id" } else { kind };
        let numbers = self.numbers.entry(kind).or_default();
        let next = numbers.len() + 1;
        format!("{kind}_{}", numbers.entry(value.into()).or_insert(next))
    }

    fn quoted_ids(&mut self, text: &str) -> Vec<Edit> {
        let mut at = 0;
        let words =
            text.split(|character: char| !character.is_ascii_alphanumeric() && character != '_');
        let ids = words.filter(|word| {
            id_prefix(word).is_some() && word.contains(|c: char| c.is_ascii_digit())
        });
        ids.filter_map(|id| {
            let start = at + text[at..].find(id)?;
            at = start + id.len();
            Some(Edit { span: start..at, with: self.id(id) })
        })
        .collect()
    }
}

impl Finder for Numbering {
    fn find(&mut self, role: Role, text: &str) -> Vec<Edit> {
        let with = match role {
            Role::Id => self.id(text),
            Role::Opaque => self.signature(text),
            Role::ErrorText => return self.quoted_ids(text),
            _ => return Vec::new(),
        };
        vec![Edit { span: 0..text.len(), with }]
    }

    fn may_find(&self, role: Role, _: &str) -> bool {
        matches!(role, Role::Id | Role::Opaque | Role::ErrorText)
    }
}

fn id_prefix(id: &str) -> Option<&'static str> {
    let (prefix, _) = id.split_once('_')?;
    ID_PREFIXES.into_iter().find(|known| *known == prefix)
}
