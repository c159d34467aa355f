//! The flags that `replay` and `sweep` share.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use msgtape_http::replay::{Match, Options};
use msgtape_tape::matching::Rules;
use msgtape_tape::{RedactRules, Var};

use super::server::parse_var;
use crate::models::ModelsOption;

/// Which requests are served.
#[derive(clap::Args)]
pub struct MatchingArgs {
    /// How close a request must be: equal, the same in meaning, the same step, or just the next
    #[arg(long = "match", value_name = "HOW", default_value = "content", value_parser = match_parser())]
    matching: Match,

    /// Leave a part of the request out of matching, as in /tools/*/description
    #[arg(long, value_name = "POINTER")]
    ignore: Vec<String>,

    /// Text that varies between runs; responses get this run's value
    #[arg(long = "var", value_name = "NAME=REGEX", value_parser = parse_var)]
    vars: Vec<Var>,

    /// Refuse no request for this rule; `msgtape rules` lists the ids
    #[arg(long, value_name = "RULE", value_delimiter = ',', value_parser = super::rules::find)]
    allow: Vec<&'static msgtape_rules::Rule>,

    /// Serve an exchange more than once
    #[arg(long)]
    repeat: bool,

    #[command(flatten)]
    models: ModelsOption,
}

impl MatchingArgs {
    pub fn options(&self, redact: RedactRules) -> anyhow::Result<Options> {
        let rules = Rules { ignore: self.ignore.clone(), vars: self.vars.clone(), redact };
        rules.check().map_err(anyhow::Error::msg)?;
        Ok(Options {
            matching: self.matching,
            rules,
            allow: self.allow.clone(),
            repeat: self.repeat,
            catalog: Some(self.models.catalog()?),
            ..Options::default()
        })
    }
}

fn match_parser() -> impl TypedValueParser<Value = Match> {
    PossibleValuesParser::new(Match::NAMES).try_map(|name| name.parse())
}
