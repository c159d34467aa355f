//! Recording proxy and replay server for the Anthropic Messages API.

pub mod edge;
#[cfg(feature = "record")]
pub mod environment;
#[cfg(feature = "record")]
pub mod intercept;
#[cfg(feature = "record")]
pub mod record;
pub mod replay;
pub mod server;
#[cfg(feature = "record")]
pub mod transport;
