//! Bedrock's event stream. Chunking must not matter, and a stream survives being framed.

#![no_main]

use msgtape_protocol::platform::{FrameDecoder, FrameEncoder, FrameError};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    // Random bytes never pass a checksum, so the input is also tried as the inside of a frame.
    for frames in [input.to_vec(), with_checksums(input)] {
        assert_eq!(decode(&frames, 1 + input.len() % 23), decode(&frames, frames.len().max(1)));
    }
    let events = decode(&encode(input), 64).expect("our own frames can be read");
    let again = decode(&encode(&events), 64).expect("our own frames can be read");
    assert_eq!(decode(&encode(&again), 64), Ok(again));
});

fn decode(frames: &[u8], chunk_bytes: usize) -> Result<Vec<u8>, FrameError> {
    let (mut decoder, mut events) = (FrameDecoder::default(), Vec::new());
    frames.chunks(chunk_bytes).try_for_each(|chunk| decoder.feed(chunk, &mut events))?;
    decoder.finish().map(|()| events)
}

fn encode(events: &[u8]) -> Vec<u8> {
    let mut frames = Vec::new();
    FrameEncoder::default().feed(events, &mut frames);
    frames
}

/// One frame. The input's first byte is the length of its headers, and the rest is its content.
fn with_checksums(input: &[u8]) -> Vec<u8> {
    let (headers, content) = input.split_first().unwrap_or((&0, &[]));
    let mut frame = [content.len() as u32 + 16, u32::from(*headers)].map(u32::to_be_bytes).concat();
    frame.extend(crc32fast::hash(&frame).to_be_bytes());
    frame.extend(content);
    frame.extend(crc32fast::hash(&frame).to_be_bytes());
    frame
}
