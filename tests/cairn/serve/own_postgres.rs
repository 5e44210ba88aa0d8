//! A PostgreSQL cluster that a test may stop and crash, its standby, and a PgBouncer before it.

use std::fs;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use crate::support::{Ran, eventually, free_port, query, run};

pub struct OwnPostgres {
    pub url: String,
    pub port: u16,
    folder: TempDir,
    programs: PathBuf,
    /// PostgreSQL refuses to run as root.
    user: Option<u32>,
}

fn output_of(program: &str, arguments: &[&str]) -> String {
    run(Command::new(program).args(arguments)).expect(0).stdout.trim().to_owned()
}

impl OwnPostgres {
    pub const PASSWORD: &str = "correct-horse";

    /// It offers TLS with `server.crt`, which is for 127.0.0.1 and is its own authority.
    /// `stranger.crt` is another such, and `cairn.crt` is one that the user may log in with.
    pub fn start() -> Self {
        let postgres = Self::unmade();
        fs::write(postgres.folder().join("password"), Self::PASSWORD).unwrap();
        for name in ["server", "stranger", "cairn"] {
            let is_authority = if name == "server" { "TRUE" } else { "FALSE" };
            let request = format!(
                "req -x509 -newkey ed25519 -nodes -subj /CN={name} -keyout {name}.key -out {name}.crt \
                 -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:{is_authority}"
            );
            postgres.openssl(&request);
        }
        let create =
            "-D data -U cairn -A scram-sha-256 --pwfile password -E UTF8 --no-locale --no-sync";
        postgres.run(&postgres.programs.join("initdb"), create).expect(0);
        // Asynchronous commits would lose acknowledged entries in a crash: Cairn must overrule this.
        postgres.start_with(
            "ssl = on\nssl_cert_file = '../server.crt'\nssl_key_file = '../server.key'\n\
             ssl_ca_file = '../cairn.crt'\nsynchronous_commit = off\n",
        );
        postgres
    }

    /// A standby of this cluster, which from now on waits for it.
    pub fn synchronous_standby(&self) -> Self {
        let standby = Self::unmade();
        let copy = format!("-D data -d {} --checkpoint fast --no-sync", self.url);
        standby.run(&standby.programs.join("pg_basebackup"), &copy).expect(0);
        fs::write(standby.folder().join("data/standby.signal"), "").unwrap();
        standby.start_with(&format!("primary_conninfo = '{}'\n", self.url));
        self.query("ALTER SYSTEM SET synchronous_standby_names = '*'");
        self.query("SELECT pg_reload_conf()");
        eventually("the standby is synchronous", || {
            self.query("SELECT sync_state FROM pg_stat_replication") == ["sync"]
        });
        standby
    }

    /// In transaction mode, with so few backends that every client meets several.
    pub fn bouncer(&self) -> Bouncer {
        let (port, password) = (free_port(), Self::PASSWORD);
        let settings = format!(
            "[databases]\n* = host=127.0.0.1 port={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n\
             listen_port = {port}\nunix_socket_dir =\nauth_type = scram-sha-256\nauth_file = users\n\
             pool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1\n",
            self.port
        );
        fs::write(self.folder().join("bouncer.ini"), settings).unwrap();
        fs::write(self.folder().join("users"), format!("\"cairn\" \"{password}\"\n")).unwrap();
        let mut command = self.command("/usr/sbin/pgbouncer".as_ref(), "bouncer.ini");
        let process = command.stderr(Stdio::null()).spawn().unwrap();
        let bouncer = Bouncer { url: url_at(port), process };
        eventually("PgBouncer listens", || query(&bouncer.url, "SELECT 1").is_ok());
        bouncer
    }

    #[track_caller]
    pub fn query(&self, sql: &str) -> Vec<String> {
        query(&self.url, sql).unwrap()
    }

    fn unmade() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let is_root = folder.path().metadata().unwrap().uid() == 0;
        let user = is_root.then(|| output_of("id", &["-u", "postgres"]).parse().unwrap());
        chown(folder.path(), user, None).unwrap();
        let (port, programs) = (free_port(), output_of("pg_config", &["--bindir"]).into());
        Self { url: url_at(port), port, folder, programs, user }
    }

    fn start_with(&self, settings: &str) {
        let (port, folder) = (self.port, self.folder().display());
        let place = format!(
            "port = {port}\nlisten_addresses = '127.0.0.1'\nunix_socket_directories = '{folder}'\n"
        );
        fs::write(self.folder().join("data/postgresql.auto.conf"), place + settings).unwrap();
        self.control("start");
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// `start`, `stop`, `restart` or `reload`. Stopping is abrupt, as a crash is.
    pub fn control(&self, action: &str) {
        self.pg_ctl(action).expect(0);
    }

    fn pg_ctl(&self, action: &str) -> Ran {
        self.run(&self.programs.join("pg_ctl"), &format!("{action} -D data -l log -m immediate -w"))
    }

    pub fn promote(&self) {
        self.run(&self.programs.join("pg_ctl"), "promote -D data -w").expect(0);
    }

    /// Runs it in the cluster's folder, as the cluster's owner.
    pub fn openssl(&self, arguments: &str) -> Ran {
        self.run("openssl".as_ref(), arguments).expect(0)
    }

    fn run(&self, program: &Path, arguments: &str) -> Ran {
        run(&mut self.command(program, arguments))
    }

    fn command(&self, program: &Path, arguments: &str) -> Command {
        let mut command = Command::new(program);
        if let Some(user) = self.user {
            command.uid(user);
        }
        command.args(arguments.split_whitespace()).current_dir(self.folder());
        command
    }
}

fn url_at(port: u16) -> String {
    format!("postgres://cairn:{}@127.0.0.1:{port}/postgres", OwnPostgres::PASSWORD)
}

pub struct Bouncer {
    pub url: String,
    process: Child,
}

impl Drop for Bouncer {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

impl Drop for OwnPostgres {
    fn drop(&mut self) {
        self.pg_ctl("stop");
    }
}
