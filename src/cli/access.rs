//! A reader's token and a proxy's headers, and the one server that each may be sent to.
//!
//! A flag applies to the server that the command is run against. An environment variable stays set
//! for later commands, so if `CAIRN_SERVER` is set, the variable applies only to that server. The
//! variables are read here because clap would not say which of the two a value came from.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::Failure;
use crate::client::access::Access;
use crate::client::http::is_same_server;
use crate::wire::Token;

#[derive(Clone, clap::Args)]
#[group(id = "access")]
pub struct Args {
    /// A file with your token for a private commons. Or set CAIRN_TOKEN or CAIRN_TOKEN_FILE
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// A header for a proxy before that commons; may be repeated. Or set CAIRN_HEADER, one a line
    #[arg(long, value_name = "NAME: VALUE")]
    header: Vec<String>,
}

impl Args {
    /// The token and headers to send to `server`.
    pub fn to(&self, server: &str) -> Result<Access, Failure> {
        let is_their_server =
            variable("CAIRN_SERVER").is_none_or(|named| is_same_server(&named, server));
        let variable = |name| variable(name).filter(|_| is_their_server);
        let mut access = Access::default();
        let token = match (&self.token_file, variable("CAIRN_TOKEN"), variable("CAIRN_TOKEN_FILE"))
        {
            (Some(file), ..) => Some(token_in(file).map_err(|it| it.about("--token-file"))?),
            (None, Some(_), Some(_)) => {
                return Err(Failure::usage("set CAIRN_TOKEN or CAIRN_TOKEN_FILE, not both"));
            }
            (None, Some(text), None) => {
                Some(text.parse().map_err(|why| Failure::usage(why).about("CAIRN_TOKEN"))?)
            }
            (None, None, Some(file)) => {
                Some(token_in(file.as_ref()).map_err(|it| it.about("CAIRN_TOKEN_FILE"))?)
            }
            (None, None, None) => None,
        };
        token.iter().try_for_each(|token| access.add_token(token))?;

        let (source, headers) = match variable("CAIRN_HEADER") {
            Some(lines) if self.header.is_empty() => ("CAIRN_HEADER", lines),
            _ => ("--header", self.header.join("\n")),
        };
        for line in headers.lines().filter(|line| !line.trim().is_empty()) {
            add_header(&mut access, line).map_err(|failure| failure.about(source))?;
        }
        Ok(access)
    }
}

/// An environment variable's value. An empty one counts as unset, since that is what a CI job gets
/// when its secret is missing.
pub fn variable(name: &str) -> Option<String> {
    let value = std::env::var_os(name)?.to_string_lossy().into_owned();
    Some(value).filter(|value| !value.trim().is_empty())
}

/// The file's name is never shown, in case it is the token itself.
fn token_in(file: &Path) -> Result<Token, Failure> {
    let lines = Token::read_all(file)
        .map_err(|error| Failure::usage(format_args!("the file cannot be read: {error}")))?;
    let not_one = |_| Failure::usage("the file must hold exactly one token, your own");
    lines.into_iter().exactly_one().map_err(not_one)?.map_err(Failure::usage)
}

fn add_header(access: &mut Access, line: &str) -> Result<(), Failure> {
    let (name, value) = line
        .split_once(':')
        .ok_or_else(|| Failure::usage("give a name, a colon and a value, as in 'X-Login: abc'"))?;
    Ok(access.add_header(name, value)?)
}
