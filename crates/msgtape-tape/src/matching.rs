//! What a user asks matching to overlook, which a tape remembers.

use regex::Regex;

use crate::redact::Redactor;
use crate::{Manifest, RedactRules, Var};

/// Rules that apply on top of those in each tape's `tape.json`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Rules {
    /// JSON pointers to what matching ignores. A step `*` is any key or index.
    pub ignore: Vec<String>,
    /// Text that varies between runs. Each replaces a tape's var of the same name.
    pub vars: Vec<Var>,
    /// What is secret, besides the defaults.
    pub redact: RedactRules,
}

impl Rules {
    /// Why these rules cannot be used, if they cannot.
    pub fn check(&self) -> Result<(), String> {
        self.compiled_vars()?;
        Redactor::new(&self.redact, |_| None).map_err(|error| error.to_string())?;
        match self.ignore.iter().find(|pointer| !pointer.starts_with('/')) {
            Some(text) => Err(format!(
                "{text:?} is not a JSON pointer: write it like /temperature or /tools/*/description"
            )),
            None => Ok(()),
        }
    }

    /// A tape's rules, followed by these.
    #[must_use]
    pub fn after(&self, manifest: &Manifest) -> Self {
        Self {
            ignore: merged(&manifest.ignore, &self.ignore),
            vars: merged(&manifest.vars, &self.vars),
            redact: manifest.redact.clone().and(&self.redact),
        }
    }

    /// Each var's name and pattern. Of vars with one name, the last counts.
    pub fn compiled_vars(&self) -> Result<Vec<(String, Regex)>, String> {
        let vars = &self.vars;
        let is_last = |(at, var): &(usize, &Var)| vars[at + 1..].iter().all(|v| v.name != var.name);
        vars.iter().enumerate().filter(is_last).map(|(_, var)| compile(var)).collect()
    }
}

/// Both lists, with what they share only in its later place.
fn merged<T: Clone + PartialEq>(first: &[T], second: &[T]) -> Vec<T> {
    first.iter().filter(|item| !second.contains(item)).chain(second).cloned().collect()
}

fn compile(var: &Var) -> Result<(String, Regex), String> {
    let unusable = |cause: &str| format!("the var {:?} cannot be used: {cause}", var.name);
    let regex = Regex::new(&var.pattern).map_err(|error| unusable(&error.to_string()))?;
    if var.name.is_empty() {
        return Err(unusable("it has no name"));
    }
    if var.pattern.is_empty() {
        return Err(unusable("its pattern is empty"));
    }
    Ok((var.name.clone(), regex))
}
