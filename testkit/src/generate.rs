//! The strategies for property tests, and the settings that they run under.

pub use msgtape_protocol::generate::*;
use proptest::test_runner::{Config, RngSeed};

/// A fixed seed, so that CI is repeatable. `PROPTEST_RNG_SEED` and `PROPTEST_CASES` widen the search.
pub fn config(cases: u32) -> Config {
    let from_environment = Config::default();
    let is_set = |name| std::env::var_os(name).is_some();
    Config {
        cases: if is_set("PROPTEST_CASES") { from_environment.cases } else { cases },
        rng_seed: if is_set("PROPTEST_RNG_SEED") {
            from_environment.rng_seed
        } else {
            RngSeed::Fixed(1)
        },
        failure_persistence: None,
        ..from_environment
    }
}
