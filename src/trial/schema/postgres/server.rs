//! `--postgres scratch`: a server of the trial's own, from the installed programs. It listens only
//! on a socket in its private folder.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{env, io, thread};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use rustix::process::{Signal, geteuid};
use tempfile::TempDir;

use crate::trial::error::{TrialError, one_line};
use crate::trial::process::Group;

/// PostgreSQL refuses to run as root, so root runs it as this user and group.
const NOBODY: u32 = 65534;
const WAIT_TIMEOUT: Duration = Duration::from_secs(60);
const POLL_EVERY: Duration = Duration::from_millis(10);
const NOT_INSTALLED: &str = "--postgres scratch needs PostgreSQL's server programs, and found no \
    initdb: install them (the package is often called postgresql), put their folder on PATH, or \
    give the URL of a scratch server";

/// Dropping it stops the server and removes its files.
pub struct ScratchServer {
    server: Group,
    folder: TempDir,
}

impl ScratchServer {
    pub fn start(cancel: &AtomicBool) -> Result<Self, TrialError> {
        let programs = programs().ok_or(TrialError::Environment(NOT_INSTALLED.into()))?;
        // Not under TMPDIR: a socket's path must be short, and open to the user who runs the server.
        let folder = tempfile::Builder::new().prefix("cairn-postgres-").tempdir_in("/tmp");
        let folder = folder.map_err(not_started)?;
        let home = folder.path();
        fs::set_permissions(home, std::os::unix::fs::PermissionsExt::from_mode(0o700))
            .map_err(not_started)?;
        if geteuid().is_root() {
            std::os::unix::fs::chown(home, Some(NOBODY), Some(NOBODY)).map_err(not_started)?;
        }

        let options = "-D data -U cairn -A trust -E UTF8 --locale C --no-sync".split(' ');
        let mut initdb = launch(&programs.join("initdb"), options, home)?;
        if !wait(cancel, || initdb.status())?.success() {
            return Err(failed(home));
        }
        let options = ["-D", "data", "-F", "-p", "5432", "-h", "", "-k"].map(OsStr::new);
        let server =
            launch(&programs.join("postgres"), options.into_iter().chain([home.as_ref()]), home)?;
        let mut scratch = Self { server, folder };
        match wait(cancel, || scratch.readiness())? {
            true => Ok(scratch),
            false => Err(failed(scratch.folder.path())),
        }
    }

    pub fn url(&self) -> String {
        let socket = self.folder.path().to_string_lossy();
        format!("postgres://cairn@{}:5432/postgres", utf8_percent_encode(&socket, NON_ALPHANUMERIC))
    }

    /// Whether the server came up, or `None` while it is still starting. `pg_ctl` reads the same
    /// file.
    fn readiness(&mut self) -> Option<bool> {
        let status = fs::read_to_string(self.folder.path().join("data/postmaster.pid"));
        if status.is_ok_and(|lines| lines.lines().any(|line| line.trim() == "ready")) {
            return Some(true);
        }
        self.server.status().map(|_| false)
    }
}

impl Drop for ScratchServer {
    fn drop(&mut self) {
        // An immediate shutdown, in which the server ends its own children and frees its memory.
        self.server.signal(Signal::QUIT);
        let _ = wait(&AtomicBool::new(false), || self.server.status());
    }
}

/// The folder of `initdb`: on `PATH`, where `pg_config` says, or where Debian and Red Hat keep it.
fn programs() -> Option<PathBuf> {
    let on_path: Vec<PathBuf> =
        env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    let configured = Command::new("pg_config").arg("--bindir").output().ok();
    let configured =
        configured.map(|output| PathBuf::from(String::from_utf8_lossy(&output.stdout).trim()));
    let packaged = (13..30).rev().flat_map(|version| {
        [format!("/usr/lib/postgresql/{version}/bin"), format!("/usr/pgsql-{version}/bin")]
    });
    let mut folders = on_path.into_iter().chain(configured).chain(packaged.map(PathBuf::from));
    folders.find(|folder| {
        folder.is_absolute() && ["initdb", "postgres"].iter().all(|it| folder.join(it).is_file())
    })
}

fn launch(
    program: &Path,
    arguments: impl Iterator<Item = impl AsRef<OsStr>>,
    home: &Path,
) -> Result<Group, TrialError> {
    let log = File::create(home.join("log")).map_err(not_started)?;
    let mut command = Group::command(program);
    command.args(arguments).current_dir(home).stdout(Stdio::null()).stderr(log);
    if geteuid().is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    Group::start(&mut command).map_err(not_started)
}

fn wait<T>(cancel: &AtomicBool, mut look: impl FnMut() -> Option<T>) -> Result<T, TrialError> {
    let started = Instant::now();
    while started.elapsed() < WAIT_TIMEOUT {
        if cancel.load(Ordering::Relaxed) {
            return Err(TrialError::Cancelled);
        }
        if let Some(found) = look() {
            return Ok(found);
        }
        thread::sleep(POLL_EVERY);
    }
    Err(not_started(io::ErrorKind::TimedOut.into()))
}

fn failed(home: &Path) -> TrialError {
    let log = fs::read_to_string(home.join("log")).unwrap_or_default();
    not_started(io::Error::other(one_line(&log)))
}

fn not_started(error: io::Error) -> TrialError {
    TrialError::Environment(format!("could not start a scratch PostgreSQL: {error}"))
}
