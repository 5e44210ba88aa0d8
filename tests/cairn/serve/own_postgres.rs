//! A PostgreSQL cluster that a test may stop and crash.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::support::{Ran, run};

pub struct OwnPostgres {
    pub url: String,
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

    /// It offers TLS with `server.crt`, which is for 127.0.0.1. `stranger.crt` is another such.
    pub fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let is_root = folder.path().metadata().unwrap().uid() == 0;
        let user = is_root.then(|| output_of("id", &["-u", "postgres"]).parse().unwrap());
        fs::write(folder.path().join("password"), Self::PASSWORD).unwrap();
        chown(folder.path(), user, None).unwrap();
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let url = format!("postgres://cairn:{}@127.0.0.1:{port}/postgres", Self::PASSWORD);
        let postgres =
            Self { url, folder, programs: output_of("pg_config", &["--bindir"]).into(), user };

        for name in ["server", "stranger"] {
            let request = format!(
                "req -x509 -newkey ed25519 -nodes -subj /CN={name} -keyout {name}.key -out {name}.crt \
                 -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE"
            );
            postgres.run("openssl".as_ref(), &request).expect(0);
        }
        let create =
            "-D data -U cairn -A scram-sha-256 --pwfile password -E UTF8 --no-locale --no-sync";
        postgres.run(&postgres.programs.join("initdb"), create).expect(0);
        // Asynchronous commits would lose acknowledged entries in a crash: Cairn must overrule this.
        let settings = format!(
            "port = {port}\nlisten_addresses = '127.0.0.1'\nunix_socket_directories = ''\n\
             ssl = on\nssl_cert_file = '../server.crt'\nssl_key_file = '../server.key'\n\
             synchronous_commit = off\n"
        );
        fs::write(postgres.folder().join("data/postgresql.auto.conf"), settings).unwrap();
        postgres.control("start");
        postgres
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// `start`, `stop` or `restart`. Stopping is abrupt, as a crash is.
    pub fn control(&self, action: &str) {
        self.pg_ctl(action).expect(0);
    }

    fn pg_ctl(&self, action: &str) -> Ran {
        self.run(&self.programs.join("pg_ctl"), &format!("{action} -D data -l log -m immediate -w"))
    }

    fn run(&self, program: &Path, arguments: &str) -> Ran {
        let mut command = Command::new(program);
        if let Some(user) = self.user {
            command.uid(user);
        }
        run(command.args(arguments.split_whitespace()).current_dir(self.folder()))
    }
}

impl Drop for OwnPostgres {
    fn drop(&mut self) {
        self.pg_ctl("stop");
    }
}
