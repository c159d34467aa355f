//! Whether a tool's input fits its JSON Schema.
//!
//! It knows the keywords for types, choices, fields, items, bounds and local references. Any other
//! keyword, such as `pattern` or `format`, accepts every value, so a valid input is never refused.

use std::cell::Cell;

use crate::json::{Json, Kind, compact};
use crate::limits;

/// Bounds the work on a schema whose references multiply. Past it, the input is taken to fit.
const MOST_CHECKS: usize = 1_000_000;

type Fit = Result<(), String>;

struct Checker<'a> {
    root: Json<'a>,
    checks: Cell<usize>,
}

/// Where a value is in the input, and how many schemas led there.
#[derive(Clone, Copy)]
struct At<'a> {
    path: &'a str,
    depth: usize,
}

/// Fails with a clause such as "`input.city` must be of type "string"".
pub(super) fn check(input: Json<'_>, schema: Json<'_>) -> Fit {
    let checker = Checker { root: schema, checks: Cell::new(0) };
    checker.check(input, schema, At { path: "input", depth: 0 })
}

impl Checker<'_> {
    fn check(&self, value: Json<'_>, schema: Json<'_>, at: At<'_>) -> Fit {
        self.checks.set(self.checks.get() + 1);
        if at.depth > limits::NESTING || self.checks.get() > MOST_CHECKS {
            return Ok(());
        }
        let at = At { depth: at.depth + 1, ..at };
        if schema.as_bool() == Some(false) {
            return Err(format!("`{}` is not allowed", at.path));
        }
        if value.is_null() && schema.get("nullable").and_then(Json::as_bool) == Some(true) {
            return Ok(());
        }
        if let Some(demand) = schema.fields().find_map(|(key, rule)| unmet(value, &key, rule)) {
            return Err(format!("`{}` must {demand}", at.path));
        }
        self.check_combinations(value, schema, at)?;
        self.check_children(value, schema, at)
    }

    fn check_combinations(&self, value: Json<'_>, schema: Json<'_>, at: At<'_>) -> Fit {
        let pointer = schema.text("$ref");
        let pointer = pointer.as_deref().and_then(|pointer| pointer.strip_prefix('#'));
        let pointer = pointer.filter(|pointer| pointer.is_empty() || pointer.starts_with('/'));
        let referred = pointer.and_then(|pointer| self.root.pointer(pointer));
        referred.into_iter().try_for_each(|schema| self.check(value, schema, at))?;
        schema.list("allOf").try_for_each(|schema| self.check(value, schema, at))?;
        // With some keywords unknown, two choices may both seem to fit, so `oneOf` takes any.
        for key in ["anyOf", "oneOf"] {
            let misfits = schema.list(key).map(|choice| self.check(value, choice, at).err());
            if let Some(misfits) = misfits.collect::<Option<Vec<_>>>().filter(|it| !it.is_empty()) {
                return Err(misfits.join(", or "));
            }
        }
        Ok(())
    }

    fn check_children(&self, value: Json<'_>, schema: Json<'_>, at: At<'_>) -> Fit {
        let check = |child, rule: Option<Json<'_>>, step: &str| {
            let path = &format!("{}.{step}", at.path);
            rule.map_or(Ok(()), |rule| self.check(child, rule, At { path, ..at }))
        };
        let others = schema.get("additionalProperties");
        let others = others.filter(|_| schema.get("patternProperties").is_none());
        for (key, field) in value.fields() {
            let named = schema.get("properties").and_then(|properties| properties.get(&key));
            check(field, named.or(others), &key)?;
        }
        let mut leading = schema.list("prefixItems").chain(schema.list("items"));
        value.items().enumerate().try_for_each(|(index, item)| {
            check(item, leading.next().or(schema.get("items")), &index.to_string())
        })
    }
}

/// What one keyword demands, if the value does not meet it.
fn unmet(value: Json<'_>, keyword: &str, rule: Json<'_>) -> Option<String> {
    let length = || Some(value.as_str()?.chars().count() as f64);
    let count = || (value.kind() == Kind::Array).then(|| value.items().count() as f64);
    let (is_met, demand) = match keyword {
        "type" => {
            (std::iter::once(rule).chain(rule.items()).any(|it| is_of(value, it)), "be of type")
        }
        "enum" => (rule.items().any(|choice| choice.same_value(value)), "be one of"),
        "const" => (rule.same_value(value), "be"),
        "required" if value.kind() == Kind::Object => {
            let is_missing =
                |key: &Json<'_>| key.as_str().is_some_and(|it| value.get(&it).is_none());
            return Some(format!("have {}", rule.items().find(is_missing)?.raw()));
        }
        "minimum" => (value.as_f64()? >= rule.as_f64()?, "be at least"),
        "maximum" => (value.as_f64()? <= rule.as_f64()?, "be at most"),
        "exclusiveMinimum" => (value.as_f64()? > rule.as_f64()?, "be above"),
        "exclusiveMaximum" => (value.as_f64()? < rule.as_f64()?, "be below"),
        "minLength" => (length()? >= rule.as_f64()?, "have a length of at least"),
        "maxLength" => (length()? <= rule.as_f64()?, "have a length of at most"),
        "minItems" => (count()? >= rule.as_f64()?, "have a length of at least"),
        "maxItems" => (count()? <= rule.as_f64()?, "have a length of at most"),
        _ => return None,
    };
    (!is_met).then(|| format!("{demand} {}", compact(rule)))
}

fn is_of(value: Json<'_>, type_name: Json<'_>) -> bool {
    let is_whole = || value.as_f64().is_some_and(|number| number.fract() == 0.0);
    match value.kind() {
        Kind::Null => type_name.is_str("null"),
        Kind::Boolean => type_name.is_str("boolean"),
        Kind::Number => type_name.is_str("number") || type_name.is_str("integer") && is_whole(),
        Kind::String => type_name.is_str("string"),
        Kind::Array => type_name.is_str("array"),
        Kind::Object => type_name.is_str("object"),
    }
}
