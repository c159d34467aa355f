//! The JSON Schemas of tools.

use std::collections::HashSet;

use msgtape_protocol::json::{Json, Kind};

use super::{Report, View, is_set, strict};
use crate::rule::rules;

rules! {
    "Tool schemas";

    NOT_AN_OBJECT_SCHEMA: Error "tool-schema-not-object" {
        summary: "A tool's `input_schema` does not have the type `object`.",
        cause: "A generator wrote a bare `$ref`, a union or a scalar at the root.",
        cure: "Make the root an object, with the value as one of its properties.",
        evidence: [Sdk, Observed],
        refusal: 400 "{object}.type: Field required",
        example: TOOL_LOOP, "{'type': 'object'}" => "{'properties': {}}",
    }
    ROOT_COMBINATOR: Error "tool-schema-root-combinator" {
        summary: "A tool's `input_schema` has `oneOf`, `allOf` or `anyOf` at its top level.",
        cause: "The schema says that one of several parameters is required.",
        cure: "Say that in the description, or move the union into a property.",
        evidence: [Observed, Issue("langchain-ai/langchain/issues/39271")],
        refusal: 400 "{tool}.custom.input_schema: input_schema does not support oneOf, allOf, or anyOf at the top level",
        example: TOOL_LOOP, "'object'}" => "'object', 'anyOf': [{'required': ['port']}, {'required': ['buoy']}]}",
    }
    INVALID_SCHEMA: Error "tool-schema-invalid" {
        summary: "A tool's `input_schema` is not valid JSON Schema of draft 2020-12.",
        cause: "It is in an older draft, with a list as `items` or a boolean as `required` or \
                `exclusiveMinimum`, or it names a type such as `int`. A null keyword is a warning.",
        cure: "Write the keyword that the finding names as draft 2020-12 has it.",
        evidence: [Observed, Issue("anthropics/claude-code/issues/86664")],
        refusal: 400 "{tool}.custom.input_schema: JSON schema is invalid. It must match JSON Schema draft 2020-12 (https://json-schema.org/draft/2020-12).",
        example: TOOL_LOOP ["'object'}" => "'object', 'properties': {'at': {'type': 'array', 'prefixItems': [{'type': 'number'}]}}}"],
            "prefixItems" => "items",
    }
    INVALID_PROPERTY_NAME: Error "invalid-property-name" {
        summary: "A tool's parameter is not named with 1 to 64 letters, digits, `_`, `.` or `-`.",
        cause: "The name comes from an HTTP API, such as `$filter` or `ids[]`.",
        cure: "Rename it, and map it back when the tool is called.",
        evidence: [Observed],
        refusal: 400 "{tool}.custom.input_schema.properties: Property keys should match pattern '^[a-zA-Z0-9_.-]{1,64}$'",
        example: TOOL_LOOP ["'object'}" => "'object', 'properties': {'ports': {'type': 'array'}}}"], "ports" => "ports[]",
    }
}

const TYPES: [&str; 7] = ["object", "array", "string", "integer", "number", "boolean", "null"];
const LONGEST_PROPERTY: usize = 64;

pub(super) fn check(request: &View<'_>, report: &mut Report<'_>) {
    let mut strict_tools = Vec::new();
    for (index, tool) in request.root.list("tools").enumerate() {
        let is_custom = tool.non_null("type").is_none_or(|name| name.is_str("custom"));
        let Some(schema) = tool.get("input_schema").filter(|_| is_custom) else { continue };
        let findings = report.findings.len();
        if is_object_schema(schema, report) {
            check_root(schema, report);
        }
        // Whether a deferred tool is compiled with the others is not known.
        if is_set(tool, "strict")
            && !is_set(tool, "defer_loading")
            && report.findings.len() == findings
        {
            strict_tools.push(strict::StrictTool { index, tool, schema });
        }
    }
    strict::check(request, &strict_tools, report);
}

fn is_object_schema(schema: Json<'_>, report: &mut Report<'_>) -> bool {
    match (schema.kind(), schema.get("type")) {
        (Kind::Object, Some(name)) if name.is_str("object") => return true,
        (Kind::Object, Some(name)) => report
            .add(
                &NOT_AN_OBJECT_SCHEMA,
                name,
                format_args!("the schema's type is {}, not \"object\"", name.raw()),
            )
            .api_text("{path}: Input should be 'object'"),
        (Kind::Object, None) => {
            report.add(&NOT_AN_OBJECT_SCHEMA, schema, "the schema has no `type`")
        }
        (kind, _) => report
            .add(&NOT_AN_OBJECT_SCHEMA, schema, format_args!("the schema is {kind}, not an object"))
            .api_text("{path}: Input does not match the expected shape."),
    };
    false
}

fn check_root(schema: Json<'_>, report: &mut Report<'_>) {
    for (at, _) in schema.get("properties").into_iter().flat_map(Json::entries) {
        let name = at.as_str().unwrap_or_default();
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte);
        if !(1..=LONGEST_PROPERTY).contains(&name.len()) || !name.bytes().all(is_allowed) {
            report.add(
                &INVALID_PROPERTY_NAME,
                at,
                format_args!("`{name}` is not a valid parameter name"),
            );
        }
    }
    for (key, value) in schema.fields().filter(|(_, value)| !value.is_null()) {
        if matches!(&*key, "oneOf" | "allOf" | "anyOf") {
            report.add(
                &ROOT_COMBINATOR,
                value,
                format_args!("the schema has `{key}` at its top level"),
            );
        } else {
            check_keyword(&key, value, report);
        }
    }
}

fn check_subschema(schema: Json<'_>, report: &mut Report<'_>) {
    if !is_schema(schema) {
        let kind = schema.kind();
        let text = format_args!("expected a schema, found {kind}");
        report.add_if_certain(!schema.is_null(), &INVALID_SCHEMA, schema, text);
    }
    schema.fields().for_each(|(key, value)| check_keyword(&key, value, report));
}

fn is_schema(value: Json<'_>) -> bool {
    matches!(value.kind(), Kind::Object | Kind::Boolean)
}

/// Holds one keyword to the draft's meta-schema, which allows any keyword that it does not know.
fn check_keyword(key: &str, value: Json<'_>, report: &mut Report<'_>) {
    let is = |kind| value.kind() == kind;
    let (is_valid, expected) = match key {
        "items"
        | "additionalProperties"
        | "contains"
        | "not"
        | "if"
        | "then"
        | "else"
        | "propertyNames"
        | "unevaluatedItems"
        | "unevaluatedProperties" => {
            value.fields().for_each(|(key, value)| check_keyword(&key, value, report));
            (is_schema(value), "one schema")
        }
        "properties" | "patternProperties" | "$defs" | "definitions" | "dependentSchemas" => {
            value.fields().for_each(|(_, schema)| check_subschema(schema, report));
            (is(Kind::Object), "an object")
        }
        "anyOf" | "oneOf" | "allOf" | "prefixItems" => {
            value.items().for_each(|schema| check_subschema(schema, report));
            (value.items().next().is_some(), "a list of at least one schema")
        }
        "type" => {
            let is_type = |name: Json<'_>| TYPES.iter().any(|known| name.is_str(known));
            let is_list = value.items().next().is_some() && value.items().all(is_type);
            (
                is_type(value) || is_list && are_distinct_names(value),
                "a JSON type, or a list of distinct ones",
            )
        }
        "required" => (are_distinct_names(value), "a list of distinct names"),
        "enum" | "examples" => (is(Kind::Array), "a list"),
        "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" => {
            (is(Kind::Number), "a number")
        }
        "multipleOf" => (value.as_f64().is_some_and(|it| it > 0.0), "a number above 0"),
        "minLength" | "maxLength" | "minItems" | "maxItems" | "minProperties" | "maxProperties" => {
            (value.as_f64().is_some_and(|it| it >= 0.0 && it.fract() == 0.0), "a count")
        }
        "title" | "description" | "pattern" | "format" | "$ref" => (is(Kind::String), "a string"),
        "uniqueItems" | "deprecated" | "readOnly" | "writeOnly" => (is(Kind::Boolean), "a boolean"),
        _ => return,
    };
    if !is_valid {
        let text = format_args!("`{key}` must be {expected}");
        report.add_if_certain(!value.is_null(), &INVALID_SCHEMA, value, text);
    }
}

fn are_distinct_names(list: Json<'_>) -> bool {
    let mut seen = HashSet::new();
    list.kind() == Kind::Array
        && list.items().all(|name| name.as_str().is_some_and(|name| seen.insert(name)))
}
