//! Scratch folders and small exchanges.

use std::fs;
use std::path::{Path, PathBuf};

use msgtape_protocol::StreamWriter;
use msgtape_tape::{Exchange, Request, Response, Tape};

pub const REQUEST: &str =
    r#"{"model":"claude-sonnet-4-6","max_tokens":64,"messages":[{"role":"user","content":"Hi"}]}"#;

pub struct Scratch(tempfile::TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn root(&self) -> &Path {
        self.0.path()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn list(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }
}

pub fn writer() -> StreamWriter {
    StreamWriter::new("claude-sonnet-4-6")
}

pub fn stream(text: &str) -> String {
    writer().text(&[text]).finish("end_turn")
}

pub fn exchange(number: usize, request: &str, stream: &str) -> Exchange {
    let response = Some(Response::stream(stream.to_owned()));
    Exchange { number, request: Request::messages(request.to_owned()), response }
}

pub fn tape(exchanges: impl IntoIterator<Item = Exchange>) -> Tape {
    Tape { exchanges: exchanges.into_iter().collect(), ..Tape::default() }
}

pub fn request_text(exchange: &Exchange) -> &str {
    str::from_utf8(exchange.request.body.as_ref().unwrap().as_whole().unwrap()).unwrap()
}

pub fn response_text(exchange: &Exchange) -> &str {
    str::from_utf8(&exchange.response.as_ref().unwrap().body.bytes).unwrap()
}

/// As PowerShell's `>` writes it.
pub fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[track_caller]
pub fn assert_says(error: impl ToString, expected: &str) {
    let error = error.to_string();
    assert!(error.contains(expected), "{error:?} does not say {expected:?}");
}
