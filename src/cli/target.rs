//! An argument that stands for a record: its name, the first digits of that, its URL, or a file.

use std::path::Path;

use super::{Failure, Options, input};
use crate::client::Client;
use crate::record::{Kind, Name, Record};

pub fn is_url(text: &str) -> bool {
    text.split_once("://").is_some_and(|(scheme, _)| {
        scheme.eq_ignore_ascii_case("http") || scheme.eq_ignore_ascii_case("https")
    })
}

/// Anything that is neither a URL nor hex digits is taken for a path, so that a mistyped path gets
/// the error "no such file".
pub fn is_file(text: &str) -> bool {
    let is_digits = text.trim().bytes().all(|byte| byte.is_ascii_hexdigit());
    !is_url(text) && (!is_digits || Path::new(text).is_file())
}

/// The record's full name, and a client of its commons: the one in the URL, or else `--server`.
pub fn locate(text: &str, options: &Options) -> Result<(Client, Name), Failure> {
    let client = match split_url(text)? {
        Some((server, _)) => options.client_of(server)?,
        None => options.client()?,
    };
    let name = name(text, &client)?;
    Ok((client, name))
}

/// The record's full name. From a URL only the digits are used, and `client` completes a short
/// name.
pub fn name(text: &str, client: &Client) -> Result<Name, Failure> {
    Ok(client.resolve(digits(text)?)?)
}

/// The record in a file, or the one fetched by its name with its hash and signatures checked.
/// `kind` is for a file that does not say.
pub fn record(text: &str, kind: Option<Kind>, options: &Options) -> Result<Record, Failure> {
    if is_file(text) {
        return input::record(Path::new(text), kind);
    }
    let (client, name) = locate(text, options)?;
    Ok(client.get(name)?.record().clone())
}

/// The digits of a name, or of a record's URL.
pub fn digits(text: &str) -> Result<&str, Failure> {
    let digits = split_url(text)?.map_or(text, |(_, digits)| digits).trim();
    if !(8..=64).contains(&digits.len()) || !digits.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        let wanted = "give its 64 hex digits, at least the first 8, or the address of its page";
        return Err(Failure::usage(format_args!("not a record's name: {wanted}")));
    }
    Ok(digits)
}

/// Splits a record's URL into the commons' address and the name's digits.
fn split_url(text: &str) -> Result<Option<(&str, &str)>, Failure> {
    if !is_url(text) {
        return Ok(None);
    }
    let page = text.split(['?', '#']).next().unwrap_or(text);
    let (server, rest) = page
        .rsplit_once("/r/")
        .or_else(|| page.rsplit_once("/api/records/"))
        .ok_or_else(|| Failure::usage("not a record's address, which has /r/ and then a name"))?;
    Ok(Some((server, rest.split(['.', '/']).next().unwrap_or(rest))))
}
