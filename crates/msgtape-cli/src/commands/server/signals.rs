//! SIGINT and SIGTERM, and passing them on to the command.

pub use platform::Signals;

#[cfg(unix)]
mod platform {
    use nix::sys::signal;
    use nix::unistd::Pid;
    use signal_hook::consts::{SIGINT, SIGTERM};
    use signal_hook::iterator::SignalsInfo;
    use signal_hook::iterator::exfiltrator::WithOrigin;
    use signal_hook::low_level::siginfo::Origin;
    use tokio::sync::mpsc;

    pub struct Signals(mpsc::UnboundedReceiver<Signal>);

    pub struct Signal(Origin);

    impl Signals {
        pub fn listen() -> std::io::Result<Self> {
            let mut signals = SignalsInfo::<WithOrigin>::new([SIGINT, SIGTERM])?;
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
        /// one would cut the command's clean-up short.
        pub fn pass_to(self, child: &tokio::process::Child) {
            if let (Some(_), Some(id)) = (self.0.process, child.id()) {
                let signal = signal::Signal::try_from(self.0.signal).ok();
                // It fails only if the command has just ended.
                let _ = signal::kill(Pid::from_raw(id.cast_signed()), signal);
            }
        }
    }
}

#[cfg(windows)]
mod platform {
    use tokio::signal::windows::{CtrlBreak, CtrlC, ctrl_break, ctrl_c};

    pub struct Signals(CtrlC, CtrlBreak);

    pub struct Signal;

    impl Signals {
        pub fn listen() -> std::io::Result<Self> {
            Ok(Self(ctrl_c()?, ctrl_break()?))
        }

        pub async fn next(&mut self) -> Signal {
            tokio::select! {
                _ = self.0.recv() => Signal,
                _ = self.1.recv() => Signal,
            }
        }
    }

    impl Signal {
        /// The console gives its signals to every process on it.
        pub fn pass_to(self, _: &tokio::process::Child) {}
    }
}
