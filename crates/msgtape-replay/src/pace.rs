//! How fast a recording is played.

use std::str::FromStr;
use std::time::Duration;

/// How fast a recording is played. It is parsed from `instant`, `recorded` or a speed factor.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Pace {
    /// Without delay, and in as few writes as possible.
    #[default]
    Instant,
    /// In the recorded chunks, this many times faster than recorded.
    Speed(f64),
}

impl Pace {
    /// As recorded.
    pub const RECORDED: Self = Self::Speed(1.0);

    /// How long a recorded time lasts at this pace.
    pub fn scale(self, recorded: Duration) -> Duration {
        let Self::Speed(speed) = self else { return Duration::ZERO };
        Duration::try_from_secs_f64(recorded.as_secs_f64() / speed).unwrap_or_default()
    }
}

impl FromStr for Pace {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match (text, text.trim_end_matches('x').parse::<f64>()) {
            ("instant", _) => Ok(Self::Instant),
            ("recorded", _) => Ok(Self::RECORDED),
            (_, Ok(speed)) if speed.is_normal() && speed > 0.0 => Ok(Self::Speed(speed)),
            _ => Err(format!(
                "{text:?} is not a pace: use instant, recorded, or a speed above 0 such as 10"
            )),
        }
    }
}
