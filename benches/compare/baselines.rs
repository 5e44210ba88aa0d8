//! What a team would otherwise set up: PostgreSQL, nginx, and bare signature checks.

use std::ffi::OsString;
use std::fs;
use std::io::{BufWriter, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use cairn::record::Record;
use cairn::wire::Envelope;
use ed25519_dalek::{Signature, VerifyingKey};
use rayon::prelude::*;
use tempfile::TempDir;

use crate::load::{CONNECTIONS, SECONDS};
use crate::{Outcome, output};

/// A database of its own on the server that `CAIRN_TEST_POSTGRES` names.
pub struct Postgres {
    pub url: String,
    server: String,
    name: String,
}

impl Postgres {
    pub fn fresh() -> Outcome<Self> {
        let server = std::env::var("CAIRN_TEST_POSTGRES")
            .map_err(|_| "PostgreSQL is needed: run `.ci/with-postgres cargo bench`")?;
        if psql(&server, "SHOW fsync")?.trim() != "on" {
            return Err("PostgreSQL must have fsync on".into());
        }
        let name = format!("cairn_bench_{}", fastrand::u64(..));
        psql(&server, &format!("CREATE DATABASE {name}"))?;
        let mut url = url::Url::parse(&server)?;
        url.set_path(&name);
        Ok(Self { url: url.into(), server, name })
    }

    /// What makes a server keep its journal here, and the log's key in `folder`.
    pub fn flags(&self, folder: &Path) -> Vec<OsString> {
        let key = folder.join("log.key").into_os_string();
        vec!["--database".into(), (&self.url).into(), "--log-key-file".into(), key]
    }

    /// Stores the first `held` records in a table with a text index and in one without. The rest
    /// wait in a third, since pgbench cannot make them up: that spares PostgreSQL their transfer.
    pub fn load(&self, records: impl Iterator<Item = Record>, held: usize) -> Outcome<()> {
        psql(&self.url, include_str!("tables.sql"))?;
        let mut copy = Command::new("psql");
        copy.args([&self.url, "-qc", "COPY corpus FROM STDIN (FORMAT csv)"]);
        let mut copy = copy.stdin(Stdio::piped()).spawn()?;
        let mut rows = BufWriter::new(copy.stdin.take().ok_or("no pipe")?);
        for (number, record) in records.enumerate() {
            let (title, body) = (record.title(), record.get("body").unwrap_or_default());
            writeln!(rows, "{number},\\x{},\"{title}\n{body}\"", record.name())?;
        }
        drop(rows.into_inner()?);
        assert!(copy.wait()?.success());
        for table in ["indexed", "plain"] {
            let fill =
                format!("INSERT INTO {table} SELECT hash, body FROM corpus WHERE number < {held}");
            psql(&self.url, &format!("{fill}; CREATE SEQUENCE next_{table} START {held}"))?;
        }
        psql(&self.url, "CREATE INDEX ON indexed USING gin (words)")?;
        psql(&self.url, "VACUUM ANALYZE")?;
        self.rest()
    }

    /// Finishes its background writes, so that they fall in nobody's measurement.
    pub fn rest(&self) -> Outcome<()> {
        psql(&self.url, "CHECKPOINT").map(drop)
    }

    /// New rows a second.
    pub fn insert_rate(&self, table: &str, rows: usize) -> Outcome<f64> {
        let script = insert(table, &format!("(SELECT nextval('next_{table}'))"));
        let rate = self.pgbench(&[script], &format!("-t{}", rows / CONNECTIONS))?;
        self.rest().map(|()| rate)
    }

    /// New rows a second, each the same text under a new key. The text is part of the prepared
    /// statement, so it is neither sent nor read from a table.
    pub fn literal_rate(&self, record: &Record) -> Outcome<f64> {
        // pgbench would take a colon for the start of a variable.
        let text = record.as_str().replace('\'', "''").replace(':', ";");
        let script = format!(
            "\\set number random(1, 1000000000000000)\n\
             INSERT INTO plain VALUES (sha256(int8send(:number)), '{text}') ON CONFLICT DO NOTHING"
        );
        let rate = self.pgbench(&[script], &format!("-T{SECONDS}"))?;
        self.rest().map(|()| rate)
    }

    pub fn duplicate_rate(&self, held: usize) -> Outcome<f64> {
        let script = format!("\\set number random(0, {held} - 1)\n{}", insert("plain", ":number"));
        self.pgbench(&[script], &format!("-T{SECONDS}"))
    }

    pub fn search_rate(&self, queries: &[String]) -> Outcome<f64> {
        let search = |words: &String| {
            let query = format!("plainto_tsquery('english', '{words}')");
            format!(
                "SELECT hash, ts_headline('english', body, {query}) FROM (SELECT hash, body FROM indexed \
                 WHERE words @@ {query} ORDER BY ts_rank(words, {query}) DESC LIMIT 20) AS best"
            )
        };
        self.pgbench(&queries.iter().map(search).collect::<Vec<_>>(), &format!("-T{}", 2 * SECONDS))
    }

    fn pgbench(&self, scripts: &[String], length: &str) -> Outcome<f64> {
        let (folder, mut pgbench) = (TempDir::new()?, Command::new("pgbench"));
        pgbench.args(["--no-vacuum", "--protocol=prepared", &format!("-c{CONNECTIONS}"), length]);
        for (number, script) in scripts.iter().enumerate() {
            let file = folder.path().join(number.to_string());
            fs::write(&file, script)?;
            pgbench.arg("-f").arg(file);
        }
        let printed = output(pgbench.arg(&self.url))?;
        let rate = printed.lines().find_map(|line| line.strip_prefix("tps = ")?.split(' ').next());
        Ok(rate.ok_or("pgbench printed no rate")?.parse()?)
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        let _ = psql(&self.server, &format!("DROP DATABASE {} WITH (FORCE)", self.name));
    }
}

fn insert(table: &str, number: &str) -> String {
    format!(
        "INSERT INTO {table} SELECT hash, body FROM corpus WHERE number = {number} ON CONFLICT DO NOTHING"
    )
}

fn psql(url: &str, sql: &str) -> Outcome<String> {
    output(Command::new("psql").args([url, "-qAtc", sql]))
}

pub struct Nginx {
    pub address: String,
    child: Child,
    _folder: TempDir,
}

impl Nginx {
    /// Serves, from files, the pages that `server` has at these paths.
    pub fn copying(server: &str, paths: &[String]) -> Outcome<Self> {
        let folder = TempDir::new()?;
        // Its workers may run as another user.
        fs::set_permissions(&folder, fs::Permissions::from_mode(0o755))?;
        fs::create_dir_all(folder.path().join("html/r"))?;
        for path in paths {
            let page =
                ureq::get(format!("http://{server}{path}")).call()?.body_mut().read_to_vec()?;
            fs::write(folder.path().join(format!("html{path}")), page)?;
        }
        let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?.to_string();
        let settings = folder.path().join("nginx.conf");
        fs::write(&settings, include_str!("nginx.conf").replace("ADDRESS", &address))?;
        let mut nginx = Command::new("nginx");
        let mut child = nginx.arg("-p").arg(folder.path()).arg("-c").arg(settings).spawn()?;
        while TcpStream::connect(&address).is_err() && child.try_wait()?.is_none() {
            std::thread::sleep(Duration::from_millis(20));
        }
        Ok(Self { address, child, _folder: folder })
    }
}

impl Drop for Nginx {
    /// SIGKILL would leave its workers behind.
    fn drop(&mut self) {
        let _ = Command::new("sh").args(["-c", &format!("kill {}", self.child.id())]).status();
        let _ = self.child.wait();
    }
}

/// Signatures a second, with every core doing nothing else and the keys already decoded.
pub fn verify_rate(envelopes: &[Envelope]) -> Outcome<f64> {
    let key = |envelope: &Envelope| VerifyingKey::from_bytes(envelope.signer.as_bytes());
    let keys = envelopes.iter().map(key).collect::<Result<Vec<_>, _>>()?;
    let start = Instant::now();
    envelopes.par_iter().zip(&keys).try_for_each(|(envelope, key)| {
        key.verify_strict(
            envelope.record.as_bytes(),
            &Signature::from_bytes(envelope.signature.as_bytes()),
        )
    })?;
    Ok(envelopes.len() as f64 / start.elapsed().as_secs_f64())
}
