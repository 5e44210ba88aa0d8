//! Load on loopback, over 64 connections: POSTs from here, and GETs from wrk.

use std::io::Write;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::{Outcome, output};

pub const CONNECTIONS: usize = 64;
pub const SECONDS: u32 = 5;

/// Whole requests, made before any clock starts.
pub struct Posts(Vec<Vec<u8>>);

impl Posts {
    pub fn new(path: &str, bodies: impl Iterator<Item = String>) -> Self {
        let request = |body: String| {
            let length = body.len();
            format!(
                "POST {path} HTTP/1.1\r\nhost: localhost\r\ncontent-length: {length}\r\n\r\n{body}"
            )
        };
        Self(bodies.map(|body| request(body).into_bytes()).collect())
    }

    /// Sends each once, spread over the servers. Every reply must succeed.
    pub fn send(&self, servers: &[&str], connections: usize) -> Outcome<()> {
        let next = AtomicUsize::new(0);
        let converse = async |server: &str| -> Outcome<()> {
            let (mut stream, mut reply) =
                (TcpStream::connect(server).await?, Vec::with_capacity(4096));
            while let Some(request) = self.0.get(next.fetch_add(1, Ordering::Relaxed)) {
                stream.write_all(request).await?;
                reply.clear();
                while !is_whole(&reply) {
                    if stream.read_buf(&mut reply).await? == 0 {
                        return Err("the server hung up".into());
                    }
                }
                if !reply.starts_with(b"HTTP/1.1 20") {
                    return Err(String::from_utf8_lossy(&reply).into());
                }
            }
            Ok(())
        };
        let all = servers.iter().cycle().take(connections).map(|server| converse(server));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
        runtime.block_on(futures_util::future::try_join_all(all)).map(drop)
    }
}

fn is_whole(reply: &[u8]) -> bool {
    let length = || {
        let head = memchr::memmem::find(reply, b"\r\n\r\n")?;
        let (_, rest) =
            std::str::from_utf8(&reply[..head + 2]).ok()?.split_once("content-length: ")?;
        Some(head + 4 + rest.split_once('\r')?.0.parse::<usize>().ok()?)
    };
    length().is_some_and(|length| reply.len() >= length)
}

pub struct Reads {
    pub rate: f64,
    pub p99_ms: f64,
}

/// GETs paths at random. Every reply must succeed.
pub fn read(server: &str, paths: &[String], seconds: u32) -> Outcome<Reads> {
    let (rate, p99_ms) = wrk(server, "paths.lua", paths, seconds)?;
    Ok(Reads { rate, p99_ms })
}

/// POSTs envelopes in order until the time is up. Returns how many, and in how many seconds.
pub fn post(server: &str, envelopes: &[String]) -> Outcome<(f64, f64)> {
    wrk(server, "posts.lua", envelopes, SECONDS)
}

/// Runs a script on a file of lines, and returns the two figures that it prints.
fn wrk(server: &str, script: &str, lines: &[String], seconds: u32) -> Outcome<(f64, f64)> {
    let mut list = tempfile::NamedTempFile::new()?;
    list.write_all(lines.join("\n").as_bytes())?;
    let mut wrk = Command::new("wrk");
    wrk.args(["-t1", &format!("-c{CONNECTIONS}"), &format!("-d{seconds}s"), "--timeout=30s"]);
    wrk.args(["-s", &format!("{}/benches/compare/{script}", env!("CARGO_MANIFEST_DIR"))]);
    let printed = output(wrk.arg(format!("http://{server}")).arg("--").arg(list.path()))?;
    match serde_json::from_str(printed.lines().last().unwrap_or_default())? {
        (first, second, 0_u64) => Ok((first, second)),
        _ => Err(format!("some requests failed:\n{printed}").into()),
    }
}
