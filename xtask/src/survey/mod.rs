//! `cargo xtask survey`: runs the suites on other people's software, and writes the results page.

mod page;
mod servers;

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, ensure};
use serde::Deserialize;

use crate::sdks::{self, Sdks};
use crate::workspace::{build_msgtape, root, target};
use servers::Running;

const PAGE: &str = "docs/conformance-results.md";
const ADAPTERS: &str = "crates/msgtape-conform/adapters";

// Fixed, so that the command in each report works on a subject that is set up as the page says.
const LITELLM_PORT: u16 = 4000;
const ROUTER_PORT: u16 = 4001;
const UPSTREAM_PORT: u16 = 8080;

/// Cases that go wrong because of how we set a subject up: the run, the case and the reason.
const OUR_DOING: [(&str, &str, &str); 3] = [
    (
        "claude-code-router",
        "translator/usage/streamed",
        "we do not turn on its transformer that asks for usage",
    ),
    ("llama-server", "server/thinking/disabled", "our chat template always opens a thinking span"),
    ("litellm-translated", "server/errors/wrong-key", "we give LiteLLM no database of keys"),
];

/// Run the conformance suites on five clients, a server and two gateways, and rewrite the results page
#[derive(clap::Args)]
#[command(after_help = "\
Each server is started by a shell, with PORT and UPSTREAM_PORT set. The results page says how to
configure them. Ports 4000, 4001 and 8080 must be free. Tapes and reports are left in target/survey.

Example:
  cargo xtask survey --llama-server './llama.sh $PORT' --litellm './litellm.sh $PORT $UPSTREAM_PORT' \\
    --router './router.sh $PORT $UPSTREAM_PORT' --router-version 2.0.0")]
pub struct Args {
    /// Starts llama-server on $PORT, with a thinking model named smol
    #[arg(long, value_name = "COMMAND")]
    llama_server: String,

    /// llama-server's release, for a build that does not report it
    #[arg(long, value_name = "NUMBER")]
    llama_release: Option<String>,

    /// Starts LiteLLM on $PORT, in front of $UPSTREAM_PORT
    #[arg(long, value_name = "COMMAND")]
    litellm: String,

    /// Starts claude-code-router on $PORT, in front of $UPSTREAM_PORT
    #[arg(long, value_name = "COMMAND")]
    router: String,

    /// claude-code-router's version, which it does not report
    #[arg(long, value_name = "VERSION")]
    router_version: String,
}

/// One suite's results on one subject.
struct Surveyed {
    subject: String,
    suite: String,
    cases: Vec<CaseLine>,
}

/// A line of `conform --format json`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct CaseLine {
    id: String,
    status: String,
    at: String,
    expected: String,
    observed: String,
    reason: String,
    repeat: String,
    same_cause_as: Option<String>,
}

struct Survey {
    msgtape: PathBuf,
    sdks: Sdks,
    results: Vec<Surveyed>,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let (msgtape, sdks) = (build_msgtape(false)?, sdks::install()?);
    if folder().exists() {
        fs::remove_dir_all(folder())?;
    }
    fs::create_dir_all(folder())?;
    let mut survey = Survey { msgtape, sdks, results: Vec::new() };
    survey.clients()?;
    survey.servers(&args)?;
    survey.router(&args)?;
    fs::write(root().join(PAGE), page::render(&survey.results))?;
    eprintln!("wrote {PAGE}; the tapes and reports are in {}", folder().display());
    Ok(())
}

impl Survey {
    fn clients(&mut self) -> anyhow::Result<()> {
        let vercel = format!("{} with {}", node_pin("ai")?, node_pin("@ai-sdk/anthropic")?);
        for (name, subject, program, adapter) in [
            ("python", python_pin("anthropic")?, "python", "anthropic_python.py"),
            ("typescript", node_pin("@anthropic-ai/sdk")?, "node", "anthropic_typescript.mjs"),
            ("vercel-ai", vercel, "node", "vercel_ai.mjs"),
            ("langchain", python_pin("langchain-anthropic")?, "python", "langchain_adapter.py"),
            ("pydantic-ai", python_pin("pydantic-ai-slim")?, "python", "pydantic_ai_adapter.py"),
        ] {
            self.sdks.stage(format!("{ADAPTERS}/{adapter}"))?;
            self.conform(name, subject, "client", ["--", program, adapter])?;
        }
        Ok(())
    }

    /// LiteLLM's upstream is first our scripted one, and then llama-server on the same port.
    fn servers(&mut self, args: &Args) -> anyhow::Result<()> {
        let [port, upstream_port] = servers::unused([LITELLM_PORT, UPSTREAM_PORT])?;
        let mut litellm = Running::start("litellm", &args.litellm, port, upstream_port)?;
        let version = litellm.await_text("/openapi.json", "/info/version")?;
        let route = |name: &str| format!("LiteLLM {version}, {name}");
        let (url, behind) = (litellm.url(), format!("--upstream-port={upstream_port}"));
        let passing = [&format!("{url}/anthropic"), &behind];
        self.conform("litellm-pass-through", route("`/anthropic`"), "gateway", passing)?;
        self.conform("litellm-claude", route("`claude-*`"), "gateway", [&url, &behind])?;
        let translating = [&url, &behind, "--model=translated"];
        self.conform("litellm-translator", route("`translated`"), "gateway", translating)?;

        let mut llama = Running::start("llama-server", &args.llama_server, upstream_port, 0)?;
        let build = llama.await_text("/props", "/build_info")?;
        let subject = format!("llama-server {}", args.llama_release.as_ref().unwrap_or(&build));
        self.conform("llama-server", subject, "server", [&llama.url(), "--model=smol"])?;
        let translated = [&url, "--model=translated", "--translator"];
        self.conform("litellm-translated", route("`translated`"), "server", translated)
    }

    fn router(&mut self, args: &Args) -> anyhow::Result<()> {
        let [port, upstream_port] = servers::unused([ROUTER_PORT, UPSTREAM_PORT])?;
        let mut router = Running::start("claude-code-router", &args.router, port, upstream_port)?;
        router.await_text("/health", "/status")?;
        let subject = format!("claude-code-router {}", args.router_version);
        let arguments = [router.url(), format!("--upstream-port={upstream_port}")];
        self.conform("claude-code-router", subject, "gateway", arguments)
    }

    fn conform<const N: usize>(
        &mut self,
        name: &str,
        subject: String,
        kind: &str,
        arguments: [impl Into<OsString>; N],
    ) -> anyhow::Result<()> {
        eprintln!("testing {subject} as a {kind}");
        let mut command = self.sdks.command(&self.msgtape);
        let ours = || OUR_DOING.into_iter().filter(|(run, ..)| *run == name);
        let file = |extension| folder().join(name).with_extension(extension);
        fs::write(
            file("known"),
            String::from_iter(ours().map(|(_, id, why)| format!("{id} # {why}\n"))),
        )?;
        // From there an adapter's path is its name alone.
        command.current_dir(self.sdks.staging().join(ADAPTERS));
        command.args(["conform", kind, "--format=json", "--save"]).arg(folder().join(name));
        command.arg("--known-failures").arg(file("known")).arg("--html").arg(file("html"));
        // A busy machine must not count against a subject. A server's default limit is longer still.
        command.args((kind != "server").then_some("--timeout=60"));
        command.args(["--subject", &subject.replace('`', "")]);
        command.args(arguments.map(Into::into));
        let output = command.output().context("cannot run msgtape")?;
        let problem = String::from_utf8_lossy(&output.stderr);
        ensure!(matches!(output.status.code(), Some(0 | 1)), "{subject}: {}", problem.trim());
        fs::write(file("jsonl"), &output.stdout)?;
        let lines = serde_json::Deserializer::from_slice(&output.stdout).into_iter();
        let mut cases: Vec<CaseLine> = lines.collect::<Result<_, _>>()?;
        for case in &mut cases {
            if let Some((_, id, why)) = ours().find(|(_, id, _)| *id == case.id) {
                ensure!(case.status == "known", "{subject}: {id} no longer goes wrong");
                (case.status, case.reason) = ("inconclusive".into(), why.into());
            }
        }
        let suite = cases[0].id.split('/').next().unwrap_or_default().into();
        self.results.push(Surveyed { subject, suite, cases });
        Ok(())
    }
}

fn folder() -> PathBuf {
    target().join("survey")
}

fn python_pin(package: &str) -> anyhow::Result<String> {
    let pins = fs::read_to_string(root().join("interop/requirements.txt"))?;
    let version = pins.lines().find_map(|line| line.strip_prefix(package)?.strip_prefix("=="));
    Ok(format!("Python `{package}` {}", version.with_context(|| format!("{package} has no pin"))?))
}

fn node_pin(package: &str) -> anyhow::Result<String> {
    let manifest = fs::read(root().join("interop/package.json"))?;
    let pointer = format!("/devDependencies/{}", package.replace('/', "~1"));
    let version = servers::text_at(&manifest, &pointer);
    Ok(format!("`{package}` {}", version.with_context(|| format!("{package} has no pin"))?))
}
