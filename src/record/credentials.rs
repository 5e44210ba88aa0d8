//! Recognises credentials by their published shapes, so that prose about them passes.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::{FieldError, Record};

const REMOVED: &str = "[credential removed]";

/// What each credential is called, and its shape. Tokens are matched from a word boundary.
const SHAPES: &[(&str, &str)] = &[
    (
        "a private key",
        // The first line alone is prose; it counts once key material follows.
        r"(?x) -----BEGIN [A-Z0-9\x20]* PRIVATE\x20KEY (?:\x20BLOCK)? ----- (?:\s|\\[nr]|>)*
          (?: [A-Za-z0-9+/]{16} | [A-Za-z0-9+/=]+ \s* ----- | (?:Proc-Type|Version|Comment): )
          (?: [A-Za-z0-9+/=] | \\[nr] | \s+ (?:>\s*)? [A-Za-z0-9+/]{16} )*",
    ),
    ("a Cairn hosted secret", r"cairn-secret-[0-9a-fA-F]{32,}"),
    ("an AWS access key", r"\b(?:AKIA|ASIA)[0-9A-Z]{16}\b"),
    ("an AWS secret key", r#"(?i:aws_?secret_?access_?key)["']?\s*[=:]\s*["']?[A-Za-z0-9/+]{40}"#),
    ("a Google API key", r"\bAIza[\w-]{35}"),
    ("a Google OAuth token", r"\b(?:ya29\.[\w-]{30,}|GOCSPX-[\w-]{28})"),
    ("an Azure key", r"\b(?:Account|SharedAccess)Key=[A-Za-z0-9+/]{40,}"),
    ("a DigitalOcean token", r"\bdo[opr]_v1_[0-9a-f]{64}"),
    ("a GitHub token", r"\b(?:gh[oprsu]_[A-Za-z0-9]{36,}|github_pat_[\w]{60,})"),
    ("a GitLab token", r"\bgl(?:pat|ptt|dt|rt)-[\w-]{20,}"),
    ("an npm or PyPI token", r"\b(?:npm_[A-Za-z0-9]{36}|pypi-AgE[\w-]{50,})"),
    ("a Slack token", r"\bxox[abeprs]-[0-9]{6,}-[\w-]{10,}"),
    ("a Slack webhook address", r"\bhooks\.slack\.com/(?:services|workflows|triggers)/[\w/]{30,}"),
    ("a Discord webhook address", r"\bdiscord(?:app)?\.com/api/webhooks/[0-9]{15,}/[\w-]{50,}"),
    ("a password in a URL", r#"://[^\s:/?\#@"'`]*:[^\s/?\#@"'`]+@[\w.\[-]+"#),
    // People leave a database's password unescaped, and JSON logs escape the slashes.
    (
        "a password in a URL",
        r#"(?x) (?:postgres|postgresql|mysql|mariadb|mssql|rediss?|amqps?|mongodb|mongodb\+srv)
           :\\?/\\?/ [^\s:/?\#@"'`]* : [^\s@"'`]+ @ [\w.\[-]+"#,
    ),
    ("a password in a URL", r#"(?:\bjdbc:|://)[^\s"'`]{1,200}[?&;](?i:password)=[^\s&;"'`]+"#),
    ("a Stripe key", r"\b(?:[rs]k_live_[A-Za-z0-9]{20,}|whsec_[A-Za-z0-9+/]{32,})"),
    ("an Anthropic key", r"\bsk-ant-[a-z]+[0-9]{2}-[\w-]{30,}"),
    ("an OpenAI key", r"\bsk-(?:(?:proj|svcacct|admin)-[\w-]{40,}|[A-Za-z0-9]{40,})"),
    ("a Hugging Face token", r"\bhf_[A-Za-z0-9]{34,}"),
    ("a model provider's key", r"\b(?:gsk_|xai-|pplx-|sk-or-v1-)[A-Za-z0-9]{48,}"),
];

/// All shapes at once; group `n + 1` is shape `n`.
static ANY: LazyLock<Regex> = LazyLock::new(|| {
    let groups: Vec<String> = SHAPES.iter().map(|(_, shape)| format!("({shape})")).collect();
    // ASCII classes keep the search on the regex crate's fastest engine.
    let pattern = groups.join("|").replace(r"\b", r"(?-u:\b)").replace(r"\w", "[:word:]");
    Regex::new(&pattern).expect("fixed patterns")
});

/// What stands for a secret in a manual: a vendor's example, or a run of one character.
static EXAMPLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"EXAMPLE(?:KEY)?$|(?i:x{12}|0{16})$").expect("a fixed pattern"));

/// What stands for a password: a variable, a blank to fill in, a word for it, or a product's default.
/// A port and a path are none either.
static NO_PASSWORD: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?ix) ^ (?: [$<{\[(].* | %(?: s | \(.* | [a-z_]{3,}% ) | [*x.…•_-]+ | [0-9]{2,5} \\?[/?] .*
        | (?: (?: my | your | the | some | a | db | example | test ) [_-]? )*
          (?: p | pw | pwd | pass | passwd | password | secret | token | key ) (?: [_-]?here )?
        | changeme | redacted | example | test | postgres | guest | root | admin | (?-i: [A-Z]+ (?:_[A-Z]+)+ ) ) $";
    Regex::new(pattern).expect("a fixed pattern")
});

static IN_QUERY: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("[?&;](?i:password)=(.*)$").expect("a fixed pattern"));
static BEFORE_HOST: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^[a-z+]*:\\?/\\?/[^:]*:(.*)@").expect("a fixed pattern"));

/// What comes before the secret in the other shapes that say whose it is.
static LABEL: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?x) ^ (?: hooks\.slack\.com/\w+/ | discord(?:app)?\.com/api/webhooks/
        | (?:Account|SharedAccess)Key= | (?i:aws\w+) ["']? \s* [=:] \s* ["']? )"#;
    Regex::new(pattern).expect("a fixed pattern")
});

/// The password in a credential that is part of a URL.
fn password_in(found: &str) -> Option<regex::Match<'_>> {
    IN_QUERY.captures(found).or_else(|| BEFORE_HOST.captures(found))?.get(1)
}

fn is_placeholder(found: &str) -> bool {
    match password_in(found) {
        Some(password) => NO_PASSWORD.is_match(password.as_str()),
        None => !found.starts_with("-----") && EXAMPLE.is_match(found),
    }
}

/// The line of a text's first credential, and what that is called.
pub fn first_in(text: &str) -> Option<(usize, &'static str)> {
    let found = ANY.find_iter(text).find(|found| !is_placeholder(found.as_str()))?;
    let groups = ANY.captures_at(text, found.start())?;
    let (_, (what, _)) = groups.iter().skip(1).zip(SHAPES).find(|(g, _)| g.is_some())?;
    Some((text[..found.start()].matches('\n').count() + 1, what))
}

/// Where the record holds credentials: each field's first, by line, and never the secret itself.
pub fn find(record: &Record) -> Vec<FieldError> {
    let in_text = |text: &String| {
        let (line, what) = first_in(text)?;
        Some(format!("line {line} holds what looks like {what}: remove it, and rotate it"))
    };
    record
        .fields()
        .filter_map(|(field, value)| {
            Some(FieldError::new(field, value.items().iter().find_map(in_text)?))
        })
        .collect()
}

/// The text without its credentials, for when it has to be shown again. A URL keeps its host.
pub fn redact(text: &str) -> Cow<'_, str> {
    let (mut shown, mut copied) = (String::new(), 0);
    for found in ANY.find_iter(text).filter(|found| !is_placeholder(found.as_str())) {
        let secret = secret_part(text, found);
        if secret.start >= copied {
            // A URL's user or query may hold a token as well.
            let start = found.start().max(copied);
            shown.extend([&text[copied..start], &*redact(&text[start..secret.start]), REMOVED]);
        }
        copied = copied.max(secret.end);
    }
    if copied == 0 { text.into() } else { (shown + &text[copied..]).into() }
}

/// Where in `text` the part of a credential is that must not be shown.
fn secret_part(text: &str, found: regex::Match) -> Range<usize> {
    let Some(password) = password_in(found.as_str()) else {
        let label = LABEL.find(found.as_str()).map_or(0, |label| label.end());
        return found.start() + label..found.end();
    };
    let (start, end) = (found.start() + password.start(), found.start() + password.end());
    // A password may hold an unescaped `@`, and the host follows the last one.
    let ends_host = |it: char| it.is_whitespace() || "/\"'`,".contains(it);
    let rest = text[end..].split(ends_host).next().unwrap_or_default();
    start..end + rest.rfind('@').filter(|_| rest.starts_with('@')).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::{Draft, Kind};

    fn found_in(body: &str) -> Vec<FieldError> {
        let draft = Draft::new(Kind::Postmortem).with("title", "T").with("body", body);
        find(&draft.normalise().unwrap())
    }

    #[test]
    fn credentials_are_located_and_never_quoted() {
        let identity = crate::identity::Identity::from_seed([3; 32]);
        // Put together here so that no scanner takes this file for a leak.
        let token = |prefix: &str, length: usize| format!("{prefix}{}", &"Q7".repeat(50)[..length]);
        for secret in [
            identity.to_pem(),
            identity.to_pem().replace('\n', "\\n"),
            identity.to_secret(),
            token("AKIA", 16),
            token("aws_secret_access_key = ", 40),
            token("AIza", 35),
            token("ghp_", 36),
            token("github_pat_", 82),
            token("glpat-", 20),
            token("xoxb-1234567890-", 24),
            token("sk_live_", 24),
            token("sk-ant-api03-", 90),
            token("sk-proj-", 60),
            token("hf_", 34),
            token("ya29.", 40),
            token("AccountKey=", 86),
            token("npm_", 36),
            token("pypi-AgE", 60),
            token("gsk_", 52),
            token("https://hooks.slack.com/services/T024BE7LD/B03K9QW2M/", 24),
            format!("{}@db.internal:5432/app", token("postgres://app:", 12)),
            format!("postgres://app:password@db and {}@cache", token("rediss://:", 12)),
            token("jdbc:postgresql://db/app?user=app&password=", 12),
            token("postgres://db/app?user=app&password=", 12),
            format!("{}/#a@db/app", token("postgres://app:", 12)),
            format!("{}@db", token(r"postgres:\/\/app:", 12)),
            format!("dop_v1_{}", "0303".repeat(16)),
        ] {
            let body = format!("One.\nWe leaked {secret} that day.");
            let found = found_in(&body);
            assert_eq!(found.len(), 1, "{secret}");
            assert_eq!(found[0].field, "body");
            assert!(found[0].message.starts_with("line 2 "), "{secret}");
            let shown = redact(&body);
            assert!(!shown.contains("Q7Q7") && !shown.contains("0303"), "{shown}");
            assert!(!shown.contains("AwMD"), "{shown}");
            assert!(shown.ends_with("that day."), "{shown}");
        }
    }

    #[test]
    fn only_the_secret_is_removed_and_what_is_left_passes() {
        let secret = "Q7".repeat(20);
        for shape in [
            "postgres://app:§@db.internal:5432/app?sslmode=require",
            "https://ada:§@[::1]:8443/hook, redis://:§@cache and ada@example.com",
            r"mysql:\/\/app:§@db\/app",
            "jdbc:postgresql://db.internal/app?user=app&password=§&ssl=true",
            "jdbc:mysql://app:§@db/app?password=§",
            "https://hooks.slack.com/services/§",
            "AccountName=acme;AccountKey=§;EndpointSuffix=example.com",
            "aws_secret_access_key = §",
        ] {
            let left = shape.replace('§', REMOVED);
            assert_eq!(redact(&shape.replace('§', &secret)), left);
            assert_eq!(found_in(&left), []);
        }
        let in_two_parts = format!("amqp://app:{secret}@{secret}@broker/");
        assert_eq!(redact(&in_two_parts), format!("amqp://app:{REMOVED}@broker/"));
        let as_user = format!("https://ghp_{secret}:x-oauth-basic@example.com");
        assert_eq!(redact(&as_user), format!("https://{REMOVED}:{REMOVED}@example.com"));
    }

    #[test]
    fn placeholders_pass() {
        let passwords = "password ${DB_PASSWORD} $PGPASSWORD <secret> {{pw}} *** xxxx %s DB_PASSWORD \
            your-password-here guest";
        let urls = passwords.split(' ').map(|it| format!("amqp://app:{it}@broker:5672/"));
        let examples = [
            concat!("AKIA", "IOSFODNN7EXAMPLE").to_owned(),
            concat!("aws_secret_access_key=", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY").into(),
            format!("https://hooks.slack.com/services/T00000000/B00000000/{}", "X".repeat(24)),
            format!("ghp_{}", "x".repeat(36)),
            "postgres://db:5432/app?user=ada@corp and postgres://db/?password=$PASSWORD".into(),
            "https://example.com:8080/users/@ada, git@host:repo and ssh://git@host:22".into(),
        ];
        for text in urls.chain(examples) {
            assert_eq!((found_in(&text), redact(&text)), (vec![], Cow::from(&text)));
        }
    }

    #[test]
    fn prose_about_credentials_passes() {
        let prose =
            "Rotate any ghp_ or sk-ant- token. The file began -----BEGIN PRIVATE KEY----- and
            so on. A secret starts with cairn-secret-. Request 550e8400-e29b-41d4-a716-446655440000,
            commit 88767d85c306784754560dedc1d5ac7abdb8a2a0, hash
            46c28294de67f0eb0163aa4c6bc0561e455a869e05897fd69b8e3dcfc9beae08,
            task-88767d85c306784754560dedc1d5ac7abdb8a2a0, risk-assessment-for-the-billing-system.";
        assert_eq!(found_in(prose), []);
    }
}
