//! Secrets that one call reveals and another repeats. None is shaped like a key.

use msgtape_http::server::{self, Response};
use msgtape_http::transport::Request;

use crate::support::*;

const ORGANIZATION: &str = "0a1b2c3d-1111-4222-8333-4e5f6a7b8c9d";
const ACCESS_TOKEN: &str = "access7f3a9c1e5b";
const REFRESH_TOKEN: &str = "refresh/2d8e+4b6f0a";
const UPLOAD_KEY: &str = "upload5c7e9a1b3d";

async fn upstream(request: server::Request) -> Response {
    match request.uri.path() {
        "/v1/oauth/token" => Response::json(200, format!(r#"{{"access_token":"{ACCESS_TOKEN}"}}"#)),
        "/v1/skills" => {
            Response::json(200, "{}").with_header("anthropic-organization-id", ORGANIZATION)
        }
        _ => Response::json(200, request.body),
    }
}

async fn reveal(rig: &Rig) {
    let form = "grant_type=refresh_token&refresh_token=refresh%2F2d8e%2B4b6f0a";
    assert!(rig.call(Request::post("/v1/oauth/token", form)).await.1.contains(ACCESS_TOKEN));
    rig.call(Request::get("/v1/skills").header("x-api-key", UPLOAD_KEY).unwrap()).await;
}

async fn repeat(rig: &Rig) {
    let secrets = [ORGANIZATION, ACCESS_TOKEN, REFRESH_TOKEN, UPLOAD_KEY].join(" ");
    let body = QUESTION.replace("Hi", &secrets);
    assert_eq!(rig.call(Request::post("/v1/messages", body.clone())).await.1, body);
}

fn assert_clean(folder: &std::path::Path) {
    let read = |name: &String| std::fs::read_to_string(folder.join(name)).unwrap();
    let stored: String = names(folder).iter().map(read).collect();
    assert_eq!(stored.matches("REDACTED REDACTED_2 REDACTED_3").count(), 2, "{stored}");
    for secret in [ORGANIZATION, ACCESS_TOKEN, REFRESH_TOKEN, UPLOAD_KEY, "oauth"] {
        assert!(!stored.contains(secret), "{secret} in {stored}");
    }
}

#[tokio::test]
async fn a_secret_from_a_call_that_is_not_stored_never_reaches_the_disk() {
    let rig = Rig::new(upstream);
    reveal(&rig).await;
    repeat(&rig).await;
    assert_clean(&rig.path("tape.recording"));
    assert!(!rig.saved().await.1.to_string().contains("oauth"));
}

#[tokio::test]
async fn a_secret_that_is_learned_late_leaves_the_disk_before_the_recording_ends() {
    let rig = Rig::new(upstream);
    repeat(&rig).await;
    reveal(&rig).await;
    rig.call(question()).await;
    assert_clean(&rig.path("tape.recording"));
}

#[tokio::test]
async fn a_secret_that_is_learned_late_is_taken_out_of_earlier_exchanges() {
    for (success, folder) in [(true, "tape"), (false, "tape.recording")] {
        let rig = Rig::new(upstream);
        repeat(&rig).await;
        reveal(&rig).await;
        assert_eq!(rig.recorder.finish(success).await.exchanges, 1);
        assert_clean(&rig.path(folder));
    }
}
