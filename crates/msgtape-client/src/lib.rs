//! Request builder and attempt loop for the Anthropic Messages API, without I/O.
