//! Record, replay and script Anthropic Messages API traffic in Rust tests.
//!
//! A [`Replay`] serves a tape or a [`Script`] on a free port. Point the client under test at its base
//! URL. When the replay is dropped, a request that it could not answer fails the test, and says why.
//!
//! ```
//! # use std::io::{Read, Write};
//! # const BODY: &str = r#"{"model":"claude-sonnet-4-6","max_tokens":64,"stream":true,"messages":[{"role":"user","content":"When is high tide?"}]}"#;
//! # fn ask_with_retries(base_url: &str, _: &str) -> String {
//! #     let attempt = |_| {
//! #         let mut socket = std::net::TcpStream::connect(&base_url[7..]).unwrap();
//! #         write!(socket, "POST /v1/messages HTTP/1.0\r\nx-api-key: dummy\r\nanthropic-version: 2023-06-01\r\ncontent-length: {}\r\n\r\n{BODY}", BODY.len()).unwrap();
//! #         let mut response = String::new();
//! #         socket.read_to_string(&mut response).unwrap();
//! #         let (head, body) = response.split_once("\r\n\r\n").unwrap();
//! #         head.contains(" 200 ").then(|| msgtape::protocol::Reply::from_stream(body.as_bytes()))
//! #     };
//! #     (0..3).find_map(attempt).unwrap().message.text()
//! # }
//! let replay = msgtape::Replay::script(["At noon."]).fault("status:529x2").start();
//! let answer = ask_with_retries(replay.base_url(), "When is high tide?");
//! assert_eq!(answer, "At noon.");
//! # assert_eq!(replay.requests().len(), 3);
//! ```
//!
//! The feature `record` adds recording and an intercepting proxy, and `proptest` adds generated streams.

mod replay;
pub mod snapshot;

#[cfg(feature = "record")]
pub use msgtape_http::intercept::Proxy;
pub use msgtape_http::replay::{Match, Pace, Problem, ProblemKind, Verdict, sweep};
pub use msgtape_http::server::Request;
pub use msgtape_protocol as protocol;
#[cfg(feature = "proptest")]
pub use msgtape_protocol::generate;
pub use msgtape_protocol::script::{Script, Step};
pub use msgtape_tape as tape;
pub use replay::{Replay, ReplayBuilder};
