//! The msgtape tape format, with redaction and diff.
//!
//! A [`Tape`] is a folder of plain files that holds [`Exchange`]s. [`TapeWriter`] makes one, and
//! [`Tape::open`] reads one.

pub mod compression;
pub mod diff;
mod error;
pub mod facts;
mod lock;
pub mod matching;
pub mod redact;
pub mod rewrite;
mod sniff;
mod stored;
mod tape;
mod text;

pub use error::{Error, ErrorKind};
pub use lock::lock;
pub use msgtape_protocol::{
    Body, Chunk, Endpoint, Exchange, Headers, Request, RequestBody, Response,
};
pub use sniff::is_event_stream;
pub use stored::is_stored;
pub use tape::{
    FORMAT_VERSION, Fingerprint, Located, Locator, Manifest, NameError, Origin, Overwrite,
    RedactRules, Tape, TapeName, TapeWriter, Var,
};
pub use text::read_text;

/// What `msgtape-import` shares with this crate. It may change in any release.
#[doc(hidden)]
pub mod files {
    pub use crate::error::At;
    pub use crate::sniff::Impostor;
    pub use crate::tape::RequestPool;
    pub use crate::tape::layout::{
        ATTRIBUTES, COMMITTED, Part, STAGED, is_apple_double, is_left_over, is_manifest,
    };
    pub use crate::text::{
        GZIP_MARK, contains, has_mark, lines, read_bounded, read_rest, to_utf8, too_large,
        trimmed_breaks,
    };
}
