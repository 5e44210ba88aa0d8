//! Results go to standard output and notices to standard error. Much of either is other people's
//! text, so nothing that could steer a terminal gets through.

use std::fmt::{Display, Write as _};
use std::io::{self, BufRead, ErrorKind, IsTerminal, Write};
use std::sync::LazyLock;

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

use super::Failure;
use crate::record::visible::{is_unseen, visible};

/// Progress bars. They are drawn only on a terminal, and hidden while anything else is printed.
static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// A bar that disappears when it is dropped.
pub fn progress(doing: &'static str, total: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {human_pos}/{human_len}");
    let bar = ProgressBar::new(total).with_style(style.expect("a fixed template"));
    BARS.add(bar.with_finish(ProgressFinish::AndClear)).with_message(doing)
}

/// Such as `1 entry` or `2 entries`.
pub fn count(number: impl Display, one: &str, many: &str) -> String {
    let number = number.to_string();
    format!("{number} {}", if number == "1" { one } else { many })
}

/// Puts other people's text on one line, so that it cannot fake a line of our output.
pub fn inline(text: &str) -> String {
    text.replace('\n', " ")
}

/// The text as one argument in a command that the user may paste into a shell.
pub fn shell_word(text: &str) -> String {
    let is_plain = |it: char| it.is_alphanumeric() || "/._-:".contains(it);
    if !text.is_empty() && text.chars().all(is_plain) {
        return text.into();
    }
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// A result, and a line feed.
pub fn line(text: impl Display) -> Result<(), Failure> {
    write(&visible(&format!("{text}\n")))
}

/// Like [`line`], but a closed pipe is an error. `cairn watch` must not count such an event as
/// delivered.
pub fn line_or_error(text: &str) -> io::Result<()> {
    flushed(&visible(&format!("{text}\n")))
}

/// A result as one line of JSON.
pub fn json(value: &impl Serialize) -> Result<(), Failure> {
    write(&(as_json(value)? + "\n"))
}

/// JSON with invisible characters written as `\u` escapes, so they are safe to print and still
/// parse to the same value.
pub fn as_json(value: &impl Serialize) -> io::Result<String> {
    let mut escaped = String::new();
    for character in serde_json::to_string(value)?.chars() {
        if is_unseen(character) {
            for unit in character.encode_utf16(&mut [0; 2]) {
                let _ = write!(escaped, "\\u{unit:04x}");
            }
        } else {
            escaped.push(character);
        }
    }
    Ok(escaped)
}

/// Text whose bytes matter: unchanged for a file or a pipe, and made safe for a terminal.
pub fn exact(text: &str) -> Result<(), Failure> {
    if io::stdout().is_terminal() { line(text.trim_end_matches('\n')) } else { write(text) }
}

/// Like [`exact`], for lines that may not fit in memory.
pub fn copy(mut lines: impl BufRead) -> Result<(), Failure> {
    let mut line = String::new();
    while lines.read_line(&mut line)? > 0 {
        exact(&line)?;
        line.clear();
    }
    Ok(())
}

pub fn notice(text: impl Display) {
    // If standard error is closed, there is nowhere to report that.
    let _ = BARS.suspend(|| io::stderr().write_all(visible(&format!("{text}\n")).as_bytes()));
}

/// A closed pipe, as after `| head`, is ignored, so that the command still finishes its work.
fn write(text: &str) -> Result<(), Failure> {
    match flushed(text) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Failure::refused(error).about("standard output"))
        }
        _ => Ok(()),
    }
}

fn flushed(text: &str) -> io::Result<()> {
    let mut out = io::stdout();
    BARS.suspend(|| out.write_all(text.as_bytes()).and_then(|()| out.flush()))
}
