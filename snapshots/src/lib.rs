//! Replays every fixture through the parser and the request builder.
