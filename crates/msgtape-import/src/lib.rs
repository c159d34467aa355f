//! Reads loose Messages API files and other tools' cassettes as msgtape tapes.
//!
//! [`load`] reads whatever a user may point at. Cassettes and compressed files need the feature
//! `cassettes`.

#[cfg(feature = "cassettes")]
pub mod cassette;
pub mod load;
