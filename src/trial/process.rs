//! Programs that a trial starts. None of them outlives it, even if Cairn itself is killed.
//!
//! A program may put its children in other process groups, as `timeout` does, or leave them to
//! init, as a daemon does. So its processes are known by descent, and by a mark in their environment.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdin, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};
use sysinfo::{Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

const MARK: &str = "CAIRN_PROCESS_MARK";
/// A shell script that starts the program and a watcher. The watcher reads a pipe that only Cairn
/// holds open. When that closes, it kills every process that has the mark (the script's first
/// argument), on systems with /proc, and then its own process group.
const START_WITH_WATCHER: &str = r#"exec 3<&0 </dev/null; mark=$1; shift
(read -r _ <&3; kill -s KILL $(grep -lF "$mark" /proc/[0-9]*/environ | cut -d/ -f3) 0) >/dev/null 2>&1 &
export "$mark"; exec "$@" 3<&-"#;
/// How long to wait for killed processes to exit.
const KILL_TIMEOUT: Duration = Duration::from_secs(5);

/// A program and everything that it starts. Dropping this kills them.
pub struct Group {
    leader: Child,
    /// `NAME=value`, as it stands in an environment.
    mark: OsString,
    has_ended: bool,
    _watcher_pipe: Option<ChildStdin>,
}

impl Group {
    /// A command for `program`. Add its arguments, and pass it to [`Self::start`].
    pub fn command(program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new("/bin/sh");
        command.args([
            "-c",
            START_WITH_WATCHER,
            "sh",
            &format!("{MARK}={:032x}", fastrand::u128(..)),
        ]);
        command.arg(program).stdin(Stdio::piped()).process_group(0);
        command
    }

    pub fn start(command: &mut Command) -> io::Result<Self> {
        let mark = command.get_args().nth(3).ok_or(io::ErrorKind::InvalidInput)?.to_owned();
        let mut leader = command.spawn()?;
        Ok(Self { _watcher_pipe: leader.stdin.take(), leader, mark, has_ended: false })
    }

    pub fn signal(&self, signal: Signal) {
        // The watcher stays in the group until it is killed, so the group's id cannot have been
        // reused.
        let _ = kill_process_group(Pid::from_child(&self.leader), signal);
    }

    /// How the program itself ended, if it has.
    pub fn status(&mut self) -> Option<ExitStatus> {
        let status = self.leader.try_wait().ok().flatten();
        self.has_ended = status.is_some();
        status
    }

    /// Whether any of its threads is running, or waits for a core or a disk.
    pub fn is_busy(&self) -> bool {
        let Some(system) = processes(ProcessRefreshKind::nothing().with_tasks()) else {
            return false;
        };
        self.members(&system, &HashSet::new()).iter().any(|it| {
            matches!(it.status(), ProcessStatus::Run | ProcessStatus::UninterruptibleDiskSleep)
        })
    }

    /// Kills every process, and says whether all have gone.
    pub fn kill(&mut self) -> bool {
        let (started, mut known) = (Instant::now(), HashSet::new());
        let wanted = ProcessRefreshKind::nothing().without_tasks().with_environ(UpdateKind::Always);
        loop {
            let Some(system) = processes(wanted) else { return false };
            let members = self.members(&system, &known);
            if members.is_empty() || started.elapsed() > KILL_TIMEOUT {
                return members.is_empty();
            }
            // Stop them all before killing any, so that a parent cannot react to its child's death.
            for signal in [sysinfo::Signal::Stop, sysinfo::Signal::Kill] {
                members.iter().for_each(|member| _ = member.kill_with(signal));
            }
            known = members.iter().map(|member| member.pid()).collect();
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    /// The living processes that are `known` or have the mark, the leader, and their descendants.
    fn members<'a>(&self, system: &'a System, known: &HashSet<sysinfo::Pid>) -> Vec<&'a Process> {
        // Once the leader has been waited for, another process may have its id.
        let leader = (!self.has_ended).then(|| sysinfo::Pid::from_u32(self.leader.id()));
        let is_root = |it: &Process| {
            Some(it.pid()) == leader
                || known.contains(&it.pid())
                || it.environ().contains(&self.mark)
        };
        let is_member = |process: &&'a Process| {
            let ancestors =
                std::iter::successors(Some(*process), |it| system.process(it.parent()?));
            let is_dead = matches!(process.status(), ProcessStatus::Zombie | ProcessStatus::Dead);
            !is_dead && ancestors.take(system.processes().len()).any(is_root)
        };
        system.processes().values().filter(is_member).collect()
    }
}

fn processes(wanted: ProcessRefreshKind) -> Option<System> {
    let mut system = System::new().ok()?;
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, wanted);
    Some(system)
}

impl Drop for Group {
    fn drop(&mut self) {
        self.kill();
        self.signal(Signal::KILL);
        let _ = self.leader.wait();
    }
}
