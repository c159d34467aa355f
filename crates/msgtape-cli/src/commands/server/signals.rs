//! SIGINT, SIGTERM and SIGHUP, and passing them on to the command.

pub use platform::Signals;

#[cfg(unix)]
mod platform {
    use nix::sys::signal;
    use nix::unistd::Pid;
    use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
    use signal_hook::iterator::SignalsInfo;
    use signal_hook::iterator::exfiltrator::WithOrigin;
    use signal_hook::low_level::siginfo::Origin;
    use tokio::sync::mpsc;

    pub struct Signals(mpsc::UnboundedReceiver<Signal>);

    pub struct Signal(Origin);

    impl Signals {
        pub fn listen() -> std::io::Result<Self> {
            Self::listen_for(&[SIGINT])
        }

        /// Leaves out Ctrl-C, for a command that gives it a meaning of its own.
        pub fn listen_for_termination() -> std::io::Result<Self> {
            Self::listen_for(&[])
        }

        fn listen_for(others: &[i32]) -> std::io::Result<Self> {
            let hang_up = Some(&SIGHUP).filter(|_| !ignores_hang_up());
            let wanted = others.iter().chain([&SIGTERM]).chain(hang_up);
            let mut signals = SignalsInfo::<WithOrigin>::new(wanted)?;
            let (sender, receiver) = mpsc::unbounded_channel();
            let forward = move || signals.forever().all(|from| sender.send(Signal(from)).is_ok());
            std::thread::Builder::new().spawn(forward)?;
            Ok(Self(receiver))
        }

        pub async fn next(&mut self) -> Signal {
            self.0.recv().await.expect("the signal thread outlives its receiver")
        }
    }

    impl Signal {
        /// Ctrl-C has no sending process. The terminal gave it to the command as well, and a second
        /// one would cut the command's clean-up short. A terminal that closes may tell only us.
        pub fn pass_to(self, child: &tokio::process::Child) {
            let is_ours_alone = self.0.process.is_some() || self.0.signal == SIGHUP;
            if let Some(id) = child.id().filter(|_| is_ours_alone) {
                let signal = signal::Signal::try_from(self.0.signal).ok();
                // It fails only if the command has just ended.
                let _ = signal::kill(Pid::from_raw(id.cast_signed()), signal);
            }
        }
    }

    /// Whether we run under `nohup`, which a handler would undo. Only Linux tells without `unsafe`.
    fn ignores_hang_up() -> bool {
        let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
        let ignored = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
        let ignored = ignored.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
        ignored.is_some_and(|mask| mask & (1 << (SIGHUP - 1)) != 0)
    }
}

#[cfg(windows)]
mod platform {
    use tokio::signal::windows::{CtrlBreak, CtrlC, CtrlClose, ctrl_break, ctrl_c, ctrl_close};

    pub struct Signals(Option<CtrlC>, CtrlBreak, CtrlClose);

    pub struct Signal;

    impl Signals {
        pub fn listen() -> std::io::Result<Self> {
            Ok(Self(Some(ctrl_c()?), ctrl_break()?, ctrl_close()?))
        }

        /// Leaves out Ctrl-C, for a command that gives it a meaning of its own.
        pub fn listen_for_termination() -> std::io::Result<Self> {
            Ok(Self(None, ctrl_break()?, ctrl_close()?))
        }

        pub async fn next(&mut self) -> Signal {
            let Self(interrupt, brake, close) = self;
            tokio::select! {
                Some(()) = async { interrupt.as_mut()?.recv().await } => Signal,
                _ = brake.recv() => Signal,
                _ = close.recv() => Signal,
            }
        }
    }

    impl Signal {
        /// The console gives its signals to every process on it.
        pub fn pass_to(self, _: &tokio::process::Child) {}
    }
}
