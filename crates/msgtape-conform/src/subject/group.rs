//! Ends all that a process has started.

use tokio::process::{Child, Command};

/// The process group that a child leads. A wrapper, such as a shell, has its children in it.
/// Dropping it ends them all on Unix, and elsewhere dropping the child ends only that.
#[derive(Debug)]
pub struct ProcessGroup(#[cfg_attr(not(unix), expect(dead_code))] u32);

impl ProcessGroup {
    /// Starts `command` in a group of its own.
    pub fn spawn(command: &mut Command) -> std::io::Result<(Child, Self)> {
        #[cfg(unix)]
        command.process_group(0);
        let child = command.kill_on_drop(true).spawn()?;
        let group = Self(child.id().expect("it has just started"));
        Ok((child, group))
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        #[cfg(unix)]
        {
            let leader = nix::unistd::Pid::from_raw(self.0.cast_signed());
            // It fails only if all of them have ended.
            let _ = nix::sys::signal::killpg(leader, nix::sys::signal::Signal::SIGKILL);
        }
    }
}
