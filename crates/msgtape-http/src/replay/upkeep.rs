//! What a replay may write, as its settings and the environment decide.

const ON: [&str; 4] = ["1", "true", "yes", "on"];
const OFF: [&str; 5] = ["", "0", "false", "no", "off"];

/// The ways in which a replay changes tapes. The default changes none.
#[derive(Debug, Clone, Default)]
pub struct Upkeep {
    /// The tapes to record.
    pub record: WhichTapes,
    /// Whether the requests that drift are written into their tapes.
    pub update: bool,
    /// Whether the tapes that no run opened are removed.
    pub prune: bool,
}

/// Which tapes are recorded.
#[derive(Debug, Clone, Default)]
pub struct WhichTapes {
    /// Those that do not exist.
    pub missing: bool,
    /// Those with a reply that was recorded for an earlier form of its request.
    pub stale: bool,
    /// Those whose name or path matches one of these globs.
    pub matching: Vec<String>,
}

impl Upkeep {
    /// Adds what `MSGTAPE_RECORD` and `MSGTAPE_UPDATE` ask for. Most test runners take no flags of
    /// ours, so these variables stand in for them.
    pub fn with_variables(mut self) -> Result<Self, String> {
        let variable = |name| std::env::var(name).unwrap_or_default().trim().to_lowercase();
        match &*variable("MSGTAPE_RECORD") {
            off if OFF.contains(&off) => {}
            "missing" => self.record.missing = true,
            "stale" => self.record.stale = true,
            "all" => self.record.matching.push("**".into()),
            other => {
                return Err(format!(
                    "MSGTAPE_RECORD is {other:?}, and must be missing, stale or all"
                ));
            }
        }
        match &*variable("MSGTAPE_UPDATE") {
            off if OFF.contains(&off) => {}
            on if ON.contains(&on) => self.update = true,
            other => return Err(format!("MSGTAPE_UPDATE is {other:?}, and must be 1 or 0")),
        }
        Ok(self)
    }

    /// Whether it changes any tape at all.
    pub fn is_any(&self) -> bool {
        self.record.is_any() || self.update || self.prune
    }

    /// Takes it all back if `CI` is set, and says whether there was anything to take back. A request
    /// that changed is then a miss again, as CI needs it to be.
    pub fn bar_in_ci(&mut self) -> bool {
        std::env::var_os("CI").is_some_and(|it| !it.is_empty()) && std::mem::take(self).is_any()
    }
}

impl WhichTapes {
    /// Whether it selects any tape at all.
    pub fn is_any(&self) -> bool {
        self.missing || self.stale || !self.matching.is_empty()
    }
}
