//! Why a request could not be made, or its response could not be read.

use std::error::Error;
use std::io::ErrorKind;
use std::path::PathBuf;

use msgtape_protocol::{Ending, limits};

use super::Upstream;

/// A failure of the transport. Its text is complete, and holds no credentials.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum TransportError {
    /// The upstream or its proxy is not an HTTP URL.
    #[error("{setting} is no usable URL: {cause}")]
    Url {
        /// Where the URL came from.
        setting: &'static str,
        /// What is wrong with it.
        cause: String,
    },
    /// The file of extra certificates cannot be used.
    #[error("cannot use SSL_CERT_FILE {}: {cause}", file.display())]
    Roots {
        /// The file.
        file: PathBuf,
        /// What is wrong with it.
        cause: String,
    },
    /// The client could not be built.
    #[error("cannot set up the HTTP client: {0}")]
    Setup(String),
    /// The header of this name has a character that HTTP does not allow.
    #[error("the {0:?} header has a character that HTTP does not allow")]
    Header(String),
    /// No connection was made, so the request was not sent.
    #[error("cannot reach {upstream}: {cause}")]
    Unreachable {
        /// The upstream, and its proxy.
        upstream: String,
        /// What the system or TLS said.
        cause: String,
    },
    /// The request may have been received, but no response began.
    #[error("{upstream} gave no response: {cause}")]
    NoResponse {
        /// The upstream, and its proxy.
        upstream: String,
        /// What the system or HTTP said.
        cause: String,
    },
    /// The body cannot be decompressed.
    #[error("cannot decompress the response: {0}")]
    Compression(String),
    /// The body, decompressed, is over [`limits::RESPONSE_BYTES`].
    #[error("the response is larger than the limit of {} MiB", limits::RESPONSE_BYTES >> 20)]
    TooLarge,
}

impl TransportError {
    pub(super) fn unanswered(upstream: &Upstream, error: reqwest::Error) -> Self {
        let (upstream, is_connect) = (upstream.route(), error.is_connect());
        let mut cause = root_cause(&error.without_url());
        if cause.contains("UnknownIssuer") {
            cause.push_str(" (to trust a private authority, name its file in SSL_CERT_FILE)");
        }
        match is_connect {
            true => Self::Unreachable { upstream, cause },
            false => Self::NoResponse { upstream, cause },
        }
    }
}

pub(super) fn setup(error: impl Error + 'static) -> TransportError {
    TransportError::Setup(root_cause(&error))
}

/// How a body ended, given the error that ended it.
pub(super) fn ending(error: &reqwest::Error) -> Ending {
    let kinds = causes(error).filter_map(|cause| cause.downcast_ref::<std::io::Error>());
    match kinds.map(std::io::Error::kind).last() {
        Some(ErrorKind::ConnectionReset | ErrorKind::ConnectionAborted) => Ending::Reset,
        _ => Ending::ClosedEarly,
    }
}

fn root_cause(error: &(dyn Error + 'static)) -> String {
    causes(error).last().unwrap_or(error).to_string()
}

fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&error| error.source())
}
