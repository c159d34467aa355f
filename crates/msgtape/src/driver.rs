//! Runs a conversation against a tape or an upstream.
