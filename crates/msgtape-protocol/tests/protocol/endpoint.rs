use msgtape_protocol::{Endpoint, multipart};

#[test]
fn every_spelling_of_a_call_has_one_route() {
    for (path, endpoint, route) in [
        ("/v1/messages?beta=true", Endpoint::Messages, "/v1/messages"),
        ("/messages", Endpoint::Messages, "/v1/messages"),
        ("/anthropic/messages/", Endpoint::Messages, "/v1/messages"),
        ("/oauth/anthropic/v1/messages", Endpoint::Messages, "/v1/messages"),
        ("/messages/count_tokens", Endpoint::CountTokens, "/v1/messages/count_tokens"),
        ("/v1/a/b/v1/models?beta=true&limit=2", Endpoint::Models, "/v1/models?limit=2"),
        ("/files", Endpoint::Files, "/v1/files"),
        ("/gateway/v1/files/file_1/content", Endpoint::Files, "/v1/files/file_1/content"),
        ("/v1/messages/batches/b/results", Endpoint::Batches, "/v1/messages/batches/b/results"),
        ("/v1/oauth/token", Endpoint::OAuth, "/v1/oauth/token"),
        ("/v1/threads/t/messages", Endpoint::Other, "/v1/threads/t/messages"),
        ("/a/v1/filesystem?beta=true", Endpoint::Other, "/a/v1/filesystem"),
    ] {
        assert_eq!((Endpoint::of(path), &*Endpoint::route(path)), (endpoint, route), "{path}");
    }
}

#[test]
fn an_upload_does_not_depend_on_its_boundary() {
    let upload = |boundary: &str, content: &str, end: &str| {
        let head = "content-disposition: form-data; name=\"file\"";
        let body = format!("--{boundary}\r\n{head}\r\n\r\n{content}\r\n--{boundary}--{end}");
        multipart::with_fixed_boundary(body.as_bytes()).unwrap()
    };
    for content in ["a,b", "\r\n--msgtape-boundary\r\n"] {
        let (boundary, body) = upload("5f3a", content, "\r\n");
        assert_eq!(upload("----formdata-07", content, "").1, body);
        assert!(!content.contains(&boundary));
        assert_eq!(multipart::with_fixed_boundary(&body).unwrap().1, body);
    }
    assert_ne!(upload("x", "a,b", ""), upload("x", "a,c", ""));
    for other in ["{}", "--x\r\nnever closed", "--"] {
        assert_eq!(multipart::with_fixed_boundary(other.as_bytes()), None);
    }
}
