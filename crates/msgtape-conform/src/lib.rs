//! Conformance suites for clients, servers and gateways of the Anthropic Messages API.
//!
//! A [`Suite`] is a list of [`Case`]s, which are data built into the crate. A [`Runner`] puts one
//! case at a time to its subject, and gives a [`CaseResult`].
//!
//! ```
//! use msgtape_conform::{DEFAULT_MODEL, ReferenceClient, Runner, Status, Suite};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let suite = Suite::Client;
//! let mut runner = Runner::client(ReferenceClient::default(), suite.default_timeout()).await?;
//! for case in suite.cases(DEFAULT_MODEL).iter().filter(|case| case.is_under("client/text")) {
//!     assert_eq!(runner.run(case).await.status, Status::Passed);
//! }
//! # Ok(()) }
//! ```

mod case;
mod check;
mod known;
mod observation;
mod result;
mod runner;
mod subject;
mod upstream;

pub use case::{Case, DEFAULT_MODEL, Suite};
pub use known::KnownFailures;
pub use result::{CaseResult, Evidence, Mismatch, Side, Status};
pub use runner::{Runner, StartError};
pub use subject::{ADAPTERS, Adapter, AdapterSource, Answer, Call, Calling, Client, ProcessGroup};
pub use subject::{Front, ReferenceClient};
pub use upstream::ScriptedUpstream;
