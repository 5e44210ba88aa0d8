//! Programs that a trial starts. None of them outlives it, even if Cairn itself is killed.

use std::ffi::OsStr;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdin, Command, ExitStatus, Stdio};

use rustix::process::{Pid, Signal, kill_process_group};

/// A watcher reads a pipe that only Cairn holds open, and kills the group once that closes.
const WATCHED: &str =
    r#"exec 3<&0 </dev/null; (read -r _ <&3; kill -s KILL 0) >/dev/null 2>&1 & exec "$@" 3<&-"#;

/// A program and everything that it starts. Dropping this kills them.
pub struct Group {
    leader: Child,
    _lifeline: Option<ChildStdin>,
}

impl Group {
    /// A command to finish and pass to [`Self::start`].
    pub fn command(program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", WATCHED, "sh"]).arg(program).stdin(Stdio::piped()).process_group(0);
        command
    }

    pub fn start(command: &mut Command) -> io::Result<Self> {
        let mut leader = command.spawn()?;
        Ok(Self { _lifeline: leader.stdin.take(), leader })
    }

    pub fn signal(&self, signal: Signal) {
        // The watcher is in the group until it is killed, so the id cannot have been given out again.
        let _ = kill_process_group(Pid::from_child(&self.leader), signal);
    }

    /// How the program itself ended, if it has.
    pub fn status(&mut self) -> Option<ExitStatus> {
        self.leader.try_wait().ok().flatten()
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
        let _ = self.leader.wait();
    }
}
