//! The `cairn` binary, as a server and as a command, with its memory watched.

use std::ffi::OsString;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use cairn::wire::{Envelope, MAX_BATCH_ITEMS};

use crate::Outcome;
use crate::load::{CONNECTIONS, Posts};

pub fn cairn(home: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_cairn"));
    command.env("CAIRN_HOME", home.join("home"));
    command
}

/// What a piece of work took.
pub struct Cost {
    pub seconds: f64,
    /// The most anonymous memory seen, sampled 50 times a second.
    pub peak_mib: f64,
}

pub fn cost(command: &mut Command) -> Outcome<Cost> {
    let start = Instant::now();
    let child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?;
    let watcher = watch_memory(child.id());
    let ended = child.wait_with_output()?;
    if !ended.status.success() {
        return Err(format!("{command:?}: {}", String::from_utf8_lossy(&ended.stderr)).into());
    }
    Ok(Cost { seconds: start.elapsed().as_secs_f64(), peak_mib: peak(watcher) })
}

fn watch_memory(process: u32) -> JoinHandle<f64> {
    let sample = move || {
        std::thread::sleep(Duration::from_millis(20));
        let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
        status.split_once("RssAnon:")?.1.split_whitespace().next()?.parse::<f64>().ok()
    };
    std::thread::spawn(move || std::iter::from_fn(sample).fold(0.0, f64::max) / 1024.0)
}

fn peak(watcher: JoinHandle<f64>) -> f64 {
    watcher.join().expect("sampling does not panic")
}

pub struct Server {
    pub address: String,
    pub data: PathBuf,
    child: Child,
    watcher: Option<JoinHandle<f64>>,
}

impl Server {
    /// With its defaults, but for rate limits.
    pub fn start(data: PathBuf, flags: &[OsString]) -> Outcome<Self> {
        Self::limited(data, flags, "off")
    }

    pub fn limited(data: PathBuf, flags: &[OsString], rate: &str) -> Outcome<Self> {
        let mut command = cairn(&data);
        command.args(["serve", "--listen=127.0.0.1:0", "--rate-limit", rate, "--log-filter=warn"]);
        let mut child =
            command.arg("--data").arg(&data).args(flags).stdout(Stdio::piped()).spawn()?;
        let watcher = Some(watch_memory(child.id()));
        let line = BufReader::new(child.stdout.take().ok_or("no pipe")?).lines().next();
        let line = line.ok_or("the server did not start")??;
        let address = line.trim_start_matches("listening on http://").to_owned();
        Ok(Self { address, data, child, watcher })
    }

    /// `kill -9`. Returns the most anonymous memory that the server had, in MiB.
    pub fn kill(&mut self) -> f64 {
        let _ = (self.child.kill(), self.child.wait());
        self.watcher.take().map_or(0.0, peak)
    }

    /// A listing waits for the catalog, so this returns once all that was published can be found.
    pub fn settle(&self) -> Outcome<()> {
        loop {
            match ureq::get(format!("http://{}/api/records?limit=1", self.address)).call() {
                Err(ureq::Error::StatusCode(503)) => std::thread::sleep(Duration::from_millis(20)),
                answered => return Ok(answered.map(drop)?),
            }
        }
    }

    pub fn text(&self, path: &str) -> Outcome<String> {
        Ok(ureq::get(format!("http://{}{path}", self.address))
            .call()?
            .body_mut()
            .read_to_string()?)
    }

    pub fn metric(&self, name: &str) -> Outcome<usize> {
        let text = self.text("/metrics")?;
        let value = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
        Ok(value.ok_or("no such metric")?.parse()?)
    }

    /// Publishes in batches, which is not timed.
    pub fn fill(&self, envelopes: &[Envelope]) -> Outcome<()> {
        let before = self.metric("cairn_log_size")?;
        let batch = |items: &[Envelope]| serde_json::json!({ "items": items }).to_string();
        Posts::new("/api/batch", envelopes.chunks(MAX_BATCH_ITEMS).map(batch))
            .send(&[&self.address], 4)?;
        self.settle()?;
        assert_eq!(self.metric("cairn_log_size")?, before + envelopes.len());
        Ok(())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Publishes a second, one to a request, until every server's catalog has caught up.
pub fn publish_rate(servers: &[&Server], envelopes: &[Envelope]) -> Outcome<f64> {
    let posts = Posts::new("/api/records", envelopes.iter().map(Envelope::to_json));
    let addresses: Vec<_> = servers.iter().map(|server| &*server.address).collect();
    let start = Instant::now();
    posts.send(&addresses, CONNECTIONS)?;
    servers.iter().try_for_each(|server| server.settle())?;
    Ok(envelopes.len() as f64 / start.elapsed().as_secs_f64())
}
