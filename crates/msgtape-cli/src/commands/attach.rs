//! `msgtape replay --attach`, which is how the Python and Node packages get a server.
//!
//! The process prints one line: the control API's answer to opening a lane. Under `msgtape replay`
//! the lane is on that server, and the process then ends. Otherwise it is the server itself.

use std::io::{Read, Write};
use std::net::TcpStream;

use anyhow::{Context, ensure};
use msgtape_http::replay::Runner;
use serde_json::json;

const SERVER_VARIABLE: &str = "MSGTAPE_URL";

/// The value of `--attach`.
pub fn parse_runner(name: &str) -> serde_json::Result<Runner> {
    serde_json::from_value(name.into())
}

/// The base URL of the server that this process runs under.
pub fn outer_server() -> Option<String> {
    std::env::var(SERVER_VARIABLE).ok().filter(|url| !url.is_empty())
}

/// Returns at the first line of standard input, or at its end if the test process has died.
pub async fn attend(base_url: String, runner: Runner) -> anyhow::Result<()> {
    // Ctrl-C is for the test runner, which still has runs to close.
    tokio::spawn(tokio::signal::ctrl_c());
    let attend = move || {
        announce(&base_url, runner)?;
        std::io::stdin().read_line(&mut String::new()).context("cannot read standard input")
    };
    tokio::task::spawn_blocking(attend).await?.map(drop)
}

/// Opens a lane on the server, and prints the answer.
pub fn announce(base_url: &str, runner: Runner) -> anyhow::Result<()> {
    let authority = base_url.trim_start_matches("http://");
    let mut response = String::new();
    let mut call = || {
        let mut socket = TcpStream::connect(authority)?;
        let body = json!({"runner": runner}).to_string();
        let head = format!("POST /_msgtape/lanes HTTP/1.0\r\nhost: {authority}");
        let request = format!("{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len());
        socket.write_all(request.as_bytes())?;
        socket.read_to_string(&mut response)
    };
    call().with_context(|| format!("cannot reach {base_url}, which {SERVER_VARIABLE} names"))?;
    let (head, lane) = response.split_once("\r\n\r\n").unwrap_or_default();
    ensure!(
        head.split(' ').nth(1) == Some("201"),
        "{base_url}, which {SERVER_VARIABLE} names, is no `msgtape replay` server.\n{}",
        without_wrapper(runner)
    );
    let mut stdout = std::io::stdout();
    Ok(writeln!(stdout, "{lane}").and_then(|()| stdout.flush())?)
}

/// `msgtape record` and `msgtape sweep` serve one tape, and a package's tests each have their own.
fn without_wrapper(runner: Runner) -> String {
    let (record, sweep) = match runner {
        Runner::Pytest => ("--tape-record=missing", "--tape-sweep"),
        Runner::Python => ("MSGTAPE_RECORD=missing", "pytest --tape-sweep"),
        Runner::Node => ("MSGTAPE_RECORD=missing", "MSGTAPE_SWEEP=1"),
    };
    format!("In place of `msgtape record`, use {record}; in place of `msgtape sweep`, use {sweep}")
}

/// Prints the line for a server that cannot start, since Node cannot see that it has ended.
pub fn announce_failure(error: &anyhow::Error) {
    let _ = writeln!(std::io::stdout(), "{}", json!({"error": format!("{error:#}")}));
}
