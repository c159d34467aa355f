//! The body of `POST /_msgtape/runs`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use msgtape_rules::Rule;
use msgtape_tape::{TapeName, Var};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::environment::Intercept;
use super::expected::Expected;
use super::naming::TestId;
use crate::replay::{Fault, Options};

/// What it leaves out is as the server was started.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Opening {
    tape: Option<String>,
    test: Option<TestId>,
    pub script: Option<Box<RawValue>>,
    pub lane: Option<String>,
    pub sweep: Option<String>,
    pub intercept: Option<Intercept>,
    #[serde(default)]
    pub expect: Expected,
    faults: Option<Vec<String>>,
    vars: Option<BTreeMap<String, String>>,
    set: Option<BTreeMap<String, String>>,
    cwd: Option<PathBuf>,
    ignore: Option<Vec<String>>,
    allow: Option<Vec<String>>,
    #[serde(rename = "match")]
    matching: Option<String>,
    pace: Option<PaceSpelling>,
    repeat: Option<bool>,
    strict: Option<bool>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "pace must be a string or a number")]
enum PaceSpelling {
    Name(String),
    Speed(f64),
}

impl Opening {
    /// The tape that was named, or else the test's own.
    pub fn tape(&self) -> Result<Option<TapeName>, String> {
        let name = self.tape.clone().or_else(|| self.test.as_ref().map(TestId::tape_name));
        name.map(|name| name.parse().map_err(|error| format!("{error}"))).transpose()
    }

    /// Whether the tape is opened at once, so that its absence refuses the opening. A test in a lane
    /// may yet add steps, and then needs no tape.
    pub fn needs_its_tape(&self) -> bool {
        self.lane.is_none() && self.script.is_none() && self.expect == Expected::default()
    }

    pub fn options(&self, defaults: &Options) -> Result<Options, String> {
        // The verdict goes to the test, which shows it with its own failure.
        let mut options = Options { on_problem: None, ..defaults.clone() };
        for fault in self.faults.iter().flatten() {
            options.faults.push(fault.parse::<Fault>().map_err(|error| error.to_string())?);
        }
        let vars = self.vars.clone().into_iter().flatten();
        options.rules.vars.extend(vars.map(|(name, pattern)| Var { name, pattern }));
        options.rules.ignore.extend(self.ignore.iter().flatten().cloned());
        options.rules.check()?;
        for (name, value) in self.set.iter().flatten() {
            options.facts = options.facts.set(name, value)?;
        }
        options.folder = self.cwd.clone().or(options.folder);
        for id in self.allow.iter().flatten() {
            let unknown = || format!("there is no rule {id:?}; `msgtape rules` lists the ids");
            options.allow.push(Rule::find(id).ok_or_else(unknown)?);
        }
        if let Some(name) = &self.matching {
            options.matching = name.parse()?;
        }
        options.pace = match &self.pace {
            Some(PaceSpelling::Name(name)) => name.parse()?,
            Some(PaceSpelling::Speed(speed)) => speed.to_string().parse()?,
            None => options.pace,
        };
        options.repeat = self.repeat.unwrap_or(options.repeat);
        options.strict = self.strict.unwrap_or(options.strict);
        Ok(options)
    }
}
