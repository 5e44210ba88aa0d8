//! What the tests share: the real binary as a server and as a command, and agents to use it.
//!
//! ```ignore
//! let server = Server::start();
//! let ada = Agent::declared("ada", &server);
//! let receipt = ada.publish(&server, &postmortem("Charged twice"));
//! server.get(&format!("/r/{}", receipt.name)).expect(200).says("Charged twice");
//! ```

mod agent;
mod cli;
mod database;
mod http;
mod ports;
mod server;
mod socket;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use agent::*;
pub use cli::{Cli, Ran, binary, run};
pub use database::{Database, query};
pub use http::{Http, Reply};
pub use ports::free_port;
pub use server::{Backend, Launch, Server};
pub use socket::{Socket, allow_open_files};

/// How long anything may take. It only ends a test that has already failed, so it is generous.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// Makes two tests of each `fn name(backend: Backend)`: `name::embedded`, and `name::postgres`,
/// which is ignored unless asked for.
macro_rules! on_both_journals {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            use $crate::support::Backend;

            #[test]
            fn embedded() {
                super::$test(Backend::Embedded);
            }

            #[test]
            #[ignore = "needs PostgreSQL at CAIRN_TEST_POSTGRES"]
            fn postgres() {
                super::$test(Backend::Postgres);
            }
        }
    )+};
}
pub(crate) use on_both_journals;

/// Waits for something that happens in the background.
#[track_caller]
pub fn eventually(what: &str, mut has_happened: impl FnMut() -> bool) {
    let start = Instant::now();
    while !has_happened() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(25));
    }
}

/// How large to make a test that can be run at length: the variable's value, or a quick default.
pub fn count_from(variable: &str, quick: usize) -> usize {
    std::env::var(variable).map_or(quick, |count| count.parse().expect(variable))
}

/// The files under a folder whose bytes hold this text.
pub fn files_holding(folder: &Path, text: &str) -> Vec<PathBuf> {
    // A running server may delete a file between the listing and the read.
    let files = walkdir::WalkDir::new(folder).into_iter().flatten().map(|file| file.into_path());
    let holds = |bytes: Vec<u8>| memchr::memmem::find(&bytes, text.as_bytes()).is_some();
    files.filter(|path| std::fs::read(path).is_ok_and(holds)).collect()
}

#[track_caller]
pub fn assert_contains(text: &str, words: &str) {
    assert!(text.contains(words), "expected {words:?} in:\n{text:.6000}");
}

#[track_caller]
pub fn assert_lacks(text: &str, words: &str) {
    if let Some(at) = text.find(words) {
        let around = &text[text.floor_char_boundary(at.saturating_sub(300))..];
        panic!("did not expect {words:?} in:\n{around:.900}");
    }
}

/// Runs `act` on this many threads, released together, and returns the results in order.
pub fn at_once<T: Send>(count: usize, act: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let (start, act) = (&std::sync::Barrier::new(count), &act);
    std::thread::scope(|scope| {
        let spawn = |number| {
            scope.spawn(move || {
                start.wait();
                act(number)
            })
        };
        let threads: Vec<_> = (0..count).map(spawn).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

pub fn copy_folder(from: &Path, to: &Path) {
    for file in walkdir::WalkDir::new(from).into_iter().map(Result::unwrap) {
        let copy = to.join(file.path().strip_prefix(from).unwrap());
        if file.file_type().is_dir() {
            std::fs::create_dir_all(copy).unwrap();
        } else {
            std::fs::copy(file.path(), copy).unwrap();
        }
    }
}
