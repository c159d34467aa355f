//! Lint rules for Anthropic Messages API streams, requests and conversations.
