//! The API's endpoints.

/// What a request calls.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Endpoint {
    /// `/v1/messages`.
    #[default]
    Messages,
    /// `/v1/messages/count_tokens`.
    CountTokens,
    /// `/v1/models`, or one model.
    Models,
    /// A token exchange.
    OAuth,
    /// Anything else.
    Other,
}

impl Endpoint {
    /// The endpoint of a path, which may have a gateway's prefix and a query.
    pub fn of(path: &str) -> Self {
        let path = path.split_once('?').map_or(path, |(path, _)| path);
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

    /// The endpoint of a request line. Only a `POST` reaches those that take messages.
    pub fn of_call(method: &str, path: &str) -> Self {
        match Self::of(path) {
            endpoint if endpoint.takes_messages() && !method.eq_ignore_ascii_case("POST") => {
                Self::Other
            }
            endpoint => endpoint,
        }
    }

    /// Whether its request body is a conversation.
    pub fn takes_messages(self) -> bool {
        matches!(self, Self::Messages | Self::CountTokens)
    }
}
