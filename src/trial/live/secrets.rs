//! Keeps passwords, tokens and signatures out of whatever a trial shows.

use std::cmp::Reverse;
use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use regex::{Captures, Regex};

use super::plan::{Plan, Sender};
use super::template::{Values, has_key};
use crate::record::credentials;

const HIDDEN: &str = "[hidden]";
/// A shorter value is not hidden, since it would match parts of ordinary words.
const SHORTEST: usize = 4;

/// The names of variables and headers whose values are secret.
static SECRET_NAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"secret|token|passw|credential|authorization|cookie|signature|(^|[_-])(pass|pw|key)$|_pwd$|api.?key",
    )
});
static IN_URL: LazyLock<Regex> = LazyLock::new(|| pattern(r"(://[^\s/:@]*:)[^\s/]+@"));
/// The first group of each leads up to a secret, which is the rest of the match.
static LABELLED: LazyLock<[Regex; 5]> = LazyLock::new(|| {
    [
        r#"((?:password|passwd|secret|token|api.?key|signature)(?:\\?["']?\s*[=:]\s*\\?["']|\s+'))[^"'\\]+"#,
        r#"((?:password|passwd|secret|token|api.?key|signature)=)[^\s"'&$]+"#,
        r"\b((?:bearer|basic) |[sr]k_(?:test|live)_|whsec_)[\w+/=.~-]{8,}",
        r"\b(eyJ)[\w-]{8,}\.[\w-]+\.[\w-]+",
        // In the paths of Slack's and Discord's webhooks, and of Telegram's bots.
        r"(/services/T\w+/B\w+/|/api/webhooks/\d+/|/bot\d+(?::|%3A))[\w-]+",
    ]
    .map(pattern)
});

fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?i){text}")).expect("a fixed pattern")
}

/// Longest first, so that no secret is left half hidden by one that it contains.
pub struct Secrets(Vec<String>);

impl Secrets {
    pub fn of(plan: &Plan) -> Self {
        let inherited = std::env::vars_os();
        let mut named: Vec<(String, String)> = inherited
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
            .chain(plan.env.clone())
            .chain(plan.consumer.iter().flat_map(|consumer| consumer.env.clone()))
            .collect();
        let mut secrets = Self(Vec::new());
        for sender in plan.senders() {
            let Sender::Request(request) = sender else { continue };
            named.extend(
                request.headers.iter().map(|(name, value)| (name.to_string(), value.clone())),
            );
            request.sign.iter().for_each(|(_, secret)| secrets.add(secret));
        }
        for service in &plan.services {
            if let Some(it) = service.kind.upstream() {
                named.push((String::new(), it.url.to_string()));
            }
        }
        // The long parts of a URL's path are tokens, as in a chat service's webhook.
        let addresses = plan
            .env
            .values()
            .chain(plan.consumer.iter().flat_map(|it| it.env.values()))
            .filter(|value| value.contains("://") || value.contains(".url"));
        for address in addresses.map(|address| Values::default().fill(address)) {
            let is_token =
                |part: &&str| part.len() >= 16 && part.chars().all(char::is_alphanumeric);
            address.split('/').filter(is_token).for_each(|part| secrets.add(part));
        }
        for (name, value) in named {
            let value = Values::default().fill(&value);
            // Such a name may also hold a mere switch.
            if SECRET_NAME.is_match(&name)
                && !["true", "false"].contains(&value.to_lowercase().as_str())
            {
                secrets.add(&value);
                secrets.add(value.rsplit(' ').next().unwrap_or_default());
            }
            if let Some(found) = IN_URL.captures(&value) {
                let password = found[0][found[1].len()..].trim_end_matches('@');
                secrets.add(password);
                secrets.add(&percent_decode_str(password).decode_utf8_lossy());
            }
        }
        secrets
    }

    pub fn add(&mut self, secret: &str) {
        if !secret.contains("{{") {
            // A program that quotes it will have escaped these, so its pieces count too.
            let pieces = secret.split(['\\', '"', '\'']).chain([secret]);
            self.0.extend(pieces.filter(|piece| piece.len() >= SHORTEST).map(String::from));
            self.0.sort_by_key(|secret| Reverse(secret.len()));
        }
    }

    pub fn hide(&self, text: &str) -> String {
        // First, since the general scan would take the host away with the password.
        let text = IN_URL.replace_all(text, format!("${{1}}{HIDDEN}@"));
        let mut text = credentials::redact(&text).into_owned();
        for secret in self.0.iter().filter(|secret| !HIDDEN.contains(*secret)) {
            text = text.replace(secret, HIDDEN);
        }
        for labelled in LABELLED.iter() {
            // A message's key is no secret, even in a column that is called `token`.
            let hidden = |found: &Captures| match has_key(&found[0]) {
                true => found[0].to_owned(),
                false => format!("{}{HIDDEN}", &found[1]),
            };
            text = labelled.replace_all(&text, hidden).into_owned();
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_hidden_and_sql_about_them_is_not() {
        let secrets = Secrets(vec!["correct horse".into()]);
        for text in [
            "SELECT login('correct horse')",
            "UPDATE users SET password = 'correct'",
            r#"SET reply {"access_token": "correct"}"#,
            "GET /hook?api_key=correct&page=2",
            "Authorization: Bearer correct-horse-battery",
            "POST /services/T01/B02/correct",
            "POST /bot42:correct/sendMessage",
            "could not reach redis://:correct@cache:6379",
        ] {
            let shown = secrets.hide(text);
            assert!(shown.contains(HIDDEN) && !shown.contains("correct"), "{shown}");
        }
        for plain in [
            r#"SELECT "token", "secret" FROM keys WHERE token = $1"#,
            "SELECT basic FROM plans",
            "WHERE token = '{{uuid}}'",
        ] {
            assert_eq!(secrets.hide(plain), plain);
        }
    }
}
