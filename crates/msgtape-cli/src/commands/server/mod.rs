//! What `record`, `replay` and `sweep` share: the address, the command to run, and stopping.

pub mod signals;

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::net::{SocketAddr, ToSocketAddrs};
use std::process::{Command, ExitStatus};
use std::time::Duration;

use anyhow::Context;
use msgtape_http::environment::Environment;
use msgtape_http::intercept::{Hosts, Proxy};
use msgtape_http::server::Handler;
use msgtape_tape::Var;

pub use msgtape_http::environment::Credentials;
use signals::Signals;

/// Flatten this into a server command's arguments, after its own positional ones.
#[derive(clap::Args)]
pub struct ServerArgs {
    /// The address to listen on
    #[arg(long, default_value = "127.0.0.1")]
    host: String,

    /// The port to listen on [default: a free one]
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    port: u16,

    #[command(flatten)]
    pub intercept: InterceptArgs,

    /// A command to run with ANTHROPIC_BASE_URL set. Without one, the base URL is printed, and the
    /// server runs until SIGINT or SIGTERM
    #[arg(last = true, value_name = "CMD")]
    command: Vec<OsString>,
}

/// The flags that reach a client whose base URL cannot be changed.
#[derive(clap::Args, Clone)]
pub struct InterceptArgs {
    /// Be CMD's HTTPS proxy, and answer for the API's and the platforms' own hosts
    #[arg(long)]
    intercept: bool,

    /// Answer for this host too; implies --intercept
    #[arg(long = "intercept-host", value_name = "HOST")]
    hosts: Vec<String>,
}

impl InterceptArgs {
    /// If a proxy is asked for, its hosts besides the built-in ones.
    pub fn hosts(&self) -> Option<Vec<String>> {
        (self.intercept || !self.hosts.is_empty()).then(|| self.hosts.clone())
    }

    /// A proxy in front of `handler`, if one is asked for.
    pub fn start(&self, handler: impl Handler) -> anyhow::Result<Option<Proxy>> {
        let Some(hosts) = self.hosts() else { return Ok(None) };
        let proxy = Proxy::start(handler, &Hosts::with(&hosts)?);
        proxy.map(Some).context("cannot start the proxy for --intercept")
    }
}

impl ServerArgs {
    /// Where to listen. Of a name's addresses it prefers IPv4, which every client can use.
    pub fn address(&self) -> anyhow::Result<SocketAddr> {
        let host = self.host.trim_matches(['[', ']']);
        let cannot = || format!("cannot find the address of --host {host}");
        let addresses = (host, self.port).to_socket_addrs().with_context(cannot)?;
        addresses.min_by_key(SocketAddr::is_ipv6).with_context(cannot)
    }

    /// Whether there is a command to run.
    pub fn has_command(&self) -> bool {
        !self.command.is_empty()
    }

    /// The command, if there is one.
    pub fn command(&self) -> Option<tokio::process::Command> {
        let (program, arguments) = self.command.split_first()?;
        let mut command = tokio::process::Command::from(command_for(program));
        command.args(arguments);
        Some(command)
    }

    /// The command, as it was typed.
    pub fn words(&self) -> impl Iterator<Item = std::borrow::Cow<'_, str>> {
        self.command.iter().map(|word| word.to_string_lossy())
    }

    /// Returns when the server at `base_url`, already listening, should stop: at the command's end,
    /// or without a command at SIGINT or SIGTERM. Gives the status to pass on, 0 after a clean stop.
    ///
    /// With `--intercept`, the server's `handler` also answers behind a proxy until then.
    pub async fn attend(
        &self,
        base_url: &str,
        handler: impl Handler,
        credentials: Credentials,
    ) -> anyhow::Result<u8> {
        let proxy = self.intercept.start(handler)?;
        let status = self.wait(base_url, proxy.as_ref(), credentials).await;
        if let Some(proxy) = proxy {
            proxy.stop().await;
        }
        status
    }

    async fn wait(
        &self,
        base_url: &str,
        proxy: Option<&Proxy>,
        credentials: Credentials,
    ) -> anyhow::Result<u8> {
        // Whoever reads the URL may signal at once, so the handlers come first.
        let mut signals = Signals::listen().context("cannot listen for signals")?;
        let Some(mut command) = self.command() else {
            let mut stdout = std::io::stdout();
            writeln!(stdout, "{base_url}")?;
            for (name, value) in proxy.map(|proxy| proxy.variables("")).unwrap_or_default() {
                writeln!(stdout, "{name}={}", value.display())?;
            }
            stdout.flush()?;
            signals.next().await;
            return Ok(0);
        };
        let environment =
            Environment::new(credentials).context("cannot prepare the command's environment")?;
        environment.apply(command.as_std_mut(), base_url, proxy);
        let cannot = || format!("cannot run {}", self.command[0].display());
        let mut child = command.spawn().with_context(cannot)?;
        loop {
            tokio::select! {
                status = child.wait() => return Ok(shell_status(status.with_context(cannot)?)),
                signal = signals.next() => signal.pass_to(&child),
            }
        }
    }
}

/// A command for a program that the user names.
pub fn command_for(program: &OsStr) -> Command {
    // By itself Windows finds only `.exe` files, and npm and all that it installs are `.cmd` files.
    #[cfg(windows)]
    let program = which::which(program).unwrap_or_else(|_| program.into());
    Command::new(program)
}

/// The value of `--var`.
pub fn parse_var(text: &str) -> Result<Var, &'static str> {
    let (name, pattern) = text.split_once('=').ok_or("write it as NAME=REGEX")?;
    Ok(Var { name: name.into(), pattern: pattern.into() })
}

/// The value of `--timeout`.
pub fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.trim_end_matches('s').parse().ok();
    let in_range = seconds.filter(|seconds| (0.001..=86_400.0).contains(seconds));
    in_range.map(Duration::from_secs_f64).ok_or("expected seconds, from 0.001 to 86400")
}

/// The status as a shell reports it. A failure never becomes 0.
fn shell_status(status: ExitStatus) -> u8 {
    #[cfg(unix)]
    let code = status
        .code()
        .or(std::os::unix::process::ExitStatusExt::signal(&status).map(|signal| 128 + signal));
    #[cfg(not(unix))]
    let code = status.code();
    code.and_then(|code| u8::try_from(code).ok()).unwrap_or(1)
}
