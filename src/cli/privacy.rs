//! Who may read what `cairn serve` serves. What has been private does not become public because a
//! flag was forgotten.

use std::path::{Path, PathBuf};

use clap::builder::BoolishValueParser;

use super::Failure;
use crate::plumbing::durable::{self, if_present};
use crate::server::Readers;

/// In the data folder of a commons that was last served with `--readers`.
const MARK: &str = "private";
const MARK_TEXT: &str = "While this file is here, `cairn serve` needs --readers or --public.\n";

#[derive(clap::Args)]
#[group(id = "privacy")]
pub struct Args {
    /// Be private: answer only those who send a token from this file, which has one a line and is
    /// read again when it changes
    #[arg(long, env = "CAIRN_READERS", value_name = "FILE", hide_env_values = true)]
    readers: Option<PathBuf>,
    /// Let anyone read a commons that has been private, or a mirror of a private one
    #[arg(long, env = "CAIRN_PUBLIC", value_parser = BoolishValueParser::new())]
    public: bool,
}

impl Args {
    /// `None` if anyone may read. `logs_in` says that this is a mirror with a token or a header for
    /// its origin.
    pub fn readers(&self, data: &Path, logs_in: bool) -> Result<Option<Readers>, Failure> {
        let why = match (&self.readers, self.public) {
            (Some(_), true) => return Err(Failure::usage("give --readers or --public, not both")),
            (Some(file), false) => {
                let opened = Readers::open(file);
                return opened.map(Some).map_err(|why| Failure::usage(why).about("--readers"));
            }
            (None, false) if logs_in => "this mirror logs in to its origin".to_owned(),
            (None, false) if data.join(MARK).exists() => {
                format!("the commons in {} has been private", data.display())
            }
            (None, _) => return Ok(None),
        };
        Err(Failure::usage(format_args!(
            "{why}, and would now be open to anyone. Give --readers FILE to keep it private, or \
             --public if you mean that"
        )))
    }

    /// Notes the choice in the data folder, for the next start.
    pub fn remember(&self, data: &Path) -> Result<(), Failure> {
        let mark = data.join(MARK);
        let noted = match (&self.readers, mark.exists()) {
            (Some(_), false) => durable::replace(&mark, MARK_TEXT.as_bytes()),
            (None, true) => if_present(std::fs::remove_file(&mark)).map(drop),
            _ => Ok(()),
        };
        noted.map_err(|error| Failure::refused(error).about(mark.display()))
    }
}
