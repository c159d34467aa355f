//! Lets one run of a suite record a tape. The other tests that share the tape replay it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use crate::replay::lock;

#[derive(Debug, Default)]
pub(super) struct Claims(Mutex<HashMap<PathBuf, Progress>>);

#[derive(Debug, PartialEq, Eq)]
enum Progress {
    Recording,
    Saved,
}

/// The right to record a tape. Dropping it without [`saved`](Self::saved) lets another run try.
#[derive(Debug)]
pub(super) struct Claim {
    claims: Arc<Claims>,
    pub tape: PathBuf,
}

impl Claims {
    pub fn claim(self: &Arc<Self>, tape: &Path) -> Option<Claim> {
        let mut claims = lock(&self.0);
        if claims.contains_key(tape) {
            return None;
        }
        claims.insert(tape.into(), Progress::Recording);
        Some(Claim { claims: self.clone(), tape: tape.into() })
    }

    pub fn is_saved(&self, tape: &Path) -> bool {
        lock(&self.0).get(tape) == Some(&Progress::Saved)
    }
}

impl Claim {
    pub fn saved(self) {
        lock(&self.claims.0).insert(self.tape.clone(), Progress::Saved);
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let mut claims = lock(&self.claims.0);
        if claims.get(&self.tape) == Some(&Progress::Recording) {
            claims.remove(&self.tape);
        }
    }
}
