//! Finds credentials in URLs.

use std::ops::Range;
use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::Secret;
use super::keys::stands_out;

static SCHEME_END: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new("://"));

/// Query parameters whose name ends in one of these hold a credential.
const SECRET_NAMES: [&str; 11] = [
    "apikey",
    "api_key",
    "access_key",
    "secret_key",
    "subscription_key",
    "accesskey",
    "token",
    "secret",
    "password",
    "signature",
    "credential",
];
/// These are also common words, so they count only as the whole name.
const SHORT_SECRET_NAMES: [&str; 4] = ["key", "sig", "auth", "pwd"];

/// The credentials of the URLs in `text`, which may still have JSON escapes.
pub fn find(text: &str) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    let mut query_done = 0;
    for start in SCHEME_END.find_iter(text.as_bytes()).map(|at| at + "://".len()) {
        found.extend(user_info(&text[start..]).map(|length| start..start + length));
        if start >= query_done {
            let url = text[start..].split(ends_a_url).next().unwrap_or_default();
            let values = secret_values(url)
                .filter(|value| is_literal(&url[value.clone()]) && stands_out(&url[value.clone()]));
            found.extend(values.map(|value| start + value.start..start + value.end));
            query_done = start + url.len();
        }
    }
    found
}

/// The credentials in the query of a request itself, however short they are.
pub fn in_own_query(path: &str) -> impl Iterator<Item = (Range<usize>, Secret)> {
    secret_values(path).map(|value| (value, Secret::UrlCredential))
}

/// The length of a leading `user:password`, or of a token in a user's place.
fn user_info(after_scheme: &str) -> Option<usize> {
    let authority =
        after_scheme.split(|c| ends_a_url(c) || matches!(c, '/' | '?' | '#' | ',')).next()?;
    let (user_info, _) = authority.rsplit_once('@')?;
    let is_secret = match user_info.split_once(':') {
        Some((_, password)) => is_literal(password),
        None => user_info.len() >= 20 && is_literal(user_info),
    };
    is_secret.then_some(user_info.len())
}

fn secret_values(url: &str) -> impl Iterator<Item = Range<usize>> {
    let query_start = url.find(['?', '#']).map_or(url.len(), |at| at + 1);
    let mut at = query_start;
    url[query_start..].split(['&', '?', '#']).filter_map(move |parameter| {
        let start = at;
        at += parameter.len() + 1;
        let (name, value) = parameter.split_once('=')?;
        let name = name.to_ascii_lowercase().replace('-', "_");
        let is_secret = SHORT_SECRET_NAMES.contains(&&*name)
            || SECRET_NAMES.iter().any(|ending| name.ends_with(ending));
        // Punctuation after a URL belongs to the sentence or the code around it.
        let value = value.split([')', ']', ',', ';']).next()?.trim_end_matches(['.', ':', '!']);
        let start = start + name.len() + 1;
        (is_secret && !value.is_empty()).then(|| start..start + value.len())
    })
}

fn ends_a_url(character: char) -> bool {
    !character.is_ascii_graphic() || matches!(character, '"' | '\'' | '`' | '<' | '>' | '\\')
}

/// Whether it is a value and not a template's slot, such as `${PASSWORD}` or `%s`.
fn is_literal(value: &str) -> bool {
    let is_variable = value
        .strip_prefix('$')
        .is_some_and(|name| name.chars().all(|c| c.is_ascii_alphabetic() || c == '_'));
    !value.is_empty() && !value.contains('{') && !is_variable && !matches!(value, "%s" | "%v")
}
