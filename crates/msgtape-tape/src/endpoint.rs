//! Which calls belong on a tape.

/// What a request's path calls.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Endpoint {
    /// `/v1/messages`.
    Messages,
    /// `/v1/messages/count_tokens`.
    CountTokens,
    /// `/v1/models`, or one model.
    Models,
    /// A token exchange, which is never stored or logged.
    OAuth,
    /// Anything else.
    Other,
}

impl Endpoint {
    /// The endpoint of a path, which may have a gateway's prefix and a query.
    pub fn of(path: &str) -> Self {
        let path = without_query(path);
        if path.split('/').any(|segment| segment.eq_ignore_ascii_case("oauth")) {
            return Self::OAuth;
        }
        match path.rsplit_once("/v1/").map(|(_, rest)| rest.trim_end_matches('/')) {
            Some("messages") => Self::Messages,
            Some("messages/count_tokens") => Self::CountTokens,
            Some(rest) if rest.split('/').next() == Some("models") => Self::Models,
            _ => Self::Other,
        }
    }
}

/// Whether a call is stored. `also` names more paths, each with everything below it.
pub fn is_stored(path: &str, also: &[String]) -> bool {
    let covers = |folder: &String| {
        let rest =
            without_query(path).trim_start_matches('/').strip_prefix(folder.trim_matches('/'));
        folder == "/" || rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    };
    match Endpoint::of(path) {
        Endpoint::OAuth => false,
        Endpoint::Other => also.iter().any(covers),
        Endpoint::Messages | Endpoint::CountTokens | Endpoint::Models => true,
    }
}

fn without_query(path: &str) -> &str {
    path.split_once('?').map_or(path, |(path, _)| path)
}
