//! `msgtape replay --attach`, which is how the Python and Node packages get a server.
//!
//! The process prints one line: the control API's answer to opening a lane. Under `msgtape replay`
//! the lane is on that server, and the process then ends. Otherwise it is the server itself.

use std::io::{Read, Write};
use std::net::TcpStream;

use anyhow::{Context, ensure};

const SERVER_VARIABLE: &str = "MSGTAPE_URL";

/// Who started the process.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Caller {
    /// The pytest plugin, which has flags of its own and prints the summary.
    Pytest,
    /// A package in any other runner. There may be a server for each test file, so it says little.
    Library,
}

/// The base URL of the server that this process runs under.
pub fn outer_server() -> Option<String> {
    std::env::var(SERVER_VARIABLE).ok().filter(|url| !url.is_empty())
}

/// Returns at the first line of standard input, or at its end if the test process has died.
pub async fn attend(base_url: String) -> anyhow::Result<()> {
    // Ctrl-C is for the test runner, which still has runs to close.
    tokio::spawn(tokio::signal::ctrl_c());
    let attend = move || {
        announce(&base_url)?;
        std::io::stdin().read_line(&mut String::new()).context("cannot read standard input")
    };
    tokio::task::spawn_blocking(attend).await?.map(drop)
}

/// Opens a lane on the server, and prints the answer.
pub fn announce(base_url: &str) -> anyhow::Result<()> {
    let authority = base_url.trim_start_matches("http://");
    let mut response = String::new();
    let mut call = || {
        let mut socket = TcpStream::connect(authority)?;
        let head = format!(
            "POST /_msgtape/lanes HTTP/1.0\r\nhost: {authority}\r\ncontent-length: 0\r\n\r\n"
        );
        socket.write_all(head.as_bytes())?;
        socket.read_to_string(&mut response)
    };
    call().with_context(|| format!("cannot reach {base_url}, which {SERVER_VARIABLE} names"))?;
    let (head, lane) = response.split_once("\r\n\r\n").unwrap_or_default();
    ensure!(head.split(' ').nth(1) == Some("201"), "{base_url} is no `msgtape replay` server");
    let mut stdout = std::io::stdout();
    Ok(writeln!(stdout, "{lane}").and_then(|()| stdout.flush())?)
}

/// Prints the line for a server that cannot start, since Node cannot see that it has ended.
pub fn announce_failure(error: &anyhow::Error) {
    let _ = writeln!(std::io::stdout(), "{}", serde_json::json!({"error": format!("{error:#}")}));
}
