use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, mpsc};

use tempfile::TempDir;

use super::{Database, Http, PATIENCE, Ran, binary, eventually, free_port, run};

/// Where a server keeps its journal.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Backend {
    Embedded,
    Postgres,
}

impl Backend {
    pub fn launch(self) -> Launch {
        match self {
            Self::Embedded => Launch::new(),
            Self::Postgres => Launch::new().database(Arc::new(Database::fresh())),
        }
    }

    #[track_caller]
    pub fn start(self) -> Server {
        self.launch().start()
    }

    #[track_caller]
    pub fn with(self, flags: &[&str]) -> Server {
        self.launch().flags(flags).start()
    }
}

/// How to start a server. Rate limits are off unless `--rate-limit` is among the flags.
pub struct Launch {
    pub data: PathBuf,
    pub flags: Vec<String>,
    pub env: Vec<(String, String)>,
    pub database: Option<Arc<Database>>,
    listen: String,
    scratch: TempDir,
}

impl Launch {
    pub fn new() -> Self {
        let scratch = TempDir::new().unwrap();
        Self {
            data: scratch.path().join("data"),
            flags: Vec::new(),
            env: vec![("CAIRN_RATE_LIMIT".into(), "off".into())],
            database: None,
            listen: format!("127.0.0.1:{}", free_port()),
            scratch,
        }
    }

    pub fn flags(mut self, flags: &[&str]) -> Self {
        self.flags.extend(flags.iter().map(|&flag| flag.to_owned()));
        self
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.env.push((name.to_owned(), value.to_owned()));
        self
    }

    /// Uses this data folder instead of a new one.
    pub fn data(mut self, folder: &Path) -> Self {
        self.data = folder.to_owned();
        self
    }

    pub fn database(mut self, database: Arc<Database>) -> Self {
        self.database = Some(database);
        self
    }

    #[track_caller]
    pub fn start(self) -> Server {
        let (child, url) = self.ready();
        Server { http: Http::new(&url), child, launch: self }
    }

    /// What a server that must not start has to say.
    #[track_caller]
    pub fn refused(&self) -> Ran {
        let earlier = self.log().len();
        let (mut child, stdout) = self.spawn();
        if !stdout.is_empty() {
            end(&mut child);
            panic!("the server started: {stdout}{}", self.log());
        }
        let code = child.wait().unwrap().code();
        Ran { code, stdout, stderr: self.log().split_off(earlier) }
    }

    #[track_caller]
    fn ready(&self) -> (Child, String) {
        let (mut child, line) = self.spawn();
        let Some(url) = line.trim_end().strip_prefix("listening on ") else {
            end(&mut child);
            panic!("the server did not start: {line}{}", self.log());
        };
        (child, url.to_owned())
    }

    /// The process and its first line of output, which is empty if it ended without one.
    fn spawn(&self) -> (Child, String) {
        let log = File::options().create(true).append(true).open(self.log_file()).unwrap();
        let mut command = binary();
        command.args(["serve", "--listen", &self.listen, "--data"]).arg(&self.data);
        if let Some(database) = &self.database {
            command.args(["--database", &database.url]);
        }
        command.args(&self.flags).env("CAIRN_HOME", self.scratch.path().join("home"));
        command.envs(self.env.clone()).stdin(Stdio::null()).stdout(Stdio::piped());
        let mut child = command.stderr(log.try_clone().unwrap()).spawn().unwrap();

        let mut stdout = BufReader::new(child.stdout.take().unwrap());
        let (sender, first_line) = mpsc::channel();
        std::thread::spawn(move || {
            let mut line = String::new();
            stdout.read_line(&mut line)?;
            let _ = sender.send(line);
            std::io::copy(&mut stdout, &mut &log)
        });
        (child, first_line.recv_timeout(PATIENCE).unwrap_or_else(|_| "(no output)\n".into()))
    }

    pub fn log_file(&self) -> PathBuf {
        self.scratch.path().join("log")
    }

    fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.log_file()).unwrap_or_default()).into_owned()
    }
}

/// A running `cairn serve`, and a client of it. The process ends with this value.
pub struct Server {
    /// What [`Server::restart`] uses. A test may change it in between.
    pub launch: Launch,
    http: Http,
    child: Child,
}

impl Server {
    #[track_caller]
    pub fn start() -> Self {
        Launch::new().start()
    }

    #[track_caller]
    pub fn with(flags: &[&str]) -> Self {
        Launch::new().flags(flags).start()
    }

    /// How to start another server on this one's database, with its flags and its log key.
    pub fn sibling(&self) -> Launch {
        let key_file = self.data().join("log.key");
        let mut launch = Launch::new().env("CAIRN_LOG_KEY_FILE", key_file.to_str().unwrap());
        launch.flags.clone_from(&self.launch.flags);
        launch.env.extend(self.launch.env.clone());
        launch.database.clone_from(&self.launch.database);
        launch
    }

    pub fn data(&self) -> &Path {
        &self.launch.data
    }

    /// All that the server has written but the first line, over all its runs.
    pub fn log(&self) -> String {
        self.launch.log()
    }

    pub fn process_id(&self) -> u32 {
        self.child.id()
    }

    /// `kill -9`.
    pub fn kill(&mut self) {
        end(&mut self.child);
    }

    /// Sends SIGTERM, if the server still runs, and returns the exit status.
    pub fn terminate(&mut self) -> Option<i32> {
        if self.child.try_wait().unwrap().is_none() {
            self.signal("TERM");
        }
        self.wait()
    }

    /// Waits for the process to end and returns its exit status.
    pub fn wait(&mut self) -> Option<i32> {
        eventually("the server ends", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap().code()
    }

    pub fn pause(&self) {
        self.signal("STOP");
    }

    pub fn resume(&self) {
        self.signal("CONT");
    }

    pub fn signal(&self, name: &str) {
        let kill = format!("kill -s {name} {}", self.child.id());
        run(Command::new("sh").args(["-c", &kill])).expect(0);
    }

    /// Kills the server if it still runs, and starts it on the same folder and port.
    #[track_caller]
    pub fn restart(&mut self) {
        self.kill();
        self.child = self.launch.ready().0;
    }
}

impl Deref for Server {
    type Target = Http;

    fn deref(&self) -> &Http {
        &self.http
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let log = self.log();
            let tail = &log[log.floor_char_boundary(log.len().saturating_sub(3_000))..];
            eprintln!("--- the log of {} ends:\n{tail}", self.url);
        }
    }
}

fn end(child: &mut Child) {
    child.kill().unwrap();
    child.wait().unwrap();
}
