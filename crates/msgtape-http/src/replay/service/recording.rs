//! When a replay server records instead.

use std::path::Path;

use globset::{Glob, GlobSet};
use msgtape_tape::Manifest;

use crate::record;
use crate::transport::Upstreams;

/// Which tapes a server records.
#[derive(Debug, Clone, Default)]
pub struct WhichTapes {
    /// Those that do not exist.
    pub missing: bool,
    /// Those with a reply that was recorded for an earlier form of its request.
    pub stale: bool,
    /// Those whose name or path matches one of these globs.
    pub matching: Vec<String>,
}

/// Which tapes are recorded, from where and how. Only whoever starts the server can say so.
#[derive(Debug, Clone)]
pub struct Recording {
    pub(super) transport: Upstreams,
    pub(super) options: record::RecorderOptions,
    pub(super) missing: bool,
    stale: bool,
    again: GlobSet,
}

impl WhichTapes {
    /// Whether it selects any tape at all.
    pub fn is_any(&self) -> bool {
        self.missing || self.stale || !self.matching.is_empty()
    }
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
