//! What is tested, and how the runner gets at it.

use std::time::Duration;

use anyhow::Context;
use msgtape_conform::{
    Adapter, DEFAULT_MODEL, Front, ReferenceClient, Runner, ScriptedUpstream, Suite,
};
use msgtape_http::environment::{Credentials, Environment};
use msgtape_http::transport::Upstream;

use super::args::{ClientArgs, FrontArgs, GatewayArgs, RunArgs, ServerArgs};
use crate::commands::server::command_for;

pub enum Subject<'a> {
    Client(&'a ClientArgs),
    Server(&'a ServerArgs),
    Gateway(&'a GatewayArgs),
}

impl Subject<'_> {
    /// The suites that may fit it, the usual one first. Its first call decides.
    pub fn suites(&self) -> &'static [Suite] {
        match self {
            Self::Client(_) => &[Suite::Client],
            Self::Server(_) => &[Suite::Server],
            Self::Gateway(args) if args.translator => &[Suite::Translator],
            Self::Gateway(_) => &[Suite::Gateway, Suite::Translator],
        }
    }

    pub fn model(&self) -> &str {
        match self {
            Self::Server(ServerArgs { model: Some(model), .. })
            | Self::Gateway(GatewayArgs { model, .. }) => model,
            _ => DEFAULT_MODEL,
        }
    }

    /// Whether the optional cases run without being named.
    pub fn has_policy(&self) -> bool {
        matches!(self, Self::Client(args) if args.policy || args.command.is_empty())
    }

    /// What reports call it. A URL is shown without its credentials and query.
    pub fn name(&self) -> anyhow::Result<String> {
        Ok(match self {
            Self::Client(args) if args.command.is_empty() => "the reference client".into(),
            Self::Client(args) => args.command.join(" ".as_ref()).to_string_lossy().into(),
            Self::Server(ServerArgs { front, .. }) | Self::Gateway(GatewayArgs { front, .. }) => {
                format!("{} ({})", front.upstream()?, self.model())
            }
        })
    }

    /// The command that runs one case again. A header's value that could be a secret is left out.
    pub fn repeat_command(&self, id: &str, run: &RunArgs) -> anyhow::Result<String> {
        let mut words = vec!["msgtape".into(), "conform".into(), self.suites()[0].name().into()];
        let mut option = |name: &str, value: Option<String>| {
            words.extend(value.into_iter().flat_map(|value| [name.into(), value]));
        };
        option("--only", Some(id.into()));
        option("--timeout", run.timeout.map(|limit| limit.as_secs_f64().to_string()));
        if let Self::Gateway(args) = self {
            option("--upstream-port", args.upstream_port.map(|port| port.to_string()));
            option(
                "--upstream-host",
                Some(args.upstream_host.to_string()).filter(|host| host != "127.0.0.1"),
            );
        }
        match self {
            Self::Client(args) if args.command.is_empty() => {}
            Self::Client(args) => {
                words.push("--".into());
                words.extend(args.command.iter().map(|word| word.to_string_lossy().into()));
            }
            Self::Server(ServerArgs { front, .. }) | Self::Gateway(GatewayArgs { front, .. }) => {
                option("--model", Some(self.model().into()));
                option("--key-env", front.key_env.clone());
                for (name, value) in front.headers()? {
                    let value = if Front::is_public(&name, &value) { &value } else { "VALUE" };
                    option("--header", Some(format!("{name}: {value}")));
                }
                words.insert(3, front.upstream()?.to_string());
            }
        }
        if matches!(self, Self::Server(args) if args.translator) {
            words.push("--translator".into());
        }
        Ok(shlex::try_join(words.iter().map(String::as_str))?)
    }

    pub async fn start(&self, timeout: Option<Duration>) -> anyhow::Result<Runner> {
        let (model, timeout) =
            (self.model(), timeout.unwrap_or(self.suites()[0].default_timeout()));
        Ok(match self {
            Self::Client(args) if args.command.is_empty() => {
                Runner::client(ReferenceClient::default(), timeout).await?
            }
            Self::Client(args) => {
                let words = args.command.clone();
                let environment = Environment::new(Credentials::Withheld)?;
                let adapter = Adapter::new(move |base_url: &str| {
                    let mut command = command_for(&words[0]);
                    environment.apply(command.args(&words[1..]), base_url, None);
                    command
                });
                Runner::client(adapter, timeout).await?
            }
            Self::Server(args) => Runner::server(args.front.front()?, model, timeout)
                .await?
                .translating(args.translator),
            Self::Gateway(args) => {
                let address = (args.upstream_host, args.upstream_port.unwrap_or_default()).into();
                anyhow::ensure!(
                    !args.front.upstream()?.is_at(address),
                    "the URL is our own upstream's; give the gateway's URL"
                );
                Runner::gateway(
                    args.front.front()?,
                    ScriptedUpstream::bind(address)?,
                    model,
                    timeout,
                )
                .await?
            }
        })
    }
}

impl FrontArgs {
    fn front(&self) -> anyhow::Result<Front> {
        // Neither message quotes its argument, which may be a key given by mistake.
        let read_key = |name: &str| {
            let key = std::env::var(name).ok().filter(|key| !key.trim().is_empty());
            key.context("the environment variable that --key-env names is not set")
        };
        let key = self.key_env.as_deref().map(read_key).transpose()?;
        Ok(Front::new(self.upstream()?, key.as_deref().map(str::trim), &self.headers()?)?)
    }

    fn headers(&self) -> anyhow::Result<Vec<(String, String)>> {
        let split = |header: &String| {
            let (name, value) = header.split_once(':').context("--header takes `NAME: VALUE`")?;
            anyhow::Ok((name.trim().into(), value.trim().into()))
        };
        self.header.iter().map(split).collect()
    }

    fn upstream(&self) -> anyhow::Result<Upstream> {
        let url = self.url.as_deref().unwrap_or_default().trim_end_matches('/');
        // People paste the endpoint, or the base URL of an SDK that counts /v1 as part of it.
        let base = url.strip_suffix("/v1/messages").or(url.strip_suffix("/v1")).unwrap_or(url);
        Ok(Upstream::choose(Some(base), |name| std::env::var(name).ok())?)
    }
}
