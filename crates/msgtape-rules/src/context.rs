//! What is known about a request besides its body.

use msgtape_protocol::{API_VERSIONS, Catalog, Endpoint};

/// The surroundings of a request. The default is `POST /v1/messages`, with unknown headers and the
/// built-in catalog.
#[derive(Debug, Clone, Copy)]
pub struct RequestContext<'a> {
    /// Where it was sent.
    pub endpoint: Endpoint,
    /// Its headers, as far as they are known.
    pub headers: &'a Headers,
    /// What each model accepts. A model outside the catalog is never a finding.
    pub catalog: &'a Catalog,
}

/// The request headers that rules read. A rule that needs an unknown header stays quiet.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Headers {
    /// Whether a header that is absent here was absent on the wire.
    pub(crate) live: bool,
    pub(crate) version: Option<String>,
    pub(crate) betas: Option<String>,
    pub(crate) has_key: bool,
}

impl Default for RequestContext<'_> {
    fn default() -> Self {
        Self {
            endpoint: Endpoint::Messages,
            headers: Headers::UNKNOWN,
            catalog: Catalog::builtin(),
        }
    }
}

impl Headers {
    /// No header is known.
    pub const UNKNOWN: &'static Headers =
        &Headers { live: false, version: None, betas: None, has_key: false };

    /// The names and values that a recording kept, which may be only some of them.
    pub fn recorded<'a>(headers: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let mut known = Self::default();
        for (name, value) in headers {
            let is = |expected: &str| name.eq_ignore_ascii_case(expected);
            if is("anthropic-version") {
                known.version = Some(value.trim().into());
            } else if is("anthropic-beta") {
                known.betas.get_or_insert_default().extend([value, ","]);
            } else if is("x-api-key") || is("authorization") {
                known.has_key = true;
            }
        }
        known
    }

    /// All the names and values of a live request. Of a key, only its presence is kept.
    pub fn live<'a>(headers: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        Self { live: true, ..Self::recorded(headers) }
    }

    /// Whether a beta whose name starts with `name` was sent, if that is known.
    pub(crate) fn has_beta(&self, name: &str) -> Option<bool> {
        let is_known = self.live || self.betas.is_some();
        is_known.then(|| self.beta_names().any(|beta| beta.starts_with(name)))
    }

    /// Whether the request is known to ask for the version that removed sampling.
    pub(crate) fn is_new_version(&self) -> bool {
        self.version.as_deref() == Some(API_VERSIONS[1])
    }

    pub(crate) fn beta_names(&self) -> impl Iterator<Item = &str> {
        let names = self.betas.as_deref().unwrap_or_default().split(',');
        names.map(str::trim).filter(|name| !name.is_empty())
    }
}
