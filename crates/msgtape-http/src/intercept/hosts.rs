//! The hosts that the proxy answers for.

use std::collections::BTreeSet;
use std::sync::Arc;

use hyper::Uri;
use rustls::pki_types::ServerName;

/// A name constraint has no wildcard but for a whole subdomain, so every region is spelled out.
const AWS_REGIONS: &str = "af-south-1 ap-east-1 ap-east-2 ap-northeast-1 ap-northeast-2 \
    ap-northeast-3 ap-south-1 ap-south-2 ap-southeast-1 ap-southeast-2 ap-southeast-3 \
    ap-southeast-4 ap-southeast-5 ap-southeast-6 ap-southeast-7 ca-central-1 ca-west-1 \
    eu-central-1 eu-central-2 eu-north-1 eu-south-1 eu-south-2 eu-west-1 eu-west-2 eu-west-3 \
    il-central-1 me-central-1 me-south-1 me-west-1 mx-central-1 sa-east-1 sa-west-1 us-east-1 \
    us-east-2 us-gov-east-1 us-gov-west-1 us-west-1 us-west-2";

const GOOGLE_REGIONS: &str = "africa-south1 asia-east1 asia-east2 asia-northeast1 \
    asia-northeast2 asia-northeast3 asia-south1 asia-south2 asia-southeast1 asia-southeast2 \
    australia-southeast1 australia-southeast2 europe-central2 europe-north1 europe-southwest1 \
    europe-west1 europe-west2 europe-west3 europe-west4 europe-west6 europe-west8 europe-west9 \
    europe-west12 me-central1 me-central2 me-west1 northamerica-northeast1 \
    northamerica-northeast2 southamerica-east1 southamerica-west1 us-central1 us-east1 us-east4 \
    us-east5 us-south1 us-west1 us-west2 us-west3 us-west4";

const WITHOUT_REGION: [&str; 5] = [
    "api.anthropic.com",
    "aiplatform.googleapis.com",
    "aiplatform.eu.rep.googleapis.com",
    "aiplatform.us.rep.googleapis.com",
    "*.services.ai.azure.com",
];

/// Host names in lower case, and addresses. `*.DOMAIN` stands for each name directly below it.
#[derive(Debug, Clone)]
pub struct Hosts(Arc<BTreeSet<String>>);

/// Text that names no host.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("cannot intercept {0:?}: write a host such as gateway.example.com, or *.example.com")]
pub struct HostError(String);

impl Hosts {
    /// The hosts of the API and of every platform, and `more`. Of a URL, only the host counts.
    pub fn with(more: &[impl AsRef<str>]) -> Result<Self, HostError> {
        let mut names: BTreeSet<String> = WITHOUT_REGION.map(String::from).into();
        for region in AWS_REGIONS.split(' ') {
            names.extend([
                format!("aws-external-anthropic.{region}.api.aws"),
                format!("bedrock-mantle.{region}.api.aws"),
                format!("bedrock-runtime.{region}.amazonaws.com"),
                format!("bedrock-runtime-fips.{region}.amazonaws.com"),
            ]);
        }
        names.extend(
            GOOGLE_REGIONS.split(' ').map(|region| format!("{region}-aiplatform.googleapis.com")),
        );
        for text in more.iter().map(AsRef::as_ref) {
            names.insert(host_in(text).ok_or_else(|| HostError(text.into()))?);
        }
        Ok(Self(names.into()))
    }

    /// Whether the proxy answers for this host, which has no port.
    pub fn contains(&self, host: &str) -> bool {
        let host = bare(host);
        self.0.contains(&host)
            || host
                .split_once('.')
                .is_some_and(|(_, domain)| self.0.contains(&format!("*.{domain}")))
    }

    /// Whether an entry of `NO_PROXY` would lead a client past the proxy to one of these hosts.
    pub(crate) fn is_bypassed_by(&self, entry: &str) -> bool {
        let domain = entry.trim().trim_start_matches(['*', '.']);
        domain.is_empty()
            || host_in(domain).is_some_and(|domain| {
                self.contains(&domain)
                    || self.names().any(|name| name.ends_with(&format!(".{domain}")))
            })
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }
}

/// A host as a certificate names it.
pub(super) fn bare(host: &str) -> String {
    host.trim_matches(['[', ']']).trim_end_matches('.').to_ascii_lowercase()
}

fn host_in(text: &str) -> Option<String> {
    let (wildcard, rest) = text.strip_prefix("*.").map_or(("", text), |rest| ("*.", rest));
    let host = bare(rest.parse::<Uri>().ok()?.host()?);
    ServerName::try_from(&*host).is_ok().then(|| format!("{wildcard}{host}"))
}
