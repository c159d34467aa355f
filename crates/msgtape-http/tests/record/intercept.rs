//! The intercepting proxy, and the environment that leads a command to it or to a server.

use std::collections::BTreeMap;

use msgtape_http::environment::{Credentials, Environment};
use msgtape_http::intercept::{Hosts, Proxy};
use msgtape_http::server::{self, Body, Chunk, LOOPBACK, Response, Server};
use msgtape_http::transport::{Request, Transport, Upstream};
use msgtape_protocol::Ending;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use crate::support::*;

const BASE: &str = "http://127.0.0.1:9";

/// A command's whole environment.
fn prepared(
    inherited: &[(&str, &str)],
    credentials: Credentials,
    proxy: Option<&Proxy>,
) -> BTreeMap<String, String> {
    let environment = Environment::inheriting(inherited.iter().copied(), credentials).unwrap();
    let mut all: BTreeMap<String, String> =
        inherited.iter().map(|&(name, value)| (name.into(), value.into())).collect();
    for (name, value) in environment.variables(BASE, proxy) {
        let name = name.into_string().unwrap();
        all.remove(&name);
        all.extend(value.map(|value| (name, value.into_string().unwrap())));
    }
    all
}

fn proxy(handler: impl server::Handler) -> Proxy {
    Proxy::start(handler, &Hosts::with(&["api.test"]).unwrap()).unwrap()
}

fn through(proxy: &Proxy, url: &str) -> Transport {
    let variables = prepared(&[("NO_PROXY", "*")], Credentials::Kept, Some(proxy));
    Transport::new(Upstream::choose(Some(url), |name| variables.get(name).cloned()).unwrap())
        .unwrap()
}

#[tokio::test]
async fn under_replay_no_variable_leads_to_a_real_service() {
    let names = "ANTHROPIC_API_BASE ANTHROPIC_API_URL ANTHROPIC_AWS_BASE_URL ANTHROPIC_BEDROCK_BASE_URL \
        ANTHROPIC_BEDROCK_MANTLE_BASE_URL ANTHROPIC_FOUNDRY_API_KEY ANTHROPIC_FOUNDRY_BASE_URL \
        ANTHROPIC_FOUNDRY_RESOURCE ANTHROPIC_GOOGLE_CLOUD_BASE_URL ANTHROPIC_VERTEX_BASE_URL \
        AWS_ACCESS_KEY_ID AWS_BEARER_TOKEN_BEDROCK AWS_ENDPOINT_URL_BEDROCK_RUNTIME AWS_PROFILE \
        AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN GOOGLE_APPLICATION_CREDENTIALS";
    let inherited: Vec<_> = names.split(' ').map(|name| (name, "real")).collect();
    let all = prepared(&inherited, Credentials::Withheld, None);
    assert_eq!(all.iter().find(|(_, value)| *value == "real"), None);
    assert_eq!(all["ANTHROPIC_API_BASE"], BASE);
    assert_eq!(all["ANTHROPIC_VERTEX_BASE_URL"], format!("{BASE}/_vertex/v1"));
}

#[tokio::test]
async fn under_record_a_signing_client_keeps_its_keys_and_with_a_proxy_its_host() {
    let inherited = [("AWS_ACCESS_KEY_ID", "real"), ("NO_PROXY", "inside.test,.amazonaws.com")];
    let plain = prepared(&inherited, Credentials::Kept, None);
    assert_eq!(
        (&*plain["AWS_ACCESS_KEY_ID"], plain.get("AWS_BEARER_TOKEN_BEDROCK")),
        ("real", None)
    );
    assert_eq!(plain["ANTHROPIC_BEDROCK_BASE_URL"], format!("{BASE}/_bedrock"));
    let intercepted = prepared(&inherited, Credentials::Kept, Some(&proxy(answering)));
    assert_eq!(intercepted.get("ANTHROPIC_BEDROCK_BASE_URL"), None);
    assert_eq!(intercepted["no_proxy"], "inside.test,127.0.0.1");
}

#[test]
fn the_hosts_are_the_platforms_and_no_others() {
    let hosts = Hosts::with(&["https://Gateway.test:8443/v1", "*.inside.test"]).unwrap();
    for host in [
        "api.anthropic.com",
        "bedrock-runtime.eu-central-1.amazonaws.com",
        "bedrock-mantle.us-east-1.api.aws",
        "us-east5-aiplatform.googleapis.com",
        "acme.services.ai.azure.com",
        "gateway.test",
        "a.inside.test",
    ] {
        assert!(hosts.contains(host), "{host}");
    }
    for host in
        ["sts.us-east-1.amazonaws.com", "oauth2.googleapis.com", "anthropic.com", "inside.test"]
    {
        assert!(!hosts.contains(host), "{host}");
    }
    assert!(Hosts::with(&["two words"]).is_err());
}

#[tokio::test]
async fn an_intercepted_host_is_answered_with_its_name_and_its_ending() {
    let proxy = proxy(|request: server::Request| async move {
        let host = Chunk::now(request.header("host").unwrap().to_owned());
        Response::event_stream(Body::script(
            [host, Chunk::now(vec![b'.'; 1 << 20])],
            Ending::ClosedEarly,
        ))
    });
    let mut response = through(&proxy, "https://api.test").send(question()).await.unwrap();
    let (body, ending) = response.body.collect().await.unwrap();
    assert!(body.starts_with(b"api.test.") && body.len() == 8 + (1 << 20));
    assert_ne!(ending, Ending::Complete);
}

#[tokio::test]
async fn a_signed_request_reaches_the_upstream_as_it_was_signed() {
    let rig = Rig::new(|request: server::Request| {
        assert_eq!(request.header("host"), Some("api.test"));
        assert_eq!(request.header("accept-encoding"), Some("identity"));
        answering(request)
    });
    let proxy = proxy(rig.recorder.clone());
    let request =
        Request::post("/v1/messages", QUESTION).header("accept-encoding", "identity").unwrap();
    let request = request.header("authorization", "AWS4-HMAC-SHA256 Credential=a").unwrap();
    let mut response = through(&proxy, "https://api.test").send(request).await.unwrap();
    assert_eq!(response.body.collect().await.unwrap().0, answer().as_bytes());
    assert_eq!(rig.only_response().await.body.bytes, answer());
}

#[tokio::test]
async fn another_host_is_tunnelled_unread() {
    let other =
        Server::bind(LOOPBACK, |_: server::Request| async { Response::json(200, "{}") }).unwrap();
    let proxy = proxy(answering);
    let mut socket = TcpStream::connect(proxy.url().trim_start_matches("http://")).await.unwrap();
    let sent = format!("CONNECT {} HTTP/1.1\r\n\r\nGET / HTTP/1.1\r\n\r\n", other.address());
    socket.write_all(sent.as_bytes()).await.unwrap();
    assert!(read_until(&mut socket, "{}").await.starts_with("HTTP/1.1 200 Connection established"));
}

#[tokio::test]
async fn no_key_is_written_and_the_files_go_with_the_proxy() {
    let proxy = proxy(answering);
    let bundle =
        std::path::PathBuf::from(&prepared(&[], Credentials::Kept, Some(&proxy))["SSL_CERT_FILE"]);
    let folder = bundle.parent().unwrap();
    for name in names(folder) {
        assert!(!std::fs::read_to_string(folder.join(name)).unwrap().contains("PRIVATE KEY"));
    }
    proxy.stop().await;
    assert!(!folder.exists());
}
