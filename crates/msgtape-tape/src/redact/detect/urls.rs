//! Finds credentials in URLs.

use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::values::{has_random_run, is_in, is_scrambled, is_stand_in};
use super::{Found, Naming, Secret, first, leading, span_of};

static SCHEME_END: LazyLock<Finder> = LazyLock::new(|| Finder::new("://"));

/// How far after the scheme the host is looked for.
const LONGEST_USER_INFO: usize = 512;

/// The passwords, and the tokens in a user's place.
pub fn find(text: &str, found: &mut Found) {
    let is_url = |c: char| !c.is_whitespace() && !c.is_control() && !"\"'`".contains(c);
    for start in SCHEME_END.find_iter(text.as_bytes()).map(|at| at + "://".len()) {
        let url = leading(first(&text[start..], LONGEST_USER_INFO), is_url);
        let Some(user_info) = user_info(url.split("://").next().unwrap_or(url)) else { continue };
        let (user, password) = user_info.split_once(':').unwrap_or((user_info, ""));
        let is_token = user.len() >= 20 && has_random_run(user) && !is_stand_in(user);
        let is_password = password != user && !is_stand_in(password) && password != "x-oauth-basic";
        let secrets = [is_token.then_some(user), is_password.then_some(password)];
        let spans = secrets.into_iter().flatten().map(|secret| span_of(text, secret));
        found.extend(spans.map(|span| (span, Secret::UrlCredential)));
    }
}

/// The credentials in the query of a request itself, however short they are.
pub fn in_own_query(target: &str) -> Found {
    let query = target.split_once('?').map_or("", |(_, query)| query);
    let parameters = query.split('&').filter_map(|parameter| parameter.split_once('='));
    let secrets = parameters.filter(|&(name, value)| match Naming::of(name) {
        _ if is_in("key sig signature auth token", name) => !names_something(value),
        Some(Naming::Hint) => has_random_run(value),
        naming => naming.is_some(),
    });
    secrets.map(|(_, value)| (span_of(target, value), Secret::UrlCredential)).collect()
}

/// Whether it is a file's name or a ticket's, such as `a.csv` or `PROJ-1234`.
fn names_something(value: &str) -> bool {
    let is_file = value.rsplit_once('.').is_some_and(|(_, extension)| extension.len() <= 7);
    let is_ticket = value.split_once('-').is_some_and(|(project, number)| {
        project.bytes().all(|byte| byte.is_ascii_uppercase()) && number.parse::<u32>().is_ok()
    });
    is_ticket || ((is_file || value.contains('/')) && !is_scrambled(value))
}

/// What comes before the host's `@`. People write passwords with `/#?,@` in them unescaped.
fn user_info(url: &str) -> Option<&str> {
    let user = leading(url, |c| !":/?#,<>[".contains(c));
    let Some(rest) = url[user.len()..].strip_prefix(':') else {
        return user.rsplit_once('@').map(|(token, _)| token);
    };
    let port = leading(rest, |c| c.is_ascii_digit());
    let ends_in_port = !port.is_empty() && rest[port.len()..].starts_with(['/', '?', '#', ',']);
    if ends_in_port && port.parse::<u16>().is_ok() {
        return user.rsplit_once('@').map(|(token, _)| token);
    }
    let hosts = rest.match_indices('@').filter_map(|(at, _)| {
        let host =
            leading(&rest[at + 1..], |c| c.is_ascii_alphanumeric() || ".-_:[]${}".contains(c));
        let is_host = !host.is_empty() && !rest[at + 1 + host.len()..].starts_with('@');
        // An image's digest follows its tag in the same way.
        (is_host && !host.starts_with("sha256:")).then_some((at, host))
    });
    let hosts: Vec<_> = hosts.collect();
    let is_plainly_a_host =
        |(_, host): &&(_, &str)| host.contains(['.', ':']) || *host == "localhost";
    let (at, _) = hosts.iter().find(is_plainly_a_host).or(hosts.last())?;
    Some(&url[..user.len() + 1 + at])
}
