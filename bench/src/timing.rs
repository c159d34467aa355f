//! Times contenders in turns, so that a busy moment falls on all alike.

use std::time::{Duration, Instant};

const BUDGET: Duration = Duration::from_millis(1500);
const LEAST_ROUNDS: usize = 7;

/// Each contender's median time, in seconds.
pub fn race<const N: usize>(mut contenders: [&mut dyn FnMut(); N]) -> [f64; N] {
    let mut times = [const { Vec::new() }; N];
    let begun = Instant::now();
    while times[0].len() < LEAST_ROUNDS || begun.elapsed() < BUDGET {
        for (contender, times) in contenders.iter_mut().zip(&mut times) {
            times.push(seconds(contender));
        }
    }
    times.map(median)
}

pub fn seconds(work: impl FnOnce()) -> f64 {
    let begun = Instant::now();
    work();
    begun.elapsed().as_secs_f64()
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// The median time of work that can fail, in seconds.
pub fn repeated(mut work: impl FnMut() -> anyhow::Result<()>) -> anyhow::Result<f64> {
    let mut outcome = Ok(());
    let [time] = race([&mut || {
        if outcome.is_ok() {
            outcome = work();
        }
    }]);
    outcome.map(|()| time)
}
