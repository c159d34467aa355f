//! A rule's description.

use crate::Severity;

/// One kind of fault.
#[derive(Debug, PartialEq, Eq)]
pub struct Rule {
    /// A stable name for the fault.
    pub id: &'static str,
    /// The highest severity that it is reported with.
    pub severity: Severity,
}
