//! Sends requests to an upstream.
