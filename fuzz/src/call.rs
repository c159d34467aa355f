//! A path, a form feed and a body, read as a call to each platform and as a multipart upload.

#![no_main]

use msgtape_protocol::multipart::with_fixed_boundary;
use msgtape_protocol::{Endpoint, Platform, Request, Response, platform};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut parts = input.splitn(2, |&byte| byte == b'\x0c');
    let path = String::from_utf8_lossy(parts.next().unwrap_or_default());
    let body = parts.next().unwrap_or_default();
    Endpoint::route(&path);
    platform::neutral_model(&path);
    for platform in [Platform::Bedrock, Platform::Mantle, Platform::Vertex, Platform::Foundry] {
        let request =
            Request { path: path.to_string(), platform, ..Request::messages(body.to_vec()) };
        let Ok(request) = platform::decode_request(request) else { continue };
        for mut response in [200, 429].map(|status| Response::json(status, body.to_vec())) {
            let _ = platform::decode_response(platform, request.endpoint(), response.clone());
            platform::encode_response(platform, request.endpoint(), &mut response);
        }
    }
    if let Some(fixed) = with_fixed_boundary(body) {
        assert_eq!(with_fixed_boundary(&fixed.1), Some(fixed));
    }
});
