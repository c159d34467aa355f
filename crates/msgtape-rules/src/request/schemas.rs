//! The JSON Schemas of tools and of the output format.

use std::borrow::Cow;
use std::collections::HashMap;

use msgtape_protocol::json::{Json, Kind};
use msgtape_protocol::limits;

use super::{Report, View};
use crate::rule::rules;

rules! {
    "JSON Schemas";

    NOT_AN_OBJECT_SCHEMA: Error "tool-schema-not-object" {
        summary: "A tool's `input_schema` does not have the type `object`.",
        cause: "A generator wrote a bare `$ref`, a union or a scalar at the root.",
        cure: "Make the root an object, with the value as one of its properties.",
        evidence: [Sdk, Observed],
        refusal: 400 "{object}.type: Field required",
        example: TOOL_LOOP, "{'type': 'object'}" => "{'properties': {}}",
    }
    TOO_MANY_STRICT_TOOLS: Error "too-many-strict-tools" {
        summary: "More than 20 tools are strict.",
        cause: "`strict` is set on every tool.",
        cure: "Keep it for the tools that need it.",
        evidence: [Observed],
        refusal: 400 "Too many strict tools ({count}). The maximum number of strict tools supported is 20.",
        example: STRICT, "{'name'" => "<20 strict tools>\n    {'name'",
    }
    SCHEMAS_TOO_COMPLEX: Error "strict-schemas-too-complex" {
        summary: "Strict schemas have over 24 optional or over 16 union-typed parameters in all.",
        cause: "Many fields are optional or nullable.",
        cure: "Make fields required, or make fewer tools strict.",
        evidence: [Observed],
        refusal: 400 "Schemas contains too many optional parameters ({count}), which would make grammar compilation inefficient.",
        example: STRICT, "{'port'" => "{<24 properties> 'port'",
    }
    CIRCULAR_SCHEMA: Error "circular-schema" {
        summary: "A strict schema refers to itself.",
        cause: "It describes a tree or a linked list.",
        cure: "Unroll it to a fixed depth, or turn `strict` off.",
        evidence: [Observed],
        refusal: 400 "{owner}: Invalid schema: Circular reference detected in schema definitions: {name} -> {name}.",
        example: STRICT,
            "'Port': {'type': 'string'}" => "'Port': {'type': 'array', 'items': {'$ref': '#/$defs/Port'}}",
    }
    OPEN_OBJECT: Error "schema-object-left-open" {
        summary: "An object in a strict schema does not set `additionalProperties` to false.",
        cause: "JSON Schema allows more properties by default. In a strict tool this is a warning, \
                since the refusal has been recorded only for output formats.",
        cure: "Set it on every object in the schema.",
        evidence: [Observed],
        refusal: 400 "{owner}: For 'object' type, 'additionalProperties' must be explicitly set to false",
        example: STRICT, ", 'additionalProperties': false" => "",
    }
    BOOLEAN_SUBSCHEMA: Error "boolean-subschema" {
        summary: "A property of a strict schema is just `true` or `false`.",
        cause: "A generator wrote `true` for a field that takes any value.",
        cure: "Give the property a type.",
        evidence: [Observed],
        refusal: 400 "{owner}: For 'object' type, property 'properties' is not supported",
        example: STRICT, "{'$ref': '#/$defs/Port'}" => "true",
    }
}

const MOST_STRICT_TOOLS: usize = 20;
const MOST_OPTIONAL: usize = 24;
const MOST_UNIONS: usize = 16;
const OUTPUT_SCHEMA: &str = "output_config.format.schema";

pub(super) fn check(request: &View<'_>, report: &mut Report<'_>) {
    let (mut strict, mut totals) = (Vec::new(), Totals::default());
    for (at, tool) in request.root.list("tools").enumerate() {
        let is_set = |key| tool.get(key).and_then(Json::as_bool) == Some(true);
        let is_custom = tool.non_null("type").is_none_or(|name| name.is_str("custom"));
        let Some(schema) = tool.get("input_schema").filter(|_| is_custom) else { continue };
        // Whether a deferred tool is compiled with the others is not known.
        if is_object_schema(schema, report) && is_set("strict") && !is_set("defer_loading") {
            strict.push(tool);
            Walk::new(schema, Some(at), &mut totals).visit(schema, 0, report);
        }
    }
    if let Some(schema) = request.root.pointer("/output_config/format/schema") {
        Walk::new(schema, None, &mut totals).visit(schema, 0, report);
    }
    if let Some(&excess) = strict.get(MOST_STRICT_TOOLS) {
        let count = strict.len();
        let text = format_args!("{count} tools are strict, and the limit is {MOST_STRICT_TOOLS}");
        report.add(&TOO_MANY_STRICT_TOOLS, excess, text).fill("{count}", count);
    } else if let Some(&excess) = totals.optional.get(MOST_OPTIONAL) {
        let count = totals.optional.len();
        let text =
            format_args!("{count} parameters are optional, and the limit is {MOST_OPTIONAL}");
        report.add(&SCHEMAS_TOO_COMPLEX, excess, text).fill("{count}", count);
    } else if let Some(&excess) = totals.unions.get(MOST_UNIONS) {
        let count = totals.unions.len();
        let text =
            format_args!("{count} parameters have union types, and the limit is {MOST_UNIONS}");
        report
            .add(&SCHEMAS_TOO_COMPLEX, excess, text)
            .api_text("Schemas contains too many parameters with union types ({count} parameters with type arrays or anyOf).")
            .fill("{count}", count);
    }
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

/// The names of the properties that count toward each limit.
#[derive(Default)]
struct Totals<'a> {
    optional: Vec<Json<'a>>,
    unions: Vec<Json<'a>>,
}

/// A walk over one strict schema that enters each definition once.
struct Walk<'a, 'totals> {
    /// The tool's index, or none for the output format.
    tool: Option<usize>,
    definitions: HashMap<(&'static str, Cow<'a, str>), Definition<'a>>,
    totals: &'totals mut Totals<'a>,
}

#[derive(Clone, Copy)]
enum Definition<'a> {
    Unvisited(Json<'a>),
    Entered,
    Done,
}

impl<'a, 'totals> Walk<'a, 'totals> {
    fn new(root: Json<'a>, tool: Option<usize>, totals: &'totals mut Totals<'a>) -> Self {
        let mut definitions = HashMap::new();
        for section in ["$defs", "definitions"] {
            for (name, schema) in root.get(section).into_iter().flat_map(Json::fields) {
                definitions.insert((section, name), Definition::Unvisited(schema));
            }
        }
        Self { tool, definitions, totals }
    }

    fn owner(&self) -> String {
        self.tool.map_or(OUTPUT_SCHEMA.into(), |index| format!("tools.{index}.custom"))
    }

    fn visit(&mut self, schema: Json<'a>, depth: usize, report: &mut Report<'_>) {
        // References can chain without nesting.
        if depth > limits::NESTING {
            return;
        }
        if let Some(reference) = schema.get("$ref") {
            self.follow(reference, depth, report);
        }
        let is_closed = schema.get("additionalProperties").and_then(Json::as_bool) == Some(false);
        if schema.is_type("object") && !is_closed {
            let text = "the object does not set `additionalProperties` to false";
            let draft = report.add_if_certain(self.tool.is_none(), &OPEN_OBJECT, schema, text);
            draft.fill("{owner}", self.owner());
        }
        self.visit_properties(schema, depth, report);
        let branches = schema.list("anyOf").chain(schema.list("allOf")).chain(schema.get("items"));
        branches.for_each(|branch| self.visit(branch, depth + 1, report));
    }

    fn visit_properties(&mut self, schema: Json<'a>, depth: usize, report: &mut Report<'_>) {
        let mut required: Vec<_> = schema.list("required").filter_map(Json::as_str).collect();
        required.sort_unstable();
        for (key, property) in schema.get("properties").into_iter().flat_map(Json::entries) {
            if property.kind() == Kind::Boolean {
                let text = "a strict schema cannot have a boolean as a property";
                report.add(&BOOLEAN_SUBSCHEMA, property, text).fill("{owner}", self.owner());
            }
            if required.binary_search(&key.as_str().unwrap_or_default()).is_err() {
                self.totals.optional.push(key);
            }
            if property.list("anyOf").chain(property.list("type")).count() > 1 {
                self.totals.unions.push(key);
            }
            self.visit(property, depth + 1, report);
        }
    }

    fn follow(&mut self, reference: Json<'a>, depth: usize, report: &mut Report<'_>) {
        let target = reference.as_str().unwrap_or_default();
        let key = match target.rsplit_once('/') {
            Some(("#/$defs", name)) => ("$defs", Cow::Owned(name.into())),
            Some(("#/definitions", name)) => ("definitions", Cow::Owned(name.into())),
            _ => return,
        };
        match self.definitions.get(&key).copied() {
            Some(Definition::Unvisited(schema)) => {
                self.definitions.insert(key.clone(), Definition::Entered);
                self.visit(schema, depth + 1, report);
                self.definitions.insert(key, Definition::Done);
            }
            Some(Definition::Entered) => {
                let text = format_args!("the definition `{}` refers to itself", key.1);
                let draft = report.add(&CIRCULAR_SCHEMA, reference, text);
                draft.fill("{owner}", self.owner()).fill("{name}", key.1);
            }
            Some(Definition::Done) | None => {}
        }
    }
}
