//! What a body's first bytes give away.

use crate::text::contains;

const OPENAI_MARKS: [&str; 3] =
    ["\"chat.completion.chunk\"", "\"choices\":", "\"response.created\""];

/// How much of a body is looked at.
const START_BYTES: usize = 64 << 10;

/// What is often found in the place of the API's response.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Impostor {
    /// A checkout that did not fetch the file.
    #[error("it is a Git LFS pointer; run `git lfs pull`")]
    LfsPointer,
    /// Markup, with its title in brackets if it has one.
    #[error("it is an HTML page{0}, such as a proxy's error page, and not an API response")]
    HtmlPage(String),
    /// The events of another API.
    #[error("it is an OpenAI stream, not a Messages API one")]
    OpenAiStream,
}

impl Impostor {
    /// What `body` is, if it is plainly none of the API's.
    pub fn of(body: &[u8]) -> Option<Self> {
        let start = body[..body.len().min(START_BYTES)].trim_ascii_start();
        if start.starts_with(b"version https://git-lfs") {
            return Some(Self::LfsPointer);
        } else if start.starts_with(b"<") {
            let text = String::from_utf8_lossy(start);
            let title = text.split_once("<title>").and_then(|(_, it)| it.split_once("</title>"));
            let title = title.map(|(title, _)| format!(" ({:.80})", title.trim()));
            return Some(Self::HtmlPage(title.unwrap_or_default()));
        } else if !is_event_stream(start) {
            return None;
        }
        let mut lines = start.split(|byte| matches!(byte, b'\n' | b'\r'));
        let first = lines.find(|line| line.starts_with(b"data:"))?;
        OPENAI_MARKS.iter().any(|mark| contains(first, mark)).then_some(Self::OpenAiStream)
    }
}

/// Whether text starts as server-sent events do.
pub fn is_event_stream(text: &[u8]) -> bool {
    let text = text.trim_ascii_start();
    ["event:", "data:", ":", "id:", "retry:"].iter().any(|field| text.starts_with(field.as_bytes()))
}
