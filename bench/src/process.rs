//! Running contenders as processes, in the scratch folder and with a cleared environment.

use std::ffi::OsStr;
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use msgtape_http::transport::{Request, Response, Transport, Upstream};

use crate::Bench;

pub const HEADERS: [(&str, &str); 2] =
    [("anthropic-version", "2023-06-01"), ("x-api-key", "sk-ant-dummy-benchmark")];

/// A server on loopback, which is killed when dropped.
pub struct Running {
    child: Child,
    pub base_url: String,
}

impl Bench {
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.current_dir(self.scratch.path());
        command
    }

    pub fn msgtape(&self, args: &[&str]) -> Command {
        let mut command = self.program(&self.options.msgtape);
        command.args(args);
        command
    }

    pub fn aimock(&self, args: &[&str]) -> Command {
        let mut command = self.program(self.options.peers.join("node_modules/.bin/llmock"));
        command.args(["--log-level", "silent", "--journal-max", "1"]).args(args);
        command
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> anyhow::Result<PathBuf> {
        let path = self.scratch.path().join(name);
        std::fs::create_dir_all(path.parent().expect("it is in the scratch folder"))?;
        std::fs::write(&path, content)?;
        Ok(path)
    }

    /// The status and body of the answer to a messages request.
    pub fn ask(&self, base_url: &str, request: &str) -> anyhow::Result<(u16, Vec<u8>)> {
        self.runtime.block_on(async {
            let mut response = send(base_url, "/v1/messages", request).await?;
            Ok((response.status, response.body.collect().await?.0))
        })
    }
}

pub async fn send(base_url: &str, path: &str, body: &str) -> anyhow::Result<Response> {
    let request = Request::post(path, body.to_owned());
    let request =
        HEADERS.iter().try_fold(request, |request, (name, value)| request.header(name, value))?;
    Ok(Transport::new(Upstream::parse(base_url)?)?.send(request).await?)
}

/// The standard output of a command that must succeed.
pub fn output(command: &mut Command) -> anyhow::Result<String> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

/// Runs a command that must succeed, and discards its output.
pub fn quietly(command: &mut Command) -> anyhow::Result<()> {
    output(command.stdout(Stdio::null())).map(drop)
}

impl Running {
    /// Adds `--port` to the command, and returns once the port accepts connections.
    pub fn start(mut command: Command) -> anyhow::Result<Self> {
        let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?;
        command
            .args(["--port", &address.port().to_string()])
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let child = command.spawn().with_context(|| format!("cannot run {command:?}"))?;
        let mut running = Self { child, base_url: format!("http://{address}") };
        let deadline = Instant::now() + Duration::from_secs(30);
        while TcpStream::connect(address).is_err() {
            if running.child.try_wait()?.is_some() || Instant::now() > deadline {
                bail!("{command:?} did not start");
            }
            std::thread::sleep(Duration::from_micros(100));
        }
        Ok(running)
    }

    /// The most memory that it has had resident.
    pub fn peak_memory(&self) -> anyhow::Result<u64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id()))?;
        let line =
            status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("no VmHWM")?;
        Ok(line.trim_end_matches("kB").trim().parse::<u64>()? * 1024)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
