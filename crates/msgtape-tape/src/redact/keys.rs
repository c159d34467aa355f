//! The secrets that an exchange gives away about itself.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use msgtape_protocol::json::{Document, Json};

use super::{Secret, account};
use crate::text::contains;
use crate::{Exchange, Headers};

/// Gateways have names of their own, such as `x-portkey-api-key` and `helicone-auth`.
const KEY_HEADER_ENDINGS: [&str; 6] =
    ["authorization", "-key", "apikey", "-token", "-secret", "-auth"];

/// A shorter cookie is a setting and no session.
const SHORTEST_COOKIE: usize = 16;

/// The keys and account ids that some headers hold. `Debug` does not show them.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Keys(BTreeMap<String, Secret>);

impl Keys {
    /// Those in a request's or a response's headers, whose names are in lower case.
    pub fn of<'a>(headers: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let mut keys = Self::default();
        for (name, value) in headers {
            if matches!(name, "anthropic-organization-id" | "anthropic-workspace-id") {
                keys.add(value.trim(), Secret::AccountId);
            } else if name == "cookie" {
                let values = value
                    .split([';', ','])
                    .filter_map(|cookie| Some(cookie.split_once('=')?.1.trim()));
                values
                    .filter(|value| value.len() >= SHORTEST_COOKIE)
                    .for_each(|value| keys.add_key(value));
            } else if name != "idempotency-key"
                && KEY_HEADER_ENDINGS.iter().any(|ending| name.ends_with(ending))
            {
                // Leaves out a scheme such as `Bearer`.
                let values = value.split(',').filter_map(|one| one.split_whitespace().last());
                values.for_each(|key| keys.add_key(key));
                basic_password(value).inspect(|password| keys.add_key(password));
            }
        }
        keys
    }

    /// Adds a key, unless it is too short to tell from prose.
    pub fn add_key(&mut self, key: &str) {
        self.add(key, Secret::KeyInUse);
    }

    pub(super) fn in_exchange(Exchange { request, response, .. }: &Exchange) -> Self {
        let headers =
            request.headers.iter().chain(response.iter().map(|response| &response.headers));
        let mut keys = Self::of(headers.flat_map(Headers::iter));
        if let Some(body) = request
            .body
            .as_ref()
            .map(|body| body.bytes())
            .filter(|body| contains(body, "\"mcp_servers\""))
            && let Ok(document) = Document::from_bytes(&body)
        {
            mcp_tokens(document.root()).for_each(|token| keys.add_key(&token));
        }
        if let Some(error) = response.as_ref().filter(|response| response.status >= 400) {
            let text = String::from_utf8_lossy(&error.body.bytes);
            account::in_error_text(&text).for_each(|id| keys.add(&text[id], Secret::AccountId));
        }
        keys
    }

    /// Adds those of `other`.
    pub fn merge(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&str, Secret)> {
        self.0.iter().map(|(value, secret)| (value.as_str(), *secret))
    }

    fn add(&mut self, value: &str, secret: Secret) {
        if stands_out(value) {
            self.0.insert(value.into(), secret);
        }
    }
}

impl fmt::Debug for Keys {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Keys({} hidden)", self.0.len())
    }
}

/// The password of Basic authentication, or the user name where that stands for a key.
fn basic_password(header: &str) -> Option<String> {
    let decoded = String::from_utf8(STANDARD.decode(header.strip_prefix("Basic ")?).ok()?).ok()?;
    let (user, password) = decoded.split_once(':')?;
    Some(if password.is_empty() { user } else { password }.into())
}

pub(super) fn mcp_tokens(request: Json<'_>) -> impl Iterator<Item = Cow<'_, str>> {
    request.list("mcp_servers").filter_map(|server| server.text("authorization_token"))
}

/// Whether a value can be told from prose, and from a stand-in such as `YOUR_API_KEY`.
pub(super) fn stands_out(value: &str) -> bool {
    let has = |class: fn(&u8) -> bool| value.as_bytes().iter().any(class);
    let is_stand_in =
        value.bytes().all(|byte| byte.is_ascii_uppercase() || b"_<>[]".contains(&byte))
            && (value.contains('_') || value.len() < 16);
    let is_mixed = has(u8::is_ascii_digit) && has(u8::is_ascii_alphabetic);
    !is_stand_in && value.len() >= if is_mixed { 8 } else { 12 }
}
