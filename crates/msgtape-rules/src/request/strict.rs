//! The schemas that are compiled to a grammar: those of strict tools, and the output format.

use std::borrow::Cow;
use std::collections::HashMap;

use msgtape_protocol::json::{Json, Kind};
use msgtape_protocol::limits;

use super::{Report, View};
use crate::rule::rules;

rules! {
    "Structured output and strict tools";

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
        cause: "JSON Schema allows more properties by default.",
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
    UNSUPPORTED_KEYWORD: Error "strict-schema-keyword-unsupported" {
        summary: "A strict schema uses a keyword that the API cannot enforce.",
        cause: "These are bounds on numbers, arrays and objects, `oneOf`, `not`, conditions, a `type` \
                or `discriminator` beside `anyOf`, rare string formats, and a pattern with a lookaround, \
                a backreference or a word boundary.",
        cure: "Move the constraint into the description, and check it in the client.",
        evidence: [Docs("build-with-claude/structured-outputs"), Issue("agentjido/req_llm/issues/302")],
        refusal: 400 "{owner}: {why}",
        example: STRICT, "'time': {'type': 'string'}" => "'time': {'type': 'integer', 'minimum': 0}",
    }
    UNTYPED: Error "strict-schema-untyped" {
        summary: "A part of a strict schema has no type.",
        cause: "A field takes any value, or OpenAI's wrapper with `name` and `schema` was sent as the schema.",
        cure: "Give it a type, or a union of types.",
        evidence: [Observed],
        refusal: 400 "{owner}: Empty schema ({}) that accepts any JSON value is not supported. Please specify a concrete type.",
        example: STRICT, "'time': {'type': 'string'}" => "'time': {}",
    }
    ENUM_MISMATCH: Error "strict-schema-enum-mismatch" {
        summary: "An `enum` in a strict schema has a value of another type, or stands beside a list of types.",
        cause: "A nullable choice was written as OpenAI's strict mode wants it.",
        cure: "Use `anyOf`, with the `enum` in one branch and null in the other.",
        evidence: [Observed],
        refusal: 400 "{owner}: Invalid schema: Enum value {value} does not match declared type '{type}'",
        example: STRICT ["'time': {'type': 'string'}" => "'time': {'type': 'string', 'enum': ['noon']}"],
            "'string', 'enum'" => "['string', 'null'], 'enum'",
    }
    UNRESOLVED: Warning "strict-schema-reference-unresolved" {
        summary: "A `$ref` in a strict schema points outside the schema, or at nothing.",
        cause: "The schema was cut out of a larger document, and its definitions stayed behind.",
        cure: "Copy the definitions into `$defs`.",
        evidence: [Docs("build-with-claude/structured-outputs")],
        refusal: 400 "{owner}: Invalid schema: the reference cannot be resolved",
        example: STRICT, "#/$defs/Port" => "#/$defs/Harbour",
    }
}

const MOST_STRICT_TOOLS: usize = 20;
const MOST_OPTIONAL: usize = 24;
const MOST_UNIONS: usize = 16;
const OUTPUT_SCHEMA: &str = "output_config.format.schema";

const FORMATS: [&str; 10] =
    ["date-time", "time", "date", "duration", "email", "hostname", "uri", "ipv4", "ipv6", "uuid"];

/// A tool with `strict`, whose schema is sound as JSON Schema.
pub(super) struct StrictTool<'a> {
    pub index: usize,
    pub tool: Json<'a>,
    pub schema: Json<'a>,
}

pub(super) fn check<'a>(request: &View<'a>, strict: &[StrictTool<'a>], report: &mut Report<'_>) {
    let mut totals = Totals::default();
    for &StrictTool { index, schema, .. } in strict {
        Walk::new(schema, Some(index), &mut totals).visit(schema, 0, report);
    }
    if let Some(schema) = request.output_format().and_then(|format| format.get("schema")) {
        Walk::new(schema, None, &mut totals).visit(schema, 0, report);
    }
    if let Some(excess) = strict.get(MOST_STRICT_TOOLS).map(|excess| excess.tool) {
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
            report.add(&OPEN_OBJECT, schema, text).fill("{owner}", self.owner());
        }
        self.check_type(schema, report);
        self.check_keywords(schema, report);
        self.visit_properties(schema, depth, report);
        let branches = schema.list("anyOf").chain(schema.list("allOf")).chain(schema.get("items"));
        branches.for_each(|branch| self.visit(branch, depth + 1, report));
    }

    fn check_type(&self, schema: Json<'_>, report: &mut Report<'_>) {
        let typing = ["type", "$ref", "anyOf", "allOf", "oneOf", "enum", "const", "not"];
        if schema.kind() == Kind::Object && typing.iter().all(|key| schema.get(key).is_none()) {
            let mut draft = report.add(&UNTYPED, schema, "the schema has no type");
            if schema.entries().next().is_some() {
                draft =
                    draft.api_text("{owner}: Invalid schema: Schema type is missing for schema");
            }
            draft.fill("{owner}", self.owner());
        }
        let Some(declared) = schema.get("type") else { return };
        // The API compares each value with the type as it is written, so a list never matches.
        let fits = |value: &Json<'_>| match value.kind() {
            Kind::String => declared.is_str("string"),
            Kind::Number => declared.is_str("number") || declared.is_str("integer"),
            Kind::Boolean => declared.is_str("boolean"),
            Kind::Null => declared.is_str("null"),
            Kind::Array | Kind::Object => false,
        };
        if let Some(value) = schema.list("enum").find(|value| !fits(value)) {
            let text = format_args!("{} is not of the one type {}", value.raw(), declared.raw());
            let draft = report.add(&ENUM_MISMATCH, value, text).fill("{owner}", self.owner());
            draft
                .fill("{value}", value.raw().replace('"', "'"))
                .fill("{type}", declared.raw().trim_matches('"').replace('"', "'"));
        }
    }

    fn check_keywords(&self, schema: Json<'_>, report: &mut Report<'_>) {
        let is_union = schema.get("anyOf").or(schema.get("allOf")).is_some();
        let name = schema
            .text("type")
            .or_else(|| schema.list("type").next()?.as_str())
            .unwrap_or_default();
        for (at, value) in schema.entries().filter(|(_, value)| !value.is_null()) {
            let key = at.as_str().unwrap_or_default();
            let text = value.as_str().unwrap_or_default();
            let why = match &*key {
                "oneOf" => "Schema type 'oneOf' is not supported".into(),
                "not" => "Schema keyword 'not' is not supported".into(),
                "type" | "properties" | "required" | "additionalProperties" | "discriminator" if is_union => {
                    format!("For 'anyOf', '{key}' is not supported")
                }
                "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" | "multipleOf"
                | "maxItems" | "uniqueItems" | "prefixItems" | "contains" | "minProperties"
                | "maxProperties" | "patternProperties" | "propertyNames" | "if"
                | "dependentRequired" | "unevaluatedProperties" if !name.is_empty() => {
                    format!("For '{name}' type, property '{key}' is not supported")
                }
                _ if key.starts_with("x-") && name == "object" => {
                    format!("For 'object' type, property '{key}' is not supported")
                }
                "minItems" if value.as_u64().is_some_and(|count| count > 1) => {
                    "For 'array' type, 'minItems' values other than 0 or 1 are not supported".into()
                }
                "items" if value.kind() == Kind::Array => {
                    "Invalid schema: Array types must be specified with a single object schema for 'items'".into()
                }
                "format" if name == "string" && !FORMATS.contains(&&*text) => {
                    format!("For 'string' type, format '{text}' is not supported")
                }
                "pattern" => match unsupported_in_pattern(&text) {
                    Some(feature) => format!("Invalid regex in pattern field: {feature} is not supported"),
                    None => continue,
                },
                _ => continue,
            };
            let text = format_args!("a strict schema cannot have this `{key}`");
            report
                .add(&UNSUPPORTED_KEYWORD, at, text)
                .fill("{owner}", self.owner())
                .fill("{why}", why);
            return;
        }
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
            _ if target.starts_with('#') => return,
            _ => return self.add_unresolved(reference, report),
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
            Some(Definition::Done) => {}
            None => self.add_unresolved(reference, report),
        }
    }

    fn add_unresolved(&self, reference: Json<'_>, report: &mut Report<'_>) {
        let target = reference.raw();
        let text = format_args!("{target} is not defined in this schema");
        report.add(&UNRESOLVED, reference, text).fill("{owner}", self.owner());
    }
}

/// The first feature of a regular expression that no grammar can express.
fn unsupported_in_pattern(pattern: &str) -> Option<&'static str> {
    let (mut rest, mut is_in_class) = (pattern.as_bytes(), false);
    loop {
        rest = match rest {
            [b'\\', b'b' | b'B', ..] if !is_in_class => return Some("a word boundary"),
            [b'\\', b'1'..=b'9', ..] if !is_in_class => return Some("a backreference"),
            [b'(', b'?', b'=' | b'!', ..] | [b'(', b'?', b'<', b'=' | b'!', ..] if !is_in_class => {
                return Some("a lookaround");
            }
            [b'\\', _, after @ ..] => after,
            [byte, after @ ..] => {
                is_in_class = *byte == b'[' || is_in_class && *byte != b']';
                after
            }
            [] => return None,
        };
    }
}
