//! Which servers are trusted.

use std::path::Path;
use std::sync::Arc;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::Verifier;

use super::error::setup;
use super::{TransportError, Upstream};

/// The provider is passed in, so that the process-wide default stays the program's own choice.
#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds in seconds")]
pub(crate) fn crypto_provider() -> Arc<rustls::crypto::CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

pub(super) fn config(upstream: &Upstream) -> Result<ClientConfig, TransportError> {
    let provider = crypto_provider();
    let builder = ClientConfig::builder_with_provider(provider.clone());
    let builder = builder.with_safe_default_protocol_versions().map_err(setup)?;
    if !upstream.uses_tls() {
        // Reading the system's roots takes milliseconds, and fails where there are none.
        return Ok(builder.with_root_certificates(RootCertStore::empty()).with_no_client_auth());
    }
    let extra = upstream.roots().map(read_roots).transpose()?.unwrap_or_default();
    let verifier = Arc::new(Verifier::new_with_extra_roots(extra, provider).map_err(setup)?);
    Ok(builder.dangerous().with_custom_certificate_verifier(verifier).with_no_client_auth())
}

fn read_roots(file: &Path) -> Result<Vec<CertificateDer<'static>>, TransportError> {
    let unusable = |cause| TransportError::Roots { file: file.into(), cause };
    let text = msgtape_tape::read_text(file).map_err(|error| unusable(error.cause))?;
    let roots = CertificateDer::pem_slice_iter(text.as_bytes())
        .collect::<Result<Vec<_>, _>>()
        .map_err(|cause| unusable(cause.to_string()))?;
    if roots.is_empty() { Err(unusable("it holds no PEM certificate".into())) } else { Ok(roots) }
}
