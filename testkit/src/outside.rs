//! Tests on other people's data, which is read in place from `../shared` beside the checkout.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use libtest_mimic::{Arguments, Completion, Trial};

const ABSENT: &str = "it reads other people's recordings, which are not part of this repository";

/// A test's name, and its body, which is given the data's folder.
pub type Test = (&'static str, fn(&Path));

/// One row of the corpus index.
#[derive(Debug)]
pub struct CorpusExchange {
    /// The tape's folder.
    pub tape: PathBuf,
    /// The exchange's file prefix, such as `001`.
    pub number: String,
    /// The recorded status.
    pub status: u16,
}

/// The data's folder, if it is there.
pub fn folder() -> Option<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2)?.join("shared");
    folder.join("corpus").is_dir().then_some(folder)
}

/// The `main` of a test target with `harness = false`. Without the data, its tests are reported as
/// ignored, not as passed.
pub fn run(tests: &[Test]) -> ExitCode {
    let trial = |&(name, test): &Test| {
        Trial::ignorable_test(name, move || {
            let Some(folder) = folder() else { return Ok(Completion::ignored_with(ABSENT)) };
            test(&folder);
            Ok(Completion::Completed)
        })
    };
    libtest_mimic::run(&Arguments::from_args(), tests.iter().map(trial).collect()).exit_code()
}

/// Every exchange of the corpus in `folder`.
pub fn corpus(folder: &Path) -> Vec<CorpusExchange> {
    let index = std::fs::read_to_string(folder.join("corpus/index.tsv")).expect("the corpus index");
    let row = |line: &str| {
        let mut columns = line.split('\t');
        let (tape, number) = columns.next()?.rsplit_once('/')?;
        let status = columns.next()?.parse().ok()?;
        Some(CorpusExchange {
            tape: folder.join("corpus").join(tape),
            number: number.into(),
            status,
        })
    };
    index.lines().skip(1).map(|line| row(line).expect("a row of the corpus index")).collect()
}

impl CorpusExchange {
    /// The exchange's file with this ending, such as `response.sse`, if it has one.
    pub fn read(&self, ending: &str) -> Option<Vec<u8>> {
        std::fs::read(self.tape.join(format!("{}.{ending}", self.number))).ok()
    }
}
