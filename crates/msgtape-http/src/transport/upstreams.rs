//! Which upstream each of a recorder's calls goes to.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use hyper::http::uri::Authority;
use msgtape_protocol::{Endpoint, Platform};
use msgtape_tape::lock;

use super::{Transport, TransportError, Upstream};
use crate::{edge, server};

type Variable = dyn Fn(&str) -> Option<String> + Send + Sync;

/// The first-party upstream, and each platform's. Clones are cheap.
///
/// One that is made from a [`Transport`] sends every call there.
#[derive(Clone)]
pub struct Upstreams {
    main: Transport,
    /// Reads the environment, unless every call goes to `main`.
    variable: Option<Arc<Variable>>,
    /// By base URL. Making one reads the trusted certificates.
    others: Arc<Mutex<HashMap<String, Transport>>>,
}

/// Where one call goes.
pub(crate) struct Destination {
    pub transport: Transport,
    /// The path and query below the upstream's base URL.
    pub path: String,
}

/// The variables that hold a platform's base URL, in the order in which they are tried.
pub(crate) fn base_url_variables(platform: Platform) -> &'static [&'static str] {
    match platform {
        // The second and third are those of boto3 and LiteLLM.
        Platform::Bedrock => &[
            "ANTHROPIC_BEDROCK_BASE_URL",
            "AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
            "AWS_BEDROCK_RUNTIME_ENDPOINT",
        ],
        Platform::Mantle => &["ANTHROPIC_BEDROCK_MANTLE_BASE_URL"],
        Platform::Vertex => &["ANTHROPIC_VERTEX_BASE_URL"],
        Platform::Foundry => &["ANTHROPIC_FOUNDRY_BASE_URL"],
        // The second and third are those of LangChain and LiteLLM.
        _ => &["ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL", "ANTHROPIC_API_BASE"],
    }
}

/// The path that a platform's usual base URL ends with.
pub(crate) fn base_path(platform: Platform) -> &'static str {
    match platform {
        Platform::Mantle | Platform::Foundry => "/anthropic",
        Platform::Vertex => "/v1",
        _ => "",
    }
}

impl Upstreams {
    /// With a `flag`, that upstream for every call. Otherwise each platform's base URL from its
    /// variable, or its own host. `variable` is as in [`Upstream::choose`].
    pub fn choose(
        flag: Option<&str>,
        variable: impl Fn(&str) -> Option<String> + Send + Sync + 'static,
    ) -> Result<Self, TransportError> {
        let variable = move |name: &str| variable(name).filter(|value| !value.trim().is_empty());
        let main = Transport::new(Upstream::choose(flag, &variable)?)?;
        let variable = flag.is_none().then(|| Arc::new(variable) as Arc<Variable>);
        Ok(Self { variable, ..main.into() })
    }

    /// Where first-party calls go.
    pub fn upstream(&self) -> &Upstream {
        self.main.upstream()
    }

    /// Where a request goes, or why that cannot be told. It does not connect.
    pub(crate) fn destination(&self, request: &server::Request) -> Result<Destination, String> {
        let platform = edge::platform_of(request);
        let mounted = Platform::split_mount(request.target()).map(|(_, path)| path);
        let path = mounted.unwrap_or(request.target());
        let below_base =
            path.strip_prefix(base_path(platform)).filter(|rest| rest.starts_with('/'));
        let Some(variable) = &self.variable else {
            return Ok(self.at_main(platform, path, below_base));
        };
        let named = |platform| base_url_variables(platform).iter().find_map(|name| variable(name));
        let (base, path) = match (&request.arrival.intercepted, named(platform)) {
            (Some(host), _) => (format!("https://{}", with_port(host, request)), path),
            _ if platform.is_first_party() => return Ok(self.at_main(platform, path, None)),
            (None, Some(base)) => (base, below_base.unwrap_or(path)),
            // The client was pointed at the recorder by hand, so the recorder was too.
            (None, None) if mounted.is_none() && named(Platform::Anthropic).is_some() => {
                return Ok(self.at_main(platform, path, below_base));
            }
            (None, None) => {
                (format!("https://{}", default_host(platform, request, &**variable)?), path)
            }
        };
        let transport = self.transport(base, &**variable).map_err(|error| error.to_string())?;
        Ok(Destination { transport, path: path.into() })
    }

    /// A base URL may or may not end with the part of the path that the client has sent or left out.
    fn at_main(&self, platform: Platform, path: &str, below_base: Option<&str>) -> Destination {
        let base = self.upstream().base_path();
        let is_version = |part: &str| {
            part.strip_prefix('v')
                .is_some_and(|rest| rest.starts_with(|first: char| first.is_ascii_digit()))
        };
        let has_version = base.rsplit('/').next().is_some_and(is_version);
        let bare = path.split_once('?').map_or(path, |(bare, _)| bare);
        let lacks_only_version = Endpoint::route(bare) == format!("/v1{bare}");
        let path = match below_base {
            _ if lacks_only_version && !has_version => format!("/v1{path}"),
            Some(rest) if base.ends_with(base_path(platform)) => rest.into(),
            _ => path.into(),
        };
        Destination { transport: self.main.clone(), path }
    }

    fn transport(&self, base: String, variable: &Variable) -> Result<Transport, TransportError> {
        let mut others = lock(&self.others);
        if let Some(transport) = others.get(&base) {
            return Ok(transport.clone());
        }
        let transport = Transport::new(Upstream::choose(Some(&base), variable)?)?;
        Ok(others.entry(base).or_insert(transport).clone())
    }
}

/// A client that came without `CONNECT` gave the port only in its `Host`.
fn with_port(host: &Authority, request: &server::Request) -> String {
    let port =
        host.port_u16().or_else(|| request.header("host")?.parse::<Authority>().ok()?.port_u16());
    format!("{}:{}", host.host(), port.unwrap_or(443))
}

/// The host that the platform's SDK would have called.
fn default_host(
    platform: Platform,
    request: &server::Request,
    variable: &Variable,
) -> Result<String, String> {
    let label = |found: Option<String>, setting: &str| {
        let is_label = |text: &String| {
            !text.is_empty()
                && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
        };
        found.filter(is_label).ok_or_else(|| {
            format!("the host of {platform} is not known: set {setting}, or use --intercept")
        })
    };
    let aws_region = || {
        // A signature's scope is KEY/DATE/REGION/SERVICE/aws4_request.
        let signed =
            request.header("authorization").filter(|_| server::is_signed(&request.headers));
        let signed = signed.and_then(|value| value.split('/').nth(2)).map(String::from);
        label(
            signed.or_else(|| variable("AWS_REGION")).or_else(|| variable("AWS_DEFAULT_REGION")),
            "AWS_REGION",
        )
    };
    Ok(match platform {
        Platform::Bedrock => format!("bedrock-runtime.{}.amazonaws.com", aws_region()?),
        Platform::Mantle => format!("bedrock-mantle.{}.api.aws", aws_region()?),
        Platform::Vertex => {
            let after = request
                .uri
                .path()
                .split_once("/locations/")
                .and_then(|(_, rest)| rest.split('/').next());
            match &*label(after.map(String::from), "ANTHROPIC_VERTEX_BASE_URL")? {
                "global" => "aiplatform.googleapis.com".into(),
                area @ ("us" | "eu") => format!("aiplatform.{area}.rep.googleapis.com"),
                region => format!("{region}-aiplatform.googleapis.com"),
            }
        }
        _ => {
            let setting = "ANTHROPIC_FOUNDRY_RESOURCE";
            format!("{}.services.ai.azure.com", label(variable(setting), setting)?)
        }
    })
}

impl From<Transport> for Upstreams {
    fn from(main: Transport) -> Self {
        Self { main, variable: None, others: Arc::default() }
    }
}

impl std::fmt::Debug for Upstreams {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_tuple("Upstreams").field(self.upstream()).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const VERTEX: &str =
        "/_vertex/v1/projects/p/locations/REGION/publishers/anthropic/models/m:rawPredict";

    fn url(flag: Option<&str>, set: &'static [(&str, &str)], path: &str) -> Result<String, String> {
        let variable = |name: &str| {
            set.iter().find(|(known, _)| *known == name).map(|(_, value)| value.to_string())
        };
        let request = server::Request {
            method: hyper::Method::POST,
            uri: path.parse().unwrap(),
            headers: Default::default(),
            body: Default::default(),
            peer: server::LOOPBACK,
            arrival: Default::default(),
        };
        let Destination { transport, path } =
            Upstreams::choose(flag, variable).unwrap().destination(&request)?;
        Ok(transport.upstream().join(&path).into())
    }

    #[test]
    fn each_platform_has_its_own_default_host() {
        let set = &[("AWS_REGION", "eu-west-1"), ("ANTHROPIC_FOUNDRY_RESOURCE", "acme")];
        for (path, expected) in [
            ("/messages", "https://api.anthropic.com/v1/messages"),
            (
                "/_bedrock/model/a%3A0/invoke",
                "https://bedrock-runtime.eu-west-1.amazonaws.com/model/a%3A0/invoke",
            ),
            (
                "/_mantle/anthropic/v1/messages",
                "https://bedrock-mantle.eu-west-1.api.aws/anthropic/v1/messages",
            ),
            (
                "/_foundry/anthropic/v1/messages",
                "https://acme.services.ai.azure.com/anthropic/v1/messages",
            ),
            (
                &VERTEX.replace("REGION", "global"),
                "https://aiplatform.googleapis.com/v1/projects/p/",
            ),
            (
                &VERTEX.replace("REGION", "eu"),
                "https://aiplatform.eu.rep.googleapis.com/v1/projects/p/",
            ),
            (
                &VERTEX.replace("REGION", "us-east5"),
                "https://us-east5-aiplatform.googleapis.com/v1/projects/p/",
            ),
        ] {
            let url = url(None, set, path).unwrap();
            assert!(url.starts_with(expected), "{url}");
        }
    }

    #[test]
    fn a_host_is_never_guessed() {
        for path in [
            "/_bedrock/model/a/invoke",
            "/_foundry/anthropic/v1/messages",
            &VERTEX.replace("REGION", "a.test:1@"),
        ] {
            assert!(url(None, &[], path).unwrap_err().ends_with("or use --intercept"), "{path}");
        }
    }

    #[test]
    fn a_named_base_url_gets_the_path_that_its_client_would_have_sent() {
        let foundry = "/_foundry/anthropic/v1/messages";
        let named = &[
            ("ANTHROPIC_FOUNDRY_BASE_URL", "http://a.test/gw/"),
            ("ANTHROPIC_API_BASE", "http://b.test/v1/messages"),
        ];
        for (flag, path, expected) in [
            (None, foundry, "http://a.test/gw/v1/messages"),
            (None, "/v1/messages", "http://b.test/v1/messages"),
            (Some("http://c.test"), foundry, "http://c.test/anthropic/v1/messages"),
            (Some("http://c.test/anthropic"), foundry, "http://c.test/anthropic/v1/messages"),
            (
                Some("http://c.test/gw"),
                "/messages?beta=true",
                "http://c.test/gw/v1/messages?beta=true",
            ),
            (Some("http://c.test/v1"), "/messages", "http://c.test/v1/messages"),
            (Some("http://c.test"), "/gw/messages", "http://c.test/gw/messages"),
        ] {
            assert_eq!(url(flag, named, path).unwrap(), expected);
        }
    }
}
