//! An HTTPS proxy that answers for the API's hosts, for a client whose base URL cannot be changed.
//!
//! The client's `Host` stays as it was, so a SigV4 signature stays valid. Other hosts are tunnelled
//! unread. [`Environment`](crate::environment::Environment) leads a command to the proxy.

mod authority;
mod door;
mod hosts;
mod trust;
mod tunnel;

use std::ffi::OsString;
use std::io;

pub use hosts::{HostError, Hosts};

use crate::server::{Handler, LOOPBACK, PATIENCE, Server};
use authority::CertificateAuthority;
use door::ProxyDoor;
use trust::TrustFiles;

/// A listening proxy, with a certificate authority of its own. Dropping it ends both.
#[derive(Debug)]
pub struct Proxy {
    server: Server,
    hosts: Hosts,
    certificate: String,
    files: TrustFiles,
}

impl Proxy {
    /// Listens on a free loopback port, and gives `handler` the requests for `hosts`.
    ///
    /// # Panics
    /// Outside a tokio runtime.
    pub fn start(handler: impl Handler, hosts: &Hosts) -> io::Result<Self> {
        let authority = CertificateAuthority::new(hosts).map_err(io::Error::other)?;
        let certificate = authority.pem().to_owned();
        let files = TrustFiles::write(&certificate)?;
        let door = ProxyDoor::new(hosts.clone(), authority);
        let server = Server::bind_behind(door, LOOPBACK, PATIENCE, handler)?;
        Ok(Self { server, hosts: hosts.clone(), certificate, files })
    }

    /// `http://127.0.0.1:PORT`, for `HTTPS_PROXY`.
    pub fn url(&self) -> String {
        self.server.base_url()
    }

    /// The certificate of its authority, as PEM, for a client to trust.
    pub fn certificate(&self) -> &str {
        &self.certificate
    }

    /// Stops as [`Server::stop`] does.
    pub async fn stop(self) {
        self.server.stop().await;
    }

    pub(crate) fn hosts(&self) -> &Hosts {
        &self.hosts
    }

    /// The variables that make a command use the proxy and trust it, but for `NO_PROXY`.
    /// `node_options` is the command's own `NODE_OPTIONS`.
    pub fn variables(&self, node_options: &str) -> Vec<(&'static str, OsString)> {
        let preload = self.files.preload();
        let for_node = serde_json::json!({
            "port": self.server.address().port(),
            "hosts": self.hosts.names().collect::<Vec<_>>(),
            "certificate": self.files.for_node().to_string_lossy(),
            "preload": preload.to_string_lossy(),
        });
        let node_options = format!("{node_options} --require {}", for_node["preload"]);
        let mut variables = self.files.variables();
        variables.extend([
            ("HTTPS_PROXY", self.url().into()),
            ("https_proxy", self.url().into()),
            ("MSGTAPE_INTERCEPT", for_node.to_string().into()),
            ("NODE_OPTIONS", node_options.trim_start().into()),
        ]);
        variables
    }
}
