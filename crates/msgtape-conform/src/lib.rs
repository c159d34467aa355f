//! Conformance suites for Anthropic Messages API clients, servers and gateways.
