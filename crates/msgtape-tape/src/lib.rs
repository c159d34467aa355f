//! The msgtape tape format, with redaction, request matching, import and diff.
//!
//! A [`Tape`] is a folder of plain files that holds [`Exchange`]s. [`TapeWriter`] makes one,
//! [`Tape::open`] reads one, and [`load`] reads whatever else a user may point at.

pub mod diff;
mod error;
mod exchange;
mod headers;
#[cfg(feature = "import")]
pub mod import;
pub mod load;
pub mod matching;
pub mod redact;
pub mod rewrite;
mod stored;
mod tape;
mod text;

pub use error::{Error, ErrorKind};
pub use exchange::{Body, Chunk, Exchange, Request, Response};
pub use headers::Headers;
pub use msgtape_protocol::Endpoint;
pub use stored::is_stored;
pub use tape::{
    FORMAT_VERSION, Fingerprint, Manifest, NameError, Origin, Overwrite, RedactRules, Tape,
    TapeName, TapeWriter, Var,
};
pub use text::read_text;
