//! Recording proxy and replay server for the Anthropic Messages API.

#[cfg(feature = "record")]
pub mod record;
pub mod replay;
pub mod server;
#[cfg(feature = "record")]
pub mod transport;
