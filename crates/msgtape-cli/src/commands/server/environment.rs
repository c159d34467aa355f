//! The environment of the command that a server runs.

use std::env;
use std::process::Command;

const DUMMY_KEY: &str = "sk-ant-dummy-key-for-replay";

/// Words that mark a variable of the SDKs or of Claude Code as a credential, or the way to one.
const CREDENTIAL_WORDS: [&str; 5] = ["KEY", "TOKEN", "SECRET", "PROFILE", "FEDERATION"];

/// Whether the command keeps its credentials.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Credentials {
    /// It does, since its requests may go to the upstream.
    Kept,
    /// It gets a dummy key in their place, so that a call which goes round the server is refused.
    Withheld,
}

pub fn prepare(command: &mut Command, base_url: &str, credentials: Credentials) {
    if credentials == Credentials::Withheld {
        withhold_credentials(command);
    }
    command.env("ANTHROPIC_BASE_URL", base_url).env("MSGTAPE_URL", base_url);
    // Clients differ in which spelling they prefer, so both get the host.
    for (name, other) in [("NO_PROXY", "no_proxy"), ("no_proxy", "NO_PROXY")] {
        let list = env::var(name).or_else(|_| env::var(other)).unwrap_or_default();
        command.env(name, with_host(&list, host_of(base_url)));
    }
}

fn withhold_credentials(command: &mut Command) {
    for (name, value) in env::vars_os() {
        let value = value.to_string_lossy();
        if name == "ANTHROPIC_CUSTOM_HEADERS" {
            command.env(name, betas_among(&value));
        } else if names_a_credential(&name.to_string_lossy()) {
            command.env_remove(name);
        } else if value.starts_with("sk-ant-") {
            command.env(name, DUMMY_KEY);
        }
    }
    command.env("ANTHROPIC_API_KEY", DUMMY_KEY);
}

fn names_a_credential(name: &str) -> bool {
    let mut words = name.split('_');
    matches!(words.next(), Some("ANTHROPIC" | "CLAUDE"))
        && words.any(|word| CREDENTIAL_WORDS.contains(&word))
}

/// Betas take part in matching. Any other custom header may be a gateway's credential.
fn betas_among(headers: &str) -> String {
    let is_beta = |line: &&str| line.trim().to_ascii_lowercase().starts_with("anthropic-beta");
    headers.lines().filter(is_beta).collect::<Vec<_>>().join("\n")
}

fn host_of(base_url: &str) -> &str {
    let authority = base_url.trim_start_matches("http://");
    authority.rsplit_once(':').map_or(authority, |(host, _)| host).trim_matches(['[', ']'])
}

fn with_host(no_proxy: &str, host: &str) -> String {
    match no_proxy.trim() {
        "" => host.into(),
        // Some clients take `*` for every host only when it stands alone.
        "*" => "*".into(),
        list => format!("{list},{host}"),
    }
}
