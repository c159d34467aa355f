//! A certificate authority that lasts for one run, and whose key is only ever in memory.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use msgtape_tape::lock;
use rcgen::{
    BasicConstraints, CertificateParams, CidrSubnet, DnType, ExtendedKeyUsagePurpose,
    GeneralSubtree, IsCa, Issuer, KeyPair, KeyUsagePurpose, NameConstraints,
};
use rustls::ServerConfig;
use rustls::pki_types::PrivatePkcs8KeyDer;

use super::Hosts;

const DAY: Duration = Duration::from_secs(86_400);

type Error = Box<dyn std::error::Error + Send + Sync>;

pub(super) struct CertificateAuthority {
    issuer: Issuer<'static, KeyPair>,
    pem: String,
    by_host: Mutex<HashMap<String, Arc<ServerConfig>>>,
}

impl CertificateAuthority {
    /// An authority that can vouch for `hosts` alone.
    pub fn new(hosts: &Hosts) -> Result<Self, Error> {
        let mut params = params("msgtape authority for one run", Vec::new())?;
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        params.name_constraints = Some(constraints(hosts));
        let key = KeyPair::generate()?;
        let pem = params.self_signed(&key)?.pem();
        Ok(Self { issuer: Issuer::new(params, key), pem, by_host: Mutex::default() })
    }

    /// The authority's certificate.
    pub fn pem(&self) -> &str {
        &self.pem
    }

    /// The TLS settings with which to answer for a host.
    pub fn config_for(&self, host: &str) -> Result<Arc<ServerConfig>, Error> {
        let mut by_host = lock(&self.by_host);
        if let Some(config) = by_host.get(host) {
            return Ok(config.clone());
        }
        let mut params = params("msgtape", vec![host.into()])?;
        // Python's strict verification, its default since 3.13, needs all three.
        params.use_authority_key_identifier_extension = true;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        let key = KeyPair::generate()?;
        let certificate = params.signed_by(&key, &self.issuer)?;
        let mut config = ServerConfig::builder_with_provider(crate::transport::crypto_provider())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(
                vec![certificate.into()],
                PrivatePkcs8KeyDer::from(key.serialize_der()).into(),
            )?;
        config.alpn_protocols = vec![b"http/1.1".into()];
        Ok(by_host.entry(host.into()).or_insert(config.into()).clone())
    }
}

fn params(name: &str, hosts: Vec<String>) -> Result<CertificateParams, Error> {
    let mut params = CertificateParams::new(hosts)?;
    params.distinguished_name.push(DnType::CommonName, name);
    params.not_before = (SystemTime::now() - DAY).into();
    params.not_after = (SystemTime::now() + DAY * 90).into();
    Ok(params)
}

fn constraints(hosts: &Hosts) -> NameConstraints {
    let subnet =
        |address, bits| GeneralSubtree::IpAddress(CidrSubnet::from_addr_prefix(address, bits));
    let subtree = |name: &str| match name.parse::<IpAddr>() {
        Ok(address) => subnet(address, if address.is_ipv4() { 32 } else { 128 }),
        Err(_) => GeneralSubtree::DnsName(name.trim_start_matches("*.").into()),
    };
    // A kind of name that is not mentioned at all would be allowed without limit.
    let has_address = hosts.names().any(|name| name.parse::<IpAddr>().is_ok());
    let every_address =
        [subnet(Ipv4Addr::UNSPECIFIED.into(), 0), subnet(Ipv6Addr::UNSPECIFIED.into(), 0)];
    NameConstraints {
        permitted_subtrees: hosts.names().map(subtree).collect(),
        excluded_subtrees: if has_address { Vec::new() } else { every_address.into() },
    }
}
