//! Whether an attempt gets an advisor.

mod blame;
mod gate;
mod rank;
mod surface;

pub(crate) use blame::{Blame, Refusals};
pub use gate::{Gate, GateClosed, Provider};
use msgtape_protocol::AdvisorPairError;
pub use rank::can_advise;
pub(crate) use rank::{candidates, choose};
pub use surface::Surface;

/// Why there is no advisor.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum NoAdvisor {
    /// The gate said no.
    #[error(transparent)]
    Gate(#[from] GateClosed),
    /// The two models are no valid pair.
    #[error(transparent)]
    Pair(#[from] AdvisorPairError),
    /// The server has refused this advisor earlier in the conversation.
    #[error("the server has refused it")]
    Refused,
}
