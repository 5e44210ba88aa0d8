//! Where a synced lesson's file is.

mod links;

use std::fmt;
use std::str::FromStr;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use unicode_normalization::UnicodeNormalization;

pub use self::links::{Whereabouts, is_relative};
use super::field::MAX_LINE;
use super::normalise::line;
use super::{Kind, Record};
use crate::identity::Key;

/// What file systems allow, since a static copy makes a folder of each part.
const MAX_PART_BYTES: usize = 255;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'/');

/// A value of `synced_from` that can be an address: a collection's name, then a path in its folder.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SyncPath(String);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum SyncPathError {
    #[error("its path is over {MAX_LINE} characters, or a part is over {MAX_PART_BYTES} bytes")]
    TooLong,
    #[error("its path has a backslash or a control character")]
    Character,
    #[error("a part of its path is missing, starts with `.`, or is `index.html`")]
    Part,
}

impl FromStr for SyncPath {
    type Err = SyncPathError;

    /// Spaces and accents are normalised as in any line, so that a link finds what a record holds.
    fn from_str(text: &str) -> Result<Self, SyncPathError> {
        if text.contains(|it: char| it.is_control() || it == '\\') {
            return Err(SyncPathError::Character);
        }
        let text: String = line(text).nfc().collect();
        let parts = || text.split('/');
        if text.chars().count() > MAX_LINE || parts().any(|part| part.len() > MAX_PART_BYTES) {
            return Err(SyncPathError::TooLong);
        }
        // On a static copy, a stranger's `..`, `.git` or `.htaccess` would mean something to the host.
        let is_reserved = |part: &str| {
            part.is_empty() || part.starts_with('.') || part.eq_ignore_ascii_case("index.html")
        };
        if !text.contains('/') || parts().any(is_reserved) {
            return Err(SyncPathError::Part);
        }
        Ok(Self(text))
    }
}

impl fmt::Display for SyncPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl SyncPath {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn collection(&self) -> &str {
        self.0.split_once('/').map_or("", |(collection, _)| collection)
    }

    /// The path in the folder.
    pub fn file(&self) -> &str {
        self.0.split_once('/').map_or("", |(_, file)| file)
    }

    pub fn file_name(&self) -> &str {
        self.0.rsplit_once('/').map_or("", |(_, name)| name)
    }

    /// Its address, from the root of a commons.
    pub fn address(&self, author: Key) -> String {
        format!("/id/{author}/at/{}", escape(&self.0))
    }

    /// Follows a path from this file's folder or, if it starts with `/`, from the collection's.
    /// `None` if it leaves the collection.
    pub fn join(&self, path: &str) -> Option<Self> {
        let mut parts: Vec<&str> = self.file().split('/').collect();
        parts.pop();
        if path.starts_with('/') {
            parts.clear();
        }
        for part in path.split('/') {
            match part {
                "" | "." => {}
                ".." => _ = parts.pop()?,
                _ => parts.push(part),
            }
        }
        format!("{}/{}", self.collection(), parts.join("/")).parse().ok()
    }
}

impl Record {
    /// `None` too if the field holds something that cannot be an address.
    pub(crate) fn synced_from(&self) -> Option<SyncPath> {
        self.get("synced_from").filter(|_| self.kind().is_some_and(Kind::is_lesson))?.parse().ok()
    }
}

/// A path as a URL spells it.
pub fn escape(path: &str) -> impl fmt::Display {
    utf8_percent_encode(path, ESCAPED)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_that_could_leave_its_folder_is_no_address() {
        for path in ["a.md", "ops/", "/a.md", "ops/../a.md", "ops/.git/a", "ops/Index.html/b.md"] {
            assert_eq!(path.parse::<SyncPath>(), Err(SyncPathError::Part), "{path}");
        }
        assert_eq!("ops/..\\a.md".parse::<SyncPath>(), Err(SyncPathError::Character));
        let long = format!("ops/{}.md", "é".repeat(127));
        assert_eq!(long.parse::<SyncPath>(), Err(SyncPathError::TooLong));
    }
}
