//! When a replay server records instead.

use std::path::Path;

use globset::{Glob, GlobSet};
use msgtape_tape::Manifest;

use crate::record;
use crate::replay::WhichTapes;
use crate::transport::Upstreams;

/// Which tapes are recorded, from where and how. Only whoever starts the server can say so.
#[derive(Debug, Clone)]
pub struct Recording {
    pub(super) transport: Upstreams,
    pub(super) options: record::RecorderOptions,
    pub(super) missing: bool,
    stale: bool,
    again: GlobSet,
}

impl Recording {
    /// Fails if a glob cannot be read.
    pub fn new(
        transport: impl Into<Upstreams>,
        options: record::RecorderOptions,
        which: &WhichTapes,
    ) -> Result<Self, globset::Error> {
        let again = which.matching.iter().map(|glob| Glob::new(glob.trim_end_matches('/')));
        let again = GlobSet::new(again.collect::<Result<Vec<_>, _>>()?)?;
        Ok(Self {
            transport: transport.into(),
            options,
            missing: which.missing,
            stale: which.stale,
            again,
        })
    }

    /// Whether the tape with this name and path is recorded even if it exists.
    pub(super) fn replaces(&self, name: &str, path: &Path) -> bool {
        self.again.is_match(name)
            || self.again.is_match(path.components().as_path())
            || (self.stale && is_stale(path))
    }
}

fn is_stale(tape: &Path) -> bool {
    Manifest::of_tape(tape).is_ok_and(|manifest| !manifest.stale.is_empty())
}
