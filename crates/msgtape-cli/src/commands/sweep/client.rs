//! The client's process, from its start to the end of all that it started.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use anyhow::Context;
use msgtape_conform::ProcessGroup;
use msgtape_http::replay::Run;
use msgtape_http::replay::sweep::Exit;
use tokio::process::{Child, Command};
use tokio::time::timeout;

/// How much of the end of its output is read.
const TAIL_BYTES: u64 = 64 << 10;

/// How often a run is asked whether it has served more.
const GLANCE: Duration = Duration::from_millis(100);

/// Dropping it ends the process, and those that it started.
pub struct Client {
    _group: ProcessGroup,
    child: Child,
    /// A file, since a pipe would stay open for as long as any process that it left behind.
    output: File,
}

/// When a client counts as hung.
#[derive(Clone, Copy)]
pub struct Patience {
    /// For each request.
    pub time: Duration,
    /// A client that has been served more than this is going round in circles.
    pub requests: usize,
}

impl Client {
    pub fn start(mut command: Command) -> anyhow::Result<Self> {
        let output = tempfile::tempfile().context("cannot make a file for the command's output")?;
        command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output.try_clone()?);
        let (child, _group) = ProcessGroup::spawn(&mut command)
            .with_context(|| format!("cannot run {}", command.as_std().get_program().display()))?;
        Ok(Self { _group, child, output })
    }

    pub async fn wait(&mut self) -> anyhow::Result<ExitStatus> {
        self.child.wait().await.context("cannot wait for the command")
    }

    /// Waits for its end, for as long as `run` keeps serving it.
    pub async fn watch(&mut self, run: &Run, patience: Patience) -> anyhow::Result<Exit> {
        let (mut served, mut idle) = (0, Duration::ZERO);
        while idle < patience.time {
            if let Ok(status) = timeout(GLANCE, self.wait()).await {
                return Ok(if status?.success() { Exit::Success } else { Exit::Failure });
            }
            let before =
                std::mem::replace(&mut served, run.verdict().served.min(patience.requests));
            idle = if served > before { Duration::ZERO } else { idle + GLANCE };
        }
        Ok(Exit::Hung)
    }

    /// Ends it, and gives the end of what it printed.
    pub fn finish(self) -> anyhow::Result<String> {
        let (mut output, mut tail) = (self.output, Vec::new());
        drop((self._group, self.child));
        let start = output.metadata()?.len().saturating_sub(TAIL_BYTES);
        output.seek(SeekFrom::Start(start))?;
        output
            .take(TAIL_BYTES)
            .read_to_end(&mut tail)
            .context("cannot read the command's output")?;
        Ok(anstream::adapter::strip_str(&String::from_utf8_lossy(&tail)).to_string())
    }
}

/// A command line, as the system's shell runs it.
pub fn shell(line: &str) -> Command {
    let (program, flag) = if cfg!(windows) { ("cmd", "/C") } else { ("sh", "-c") };
    let mut command = Command::new(program);
    command.args([flag, line]);
    command
}
