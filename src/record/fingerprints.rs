//! What a takedown keeps of a lesson, so that its text can be recognised under another name.
//!
//! A record's name also depends on its path and history, so one text can have many names.
//! Fingerprints stay the same:
//!
//! ```text
//! text:HEX       a digest of its words
//! sketch:HEX     128 bits, most of which stay the same through a small edit
//! path:HEX       a digest of its file's path, without the collection
//! replaced:NAME  a version that it superseded
//! ```
//!
//! Takedowns store them for good, so the way in which they are computed must never change.

use itertools::Itertools;

use super::{Draft, Kind, Name, Record};

const FIELD: &str = "fingerprints";
const SKETCH_BITS: usize = u128::BITS as usize;
/// The sketches of unrelated texts differ in about 64 of 128 bits. Those of texts that share half
/// their word pairs differ in about 32.
const MOST_BITS_APART: u32 = 36;
/// A text with fewer word pairs gets no sketch, because its words could be guessed from it.
const FEWEST_PAIRS: usize = 8;
const MOST_REPLACED: usize = 32;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Fingerprints {
    text: Option<u128>,
    sketch: Option<u128>,
    path: Option<u128>,
    pub replaced: Vec<Name>,
}

impl Fingerprints {
    /// Empty if the record is neither a lesson nor a reproduction.
    pub fn of(lesson: &Record) -> Self {
        if !lesson.kind().is_some_and(Kind::is_work) {
            return Self::default();
        }
        let words = words(lesson);
        Self {
            text: Some(text_digest(&words)),
            sketch: sketch(&words),
            path: lesson.synced_from().map(|path| digest("cairn/1 erased path", path.file())),
            replaced: lesson.names("supersedes").take(MOST_REPLACED).collect(),
        }
    }

    /// The digest of a lesson's words alone, which is cheap enough to work out for every publish.
    pub fn text_of(lesson: &Record) -> Option<u128> {
        lesson.kind().is_some_and(Kind::is_work).then(|| text_digest(&words(lesson)))
    }

    /// The fingerprints that a takedown holds. Empty if it was signed without any.
    pub fn kept_by(takedown: &Record) -> Self {
        let items = takedown.list(FIELD).iter().filter_map(|item| item.split_once(':'));
        let all = |label| items.clone().filter(move |it| it.0 == label).map(|(_, value)| value);
        let number = |label| all(label).find_map(|hex| u128::from_str_radix(hex, 16).ok());
        Self {
            text: number("text"),
            sketch: number("sketch"),
            path: number("path"),
            replaced: all("replaced").filter_map(|name| name.parse().ok()).collect(),
        }
    }

    /// Puts these in a takedown's draft, replacing any that it has.
    pub fn add_to(&self, takedown: Draft) -> Draft {
        let numbers = [("text", self.text), ("sketch", self.sketch), ("path", self.path)];
        let numbers =
            numbers.into_iter().filter_map(|(label, it)| Some(format!("{label}:{:032x}", it?)));
        let names = self.replaced.iter().map(|name| format!("replaced:{name}"));
        numbers.chain(names).fold(takedown.without(FIELD), |draft, item| draft.adding(FIELD, item))
    }

    pub fn text(&self) -> Option<u128> {
        self.text
    }

    /// Whether the text is so short, like "See the ticket", that two people may well both write it.
    pub fn is_short(&self) -> bool {
        self.sketch.is_none()
    }

    pub fn has_same_text(&self, other: &Self) -> bool {
        self.text.is_some() && self.text == other.text
    }

    pub fn has_same_path(&self, other: &Self) -> bool {
        self.path.is_some() && self.path == other.path
    }

    pub fn has_similar_text(&self, other: &Self) -> bool {
        self.sketch.zip(other.sketch).is_some_and(|(a, b)| (a ^ b).count_ones() <= MOST_BITS_APART)
    }
}

/// The words that are fingerprinted. This leaves out whatever may depend on the file's path or on
/// how it was read: the title, any heading that could be the title, the date, and a summary taken
/// from the body. It also leaves out tags and the like, so that changing a tag does not make a new
/// text.
fn words(lesson: &Record) -> Vec<&str> {
    let is_stated = |name| match name {
        "title" | "occurred" => false,
        "tags" | "systems" | "outcomes" | "causes" | "basis" | "license" => false,
        "summary" => !lesson.repeats_its_summary(),
        _ => true,
    };
    let fields = lesson.text_fields().filter(|&field| is_stated(field));
    let is_the_title = |line: &str| {
        line.starts_with("# ")
            || line.starts_with('#') && line.trim_matches(['#', ' ']) == lesson.title()
    };
    fields
        .sorted()
        .flat_map(|field| lesson.list(field))
        .flat_map(|text| text.lines())
        // In code, a line that starts with `#` is a comment, and may be the very text that was
        // taken down.
        .filter(|line| lesson.kind() == Some(Kind::Reproduction) || !is_the_title(line))
        .flat_map(str::split_whitespace)
        .collect()
}

fn text_digest(words: &[&str]) -> u128 {
    digest("cairn/1 erased text", &words.join(" "))
}

fn digest(context: &str, text: &str) -> u128 {
    let hash = blake3::derive_key(context, text.as_bytes());
    u128::from_be_bytes(*hash.first_chunk().expect("a hash has 32 bytes"))
}

/// One-bit MinHash: each pair of neighbouring words is hashed 128 ways, and the last bit of each
/// way's smallest hash is kept.
fn sketch(words: &[&str]) -> Option<u128> {
    let pairs = words.iter().tuple_windows::<(_, _)>().unique().collect_vec();
    let (mut smallest, mut hashes) = ([u32::MAX; SKETCH_BITS], [[0; 4]; SKETCH_BITS]);
    let hasher = blake3::Hasher::new_derive_key("cairn/1 erased sketch");
    for (first, second) in &pairs {
        let mut stream =
            hasher.clone().update(format!("{first} {second}").as_bytes()).finalize_xof();
        stream.fill(hashes.as_flattened_mut());
        for (least, hash) in smallest.iter_mut().zip(hashes) {
            *least = u32::from_be_bytes(hash).min(*least);
        }
    }
    let bits = smallest.into_iter().fold(0, |bits, least| bits << 1 | u128::from(least & 1));
    (pairs.len() >= FEWEST_PAIRS).then_some(bits)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(path: &str, title: &str, body: &str) -> Fingerprints {
        let lesson = Draft::new(Kind::Postmortem).with("title", title).with("body", body);
        Fingerprints::of(&lesson.with("synced_from", path).normalise().unwrap())
    }

    fn text(subject: &str) -> String {
        (0..40).map(|number| format!("{subject}{number}")).join(" ")
    }

    #[test]
    fn a_text_is_known_under_another_path_and_title_and_after_a_small_edit() {
        let erased = of("ops/a.md", "A", &text("a"));
        let moved = of("sre/b.md", "B", &format!("# B\n\n{}", text("a").replace(' ', "\n")));
        assert!(erased.has_same_text(&moved) && !erased.has_same_path(&moved));
        let edited = of("sre/a.md", "A", &format!("{} and a few more words", text("a")));
        assert!(!erased.has_same_text(&edited));
        assert!(erased.has_similar_text(&edited) && erased.has_same_path(&edited));
        assert!((0..200).all(|it| !erased.has_similar_text(&of(
            "o/c",
            "C",
            &text(&format!("{it}-"))
        ))));
        assert_eq!(of("ops/a.md", "A", "It was Ada.").sketch, None);
    }

    #[test]
    fn what_a_takedown_keeps_never_changes() {
        let erased = of("ops/a.md", "A", &text("a"));
        let takedown = erased.add_to(Draft::new(Kind::Takedown));
        assert_eq!(
            takedown.given(FIELD),
            [
                "text:f0218f41cc0b6c3468aa3bd2011d1218",
                "sketch:dde919b6d306a143ee58ddbfb221be4d",
                "path:59616ae337621431541c50971ce0e822"
            ]
        );
    }
}
