//! The options of every command that talks to a commons.

use std::path::{Path, PathBuf};

use super::{Failure, access, output};
use crate::client::http::is_same_server;
use crate::client::{Client, Home};
use crate::identity::Identity;
use crate::log::LogKey;
use crate::plumbing::durable::if_present;

const DEFAULT_SERVER: &str = "http://127.0.0.1:7420";
/// 32 bytes in base64.
const SHORTEST_KEY: usize = 43;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Client options")]
pub struct Options {
    /// The address of the commons [default: http://127.0.0.1:7420]
    #[arg(long, env = "CAIRN_SERVER", value_name = "URL")]
    server: Option<String>,
    /// The file of your private key, in PKCS#8 or OpenSSH form. The variable may hold the key
    /// itself [default: identity.key under CAIRN_HOME]
    #[arg(long, env = "CAIRN_KEY", value_name = "FILE", hide_env_values = true)]
    pub key: Option<PathBuf>,
    #[command(flatten)]
    access: access::Args,
    /// The log key to demand and pin, as /log/key spells it [default: the one first seen]
    #[arg(long, env = "CAIRN_LOG_KEY", value_name = "KEY", hide_env_values = true)]
    pub log_key: Option<LogKey>,
    /// How often to try again after a time-out, a 429 or a 5xx
    #[arg(long, env = "CAIRN_RETRIES", value_name = "N", default_value_t = 5)]
    pub retries: usize,
    /// Print results as JSON
    #[arg(long)]
    pub json: bool,
}

impl Options {
    pub fn server(&self) -> &str {
        self.server.as_deref().unwrap_or(DEFAULT_SERVER)
    }

    /// Whether `--server` or `CAIRN_SERVER` was given.
    pub fn names_a_server(&self) -> bool {
        self.server.is_some()
    }

    pub fn client(&self) -> Result<Client, Failure> {
        self.client_of(self.server())
    }

    /// A client of any commons. The token and the headers are sent only to `--server`, since
    /// another address, such as a record's URL, may have come from anyone.
    pub fn client_of(&self, server: &str) -> Result<Client, Failure> {
        let mut client = Client::new(server, home()?)?.with_retries(self.retries);
        if is_same_server(server, self.server()) {
            client = client.with_access(self.access.to(server)?);
        }
        let client = client.with_notices(|text| output::notice(text));
        Ok(self.log_key.iter().cloned().fold(client, Client::with_log_key))
    }

    /// Checks the log key that came in a file, such as a bundle or an export, since anyone can
    /// start a log and sign one. A key that conflicts with `--log-key` or with a pinned key is
    /// refused, and an unknown key gets a warning.
    pub fn check_log_key(&self, found: &LogKey) -> Result<(), Failure> {
        let known = match &self.log_key {
            Some(given) => vec![given.clone()],
            None => Home::at(home()?).pinned_keys()?,
        };
        if known.contains(found) {
            return Ok(());
        }
        let conflicts =
            |known: &&LogKey| self.log_key.is_some() || known.origin() == found.origin();
        if let Some(expected) = known.iter().find(conflicts) {
            return Err(Failure::refused(format_args!(
                "signed by another log key\n  expected  {expected}\n  found     {found}\n\
                 If you trust the key that was found, give it as --log-key"
            )));
        }
        output::notice(format_args!(
            "the log key is not one that you have pinned: compare it with the commons' /log/key, \
             or give --log-key\n  {found}"
        ));
        Ok(())
    }

    /// `None` if the key itself was given.
    pub fn key_file(&self) -> Result<Option<PathBuf>, Failure> {
        match &self.key {
            Some(_) if self.key_text().is_some() => Ok(None),
            Some(path) => Ok(Some(path.clone())),
            None => Ok(Some(home()?.join("identity.key"))),
        }
    }

    pub fn identity(&self) -> Result<Identity, Failure> {
        let Some(text) = self.key_text() else {
            return read_identity(&self.key_file()?.unwrap_or_default());
        };
        // Some secret stores hold only one line, and keep a key's line breaks as `\n`.
        let read = Identity::from_pem(&text.replace("\\n", "\n"));
        read.or_else(|error| Identity::from_secret(text).map_err(|_| error)).map_err(|error| {
            Failure::refused(error).about("CAIRN_KEY or --key names no file, and is not shown")
        })
    }

    /// The value of `--key` or `CAIRN_KEY`, if it looks like a key, or part of one, and names no
    /// file.
    fn key_text(&self) -> Option<&str> {
        let path = self.key.as_deref()?;
        let text = path.to_str()?;
        let is_in_a_folder = path.parent().is_some_and(Path::is_dir);
        let is_encoded = text.len() >= SHORTEST_KEY && !text.contains('.') && !is_in_a_folder;
        Some(text).filter(|text| (text.contains("-----BEGIN") || is_encoded) && !path.exists())
    }
}

pub fn read_identity(path: &Path) -> Result<Identity, Failure> {
    let about = |failure: Failure| failure.about(path.display());
    let missing = || Failure::refused("no key is here: make one with `cairn id new --name NAME`");
    let pem = if_present(std::fs::read(path)).map_err(|error| about(error.into()))?;
    Identity::from_pem(&String::from_utf8_lossy(&pem.ok_or_else(|| about(missing()))?))
        .map_err(|error| about(Failure::refused(error)))
}

/// Where the client keeps its state.
pub fn home() -> Result<PathBuf, Failure> {
    let given = std::env::var_os("CAIRN_HOME").filter(|home| !home.is_empty()).map(PathBuf::from);
    given
        .or_else(|| Some(dirs::data_dir()?.join("cairn")))
        .ok_or_else(|| Failure::usage("this account has no home folder: set CAIRN_HOME"))
}
