//! What redaction overwrote, by kind and never by value.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::AddAssign;

/// A kind of secret.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Secret {
    /// The key that a request was made with.
    KeyInUse,
    /// Text shaped like a key.
    KeyShape,
    /// A password or token that its name or its place in a command marks.
    Credential,
    /// An MCP server's token.
    McpToken,
    /// A password or token in a URL.
    UrlCredential,
    /// `metadata.user_id`.
    UserId,
    /// The id of an organization, a workspace, or a cloud's account, project or resource.
    AccountId,
    /// A UUID inside a signature or other encrypted data.
    OpaqueId,
    /// A match of `--redact`.
    Pattern,
    /// The value of a variable that `--redact-env` names, or that is named like a secret.
    EnvValue,
    /// Any of these, encoded as base64.
    InBase64,
}

/// How many distinct secrets of each kind were overwritten. It displays as `2 MCP tokens, 1 user id`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Redactions(BTreeMap<Secret, usize>);

impl Redactions {
    /// Whether nothing was overwritten.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// How many of one kind were.
    pub fn count(&self, secret: Secret) -> usize {
        self.0.get(&secret).copied().unwrap_or(0)
    }

    pub(super) fn add(&mut self, secret: Secret, count: usize) {
        *self.0.entry(secret).or_default() += count;
    }
}

impl AddAssign for Redactions {
    fn add_assign(&mut self, other: Self) {
        other.0.into_iter().for_each(|(secret, count)| self.add(secret, count));
    }
}

impl fmt::Display for Redactions {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let describe = |(secret, &count): (&Secret, &usize)| {
            let (noun, rest) = match secret {
                Secret::KeyInUse => ("key", " in use"),
                Secret::KeyShape => ("key-shaped string", ""),
                Secret::Credential => ("credential", ""),
                Secret::McpToken => ("MCP token", ""),
                Secret::UrlCredential => ("URL credential", ""),
                Secret::UserId => ("user id", ""),
                Secret::AccountId => ("account id", ""),
                Secret::OpaqueId => ("id", " inside signatures or encrypted data"),
                Secret::Pattern => ("string", " matching --redact"),
                Secret::EnvValue => ("value", " of the environment"),
                Secret::InBase64 => ("secret", " in base64"),
            };
            msgtape_protocol::text::count(count, noun) + rest
        };
        let kinds: Vec<String> = self.0.iter().map(describe).collect();
        formatter.write_str(&if kinds.is_empty() { "nothing".into() } else { kinds.join(", ") })
    }
}
