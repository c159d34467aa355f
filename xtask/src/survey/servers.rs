//! Starts and stops the servers under survey.

use std::fs::File;
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use msgtape_http::server::LOOPBACK;
use msgtape_http::transport::{Request, Transport, Upstream};
use msgtape_protocol::json::Document;

const START_UP: Duration = Duration::from_secs(300);

/// A server on loopback. Dropping it ends the process.
pub struct Running {
    name: &'static str,
    child: Child,
    port: u16,
}

impl Running {
    pub fn start(
        name: &'static str,
        command: &str,
        port: u16,
        upstream_port: u16,
    ) -> anyhow::Result<Self> {
        let log = File::create(super::folder().join(name).with_extension("log"))?;
        let mut shell = Command::new("sh");
        // With `exec`, the child is the server itself.
        shell.args(["-c", &format!("exec {command}")]);
        shell.env("PORT", port.to_string()).env("UPSTREAM_PORT", upstream_port.to_string());
        let child = shell.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).spawn();
        Ok(Self { name, child: child.with_context(|| format!("cannot start {name}"))?, port })
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// Waits until `path` answers with JSON that has a text at `pointer`, and gives that text.
    pub fn await_text(&mut self, path: &str, pointer: &str) -> anyhow::Result<String> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let transport = Transport::new(Upstream::parse(&self.url())?)?;
        let fetch = async || {
            let mut response = transport.send(Request::get(path)).await.ok()?;
            text_at(&response.body.collect().await.ok()?.0, pointer)
        };
        let start = Instant::now();
        while self.child.try_wait()?.is_none() && start.elapsed() < START_UP {
            if let Some(text) = runtime.block_on(fetch()) {
                return Ok(text);
            }
            std::thread::sleep(Duration::from_millis(500));
        }
        bail!("{} did not come up; its log is in {}", self.name, super::folder().display())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // It can only fail if the server has ended already.
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// The same ports, if nothing listens on them. Another program there must not be taken for ours.
pub fn unused(ports: [u16; 2]) -> anyhow::Result<[u16; 2]> {
    for port in ports {
        TcpListener::bind((LOOPBACK.ip(), port))
            .with_context(|| format!("port {port} is in use"))?;
    }
    Ok(ports)
}

pub fn text_at(json: &[u8], pointer: &str) -> Option<String> {
    Some(Document::from_bytes(json).ok()?.root().pointer(pointer)?.as_str()?.into())
}
