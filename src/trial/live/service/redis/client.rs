//! Cairn's own connection to Redis.

use std::io::{self, Read, Write};
use std::net::TcpStream;

use percent_encoding::percent_decode_str;

use super::resp;
use crate::trial::error::one_line;
use crate::trial::live::plan::Upstream;
use crate::trial::live::service::{ServiceError, dial};

/// The strings and numbers of a reply, in order and without their nesting.
pub type Reply = Vec<Vec<u8>>;

pub struct Client {
    stream: TcpStream,
    /// The database that the plan's URL names.
    pub database: u32,
}

impl Client {
    pub fn connect(to: &Upstream) -> Result<Self, ServiceError> {
        let database = to.url.path().trim_matches('/').parse().unwrap_or(0);
        let mut client = Self { stream: dial(&to.addresses)?, database };
        if let Some(password) = to.url.password() {
            let user = Some(to.url.username()).filter(|user| !user.is_empty());
            let login = ["AUTH"].into_iter().chain(user).chain([password]);
            client.ask(&login.map(|word| percent_decode_str(word).collect()).collect::<Reply>())?;
        }
        client.select(database).map(|()| client)
    }

    pub fn select(&mut self, database: u32) -> Result<(), ServiceError> {
        self.ask(&["SELECT", &database.to_string()]).map(drop)
    }

    pub fn ask(&mut self, words: &[impl AsRef<[u8]>]) -> Result<Reply, ServiceError> {
        self.stream.write_all(&resp::command(words))?;
        let mut unread = Vec::new();
        loop {
            match resp::value(&unread) {
                Some((_, reply)) if reply.kind == b'-' => {
                    let said = one_line(&reply.first().unwrap_or_default());
                    return Err(ServiceError::Refused(format!("Redis says: {said}")));
                }
                Some((_, reply)) => return Ok(reply.parts.into_iter().map(Vec::from).collect()),
                None => {
                    let mut more = vec![0; unread.len().max(8192)];
                    match self.stream.read(&mut more)? {
                        0 => return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into()),
                        length => unread.extend(&more[..length]),
                    }
                }
            }
        }
    }
}
