//! The msgtape tape format, with redaction, request matching, import and diff.

pub mod matching;
