//! The secrets that a call's headers give away.

use std::collections::BTreeMap;
use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::Secret;
use super::detect::{self, values};

/// Gateways have names of their own, such as `x-portkey-api-key` and `helicone-auth`.
const KEY_HEADER_ENDINGS: [&str; 7] =
    ["authorization", "-key", "apikey", "-token", "-secret", "-auth", "-password"];

const ACCOUNT_HEADERS: [&str; 4] = [
    "anthropic-organization-id",
    "anthropic-workspace-id",
    "x-amzn-bedrock-guardrailidentifier",
    "x-goog-user-project",
];

/// A shorter cookie is a setting and no session.
const SHORTEST_COOKIE: usize = 16;

/// Keys and account ids. `Debug` does not show them.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Keys(BTreeMap<String, Secret>);

impl Keys {
    /// Those in a request's or a response's headers, whose names are in lower case.
    pub fn of<'a>(headers: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let mut keys = Self::default();
        for (name, value) in headers {
            if ACCOUNT_HEADERS.contains(&name) {
                keys.add(value.trim(), Secret::AccountId);
            } else if name == "host" {
                keys.add_address(value);
            } else if name == "cookie" {
                let cookies = value.split([';', ',']).filter_map(|cookie| cookie.split_once('='));
                let sessions = cookies.map(|(_, value)| value.trim());
                let sessions = sessions.filter(|value| value.len() >= SHORTEST_COOKIE);
                sessions.for_each(|session| keys.add_key(session));
            } else if !name.contains("idempotency")
                && KEY_HEADER_ENDINGS.iter().any(|ending| name.ends_with(ending))
            {
                keys.add_credentials(value);
            }
        }
        keys
    }

    /// Adds a key, unless it is too short to tell from prose.
    pub fn add_key(&mut self, key: &str) {
        self.add(key, Secret::KeyInUse);
    }

    /// Adds the account, project or resource that a cloud's URL, host or path names.
    pub fn add_address(&mut self, address: &str) {
        for (span, kind) in detect::secrets(address) {
            self.add(&address[span], kind);
        }
    }

    /// Adds those of `other`.
    pub fn merge(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    /// The values of the variables that are named like secrets, and the secrets inside the others.
    pub fn of_environment(variables: &BTreeMap<String, String>) -> Self {
        let mut keys = Self::default();
        for (name, value) in variables {
            let value = value.trim();
            if detect::Naming::of(name).is_some_and(|naming| naming.fits(value)) {
                keys.add(value, Secret::EnvValue);
            }
            let inside = detect::secrets(value).into_iter();
            let inside = inside.filter(|(_, kind)| *kind != Secret::AccountId);
            inside.for_each(|(span, _)| keys.add(&value[span], Secret::EnvValue));
        }
        keys
    }

    /// The secrets themselves, sorted.
    pub fn into_values(self) -> impl DoubleEndedIterator<Item = String> {
        self.0.into_keys()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&str, Secret)> {
        self.0.iter().map(|(value, secret)| (value.as_str(), *secret))
    }

    fn add_credentials(&mut self, header: &str) {
        // The rest of an AWS signature is new for each request, and opens nothing.
        if let Some((_, scope)) = header.split_once(" Credential=") {
            return self.add_key(scope.split('/').next().unwrap_or(scope));
        }
        // Leaves out a scheme such as `Bearer`.
        let keys = header.split(',').filter_map(|one| one.split_whitespace().last());
        keys.for_each(|key| self.add_key(key));
        basic_password(header).inspect(|password| self.add_key(password));
    }

    fn add(&mut self, value: &str, secret: Secret) {
        if stands_out(value, secret) {
            self.0.insert(value.into(), secret);
        }
    }
}

impl fmt::Debug for Keys {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Keys({} hidden)", self.0.len())
    }
}

/// Whether a secret can be told from prose wherever it is.
pub(super) fn stands_out(value: &str, secret: Secret) -> bool {
    match secret {
        Secret::Pattern => value.len() >= 3,
        Secret::AccountId if value.len() >= 6 && !value.chars().all(char::is_alphabetic) => true,
        _ => values::stands_out(value),
    }
}

/// The password of Basic authentication, or the user name where that stands for a key.
fn basic_password(header: &str) -> Option<String> {
    let decoded = String::from_utf8(STANDARD.decode(header.strip_prefix("Basic ")?).ok()?).ok()?;
    let (user, password) = decoded.split_once(':')?;
    Some(if password.is_empty() { user } else { password }.into())
}
