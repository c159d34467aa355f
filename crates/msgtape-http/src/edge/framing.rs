//! A scripted stream of server-sent events, as Bedrock's frames.

use bytes::Bytes;
use msgtape_protocol::platform::FrameEncoder;

use crate::server::Chunk;

/// Each event becomes a frame at the time when its last byte was due.
///
/// Where the chunks cut through events, the frames are cut into pieces of the same size.
pub(super) fn framed(chunks: impl Iterator<Item = Chunk>) -> impl Iterator<Item = Chunk> {
    let (mut encoder, mut chunks) = (FrameEncoder::default(), chunks.peekable());
    let mut largest_piece = 0;
    let encoded = std::iter::from_fn(move || {
        let Chunk { delay, bytes } = chunks.next()?;
        let mut frames = Vec::new();
        let began_inside = encoder.is_inside_event();
        encoder.feed(&bytes, &mut frames);
        if chunks.peek().is_none() {
            encoder.finish(&mut frames);
        }
        largest_piece = bytes.len().max(if began_inside { largest_piece } else { 1 });
        let size =
            if began_inside || encoder.is_inside_event() { largest_piece } else { usize::MAX };
        Some(Chunk::after(delay, Bytes::from(frames)).split(size))
    });
    encoded.flatten().filter(|chunk| !chunk.bytes.is_empty() || !chunk.delay.is_zero())
}
