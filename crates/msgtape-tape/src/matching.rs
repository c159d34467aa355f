//! Decides which recorded request an incoming one is.
