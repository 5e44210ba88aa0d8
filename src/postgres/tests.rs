use std::fs;
use std::io::{Read, Write};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use super::Target;
use super::defaults::Environment;
use super::parameters::Parameters;
use super::target::Wanted;
use super::tls::Mode;

fn environment(variables: &[(&str, &str)]) -> Environment {
    let owned = variables.iter().map(|(name, value)| (name.to_string(), value.to_string()));
    Environment { variables: owned.collect(), home: None }
}

fn parse(address: &str) -> Target {
    Target::parse_in(address, &environment(&[])).unwrap()
}

/// As `user:password@host:port,…/database`.
fn spelled(target: &Target) -> String {
    let (config, none) = (&target.config, "-");
    let hosts: Vec<_> = target.hosts.iter().map(|it| format!("{}:{}", it.name, it.port)).collect();
    let password = config.get_password().map(|bytes| str::from_utf8(bytes).unwrap());
    let password = password.or(target.hosts[0].password.as_deref()).unwrap_or(none);
    let (user, database) = (config.get_user().unwrap(), config.get_dbname().unwrap_or(none));
    format!("{user}:{password}@{}/{database}", hosts.join(","))
}

#[test]
fn both_spellings_mean_what_libpq_says() {
    for (address, expected) in [
        ("postgres://u:p%40ss@db/c", "u:p@ss@db:5432/c"),
        (" postgresql://u@[::1]:6432,two/c\n", "u:-@::1:6432,two:5432/c"),
        ("postgres://u@%2Frun%2Fpg/c", "u:-@/run/pg:5432/c"),
        ("postgres:///c?host=/run/pg&user=u&port=1", "u:-@/run/pg:1/c"),
        ("postgres://u@one/c?host=two&dbname=d", "u:-@two:5432/d"),
        ("postgres://db:1/c?user=me@example.org&password=a+b", "me@example.org:a+b@db:1/c"),
        ("postgres://u:a/b@db", "u:a/b@db:5432/-"),
        (r"host=a,b port = 7 user=u password='it\'s one' dbname=c", "u:it's one@a:7,b:7/c"),
        ("user=u hostaddr=127.0.0.1", "u:-@127.0.0.1:5432/-"),
    ] {
        assert_eq!(spelled(&parse(address)), expected, "{address}");
    }
}

#[test]
fn timers_and_session_kinds_are_taken() {
    let target = parse(
        "postgres://u@db?keepalives=1&keepalives_idle=30&keepalives_interval=5&keepalives_count=3\
         &tcp_user_timeout=900&connect_timeout=0&target_session_attrs=prefer-standby\
         &gssencmode=disable&client_encoding=utf8&sslcompression=0",
    );
    let config = &target.config;
    assert_eq!(config.get_keepalives_idle(), Duration::from_secs(30));
    assert_eq!(config.get_keepalives_interval(), Some(Duration::from_secs(5)));
    assert_eq!(config.get_keepalives_retries(), Some(3));
    assert_eq!(config.get_tcp_user_timeout(), Some(&Duration::from_millis(900)));
    assert_eq!((config.get_connect_timeout(), target.wanted), (None, Wanted::PreferStandby));
}

#[test]
fn the_address_comes_before_its_service_and_that_before_the_variables() {
    let home = tempfile::tempdir().unwrap();
    let services =
        "[other]\nport=1\n\n[commons]\n# The primary\nhost=served\nuser=served\n[last]\nport=2";
    fs::write(home.path().join(".pg_service.conf"), services).unwrap();
    let variables =
        [("PGSERVICE", "commons"), ("PGHOST", "x"), ("PGPORT", "9"), ("PGSSLMODE", "allow")];
    let environment = Environment { home: Some(home.path().into()), ..environment(&variables) };
    let parse = |address| Target::parse_in(address, &environment).unwrap();
    assert_eq!(spelled(&parse("postgres://u@/c")), "u:-@served:9/c");
    assert_eq!(parse("postgres://").tls.mode, Mode::Allow);
    assert_eq!(parse("postgres://?sslmode=disable").tls.mode, Mode::Disable);

    let passwords = home.path().join(".pgpass");
    fs::write(&passwords, "served:9:c:v:no\n*:*:c:u:a\\:b\r\n*:*:*:*:later\n").unwrap();
    fs::set_permissions(&passwords, fs::Permissions::from_mode(0o644)).unwrap();
    assert_eq!(spelled(&parse("postgres://u@/c")), "u:-@served:9/c");
    fs::set_permissions(&passwords, fs::Permissions::from_mode(0o600)).unwrap();
    assert_eq!(spelled(&parse("postgres://u@/c")), "u:a:b@served:9/c");
}

#[test]
fn a_refusal_names_the_cause_and_not_the_password() {
    for (address, expected) in [
        ("mysql://u:hunter2@db/c?a=b", "not a PostgreSQL URL"),
        ("hunter2", "not a PostgreSQL URL"),
        ("postgres://u:a@hunter2@db", "more than one @"),
        ("password='hunter2", "a quote is not closed"),
        ("postgres://u:hunter2@db?sslmod=require", "no connection parameter called sslmod"),
        ("postgres://u:hunter2@db?sslmode=on", "one of prefer, disable, allow, require"),
        ("postgres://u:hunter2", "port, in the URL or the environment, must be a number"),
        ("host=a,b port=1,2,3", "once for each host"),
        ("postgres://db?sslmode=verify-ca", "sslrootcert"),
        ("postgres://db?sslmode=verify-ca&sslrootcert=system", "verify-full"),
        ("postgres://db?sslmode=verify-full&sslrootcert=/no/such.crt", "/no/such.crt"),
        ("postgres://db?sslmode=disable&sslrootcert=system", "verify-full"),
        ("postgres://db?sslmode=", "one of prefer, disable, allow, require"),
        ("host=db channel_binding=''", "one of prefer, disable, require"),
        ("postgres://db?sslnegotiation=direct", "verify-full with sslnegotiation=direct"),
        ("host=db sslnegotiation=direct sslmode=allow", "with sslnegotiation=direct"),
        ("host=db sslnegotiation=direct sslmode=disable", "with sslnegotiation=direct"),
        ("postgres://db?gssencmode=require", "cannot honour PostgreSQL's gssencmode"),
        ("service=absent", "no service file defines absent"),
    ] {
        let message =
            Target::parse_in(address, &environment(&[])).err().expect(address).to_string();
        assert!(message.contains(expected) && !message.contains("hunter2"), "{address}: {message}");
    }
}

#[test]
fn every_way_of_asking_libpq_for_tls_is_heard() {
    let home = tempfile::tempdir().unwrap();
    let services = "[twice] # A comment\nsslmode=verify-full\nsslmode=disable\n";
    fs::write(home.path().join(".pg_service.conf"), services).unwrap();
    for (address, variables) in [
        ("service=twice", &[][..]),
        ("requiressl=10", &[]),
        ("postgres://db?ssl=true", &[]),
        ("host=db", &[("PGREQUIRESSL", "1 ")]),
        ("sslrootcert=system sslnegotiation=direct", &[]),
    ] {
        let environment = Environment { home: Some(home.path().into()), ..environment(variables) };
        let parameters = environment.complete(Parameters::parse(address).unwrap()).unwrap();
        assert_eq!(Mode::of(&parameters).unwrap(), Mode::VerifyFull, "{address}");
    }
}

#[tokio::test]
async fn a_silent_address_does_not_use_up_the_time_of_a_names_other_addresses() {
    let answering = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = answering.local_addr().unwrap().port();
    let _silent = TcpListener::bind(("127.0.0.2", port)).unwrap();
    let server = std::thread::spawn(move || {
        let (mut stream, _) = answering.accept().unwrap();
        assert_ne!(stream.read(&mut [0; 1024]).unwrap(), 0);
        // AuthenticationOk and ReadyForQuery.
        stream.write_all(b"R\0\0\0\x08\0\0\0\0Z\0\0\0\x05I").unwrap();
        stream
    });
    let target = parse(&format!("postgres://u@db:{port}?sslmode=disable&connect_timeout=2"));
    let both = |_| async { Ok(["127.0.0.2", "127.0.0.1"].map(|it| it.parse().unwrap()).into()) };
    target.connect_with(both).await.unwrap();
    drop(server.join().unwrap());

    let message = target.connect_with(both).await.err().unwrap().to_string();
    let first =
        format!("db (127.0.0.2), port {port}: no answer in time; db (127.0.0.1), port {port}: ");
    assert!(message.starts_with(&first), "{message}");
}
