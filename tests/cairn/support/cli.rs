use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use super::{Agent, assert_contains, assert_lacks};

/// The binary, with none of the settings of whoever runs the tests.
pub fn binary() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_cairn"));
    for (name, _) in std::env::vars_os() {
        let upper = name.to_string_lossy().to_uppercase();
        if upper.starts_with("CAIRN_")
            || upper.starts_with("PG")
            || upper.ends_with("_PROXY")
            || upper == "RUST_LOG"
        {
            command.env_remove(name);
        }
    }
    command
}

/// Runs any program to its end.
#[track_caller]
pub fn run(command: &mut Command) -> Ran {
    let output = match command.output() {
        Ok(output) => output,
        Err(error) => panic!("could not run {command:?}: {error}"),
    };
    Ran {
        code: output.status.code(),
        stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
        stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
    }
}

/// One user's command line: a working folder of their own, with `CAIRN_HOME` inside it.
pub struct Cli(TempDir);

impl Cli {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn folder(&self) -> &Path {
        self.0.path()
    }

    pub fn home(&self) -> PathBuf {
        self.folder().join("home")
    }

    pub fn write(&self, file: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.folder().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    /// Only its owner can read it.
    pub fn write_secret(&self, file: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.write(file, contents);
        fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
        path
    }

    /// Saves an agent's key, and returns what to give to `--key`.
    pub fn key_file(&self, agent: &Agent) -> String {
        let path = self.write(&format!("{}.pem", agent.name), agent.identity.to_pem());
        path.to_str().unwrap().to_owned()
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = binary();
        command.args(args).current_dir(self.folder()).env("CAIRN_HOME", self.home());
        command
    }

    #[track_caller]
    pub fn run(&self, args: &[&str]) -> Ran {
        run(&mut self.command(args))
    }
}

/// What a finished program left.
#[derive(Debug)]
pub struct Ran {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    #[track_caller]
    pub fn expect(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    /// Standard output holds these words.
    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert_contains(&self.stdout, words);
        self
    }

    /// Standard error holds these words.
    #[track_caller]
    pub fn warns(self, words: &str) -> Self {
        assert_contains(&self.stderr, words);
        self
    }

    /// Neither stream holds these words.
    #[track_caller]
    pub fn lacks(self, words: &str) -> Self {
        assert_lacks(&self.stdout, words);
        assert_lacks(&self.stderr, words);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).expect(&self.stdout)
    }
}
