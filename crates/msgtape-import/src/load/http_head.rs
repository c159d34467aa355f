//! The status line and headers that `curl -i` prints before a body.

use msgtape_tape::Headers;

/// The last of the heads at the start of a file.
#[derive(Debug, Default)]
pub struct HttpHead {
    pub status: Option<u16>,
    pub headers: Headers,
    /// The length of all the heads.
    pub length: usize,
}

impl HttpHead {
    /// A proxy's answer to CONNECT, `100 Continue` and a redirect each come with a head of their own.
    pub fn read(text: &[u8]) -> Self {
        let mut last = Self::default();
        while let Some(head) = Self::single(&text[last.length..]) {
            last = Self { length: last.length + head.length, ..head };
        }
        last
    }

    fn single(text: &[u8]) -> Option<Self> {
        const MOST_HEADERS: usize = 256;
        // The status line is read here, since httparse does not know curl's `HTTP/2 200`.
        let rest = text.trim_ascii_start().strip_prefix(b"HTTP/")?;
        let (status_line, rest) = rest.split_at(memchr::memchr(b'\n', rest)? + 1);
        let status = str::from_utf8(status_line).ok()?.split_whitespace().nth(1)?.parse().ok()?;
        let mut headers = [httparse::EMPTY_HEADER; MOST_HEADERS];
        let Ok(httparse::Status::Complete((length, headers))) =
            httparse::parse_headers(rest, &mut headers)
        else {
            return None;
        };
        let headers = headers.iter().map(|it| (it.name, String::from_utf8_lossy(it.value)));
        Some(Self {
            status: Some(status),
            headers: Headers::from_iter(headers).without_framing(),
            length: text.len() - rest.len() + length,
        })
    }
}
