//! A client, and what tests ask with it.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;

use msgtape::Replay;
use msgtape::protocol::Reply;

pub fn plain() -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "..", "..", "fixtures", "text", "plain"].iter().collect()
}

pub fn asking(text: &str) -> String {
    let messages = serde_json::json!([{"role": "user", "content": text}]);
    format!(
        r#"{{"model":"claude-sonnet-4-6","max_tokens":64,"stream":true,"messages":{messages}}}"#
    )
}

/// A blocking client, so that it would hang if the server needed the caller's thread.
pub fn ask(replay: &Replay, body: &str) -> String {
    let mut socket = TcpStream::connect(replay.base_url().trim_start_matches("http://")).unwrap();
    let headers = "anthropic-version: 2023-06-01\r\nx-api-key: dummy";
    let length = body.len();
    write!(
        socket,
        "POST /v1/messages HTTP/1.0\r\n{headers}\r\ncontent-length: {length}\r\n\r\n{body}"
    )
    .unwrap();
    let mut response = String::new();
    socket.read_to_string(&mut response).unwrap();
    response.split_once("\r\n\r\n").unwrap().1.into()
}

pub fn text_of(replay: &Replay, question: &str) -> String {
    Reply::from_stream(ask(replay, &asking(question)).as_bytes()).message.text()
}

pub fn panic_of(test: impl FnOnce()) -> String {
    *catch_unwind(AssertUnwindSafe(test)).unwrap_err().downcast::<String>().unwrap()
}
