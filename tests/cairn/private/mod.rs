//! A private commons: its gate, and those who pass it. The walk over every route is a unit test,
//! beside the gate.

mod clients;
mod gate;
mod mirrors;
mod outside;
mod policy;

use std::path::PathBuf;

use crate::support::{Cli, Http, Launch, Server};

pub const TOKEN: &str = "ada-0123456789-abcdefghij";
const OTHER_TOKEN: &str = "bob-0123456789-abcdefghij";

pub struct Private {
    pub server: Server,
    /// A client that sends [`TOKEN`].
    pub reader: Http,
    file: PathBuf,
    _operator: Cli,
}

impl Private {
    pub fn start() -> Self {
        Self::of(Launch::new())
    }

    fn of(launch: Launch) -> Self {
        let operator = Cli::new();
        let file = operator.write_secret("readers", format!("{TOKEN}\n"));
        let server = launch.flags(&["--readers", file.to_str().unwrap()]).start();
        Self { reader: bearing(&server, TOKEN), server, file, _operator: operator }
    }
}

fn bearing(server: &Http, token: &str) -> Http {
    server.header("Authorization", &format!("Bearer {token}"))
}
