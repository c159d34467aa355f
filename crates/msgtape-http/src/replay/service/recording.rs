//! When a replay server records instead.

use globset::{Glob, GlobSet};

use crate::record;
use crate::transport::Transport;

/// Which tapes are recorded, from where and how. Only whoever starts the server can say so.
#[derive(Debug, Clone)]
pub struct Recording {
    pub(super) transport: Transport,
    pub(super) options: record::Options,
    pub(super) missing: bool,
    again: GlobSet,
}

impl Recording {
    /// Records each tape whose name matches a glob in `again`, and with `missing`, each that does
    /// not exist.
    pub fn new(
        transport: Transport,
        options: record::Options,
        missing: bool,
        again: &[String],
    ) -> Result<Self, globset::Error> {
        let again = again.iter().map(|glob| Glob::new(glob.trim_end_matches('/')));
        let again = GlobSet::new(again.collect::<Result<Vec<_>, _>>()?)?;
        Ok(Self { transport, options, missing, again })
    }

    /// Whether a glob matches a tape's name or its path.
    pub(super) fn replaces(&self, name: &str, path: &std::path::Path) -> bool {
        self.again.is_match(name) || self.again.is_match(path.components().as_path())
    }
}
