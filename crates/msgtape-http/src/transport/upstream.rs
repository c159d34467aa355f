//! Where requests go, and by what route.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};

use hyper_util::client::proxy::matcher::Matcher;
use msgtape_protocol::Platform;
use reqwest::Url;

use super::TransportError;

/// A base URL, with the proxy and the extra certificates that reach it.
///
/// It is displayed without its credentials and query, so it is safe in messages and tapes.
#[derive(Clone, PartialEq, Eq)]
pub struct Upstream {
    url: Url,
    proxy: Option<Url>,
    roots: Option<PathBuf>,
}

impl Upstream {
    /// The Anthropic API.
    pub const API: &str = "https://api.anthropic.com";

    /// `flag`, else `ANTHROPIC_BASE_URL` or a library's name for it, else the API.
    /// `variable` reads the environment, as in
    /// `|name| std::env::var(name).ok()`; an empty value counts as none.
    ///
    /// It also honours `SSL_CERT_FILE`, and, for a host that is not loopback, `HTTPS_PROXY`,
    /// `HTTP_PROXY`, `ALL_PROXY` and `NO_PROXY` in either case.
    pub fn choose(
        flag: Option<&str>,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, TransportError> {
        let variable = |name: &str| variable(name).filter(|value| !value.trim().is_empty());
        let url = match flag {
            Some(flag) => http_url(flag, "the upstream")?,
            None => {
                let mut names = super::base_url_variables(Platform::Anthropic).iter();
                let named = names.find_map(|name| Some((*name, variable(name)?)));
                let (name, url) = named.unwrap_or(("the upstream", Self::API.into()));
                // LiteLLM's variable may hold the whole URL.
                http_url(url.trim_end_matches("/v1/messages"), name)?
            }
        };
        let proxy = proxy_for(&url, variable)?;
        Ok(Self { url, proxy, roots: variable("SSL_CERT_FILE").map(PathBuf::from) })
    }

    /// A base URL that is reached directly, whatever the environment says.
    pub fn parse(url: &str) -> Result<Self, TransportError> {
        Self::choose(Some(url), |_| None)
    }

    /// Whether the host is the Anthropic API's.
    pub fn is_api(&self) -> bool {
        self.url.host_str() == Self::API.strip_prefix("https://")
    }

    /// Whether the host is the Anthropic API's or a platform's.
    pub(crate) fn is_platform(&self) -> bool {
        self.url.host_str().and_then(Platform::of_host).is_some()
    }

    /// Whether the host is this machine.
    pub fn is_loopback(&self) -> bool {
        is_loopback(&self.url)
    }

    /// Whether a server of ours that listens at `address` would be its own upstream.
    pub fn is_at(&self, address: SocketAddr) -> bool {
        let listens_here = |host: IpAddr| {
            let on_loopback = self.is_loopback() && address.ip().is_unspecified();
            host == address.ip() || on_loopback || host.is_unspecified()
        };
        self.url.port_or_known_default() == Some(address.port())
            && match literal_address(&self.url) {
                Some(host) => listens_here(host),
                None => self.is_loopback() && listens_here(Ipv4Addr::LOCALHOST.into()),
            }
    }

    /// The URL of `path`, which may have a query, below the base.
    pub(super) fn join(&self, path: &str) -> Url {
        let (path, query) = path.split_once('?').map_or((path, None), |(a, b)| (a, Some(b)));
        let mut url = self.url.clone();
        url.set_path(&format!("{}{path}", self.base_path()));
        match (self.url.query(), query) {
            (Some(ours), Some(theirs)) => url.set_query(Some(&format!("{ours}&{theirs}"))),
            (ours, theirs) => url.set_query(ours.or(theirs)),
        }
        url
    }

    pub(super) fn proxy(&self) -> Option<&Url> {
        self.proxy.as_ref()
    }

    pub(super) fn roots(&self) -> Option<&Path> {
        self.roots.as_deref()
    }

    pub(super) fn uses_tls(&self) -> bool {
        self.proxy.iter().chain([&self.url]).any(|url| url.scheme() == "https")
    }

    /// The upstream and its proxy, for a message about a failed connection.
    pub(super) fn route(&self) -> String {
        match &self.proxy {
            Some(proxy) => format!("{self} through the proxy {}", origin(proxy)),
            None => self.to_string(),
        }
    }

    pub(super) fn base_path(&self) -> &str {
        self.url.path().trim_end_matches('/')
    }
}

impl fmt::Display for Upstream {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}{}", origin(&self.url), self.base_path())
    }
}

impl fmt::Debug for Upstream {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.route())
    }
}

fn origin(url: &Url) -> String {
    url.origin().ascii_serialization()
}

/// The text is left out of the error, since it may hold a password.
fn http_url(text: &str, setting: &'static str) -> Result<Url, TransportError> {
    let invalid = |cause| TransportError::Url { setting, cause };
    let text = text.trim();
    let scheme = text.split_once("://").map(|(scheme, _)| scheme.to_ascii_lowercase());
    if !matches!(scheme.as_deref(), Some("http" | "https")) {
        return Err(invalid("it must start with http:// or https://".into()));
    }
    Url::parse(text).map_err(|cause| invalid(cause.to_string()))
}

fn proxy_for(
    url: &Url,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Option<Url>, TransportError> {
    let variable = |name: &str| variable(&name.to_lowercase()).or_else(|| variable(name));
    let by_scheme = if url.scheme() == "https" { "HTTPS_PROXY" } else { "HTTP_PROXY" };
    let named = [by_scheme, "ALL_PROXY"].into_iter().find_map(|name| Some((name, variable(name)?)));
    let Some((setting, proxy)) = named else { return Ok(None) };
    if is_loopback(url) || variable("NO_PROXY").is_some_and(|list| is_listed(url, &list)) {
        return Ok(None);
    }
    let scheme = if proxy.contains("://") { "" } else { "http://" };
    http_url(&format!("{scheme}{}", proxy.trim()), setting).map(Some)
}

/// The `NO_PROXY` grammar is only exposed as part of a matcher, which needs some proxy to offer.
fn is_listed(url: &Url, no_proxy: &str) -> bool {
    let matcher = Matcher::builder().all("http://localhost").no(no_proxy).build_lossy();
    origin(url).parse().is_ok_and(|uri| matcher.intercept(&uri).is_none())
}

fn is_loopback(url: &Url) -> bool {
    let last_label = url.host_str().and_then(|host| host.trim_end_matches('.').rsplit('.').next());
    match literal_address(url) {
        Some(address) => address.to_canonical().is_loopback() || address.is_unspecified(),
        None => last_label == Some("localhost"),
    }
}

fn literal_address(url: &Url) -> Option<IpAddr> {
    url.host_str()?.trim_matches(['[', ']']).parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn choose(flag: Option<&str>, set: &[(&str, &str)]) -> Result<Upstream, TransportError> {
        let variable = |name: &str| set.iter().find(|(known, _)| *known == name);
        Upstream::choose(flag, |name| variable(name).map(|(_, value)| value.to_string()))
    }

    #[test]
    fn the_flag_comes_before_the_variable_and_the_api() {
        let named = [("ANTHROPIC_BASE_URL", "http://named.test/")];
        let chosen = |flag, set| choose(flag, set).unwrap().to_string();
        assert_eq!(chosen(Some("http://flag.test"), &named), "http://flag.test");
        assert_eq!(chosen(None, &named), "http://named.test");
        assert_eq!(chosen(None, &[("ANTHROPIC_BASE_URL", "")]), "https://api.anthropic.com");
        assert!(choose(None, &[]).unwrap().is_api());
    }

    #[test]
    fn a_path_goes_below_the_base() {
        let join = |base, path| Upstream::parse(base).unwrap().join(path).to_string();
        assert_eq!(join("http://a.test", "/v1/models"), "http://a.test/v1/models");
        assert_eq!(join("http://a.test/gw/", "/v1/m?b=1"), "http://a.test/gw/v1/m?b=1");
        assert_eq!(join("http://a.test/gw?k=2", "/v1/m?b=1"), "http://a.test/gw/v1/m?k=2&b=1");
        assert_eq!(join("http://a.test", "//b.test/v1"), "http://a.test//b.test/v1");
    }

    #[test]
    fn credentials_are_never_shown() {
        let proxy = [("HTTPS_PROXY", "me:hunter2@proxy.test:3128")];
        let upstream = choose(Some("https://me:hunter2@a.test/gw?key=hunter2"), &proxy).unwrap();
        let shown = "https://a.test/gw through the proxy http://proxy.test:3128";
        assert_eq!(format!("{upstream:?}"), shown);
        for broken in ["me:hunter2@a.test", "http://me:hunter2@a.test:port"] {
            let error = Upstream::parse(broken).unwrap_err().to_string();
            assert!(
                error.starts_with("the upstream is no usable URL") && !error.contains("hunter")
            );
        }
    }

    #[test]
    fn loopback_and_listed_hosts_skip_the_proxy() {
        let set = [("all_proxy", "http://proxy.test"), ("NO_PROXY", ".inside.test, 10.0.0.0/8")];
        let is_proxied =
            |host| choose(Some(&format!("https://{host}:8443")), &set).unwrap().proxy().is_some();
        for host in ["localhost", "a.localhost", "127.0.0.2", "[::1]", "a.inside.test", "10.1.2.3"]
        {
            assert!(!is_proxied(host), "{host}");
        }
        assert!(is_proxied("outside.test") && is_proxied("localhost.test"));
    }
}
