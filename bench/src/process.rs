//! Running contenders as processes, in the scratch folder and with a cleared environment.

use std::ffi::OsStr;
use std::fmt;
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use msgtape_http::transport::{Request, Response, Transport, Upstream};
use msgtape_protocol::json::quote;

use crate::{Bench, report, timing};

pub const HEADERS: [(&str, &str); 2] =
    [("anthropic-version", "2023-06-01"), ("x-api-key", "sk-ant-dummy-benchmark")];

/// A server on loopback, which is killed when dropped.
pub struct Running {
    child: Child,
    pub base_url: String,
}

/// What some work took.
#[derive(Clone, Copy)]
pub struct Cost {
    pub seconds: f64,
    /// The most bytes that were resident.
    pub memory: u64,
}

impl Bench {
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.current_dir(&self.scratch);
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
        let path = self.scratch.join(name);
        std::fs::create_dir_all(path.parent().expect("it is in the scratch folder"))?;
        std::fs::write(&path, content)?;
        Ok(path)
    }

    /// llmposter with its capture off, which streams `text` to any request.
    pub fn llmposter(&self, text: &str) -> anyhow::Result<Command> {
        let (content, streaming) = (quote(text), "streaming: {latency: 0, chunk_size: 20}");
        let fixtures =
            format!("fixtures:\n  - response: {{content: {content}}}\n    {streaming}\n");
        let mut command = self.program(self.options.peers.join("bin/llmposter"));
        command.arg("--fixtures").arg(self.write("llmposter.yaml", fixtures)?);
        command.args(["--capture-capacity", "0"]);
        Ok(command)
    }

    /// The elapsed time of a command that must end with `status`, and its peak memory by GNU time.
    pub fn cost(&self, command: &Command, status: i32) -> anyhow::Result<Cost> {
        let (mut timed, peak) = (self.program("time"), self.scratch.join("peak"));
        timed.args(["--quiet", "--format=%M", "--output"]).arg(&peak);
        timed.arg(command.get_program()).args(command.get_args()).stdout(Stdio::null());
        timed.current_dir(command.get_current_dir().unwrap_or(&self.scratch));
        let begun = Instant::now();
        let ended = timed.status().context("cannot run GNU time")?;
        let seconds = begun.elapsed().as_secs_f64();
        ensure!(ended.code() == Some(status), "{command:?}: {ended}");
        Ok(Cost { seconds, memory: std::fs::read_to_string(peak)?.trim().parse::<u64>()? * 1024 })
    }
}

impl Cost {
    pub fn median(costs: impl IntoIterator<Item = Self>) -> Self {
        let (seconds, memory) = costs.into_iter().map(|it| (it.seconds, it.memory as f64)).unzip();
        Self { seconds: timing::median(seconds), memory: timing::median(memory) as u64 }
    }

    pub fn times_faster_than(self, other: Self) -> String {
        report::ratio(other.seconds / self.seconds)
    }
}

impl fmt::Display for Cost {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}, {}", report::duration(self.seconds), report::memory(self.memory))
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

    /// Asks it to stop, as Ctrl-C does, and waits for that.
    pub fn stop(mut self) -> anyhow::Result<ExitStatus> {
        quietly(Command::new("sh").args(["-c", &format!("kill -INT {}", self.child.id())]))?;
        Ok(self.child.wait()?)
    }

    /// Its CPU time so far, in the kernel too, and its peak memory.
    pub fn cost(&self) -> anyhow::Result<Cost> {
        Ok(Cost { seconds: cpu_time(self.child.id())?.as_secs_f64(), memory: self.peak_memory()? })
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

#[cfg(target_os = "linux")]
fn cpu_time(process: u32) -> anyhow::Result<Duration> {
    let process = nix::unistd::Pid::from_raw(process.try_into()?);
    Ok(nix::time::clock_getcpuclockid(process)?.now()?.into())
}

#[cfg(not(target_os = "linux"))]
fn cpu_time(_: u32) -> anyhow::Result<Duration> {
    bail!("a server's CPU time is measured only on Linux")
}
