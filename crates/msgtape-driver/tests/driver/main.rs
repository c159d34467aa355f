//! Scenarios, and the driver that runs them.

mod conversations;
mod playback;
mod scenario;
mod sweep;
