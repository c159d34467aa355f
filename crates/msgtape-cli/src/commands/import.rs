//! `msgtape import`.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsStr;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use msgtape_import::cassette;
use msgtape_import::load::{self, Item};
use msgtape_tape::redact::{self, Keys, Redactions, Redactor};
use msgtape_tape::{Error, Manifest, Overwrite, RedactRules, Tape, TapeName};
use rayon::prelude::*;

use crate::terminal::{self, ERROR, count, inert};

/// How many cassettes are in memory at once.
const BATCH: usize = 16;

const CONVERSE: &str = "Bedrock's Converse, which is not the Messages API";

/// Make a redacted tape of each of another tool's cassettes
///
/// It reads VCR.py, Ruby VCR, go-vcr and HAR files, files with one event on each line, and saved
/// streams. Calls to other APIs are skipped and counted.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  msgtape import tests/cassettes --out tapes
  msgtape import session.har --out tapes --redact 'ACME-[0-9]+'")]
pub struct Args {
    /// Cassettes, folders of them, or `-`
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// The folder for the tapes, each of which is named after its cassette
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Replace tapes that are already there
    #[arg(long)]
    force: bool,
    /// Also hide this text, and what it matches as a regular expression
    #[arg(long, value_name = "TEXT")]
    redact: Vec<String>,
    /// Also overwrite this environment variable's value
    #[arg(long, value_name = "NAME")]
    redact_env: Vec<String>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let rules = RedactRules {
        patterns: args.redact.clone(),
        env: args.redact_env.clone(),
        ..RedactRules::default()
    };
    let redaction = Redaction { rules, ..Redaction::built_in() };
    let idle_rules = redaction.redactor(&RedactRules::default())?.idle_rules();
    let mut run = Run {
        args: &args,
        idle_rules,
        names: Names::default(),
        totals: Totals::default(),
        lines: Vec::new(),
    };
    for batch in sources(&args.files)?.chunks(BATCH) {
        let read: Vec<_> = batch.par_iter().map(|source| source.read(&redaction)).collect();
        let placed = batch.iter().zip(read).map(|(source, read)| run.place(source, read?));
        let placed: Vec<_> = placed.filter_map(Result::transpose).collect();
        let save = |placed: Result<Placed>| placed?.save(&redaction, args.force);
        // A tape inside another's folder has to wait for that folder.
        let saved: Vec<_> = match run.names.has_nested_tape {
            true => placed.into_iter().map(save).collect(),
            false => placed.into_par_iter().map(save).collect(),
        };
        saved.into_iter().for_each(|saved| run.count(saved));
    }
    run.finish()
}

/// One thing to import.
struct Source {
    item: Item,
    /// Its path within the folder that was named, or its own name.
    relative: PathBuf,
}

fn sources(paths: &[PathBuf]) -> Result<Vec<Source>, Error> {
    let mut sources = Vec::new();
    let mut seen = HashSet::new();
    for path in paths {
        // A tape that is only found may be the output of an earlier import.
        for item in load::scan(path)?
            .items
            .into_iter()
            .filter(|item| !item.is_tape() || item.path() == path)
        {
            let within =
                item.path().strip_prefix(path).ok().filter(|within| *within != Path::new(""));
            let relative =
                within.or(item.path().file_name().map(Path::new)).unwrap_or(Path::new("")).into();
            if seen.insert(item.path().to_owned()) {
                sources.push(Source { item, relative });
            }
        }
    }
    Ok(sources)
}

pub struct Redaction {
    rules: RedactRules,
    environment: BTreeMap<String, String>,
    /// The secrets in the environment, which take longer to find than a cassette takes to read.
    keys: Keys,
}

/// A tape, what was hidden in it, and a line for each rule that found nothing.
type Redacted = (Tape, Redactions, Vec<String>);

impl Redaction {
    /// With no rules but the built-in ones.
    pub fn built_in() -> Self {
        let environment = redact::environment();
        Self {
            rules: RedactRules::default(),
            keys: Keys::of_environment(&environment),
            environment,
        }
    }

    fn redactor(&self, more: &RedactRules) -> Result<Redactor> {
        let rules = self.rules.and(more);
        let variable = |name: &String| Some((name.clone(), self.environment.get(name)?.clone()));
        let redactor =
            Redactor::for_tape(&rules, None, &rules.env.iter().filter_map(variable).collect())?;
        redactor.learn(self.keys.clone());
        Ok(redactor)
    }

    /// Also notes in the manifest which cassette the tape came from.
    pub fn apply(&self, mut tape: Tape) -> Result<Redacted> {
        if tape.manifest.origin.is_none() {
            let Manifest { origin, source, created, .. } = cassette::manifest(&tape.path);
            tape.manifest = Manifest { origin, source, created, ..tape.manifest };
        }
        let mut own = tape.manifest.redact.clone();
        own.env.retain(|name| self.environment.contains_key(name));
        let redactor = self.redactor(&own)?;
        let report = redactor.tape(&mut tape);
        Ok((tape, report, redactor.idle_rules()))
    }
}

impl Source {
    /// The redacted tape, or `None` for an unrelated file.
    fn read(&self, redaction: &Redaction) -> Result<Option<Redacted>> {
        let Some(input) = self.item.load()? else { return Ok(None) };
        redaction.apply(input.into_tape()?).map(Some)
    }

    fn name(&self) -> TapeName {
        let mut path = self.relative.clone();
        let is_packed =
            |ending: &OsStr| ["gz", "zz"].iter().any(|it| ending.eq_ignore_ascii_case(it));
        if path.extension().is_some_and(is_packed) {
            path.set_extension("");
        }
        if path == Path::new("-") {
            path = "stdin".into();
        } else if path.ends_with("recording.har") {
            // Polly.js gives every cassette this name, in a folder named after the test.
            path.pop();
            if path == Path::new("") {
                path =
                    self.item.path().parent().and_then(Path::file_name).unwrap_or_default().into();
            }
        } else if !self.item.is_tape() {
            path.set_extension("");
        }
        let segments: Vec<_> = path.iter().map(|segment| segment.to_string_lossy()).collect();
        TapeName::sanitised(&segments.join("/"))
    }
}

/// The names given out so far, in lower case, since some file systems see no difference.
#[derive(Default)]
struct Names {
    tapes: HashSet<String>,
    folders: HashSet<String>,
    has_nested_tape: bool,
}

impl Names {
    /// `wanted`, or the first of `wanted-2`, `wanted-3` and so on that is free.
    fn claim(&mut self, wanted: &TapeName) -> TapeName {
        let numbered = (2..).map(|count| format!("{wanted}-{count}"));
        let is_free = |name: &String| {
            !self.folders.contains(&name.to_lowercase())
                && !self.tapes.contains(&name.to_lowercase())
        };
        let name = [wanted.to_string()]
            .into_iter()
            .chain(numbered)
            .find(is_free)
            .expect("the names never end");
        let lower = name.to_lowercase();
        for (at, _) in lower.match_indices('/') {
            self.has_nested_tape |= self.tapes.contains(&lower[..at]);
            self.folders.insert(lower[..at].into());
        }
        self.tapes.insert(lower);
        name.parse().unwrap_or_else(|_| TapeName::sanitised(&name))
    }
}

struct Run<'a> {
    args: &'a Args,
    /// The lines about the rules that have found nothing in any tape so far.
    idle_rules: Vec<String>,
    names: Names,
    totals: Totals,
    lines: Vec<String>,
}

#[derive(Default)]
struct Totals {
    tapes: usize,
    exchanges: usize,
    other_apis: usize,
    converse: usize,
    unrelated: usize,
    failed: usize,
    redacted: Redactions,
}

/// A tape that has been given its folder. An empty one gets none.
struct Placed {
    tape: Tape,
    folder: Option<PathBuf>,
    redacted: Redactions,
}

impl Placed {
    fn save(mut self, redaction: &Redaction, force: bool) -> Result<Self> {
        let Some(folder) = &self.folder else { return Ok(self) };
        if force && Tape::exists(folder) {
            let Redaction { rules, environment, .. } = redaction;
            self.redacted +=
                Redactor::for_tape(rules, Some(folder), environment)?.tape(&mut self.tape);
        }
        self.tape.save(folder, Overwrite::forced(force))?;
        Ok(self)
    }
}

impl Run<'_> {
    fn place(&mut self, source: &Source, read: Option<Redacted>) -> Result<Option<Placed>> {
        let Some((tape, redacted, idle_rules)) = read else {
            self.totals.unrelated += 1;
            return Ok(None);
        };
        self.totals.other_apis += tape.skipped;
        self.totals.converse += tape.skipped_converse;
        let mut folder = None;
        if !tape.exchanges.is_empty() {
            folder = Some(self.names.claim(&source.name()).within(&self.args.out)?);
            self.idle_rules.retain(|line| idle_rules.contains(line));
        }
        Ok(Some(Placed { tape, folder, redacted }))
    }

    fn count(&mut self, saved: Result<Placed>) {
        match saved {
            Ok(Placed { tape, folder: Some(folder), redacted }) => {
                let exchanges = count(tape.exchanges.len(), "exchange");
                self.lines.push(format!(
                    "{} -> {} ({exchanges})",
                    tape.path.display(),
                    folder.display()
                ));
                self.totals.tapes += 1;
                self.totals.exchanges += tape.exchanges.len();
                self.totals.redacted += redacted;
            }
            Ok(Placed { tape, .. }) => {
                self.lines.push(format!("{}: no Messages API exchange", tape.path.display()));
            }
            Err(error) => {
                self.totals.failed += 1;
                terminal::tell(ERROR, "error", &error.to_string());
            }
        }
    }

    fn finish(mut self) -> Result<ExitCode> {
        let Totals { tapes, exchanges, other_apis, converse, unrelated, failed, redacted } =
            self.totals;
        self.lines.push(format!(
            "Imported {} into {}.",
            count(exchanges, "exchange"),
            count(tapes, "tape")
        ));
        self.lines.extend(
            [
                (other_apis > 0)
                    .then(|| format!("Skipped {} with other APIs.", count(other_apis, "exchange"))),
                (converse > 0).then(|| format!("Of those, {converse} used {CONVERSE}.")),
                (unrelated > 0).then(|| format!("Skipped {}.", count(unrelated, "unrelated file"))),
                (!redacted.is_empty()).then(|| format!("Redacted {redacted}.")),
            ]
            .into_iter()
            .flatten(),
        );
        self.lines
            .extend(self.idle_rules.iter().filter(|_| tapes > 0).map(|line| format!("{line}.")));
        let mut out = terminal::report();
        writeln!(out, "{}", inert(&self.lines.join("\n")))?;
        out.flush()?;
        ensure!(failed == 0, "{} could not be imported", count(failed, "file"));
        ensure!(tapes > 0, "found nothing to import");
        Ok(ExitCode::SUCCESS)
    }
}
