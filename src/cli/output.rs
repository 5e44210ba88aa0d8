//! Results go to standard output and notices to standard error. Much of either is other people's
//! text, so nothing that could steer a terminal gets through.

use std::fmt::{Display, Write as _};
use std::io::{self, ErrorKind, IsTerminal, Write};

use serde::Serialize;

use super::Failure;
use crate::record::visible::{is_unseen, visible};

/// A result, and a line feed.
pub fn line(text: impl Display) -> Result<(), Failure> {
    write(&visible(&format!("{text}\n")))
}

/// A result as one line of JSON. Unseen characters are escaped, which keeps their value.
pub fn json(value: &impl Serialize) -> Result<(), Failure> {
    let mut escaped = String::new();
    for character in serde_json::to_string(value).map_err(Failure::refused)?.chars() {
        if is_unseen(character) {
            for unit in character.encode_utf16(&mut [0; 2]) {
                let _ = write!(escaped, "\\u{unit:04x}");
            }
        } else {
            escaped.push(character);
        }
    }
    write(&(escaped + "\n"))
}

/// Text whose bytes matter: unchanged for a file or a pipe, and made safe for a terminal.
pub fn exact(text: &str) -> Result<(), Failure> {
    if io::stdout().is_terminal() { line(text.trim_end_matches('\n')) } else { write(text) }
}

pub fn notice(text: impl Display) {
    // There is nowhere left to report that standard error has gone.
    let _ = io::stderr().write_all(visible(&format!("{text}\n")).as_bytes());
}

/// A reader that has had enough, as `head` does, is no reason to leave work half done.
fn write(text: &str) -> Result<(), Failure> {
    let mut out = io::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Failure::refused(error).about("standard output"))
        }
        _ => Ok(()),
    }
}
