//! Reads a section's TOML, and multiplies each case into its variants.
//!
//! `[defaults]` lies under every `[[case]]`. A case is its first step, with later ones in `then`.
//! It runs once for each table in `vary`, which is laid over it, times each value of each variable
//! in `each`. Variables and the entries of `parts.toml` are written `$name` in any string.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use msgtape_protocol::json::quote;
use msgtape_protocol::{Catalog, Model, ThinkingMode};
use regex::{Captures, Regex};
use serde::Deserialize;
use toml::{Table, Value};

use super::{Case, Step, Variant};

/// What a later step takes from the first, unless it has its own.
const INHERITED: [&str; 5] = ["request", "stream", "betas", "headers", "path"];

static NAME: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$([a-z_]+)").expect("a valid regex"));

/// The text behind each `$name`.
pub(super) struct Parts(BTreeMap<String, String>);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Section {
    #[serde(default)]
    defaults: Table,
    case: Vec<Table>,
}

#[derive(Deserialize)]
struct Written {
    name: String,
    title: String,
    why: String,
    source: String,
    #[serde(default)]
    needs_healthy_call: bool,
    #[serde(default)]
    upstream_decides: bool,
    #[serde(default)]
    advisory: bool,
    #[serde(default)]
    optional: bool,
    feature: Option<String>,
    #[serde(default)]
    vary: Vec<Table>,
    #[serde(default)]
    each: BTreeMap<String, Values>,
    #[serde(default)]
    then: Vec<Table>,
    #[serde(flatten)]
    first: Table,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Values {
    Listed(Vec<String>),
    FromOneTo(u32),
}

type Bindings = Vec<(String, String)>;
type Error = Box<dyn std::error::Error>;

pub(super) fn read(prefix: &str, text: &str, parts: &Parts) -> Result<Vec<Case>, Error> {
    let section: Section = toml::from_str(text)?;
    let read_case = |table: &Table| {
        let written: Written = overlaid(&section.defaults, table).try_into()?;
        let variants = written.variants(parts).map_err(|why| format!("{}: {why}", written.name))?;
        let Written { name, title, why, advisory, optional, feature, needs_healthy_call, .. } =
            written;
        let (id, source) = (format!("{prefix}/{name}"), parts.expand(&written.source, &Vec::new()));
        Ok(Case {
            id,
            title,
            why,
            source,
            advisory,
            optional,
            feature,
            variants,
            needs_healthy_call,
            upstream_decides: written.upstream_decides,
        })
    };
    section.case.iter().map(read_case).collect()
}

impl Written {
    fn variants(&self, parts: &Parts) -> Result<Vec<Variant>, Error> {
        let plain = [Table::new()];
        let mut variants = Vec::new();
        for overlay in if self.vary.is_empty() { &plain[..] } else { &self.vary } {
            for bindings in self.bindings() {
                let mut first = overlaid(&self.first, overlay);
                if let Some((_, stream)) = bindings.iter().find(|(name, _)| name == "stream") {
                    first.insert("stream".into(), (stream == "true").into());
                }
                let mut inherited = first.clone();
                inherited.retain(|key, _| INHERITED.contains(&key));
                let later = self.then.iter().map(|step| overlaid(&inherited, step));
                let steps =
                    [first].into_iter().chain(later).map(|step| parts.step(step, &bindings));
                let steps = steps.collect::<Result<_, _>>()?;
                variants.push(Variant { steps });
            }
        }
        Ok(variants)
    }

    /// Every combination of the variables' values.
    fn bindings(&self) -> Vec<Bindings> {
        self.each.iter().fold(vec![Vec::new()], |so_far, (name, values)| {
            let values = match values {
                Values::Listed(values) => values.clone(),
                Values::FromOneTo(last) => (1..=*last).map(|number| number.to_string()).collect(),
            };
            let extend = |bound: &Bindings| -> Vec<Bindings> {
                let with = |value: &String| [&bound[..], &[(name.clone(), value.clone())]].concat();
                values.iter().map(with).collect()
            };
            so_far.iter().flat_map(extend).collect()
        })
    }
}

impl Parts {
    pub fn for_model(name: &str) -> Self {
        let mut parts: BTreeMap<String, String> =
            toml::from_str(include_str!("../../cases/parts.toml")).expect("parts.toml is valid");
        let catalog = Catalog::builtin();
        let model = catalog.find(name);
        let thinking_on = match model.is_none_or(|model| model.supports(ThinkingMode::Enabled)) {
            true => r#"{"type":"enabled","budget_tokens":1024}"#,
            false => r#"{"type":"adaptive","display":"summarized"}"#,
        };
        let forced = |choice| match model.is_none_or(|model: &Model| model.forced_tool_use) {
            true => choice,
            false => r#"{"type":"auto"}"#,
        };
        let usual = "claude-opus-4-8";
        let outranks_usual = model.is_some() && catalog.advisor_for(name, usual).is_err();
        let computed = [
            ("model", &*quote(name)),
            ("advisor_model", if outranks_usual { name } else { usual }),
            ("thinking_on", thinking_on),
            ("force_weather", forced(r#"{"type":"tool","name":"get_weather"}"#)),
            ("force_advisor", forced(r#"{"type":"tool","name":"advisor"}"#)),
            ("filler", &"The tide comes in, and goes out. ".repeat(9_100)),
        ];
        parts.extend(computed.map(|(name, text)| (name.into(), text.into())));
        Self(parts)
    }

    fn step(&self, table: Table, bindings: &Bindings) -> Result<Step, Error> {
        let mut value = Value::Table(table);
        self.fill(&mut value, bindings);
        Ok(Step { model: self.0["model"].clone(), ..value.try_into()? })
    }

    fn fill(&self, value: &mut Value, bindings: &Bindings) {
        match value {
            Value::String(text) => *text = self.expand(text, bindings),
            Value::Array(items) => items.iter_mut().for_each(|item| self.fill(item, bindings)),
            Value::Table(table) => table.iter_mut().for_each(|(_, item)| self.fill(item, bindings)),
            _ => {}
        }
    }

    /// A name that is neither a variable nor a part stays, to be filled in when the step runs.
    fn expand(&self, text: &str, bindings: &Bindings) -> String {
        let replace = |found: &Captures<'_>| {
            let bound = bindings.iter().find(|(name, _)| *name == found[1]).map(|(_, value)| value);
            match bound.or_else(|| self.0.get(&found[1])) {
                // The model's name is the user's text, so nothing in it is a name of ours.
                Some(text) if found[1].ends_with("model") => text.clone(),
                Some(text) => self.expand(text, bindings),
                None => found[0].into(),
            }
        };
        NAME.replace_all(text, replace).into_owned()
    }
}

fn overlaid(under: &Table, over: &Table) -> Table {
    let mut merged = under.clone();
    for (key, value) in over {
        let value = match (under.get(key), value) {
            (Some(Value::Table(under)), Value::Table(over)) => overlaid(under, over).into(),
            _ => value.clone(),
        };
        merged.insert(key.clone(), value);
    }
    merged
}
