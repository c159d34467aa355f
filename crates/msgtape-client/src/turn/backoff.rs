//! Whether to retry and how long to wait, as the official SDKs decide it.

use std::time::{Duration, SystemTime};

/// What a response's headers say about retrying.
#[derive(Debug, Default)]
pub(super) struct Hints {
    should_retry: Option<bool>,
    after_milliseconds: Option<String>,
    after: Option<String>,
}

const FIRST_DELAY: Duration = Duration::from_millis(500);
const LONGEST_DELAY: Duration = Duration::from_secs(8);
const LARGEST_JITTER: f64 = 0.25;

impl Hints {
    pub fn read<'h>(headers: impl IntoIterator<Item = (&'h str, &'h str)>) -> Self {
        let mut hints = Self::default();
        for (name, value) in headers {
            match (name.to_ascii_lowercase().as_str(), value.trim()) {
                ("x-should-retry", value) => hints.should_retry = value.parse().ok(),
                ("retry-after-ms", value) => hints.after_milliseconds = Some(value.into()),
                ("retry-after", value) => hints.after = Some(value.into()),
                _ => {}
            }
        }
        hints
    }

    pub fn allow_retry(&self, status: u16) -> bool {
        self.should_retry.unwrap_or(matches!(status, 408 | 409 | 429 | 500..))
    }

    /// The wait after `retries` earlier retries. The server's own figure has no ceiling.
    pub fn delay(&self, retries: u32, now: SystemTime) -> Duration {
        self.asked_delay(now).filter(|delay| !delay.is_zero()).unwrap_or_else(|| {
            let full = FIRST_DELAY.saturating_mul(2u32.saturating_pow(retries)).min(LONGEST_DELAY);
            let since_epoch = now.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
            let chance = f64::from(since_epoch.subsec_micros() % 1000) / 1000.0;
            full.mul_f64(1.0 - LARGEST_JITTER * chance)
        })
    }

    fn asked_delay(&self, now: SystemTime) -> Option<Duration> {
        let span = |text: &Option<String>, per_second: f64| {
            Duration::try_from_secs_f64(text.as_ref()?.parse::<f64>().ok()? / per_second).ok()
        };
        let until_date =
            || httpdate::parse_http_date(self.after.as_ref()?).ok()?.duration_since(now).ok();
        span(&self.after_milliseconds, 1000.0)
            .or_else(|| span(&self.after, 1.0))
            .or_else(until_date)
    }
}
