//! The API's endpoints.

use std::borrow::Cow;

/// What a request calls.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Endpoint {
    /// `/v1/messages`.
    #[default]
    Messages,
    /// `/v1/messages/count_tokens`.
    CountTokens,
    /// `/v1/messages/batches`, and all below it.
    Batches,
    /// `/v1/files`, and all below it.
    Files,
    /// `/v1/models`, or one model.
    Models,
    /// A token exchange.
    OAuth,
    /// Anything else.
    Other,
}

impl Endpoint {
    /// The endpoint of a path, which may have a gateway's prefix and a query, and may lack `/v1`.
    pub fn of(path: &str) -> Self {
        let path = path.split_once('?').map_or(path, |(path, _)| path);
        match Self::find(path) {
            Some((endpoint, _)) => endpoint,
            None if path.split('/').any(|part| part.eq_ignore_ascii_case("oauth")) => Self::OAuth,
            None => Self::Other,
        }
    }

    /// The endpoint of a request line. Only a `POST` reaches those that take messages.
    pub fn of_call(method: &str, path: &str) -> Self {
        match Self::of(path) {
            endpoint if endpoint.takes_messages() && !method.eq_ignore_ascii_case("POST") => {
                Self::Other
            }
            endpoint => endpoint,
        }
    }

    /// A path and query as the API itself has them, so that every spelling of one call is equal.
    ///
    /// It has no gateway's prefix, no final slash and no `beta=true`, and it begins with `/v1`. A
    /// path that is not one of these endpoints only loses `beta=true`.
    pub fn route(target: &str) -> Cow<'_, str> {
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let path = match Self::find(path) {
            Some((Self::Messages, _)) => Cow::Borrowed("/v1/messages"),
            Some((_, rest)) => Cow::Owned(format!("/v1{rest}")),
            None => Cow::Borrowed(path),
        };
        let kept: Vec<_> =
            query.split('&').filter(|pair| !matches!(*pair, "" | "beta=true")).collect();
        if kept.is_empty() { path } else { format!("{path}?{}", kept.join("&")).into() }
    }

    /// Whether its request body is a conversation.
    pub fn takes_messages(self) -> bool {
        matches!(self, Self::Messages | Self::CountTokens)
    }

    /// The endpoint, and the part of the path that follows `/v1`.
    fn find(path: &str) -> Option<(Self, &str)> {
        let path = path.trim_end_matches('/');
        // Some clients expect `/v1` to be part of the base URL, and so do not send it.
        let start = path.rfind("/v1/").map(|at| at + "/v1".len()).or(path.rfind("/messages"));
        let rest = &path[start.unwrap_or(0)..];
        let is_below = |folder| {
            rest.strip_prefix(folder)
                .is_some_and(|rest: &str| rest.is_empty() || rest.starts_with('/'))
        };
        let endpoint = match rest {
            "/messages" => Self::Messages,
            "/messages/count_tokens" => Self::CountTokens,
            _ if is_below("/messages/batches") => Self::Batches,
            _ if is_below("/files") => Self::Files,
            _ if is_below("/models") => Self::Models,
            _ => return None,
        };
        Some((endpoint, rest))
    }
}
