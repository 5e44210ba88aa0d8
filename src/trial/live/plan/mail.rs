//! Which mails an effect counts.

use regex::Regex;

use super::hosts::wildcard;
use crate::trial::live::template::{self, KEYS, Values};

/// In both patterns `*` matches anything, and case does not matter.
pub struct MailFilter {
    /// The whole of any recipient's address.
    to: Option<String>,
    /// A part of the subject.
    subject: Option<String>,
}

impl MailFilter {
    pub fn new(to: Option<String>, subject: Option<String>) -> Result<Self, String> {
        to.iter()
            .chain(&subject)
            .try_for_each(|text| template::check(text, &KEYS.map(String::from)))?;
        Ok(Self { to, subject })
    }

    pub fn matches(&self, recipients: &[String], subject: &str, key: &Values) -> bool {
        let is_in = |pattern: &String, start: &str, end: &str, texts: &[String]| {
            let pattern = format!("(?is){start}{}{end}", wildcard(key.fill(pattern).trim()));
            Regex::new(&pattern).is_ok_and(|it| texts.iter().any(|text| it.is_match(text)))
        };
        self.to.as_ref().is_none_or(|to| is_in(to, "^", "$", recipients))
            && self.subject.as_ref().is_none_or(|part| is_in(part, "", "", &[subject.into()]))
    }
}
