//! Sizes past which input is refused.

/// One request body: the API's own limit.
pub const REQUEST_BYTES: usize = 128_000_000;

/// One server-sent event.
pub const EVENT_BYTES: usize = 64 << 20;

/// One response, or one decompressed body.
pub const RESPONSE_BYTES: usize = 512 << 20;

/// Levels of JSON or YAML nesting.
pub const NESTING: usize = 128;

/// Content blocks open at the same time. The API opens one.
pub const OPEN_BLOCKS: usize = 256;
