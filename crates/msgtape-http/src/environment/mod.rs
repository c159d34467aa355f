//! The environment that leads a command to a msgtape server.

mod credentials;
mod google;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io;

use hyper::Uri;
use msgtape_protocol::Platform;

use crate::intercept::Proxy;
use crate::transport::{base_path, base_url_variables};
use google::DummyAccount;

/// Whether the command keeps its credentials.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Credentials {
    /// It does, since its requests may go to the upstream.
    Kept,
    /// It gets dummies, so that it needs no account and a call which goes round the server is refused.
    Withheld,
}

/// What to change in a command's environment. Keep it for as long as the command runs.
pub struct Environment {
    inherited: BTreeMap<OsString, OsString>,
    /// Present if credentials are withheld.
    google: Option<DummyAccount>,
}

/// The variables to set, and with `None` those to remove.
pub type Variables = BTreeMap<OsString, Option<OsString>>;

/// [`Variables`] in the making.
struct Changes<'a> {
    inherited: &'a BTreeMap<OsString, OsString>,
    variables: Variables,
}

impl Environment {
    /// For a command that would otherwise inherit this process's environment.
    ///
    /// # Panics
    /// Outside a tokio runtime.
    pub fn new(credentials: Credentials) -> io::Result<Self> {
        Self::inheriting(std::env::vars_os(), credentials)
    }

    /// For a command that would otherwise have these variables.
    pub fn inheriting(
        variables: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>,
        credentials: Credentials,
    ) -> io::Result<Self> {
        let inherited =
            variables.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
        let google =
            (credentials == Credentials::Withheld).then(DummyAccount::start).transpose()?;
        Ok(Self { inherited, google })
    }

    /// What leads every platform's SDK to `base_url`, and a client with a fixed URL to `proxy`.
    pub fn variables(&self, base_url: &str, proxy: Option<&Proxy>) -> Variables {
        let mut changes = Changes { inherited: &self.inherited, variables: Variables::new() };
        if let Some(google) = &self.google {
            credentials::withhold(&mut changes, google.file());
            changes.redirect_other_urls(base_url);
        }
        changes.set("MSGTAPE_URL", base_url);
        for platform in [Platform::Anthropic].into_iter().chain(Platform::CLOUDS) {
            let url = format!("{base_url}{}{}", platform.mount(), base_path(platform));
            for name in base_url_variables(platform) {
                if !proxy
                    .is_some_and(|proxy| self.is_left_to(proxy, platform, changes.inherited(name)))
                {
                    changes.set(name, &url);
                }
            }
        }
        if changes.variables.contains_key(OsStr::new("ANTHROPIC_FOUNDRY_BASE_URL")) {
            // The SDKs refuse to have both.
            changes.remove("ANTHROPIC_FOUNDRY_RESOURCE");
        }
        changes.remove("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS");
        if let Some(proxy) = proxy {
            if self.google.is_some() && changes.inherited(credentials::BEDROCK_TOKEN).is_some() {
                // boto3 sends a token only over HTTPS. The proxy answers for this host.
                changes.set(
                    "AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
                    "https://bedrock-runtime.us-east-1.amazonaws.com",
                );
            }
            let variables = proxy.variables(changes.inherited("NODE_OPTIONS").unwrap_or_default());
            variables.into_iter().for_each(|(name, value)| changes.set(name, value));
        }
        changes.bypass_proxies(base_url, proxy);
        changes.variables
    }

    /// Gives a command those [variables](Self::variables).
    pub fn apply(
        &self,
        command: &mut std::process::Command,
        base_url: &str,
        proxy: Option<&Proxy>,
    ) {
        for (name, value) in self.variables(base_url, proxy) {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
    }

    /// Whether a platform's client is better off with the base URL that it has, through the proxy.
    fn is_left_to(&self, proxy: &Proxy, platform: Platform, users_url: Option<&str>) -> bool {
        let is_intercepted = |url: &str| {
            url.parse::<Uri>().is_ok_and(|url| {
                url.scheme_str() == Some("https")
                    && url.host().is_some_and(|host| proxy.hosts().contains(host))
            })
        };
        match platform {
            // A signature is valid only for the real host.
            Platform::Bedrock | Platform::Mantle => {
                self.google.is_none() && users_url.is_none_or(is_intercepted)
            }
            // A client that names its resource in code refuses to have a base URL too.
            Platform::Foundry => users_url.is_none(),
            _ => false,
        }
    }
}

/// Shows no variable, since some hold keys.
impl std::fmt::Debug for Environment {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Environment").finish_non_exhaustive()
    }
}

impl<'a> Changes<'a> {
    /// The value that the command would have had. An empty one counts as none.
    fn inherited(&self, name: &str) -> Option<&'a str> {
        self.inherited.get(OsStr::new(name))?.to_str().filter(|value| !value.is_empty())
    }

    fn set(&mut self, name: impl Into<OsString>, value: impl Into<OsString>) {
        self.variables.insert(name.into(), Some(value.into()));
    }

    fn remove(&mut self, name: impl AsRef<OsStr>) {
        if self.inherited.contains_key(name.as_ref()) {
            self.variables.insert(name.as_ref().into(), None);
        }
    }

    /// Under replay, no variable of the SDKs or of a library that wraps them leads to a real service.
    fn redirect_other_urls(&mut self, base_url: &str) {
        let is_url = |name: &&str| {
            name.starts_with("ANTHROPIC_")
                && ["_URL", "_BASE", "_ENDPOINT"].iter().any(|end| name.ends_with(end))
        };
        let inherited = self.inherited.keys().filter_map(|name| name.to_str()).filter(is_url);
        for name in inherited.chain(["ANTHROPIC_AWS_BASE_URL", "ANTHROPIC_GOOGLE_CLOUD_BASE_URL"]) {
            self.set(name, base_url);
        }
    }

    /// The server is reached directly, and the intercepted hosts are not.
    fn bypass_proxies(&mut self, base_url: &str, proxy: Option<&Proxy>) {
        let url = base_url.parse::<Uri>().unwrap_or_default();
        let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
        // Clients differ in which spelling they prefer, so both get the host.
        for (name, other) in [("NO_PROXY", "no_proxy"), ("no_proxy", "NO_PROXY")] {
            let list = self.inherited(name).or(self.inherited(other)).unwrap_or_default();
            let is_kept = |entry: &&str| {
                !entry.is_empty() && proxy.is_none_or(|proxy| !proxy.hosts().is_bypassed_by(entry))
            };
            let mut entries: Vec<_> = list.split(',').map(str::trim).filter(is_kept).collect();
            // Some clients take `*` for every host only when it stands alone.
            if entries != ["*"] {
                entries.push(host);
            }
            self.set(name, entries.join(","));
        }
    }
}
