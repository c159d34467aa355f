use std::net::SocketAddr;
use std::sync::Arc;

use msgtape_http::record::RecorderOptions;
use msgtape_http::server::{LOOPBACK, Server};
use msgtape_http::transport::{Transport, TransportError, Upstream};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use tempfile::NamedTempFile;
use tokio::io::{AsyncWriteExt, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::{ServerConfig, crypto};

use crate::support::*;

/// An upstream behind TLS, with a certificate for `name` from a new authority.
struct Secure {
    address: SocketAddr,
    authority: NamedTempFile,
}

impl Secure {
    async fn start(name: &str) -> Self {
        let (acceptor, authority) = certify(name);
        let listener = TcpListener::bind(LOOPBACK).await.unwrap();
        let address = listener.local_addr().unwrap();
        let plain = Server::bind(LOOPBACK, answering).unwrap();
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                let Ok(mut secured) = acceptor.accept(socket).await else { continue };
                let mut behind = TcpStream::connect(plain.address()).await.unwrap();
                let _ = copy_bidirectional(&mut secured, &mut behind).await;
            }
        });
        Self { address, authority }
    }

    fn reach(&self, url: &str, proxy: Option<&str>) -> Result<Transport, TransportError> {
        Transport::new(Upstream::choose(Some(url), |name| match name {
            "SSL_CERT_FILE" => Some(self.authority.path().display().to_string()),
            "HTTPS_PROXY" => proxy.map(String::from),
            _ => None,
        })?)
    }

    fn url(&self) -> String {
        format!("https://{}", self.address)
    }
}

fn certify(name: &str) -> (TlsAcceptor, NamedTempFile) {
    let mut root = CertificateParams::default();
    root.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    root.distinguished_name.push(rcgen::DnType::CommonName, format!("authority for {name}"));
    let root = CertifiedIssuer::self_signed(root, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let mut leaf = CertificateParams::new([name.to_owned()]).unwrap();
    leaf.extended_key_usages.push(rcgen::ExtendedKeyUsagePurpose::ServerAuth);
    let leaf = leaf.signed_by(&key, &root).unwrap();
    #[allow(deprecated, reason = "the provider that the transport uses")]
    let config = ServerConfig::builder_with_provider(crypto::ring::default_provider().into())
        .with_safe_default_protocol_versions()
        .and_then(|config| {
            config.with_no_client_auth().with_single_cert(vec![leaf.into()], key.into())
        });
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, root.pem()).unwrap();
    (Arc::new(config.unwrap()).into(), file)
}

async fn assert_records(upstream: Transport) {
    let rig = Rig::before(upstream, RecorderOptions::default());
    assert_eq!(rig.call(question()).await.1, answer());
    assert_eq!(rig.only_response().await.body.bytes, answer());
}

#[tokio::test]
async fn it_records_through_tls_with_a_test_certificate() {
    let secure = Secure::start("127.0.0.1").await;
    assert_records(secure.reach(&secure.url(), None).unwrap()).await;
}

#[tokio::test]
async fn a_certificate_file_saved_on_windows_is_read() {
    let secure = Secure::start("127.0.0.1").await;
    let text = std::fs::read_to_string(&secure.authority).unwrap();
    let lines: String = text.lines().flat_map(|line| [line, "\r\n"]).collect();
    std::fs::write(&secure.authority, format!("\u{feff}{lines}")).unwrap();
    assert_records(secure.reach(&secure.url(), None).unwrap()).await;
}

#[tokio::test]
async fn it_records_through_a_connect_proxy() {
    let secure = Secure::start("upstream.test").await;
    let listener = TcpListener::bind(LOOPBACK).await.unwrap();
    let proxy = format!("http://me:hunter2@{}", listener.local_addr().unwrap());
    let upstream = secure.reach("https://upstream.test", Some(&proxy)).unwrap();
    let tunnel = async {
        let (mut client, _) = listener.accept().await.unwrap();
        let head = read_until(&mut client, "\r\n\r\n").await;
        assert!(head.starts_with("CONNECT upstream.test:443 "), "{head}");
        assert!(head.contains("Basic bWU6aHVudGVyMg=="), "{head}");
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
        let mut server = TcpStream::connect(secure.address).await.unwrap();
        let _ = copy_bidirectional(&mut client, &mut server).await;
    };
    tokio::join!(tunnel, assert_records(upstream));
}

#[tokio::test]
async fn a_certificate_for_another_name_or_from_another_authority_is_refused() {
    let (trusted, stranger) = (Secure::start("other.test").await, Secure::start("127.0.0.1").await);
    for url in [trusted.url(), stranger.url()] {
        let error = trusted.reach(&url, None).unwrap().send(question()).await.unwrap_err();
        assert!(matches!(error, TransportError::Unreachable { .. }), "{error}");
        assert!(error.to_string().contains("invalid peer certificate"), "{error}");
    }
}

#[tokio::test]
async fn a_broken_certificate_file_is_named_and_matters_only_to_tls() {
    let secure = Secure::start("127.0.0.1").await;
    std::fs::write(&secure.authority, "not a certificate").unwrap();
    let error = secure.reach(&secure.url(), None).unwrap_err().to_string();
    assert!(error.contains("SSL_CERT_FILE") && error.ends_with("no PEM certificate"), "{error}");
    assert!(secure.reach(&format!("http://{}", secure.address), None).is_ok());
}
