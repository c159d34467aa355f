//! The msgtape tape format, with redaction, request matching, import and diff.
//!
//! A [`Tape`] is a folder of plain files that holds [`Exchange`]s. [`TapeWriter`] makes one,
//! [`Tape::open`] reads one, and [`load`] reads whatever else a user may point at.

pub mod diff;
mod error;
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
pub use msgtape_protocol::{
    Body, Chunk, Endpoint, Exchange, Headers, Request, RequestBody, Response,
};
pub use stored::is_stored;
pub use tape::{
    FORMAT_VERSION, Fingerprint, Manifest, NameError, Origin, Overwrite, RedactRules, Tape,
    TapeName, TapeWriter, Var,
};
pub use text::read_text;
