//! Scenarios: what a fixture asks, and what it exists to show.
