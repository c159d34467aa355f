//! What a user asks matching to overlook.

use regex::Regex;

use crate::Var;

/// Compiled ignore pointers and vars.
#[derive(Debug, Clone, Default)]
pub(super) struct Leniency {
    pub ignore: Vec<Pointer>,
    pub vars: Vec<(String, Regex)>,
}

/// The steps of an RFC 6901 pointer, in which `*` is any key or index.
#[derive(Debug, Clone)]
pub(super) struct Pointer(Vec<String>);

impl Leniency {
    /// Of vars with one name, the last counts.
    pub fn new(ignore: &[String], vars: &[Var]) -> Result<Self, String> {
        let is_last = |(at, var): &(usize, &Var)| vars[at + 1..].iter().all(|v| v.name != var.name);
        let vars = vars.iter().enumerate().filter(is_last).map(|(_, var)| compile(var));
        let ignore = ignore.iter().map(|pointer| Pointer::parse(pointer));
        Ok(Self {
            ignore: ignore.collect::<Result<_, _>>()?,
            vars: vars.collect::<Result<_, _>>()?,
        })
    }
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

impl Pointer {
    fn parse(text: &str) -> Result<Self, String> {
        let steps = text.strip_prefix('/').ok_or_else(|| {
            format!(
                "{text:?} is not a JSON pointer: write it like /temperature or /tools/*/description"
            )
        })?;
        Ok(Self(steps.split('/').map(|step| step.replace("~1", "/").replace("~0", "~")).collect()))
    }

    pub fn steps(&self) -> &[String] {
        &self.0
    }
}
