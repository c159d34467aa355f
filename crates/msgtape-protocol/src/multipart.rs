//! Uploads, whose clients choose a new boundary each time.

use memchr::memmem;

/// RFC 2046's limit on a boundary.
const BOUNDARY_BYTES: usize = 70;

/// A multipart body with a boundary that depends only on its parts, and that boundary.
///
/// `None` if `body` is not multipart. Two uploads of the same parts give the same bytes.
pub fn with_fixed_boundary(body: &[u8]) -> Option<(String, Vec<u8>)> {
    let rest = body.strip_prefix(b"--")?;
    let length = memmem::find(&rest[..rest.len().min(BOUNDARY_BYTES + 2)], b"\r\n")?;
    let (boundary, mut rest) = rest.split_at(length);
    let delimiter = [b"\r\n--", boundary].concat();
    let mut parts = Vec::new();
    // Whatever follows the closing delimiter has no meaning, and clients differ in it.
    while !rest.starts_with(b"--") {
        let end = memmem::find(rest, &delimiter)?;
        parts.push(&rest[..end]);
        rest = &rest[end + delimiter.len()..];
    }
    let digest =
        parts.iter().fold(0, |seed, part| xxhash_rust::xxh3::xxh3_64_with_seed(part, seed));
    let is_taken =
        |text: &str| parts.iter().any(|part| memmem::find(part, text.as_bytes()).is_some());
    // A part holds the usual boundary if the upload is itself a tape.
    let usual = "msgtape-boundary";
    let fixed = if is_taken(usual) { format!("msgtape-{digest:016x}") } else { usual.into() };
    let mut out = Vec::with_capacity(body.len());
    for part in parts {
        for piece in [b"--", fixed.as_bytes(), part, b"\r\n"] {
            out.extend_from_slice(piece);
        }
    }
    out.extend_from_slice(format!("--{fixed}--\r\n").as_bytes());
    Some((fixed, out))
}
