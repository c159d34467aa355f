//! What is known about a request besides its body.

use std::sync::LazyLock;

use msgtape_protocol::platform::Platform;
use msgtape_protocol::{API_VERSIONS, Catalog, Endpoint, Request};

use crate::Rule;

/// The surroundings of a request's body. The default is `POST /v1/messages`, with unknown headers
/// and the built-in catalog. A rule that needs an unknown header stays quiet.
#[derive(Debug, Clone, Copy)]
pub struct RequestContext<'a> {
    pub(crate) request: &'a Request,
    pub(crate) endpoint: Endpoint,
    /// Whether a header that is absent here was absent on the wire.
    pub(crate) is_live: bool,
    pub(crate) is_in_batch: bool,
    pub(crate) catalog: &'a Catalog,
    pub(crate) allowed: &'a [&'static Rule],
}

impl Default for RequestContext<'_> {
    fn default() -> Self {
        static UNKNOWN: LazyLock<Request> = LazyLock::new(Request::default);
        Self::recorded(&UNKNOWN)
    }
}

impl<'a> RequestContext<'a> {
    /// For a request from a recording, which may have kept only some of the headers.
    pub fn recorded(request: &'a Request) -> Self {
        let endpoint = Endpoint::of_call(&request.method, &request.path);
        Self {
            request,
            endpoint,
            is_live: false,
            is_in_batch: false,
            catalog: Catalog::builtin(),
            allowed: &[],
        }
    }

    /// For a request with all the headers that were sent. Of a key, only its presence counts.
    pub fn live(request: &'a Request) -> Self {
        Self { is_live: true, ..Self::recorded(request) }
    }

    /// With another catalog. A model outside the catalog is never a finding.
    #[must_use]
    pub fn with_catalog(self, catalog: &'a Catalog) -> Self {
        Self { catalog, ..self }
    }

    pub(crate) fn platform(&self) -> Platform {
        self.request.platform
    }

    pub(crate) fn header(&self, name: &str) -> Option<&'a str> {
        self.request.headers.as_ref()?.get(name).map(str::trim)
    }

    /// Whether a beta whose name starts with `name` was sent, if that is known.
    pub(crate) fn has_beta(&self, name: &str) -> Option<bool> {
        let betas = self.request.betas().or(self.is_live.then(Vec::new))?;
        Some(betas.iter().any(|beta| beta.starts_with(name)))
    }

    /// Whether the request is known to ask for the version that removed sampling.
    pub(crate) fn is_new_version(&self) -> bool {
        self.header("anthropic-version") == Some(API_VERSIONS[1])
    }
}
