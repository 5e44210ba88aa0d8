//! The variables and files that lead a program's connections to its gateway, and make it trust the
//! trial's authority. Many clients read no proxy variable or bring their own roots, so Python, Node
//! and Ruby also load a few lines from `preload/`.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::io;
use std::net::SocketAddr;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use itertools::Itertools;
use regex::{Captures, Regex};
use tempfile::TempDir;

use super::authority::Authority;

const PRELOADS: [(&str, &str); 3] = [
    ("sitecustomize.py", include_str!("preload/sitecustomize.py")),
    ("cairn_trial.cjs", include_str!("preload/cairn_trial.cjs")),
    ("cairn_trial.rb", include_str!("preload/cairn_trial.rb")),
];
/// Each names a file of roots to trust instead of the usual ones.
const INSTEAD_OF_ROOTS: [&str; 5] =
    ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "AWS_CA_BUNDLE", "HTTPLIB2_CA_CERTS"];
/// Each names a file of roots to trust as well.
const BESIDES_ROOTS: [&str; 2] = ["NODE_EXTRA_CA_CERTS", "DENO_CERT"];

/// Where a command line sets one of the variables that load a preload.
static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\b(PYTHONPATH|NODE_OPTIONS|RUBYLIB|RUBYOPT|JAVA_TOOL_OPTIONS)=")
        .expect("a fixed pattern")
});

pub struct Environment {
    /// It holds nothing secret, and a worker may run as another user.
    folder: TempDir,
    authority: String,
    local_names: String,
}

impl Environment {
    pub fn new(authority: &Authority, local_names: &[String]) -> io::Result<Self> {
        let mut builder = tempfile::Builder::new();
        let folder =
            builder.prefix("cairn-trial-").permissions(Permissions::from_mode(0o755)).tempdir()?;
        let write = |name: &str, bytes: &[u8]| fs::write(folder.path().join(name), bytes);
        PRELOADS.iter().try_for_each(|(name, text)| write(name, text.as_bytes()))?;

        let system = rustls_native_certs::load_native_certs().certs;
        let roots = system.iter().map(|root| &root[..]).chain([authority.der()]).collect_vec();
        write("authority.pem", authority.pem().as_bytes())?;
        write("roots.pem", roots.iter().map(|root| pem(root)).join("").as_bytes())?;
        write("roots.jks", &java_key_store(&roots))?;
        let roots = folder.path().join("roots.pem");
        let ini = format!("curl.cainfo=\"{0}\"\nopenssl.cafile=\"{0}\"\n", roots.display());
        write("cairn_trial.ini", ini.as_bytes())?;

        let local = ["localhost", "127.0.0.1", "::1"].into_iter();
        let local_names = local.chain(local_names.iter().map(String::as_str)).unique().join(",");
        Ok(Self { folder, authority: authority.pem(), local_names })
    }

    /// What to set for a command that runs in `cwd`. `given` is what it would have had otherwise.
    pub fn variables(
        &self,
        gateway: SocketAddr,
        cwd: &Path,
        given: impl Fn(&str) -> Option<String>,
    ) -> io::Result<BTreeMap<String, String>> {
        let given = |name: &str| given(name).filter(|value| !value.is_empty());
        let (mut set, proxy) = (BTreeMap::new(), format!("http://{gateway}"));
        // The user's own proxy would forward what must be refused, and their exceptions go round it.
        for (name, value) in [
            ("HTTP_PROXY", &proxy),
            ("HTTPS_PROXY", &proxy),
            ("ALL_PROXY", &proxy),
            // Clients match its entries as suffixes, so the gateway sees to other local names.
            ("NO_PROXY", &"localhost,127.0.0.1".into()),
        ] {
            set.extend([name.into(), name.to_lowercase()].map(|name| (name, value.clone())));
        }
        set.insert("CAIRN_TRIAL_GATEWAY".into(), gateway.port().to_string());
        set.insert("CAIRN_TRIAL_LOCAL".into(), self.local_names.clone());

        let folder = self.folder.path();
        for (names, usual) in
            [(&INSTEAD_OF_ROOTS[..], "roots.pem"), (&BESIDES_ROOTS, "authority.pem")]
        {
            for &name in names {
                let own = given(name).and_then(|file| fs::read(cwd.join(file)).ok());
                let file = own.map_or(Ok(folder.join(usual)), |own| self.with_authority(&own))?;
                set.insert(name.into(), file.display().to_string());
            }
        }

        let folder = folder.display();
        for (name, ours, separator) in [
            ("PYTHONPATH", folder.to_string(), ':'),
            ("NODE_OPTIONS", format!("--require \"{folder}/cairn_trial.cjs\""), ' '),
            ("RUBYLIB", folder.to_string(), ':'),
            ("RUBYOPT", "-rcairn_trial".into(), ' '),
            ("JAVA_TOOL_OPTIONS", self.java_options(gateway), ' '),
        ] {
            let start = format!("{ours}{separator}");
            set.insert(name.into(), given(name).map_or(ours, |own| format!("{start}{own}")));
            set.insert(format!("CAIRN_TRIAL_{name}"), start);
        }
        // An empty entry stands for PHP's usual folder.
        let scanned = given("PHP_INI_SCAN_DIR").unwrap_or_default();
        set.insert("PHP_INI_SCAN_DIR".into(), format!("{scanned}:{folder}"));
        Ok(set)
    }

    /// A copy of the user's own roots, which a service on loopback may need.
    fn with_authority(&self, roots: &[u8]) -> io::Result<PathBuf> {
        let file = self.folder.path().join(format!("{}.pem", blake3::hash(roots)));
        if !file.exists() {
            fs::write(&file, [self.authority.as_bytes(), roots].concat())?;
        }
        Ok(file)
    }

    /// SOCKS catches the clients that open their own sockets, as Apache's and JavaMail do.
    fn java_options(&self, gateway: SocketAddr) -> String {
        let (host, port) = (gateway.ip(), gateway.port());
        let proxies = ["http.proxy", "https.proxy", "socksProxy"]
            .map(|kind| format!("-D{kind}Host={host} -D{kind}Port={port}"));
        let store = self.folder.path().join("roots.jks");
        format!("{} \"-Djavax.net.ssl.trustStore={}\"", proxies.join(" "), store.display())
    }
}

/// Makes `PYTHONPATH=src python app.py` add to the preload's path, and not replace it.
pub fn keeping_preloads(line: &str) -> String {
    let kept = ASSIGNMENT.replace_all(line, |found: &Captures| {
        let before = &line[..found.get_match().start()];
        let is_in_quotes = before.matches('"').count() % 2 == 1;
        // As in `docker run -e`, whose container has no such files.
        let is_passed_on = ["-e", "--env", "--env="]
            .contains(&before.split_whitespace().last().unwrap_or_default());
        match is_in_quotes || is_passed_on {
            true => found[0].into(),
            false => format!("{0}=\"$CAIRN_TRIAL_{0}\"", &found[1]),
        }
    });
    kept.into_owned()
}

fn pem(certificate: &[u8]) -> String {
    let lines = certificate.chunks(48).map(|line| STANDARD.encode(line)).join("\n");
    format!("-----BEGIN CERTIFICATE-----\n{lines}\n-----END CERTIFICATE-----\n")
}

/// Java reads no PEM. It checks a JKS file's closing digest only if it is given a password, so
/// that is left out.
fn java_key_store(roots: &[&[u8]]) -> Vec<u8> {
    const MAGIC: u32 = 0xFEED_FEED;
    const VERSION: u32 = 2;
    const TRUSTED_CERTIFICATE: u32 = 2;
    let text = |text: &str| [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat();
    let mut store = [MAGIC, VERSION, roots.len() as u32].map(u32::to_be_bytes).concat();
    for (alias, root) in roots.iter().enumerate() {
        let (created, length) = (0_u64.to_be_bytes(), (root.len() as u32).to_be_bytes());
        store.extend(TRUSTED_CERTIFICATE.to_be_bytes());
        store.extend(
            [&text(&alias.to_string())[..], &created, &text("X.509"), &length, root].concat(),
        );
    }
    store
}

#[cfg(test)]
mod tests {
    use super::keeping_preloads;

    #[test]
    fn only_a_commands_own_assignments_are_changed() {
        let kept = keeping_preloads("env PYTHONPATH=src app");
        assert_eq!(kept, r#"env PYTHONPATH="$CAIRN_TRIAL_PYTHONPATH"src app"#);
        for line in
            ["docker run -e NODE_OPTIONS=-x app", r#"echo "RUBYOPT=-w""#, "MY_RUBYOPT=1 app"]
        {
            assert_eq!(keeping_preloads(line), line);
        }
    }
}
