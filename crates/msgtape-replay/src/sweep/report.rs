//! A sweep for people to read: its map, and what went wrong, once for each cause.

use std::collections::BTreeMap;

use msgtape_protocol::text::{count, inert};

use super::plan::COLUMNS;
use super::{Entry, Outcome, Standing, Sweep};
use crate::{Fault, Loss};

/// Other faults that are named under one cause.
const NAMED: usize = 12;

/// Only a sweep judges a run as swallowed.
const WHEN_REPEATED: &str =
    "the client went on with no retry and no error, which plain replay does not count as a failure";

/// The conversation's places down, and the faults across.
#[derive(Debug)]
pub struct Map<'a> {
    /// Such as `cut` and `529`.
    pub columns: Vec<&'static str>,
    /// In the order of the conversation.
    pub rows: Vec<Row<'a>>,
}

/// One place.
#[derive(Debug)]
pub struct Row<'a> {
    /// The number of its exchange, if it is the first place there.
    pub exchange: Option<usize>,
    /// Such as `in thinking`.
    pub place: &'a str,
    /// One for each column.
    pub cells: Vec<Option<Cell<'a>>>,
}

/// One run on the map.
#[derive(Debug, Clone, Copy)]
pub struct Cell<'a> {
    /// The run.
    pub entry: Entry<'a>,
    /// The number of the cause that explains it.
    pub cause: Option<usize>,
}

/// The runs that went wrong in one way.
#[derive(Debug)]
pub struct Cause<'a> {
    /// From 1.
    pub number: usize,
    /// The run that shows it best.
    pub example: Entry<'a>,
    /// The rest of them.
    pub others: Vec<&'a Fault>,
}

impl Sweep {
    /// What went wrong, the failures first. To give up is wrong only in a strict sweep.
    pub fn causes(&self) -> Vec<Cause<'_>> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for entry in self.entries() {
            let (outcome, rule) = (entry.trial.outcome, entry.trial.rule);
            // Clients handle an error status and a broken stream in different places.
            let lost = entry.trial.recovery.as_ref().filter(|_| rule.is_none()).map(|it| it.lost);
            let kind = (lost == Some(Loss::Reply), lost == Some(Loss::Advice));
            if entry.standing <= Standing::Known || outcome == Outcome::OffTape {
                groups.entry((entry.standing, outcome, rule, kind)).or_default().push(entry);
            }
        }
        let causes = groups.into_values().zip(1..).map(|(mut entries, number)| {
            let best = entries.iter().position(|entry| entry.target.is_in_block);
            let example = entries.remove(best.unwrap_or(0));
            Cause { number, example, others: entries.iter().map(|entry| entry.fault).collect() }
        });
        causes.collect()
    }

    /// Every run so far.
    pub fn map(&self) -> Map<'_> {
        let (entries, causes) = (Vec::from_iter(self.entries()), self.causes());
        let mut columns = COLUMNS.to_vec();
        columns.retain(|column| entries.iter().any(|entry| entry.target.column == *column));
        let cause_of = |fault| {
            let has_it = |it: &&Cause| it.example.fault == fault || it.others.contains(&fault);
            causes.iter().find(has_it).map(|cause| cause.number)
        };
        let mut rows = Vec::new();
        for exchange in entries.chunk_by(|a, b| a.target.exchange == b.target.exchange) {
            for (nth, row) in exchange.chunk_by(|a, b| a.target.row == b.target.row).enumerate() {
                let cells = columns.iter().map(|column| {
                    let entry = *row.iter().find(|entry| entry.target.column == *column)?;
                    Some(Cell { entry, cause: cause_of(entry.fault) })
                });
                let exchange = (nth == 0).then_some(row[0].target.exchange);
                rows.push(Row { exchange, place: row[0].place, cells: cells.collect() });
            }
        }
        Map { columns, rows }
    }

    /// How many runs had each outcome, as in `✗ 3 swallowed`.
    pub fn totals(&self) -> Vec<(Standing, String)> {
        let mut totals = BTreeMap::<_, (Entry, usize)>::new();
        for entry in self.entries() {
            totals.entry((entry.trial.outcome, entry.standing)).or_insert((entry, 0)).1 += 1;
        }
        let total = |(entry, runs): (Entry, _)| {
            (entry.standing, format!("{} {runs} {}", entry.mark(), entry.name()))
        };
        totals.into_values().map(total).collect()
    }

    /// The [`report`](Self::report) without colour. In `repeat`, the last `FAULT` stands for one.
    pub fn plain_report(&self, repeat: &str) -> String {
        let (before, after) = repeat.rsplit_once("FAULT").unwrap_or((repeat, ""));
        self.report(&|fault| format!("{before}{fault}{after}"), &|_, text| text.into())
    }

    /// The map, the causes and the totals. `repeat` says how to run one fault again, and `paint`
    /// may colour the text of a standing.
    pub fn report(
        &self,
        repeat: &dyn Fn(&Fault) -> String,
        paint: &dyn Fn(Standing, &str) -> String,
    ) -> String {
        let mut text = self.map().draw(paint);
        for cause in self.causes() {
            let Cause { number, example, .. } = &cause;
            let title = format!("{}{number} {}", example.mark(), example.name());
            let meaning = example.trial.outcome.meaning();
            text += &format!("\n{}: {meaning}\n", paint(example.standing, &title));
            for (label, words) in cause.details(repeat) {
                text += &format!("  {label:<8} {}\n", words.replace('\n', "\n           "));
            }
        }
        for stale in self.stale() {
            text += &format!("\n{}: {stale}\n", paint(Standing::Failed, "stale"));
        }
        let totals = Vec::from_iter(self.totals().iter().map(|(it, total)| paint(*it, total)));
        format!("{text}\n{}: {}", count(self.trials.len(), "run"), totals.join(", "))
    }
}

impl Map<'_> {
    fn draw(&self, paint: &dyn Fn(Standing, &str) -> String) -> String {
        let width = self.rows.iter().map(|row| row.place.chars().count()).max().unwrap_or_default();
        let line = |exchange: &str, place: &str, cells: String| {
            format!("{exchange:<4} {place:<width$}  {cells}").trim_end().to_owned() + "\n"
        };
        let mut text = line("", "", self.columns.iter().map(|it| format!("{it:<7}")).collect());
        for row in &self.rows {
            let cells = row.cells.iter().map(|cell| match cell {
                Some(cell) => {
                    let number = cell.cause.map(|number| number.to_string()).unwrap_or_default();
                    paint(cell.entry.standing, &format!("{}{number}", cell.entry.mark()))
                        + &" ".repeat(6 - number.len())
                }
                None => " ".repeat(7),
            });
            let exchange = row.exchange.map(|number| format!("{number:03}")).unwrap_or_default();
            text += &line(&exchange, row.place, cells.collect());
        }
        text
    }
}

impl Cause<'_> {
    /// The example's [details](Entry::details), with the other faults.
    pub fn details(&self, repeat: &dyn Fn(&Fault) -> String) -> Vec<(&'static str, String)> {
        let mut lines = self.example.details(repeat);
        let mut others = Vec::from_iter(self.others.iter().take(NAMED).map(ToString::to_string));
        if self.others.len() > NAMED {
            others.push(format!("and {} more", self.others.len() - NAMED));
        }
        if !others.is_empty() {
            lines.insert(lines.len() - 1, ("also", others.join(", ")));
        }
        lines
    }
}

impl Entry<'_> {
    /// Tells runs apart without colour.
    pub fn mark(&self) -> char {
        match self.standing {
            Standing::Passed => '✓',
            Standing::Failed => '✗',
            Standing::Known => '!',
            Standing::Tolerated if self.trial.outcome == Outcome::OffTape => '?',
            Standing::Tolerated => '○',
        }
    }

    /// Its outcome, and whether that is a known failure.
    pub fn name(&self) -> String {
        let known = if self.standing == Standing::Known { " (known)" } else { "" };
        format!("{}{known}", self.trial.outcome)
    }

    /// The labelled lines that explain it. The last says how to repeat it.
    pub fn details(&self, repeat: &dyn Fn(&Fault) -> String) -> Vec<(&'static str, String)> {
        let (trial, recovery) = (self.trial, self.trial.recovery.as_ref());
        let lines = [
            ("fault", Some(format!("{}, {}", self.fault, self.place))),
            ("served", recovery.map(|it| it.served.clone())),
            ("client", recovery.map(|it| it.deed().into())),
            ("sent", recovery.and_then(|it| it.next.clone())),
            ("rule", trial.rule.map(String::from)),
            ("problem", trial.problem.clone()),
            ("output", trial.output.clone()),
            ("note", (trial.outcome == Outcome::Swallowed).then(|| WHEN_REPEATED.into())),
            ("repeat", Some(repeat(self.fault))),
        ];
        lines.into_iter().filter_map(|(label, text)| Some((label, inert(&text?).into()))).collect()
    }
}
