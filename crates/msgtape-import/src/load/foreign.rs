//! The files that take the `cassettes` feature to read.

#[cfg(feature = "cassettes")]
pub(crate) use readers::*;
#[cfg(not(feature = "cassettes"))]
pub(crate) use refusals::*;

#[cfg(feature = "cassettes")]
mod readers {
    use std::path::Path;

    use bytes::Bytes;
    use msgtape_protocol::{Endpoint, Platform, platform};
    use msgtape_tape::{Error, Response};

    pub(crate) use crate::cassette::{peek, read as cassette};

    /// A compressed file's content.
    pub fn unpack(path: &Path, bytes: Bytes) -> Result<Vec<u8>, Error> {
        crate::cassette::unpack(bytes).map_err(|cause| Error::invalid(path, cause))
    }

    /// A response in Bedrock's framing, as server-sent events.
    pub fn unframe(response: Response) -> Result<Response, Error> {
        let path = response.body.path.clone();
        platform::decode_response(Platform::Bedrock, Endpoint::Messages, response)
            .map_err(|error| Error::invalid(&path, error))
    }
}

#[cfg(not(feature = "cassettes"))]
mod refusals {
    use std::path::Path;

    use bytes::Bytes;
    use msgtape_tape::{Error, Response, Tape};

    fn refusal(path: &Path, what: &str) -> Error {
        Error::invalid(path, format!("{what}; `msgtape import` makes a tape of it"))
    }

    pub fn cassette(path: &Path, _: &[u8]) -> Result<Tape, Error> {
        Err(refusal(path, "another tool's cassette"))
    }

    pub fn peek(_: &[u8]) -> Bytes {
        Bytes::new()
    }

    pub fn unpack(path: &Path, _: Bytes) -> Result<Vec<u8>, Error> {
        Err(refusal(path, "a compressed file"))
    }

    pub fn unframe(response: Response) -> Result<Response, Error> {
        Err(refusal(&response.body.path, "a Bedrock event stream"))
    }
}
