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

    fn single(padded: &[u8]) -> Option<Self> {
        let text = padded.trim_ascii_start();
        let mut lines =
            text.starts_with(b"HTTP/").then(|| text.split_inclusive(|&byte| byte == b'\n'))?;
        let status_line = lines.next()?;
        let status = str::from_utf8(status_line).ok()?.split_whitespace().nth(1)?.parse().ok()?;
        let mut head = Self {
            status: Some(status),
            length: padded.len() - text.len() + status_line.len(),
            ..Self::default()
        };
        for line in lines {
            head.length += line.len();
            match String::from_utf8_lossy(line).trim() {
                "" => break,
                line => line
                    .split_once(':')
                    .into_iter()
                    .for_each(|(name, value)| head.headers.append(name, value.trim())),
            }
        }
        Some(Self { headers: head.headers.without_framing(), ..head })
    }
}
