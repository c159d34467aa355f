//! Replay recorded Anthropic Messages API traffic in Rust tests.
//!
//! A [`Replay`] serves a tape on a free port. Point the client under test at its base URL. When the
//! replay is dropped, a request that was not on the tape fails the test, with a diff.
//!
//! ```
//! # use std::io::{Read, Write};
//! # let folder = tempfile::tempdir().unwrap();
//! # std::env::set_current_dir(&folder).unwrap();
//! # std::fs::create_dir_all("tapes/tides").unwrap();
//! # const BODY: &str = r#"{"model":"claude-sonnet-4-6","max_tokens":64,"stream":true,"messages":[{"role":"user","content":"When is high tide?"}]}"#;
//! # let reply = msgtape::protocol::StreamWriter::new("claude-sonnet-4-6").text(&["At noon."]);
//! # std::fs::write("tapes/tides/001.request.json", BODY).unwrap();
//! # std::fs::write("tapes/tides/001.response.sse", reply.finish("end_turn")).unwrap();
//! # fn ask_with_retries(base_url: &str, _: &str) -> String {
//! #     let attempt = |_| {
//! #         let mut socket = std::net::TcpStream::connect(&base_url[7..]).unwrap();
//! #         write!(socket, "POST /v1/messages HTTP/1.0\r\ncontent-length: {}\r\n\r\n{BODY}", BODY.len()).unwrap();
//! #         let mut response = String::new();
//! #         socket.read_to_string(&mut response).unwrap();
//! #         let (head, body) = response.split_once("\r\n\r\n").unwrap();
//! #         head.contains(" 200 ").then(|| msgtape::protocol::Reply::from_stream(body.as_bytes()))
//! #     };
//! #     (0..3).find_map(attempt).unwrap().message.text()
//! # }
//! let replay = msgtape::Replay::tape("tapes/tides").fault("status:529x2").start();
//! let answer = ask_with_retries(replay.base_url(), "When is high tide?");
//! assert_eq!(answer, "At noon.");
//! # assert_eq!(replay.requests().len(), 3);
//! ```

mod replay;
pub mod snapshot;

pub use msgtape_http::replay::{Pace, Problem, ProblemKind, Verdict};
pub use msgtape_http::server::Request;
pub use msgtape_protocol as protocol;
pub use msgtape_tape as tape;
pub use replay::{Replay, ReplayBuilder};
