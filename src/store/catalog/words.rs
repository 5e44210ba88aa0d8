//! How text becomes search terms, alike for records, queries and snippets.
//!
//! Anything but a letter or digit parts two words, so `Nats-Msg-Id` and `a.b.c` are short phrases.
//! A word in camel case is found whole, and as the phrase of its parts.
//! Scripts written without spaces give a word for each character, and are searched as phrases too.

use std::collections::HashMap;
use std::ops::Range;

use arrayvec::ArrayString;
use itertools::Itertools;
use rust_stemmers::{Algorithm, Stemmer};
use tantivy::tokenizer::{Token, TokenStream, Tokenizer};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// Long enough for a hash in hex. A longer word is known by its beginning.
const MAX_WORD: usize = 64;
const MAX_REMEMBERED: usize = 100_000;

/// Held in the table itself, since following a pointer for each word costs more than hashing it.
type ShortWord = ArrayString<20>;

/// Where each word of `text` is.
pub fn words(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = skip(text, end, |byte| !byte.is_ascii_alphanumeric(), |c| !c.is_alphanumeric());
        let first = text[start..].chars().next()?;
        end = start + first.len_utf8();
        if first.is_ascii() || !stands_alone(first) {
            end = skip(text, end, |byte| byte.is_ascii_alphanumeric(), continues_word);
        }
        Some(start..end)
    })
}

/// The offset of the first character from `at` that fails its test. Most text is ASCII, which is
/// much quicker to judge without decoding it.
fn skip(
    text: &str,
    mut at: usize,
    ascii: impl Fn(u8) -> bool,
    other: impl Fn(char) -> bool,
) -> usize {
    while let Some(&byte) = text.as_bytes().get(at) {
        at += match byte {
            ..0x80 if ascii(byte) => 1,
            ..0x80 => break,
            _ => match text[at..].chars().next() {
                Some(character) if other(character) => character.len_utf8(),
                _ => break,
            },
        };
    }
    at
}

fn continues_word(character: char) -> bool {
    character.is_alphanumeric() && !stands_alone(character) || is_combining_mark(character)
}

/// Thai, Lao, kana, Han and Hangul.
pub fn stands_alone(character: char) -> bool {
    matches!(character,
        '\u{e00}'..='\u{eff}' | '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}'
        | '\u{ac00}'..='\u{d7af}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{323af}')
}

/// The parts of `IdempotencyKey` or `PSQLException`, if there are several.
pub fn camel_parts(word: &str) -> Option<Vec<&str>> {
    let bytes = word.as_bytes();
    if word.len() > MAX_WORD || !bytes.iter().skip(1).any(u8::is_ascii_uppercase) {
        return None;
    }
    let begins_part = |at: &usize| {
        // The `s` of `URLs` begins no word.
        let leads_word =
            bytes.get(at + 1).is_some_and(u8::is_ascii_lowercase) && bytes[at + 1..] != *b"s";
        bytes[*at].is_ascii_uppercase() && (bytes[at - 1].is_ascii_lowercase() || leads_word)
    };
    let edges = [0].into_iter().chain((1..word.len()).filter(begins_part)).chain([word.len()]);
    let parts: Vec<&str> = edges.tuple_windows().map(|(start, end)| &word[start..end]).collect();
    (parts.len() > 1).then_some(parts)
}

/// A word in lower case, without accents, and stemmed as English.
pub fn term(word: &str) -> String {
    let unaccented = word.nfkd().filter(|character| !('\u{300}'..='\u{36f}').contains(character));
    let folded: String = unaccented.flat_map(char::to_lowercase).take(MAX_WORD).collect();
    Stemmer::create(Algorithm::English).stem(&folded).into_owned()
}

/// What a noun in lower case shares with its regular plural. Unlike a stem, this keeps `ordering`
/// apart from `orders`.
pub fn without_plural(word: &str) -> String {
    let is_plural = word.len() > 2 && !word.ends_with("ss");
    let word = word.strip_suffix('s').filter(|_| is_plural).unwrap_or(word);
    // `retries` and `cookies` end alike, and so must `retry` and `cookie`.
    if let Some(start) = word.strip_suffix("ie") {
        return format!("{start}y");
    }
    // So must `batch` and `cache`.
    let takes_es =
        |start: &&str| ["s", "x", "z", "ch", "sh", "o"].iter().any(|it| start.ends_with(it));
    let Some(word) = word.strip_suffix('e').filter(takes_es) else { return word.to_owned() };
    // `status` has lost its `s` above, so `statuses` must too.
    let has_own_s = word.ends_with("us") || word.ends_with("ias");
    word[..word.len() - usize::from(has_own_s)].to_owned()
}

pub fn terms(text: &str) -> impl Iterator<Item = String> {
    words(text).map(|word| term(&text[word]))
}

/// The tokenizer for indexing. Stemming is most of that work, so it remembers each word's term.
#[derive(Clone, Default)]
pub struct Indexing {
    remembered: HashMap<ShortWord, ShortWord, foldhash::fast::RandomState>,
    token: Token,
}

pub struct Stream<'a> {
    tokenizer: &'a mut Indexing,
    text: &'a str,
    words: Box<dyn Iterator<Item = Range<usize>> + 'a>,
    /// What is left of a word in camel case, the next last.
    parts: Vec<&'a str>,
    /// How far on the next token is. A word's first part stands where the word does.
    step: usize,
}

impl Tokenizer for Indexing {
    type TokenStream<'a> = Stream<'a>;

    fn token_stream<'a>(&'a mut self, text: &'a str) -> Stream<'a> {
        self.token.reset();
        Stream { tokenizer: self, text, words: Box::new(words(text)), parts: Vec::new(), step: 1 }
    }
}

impl TokenStream for Stream<'_> {
    fn advance(&mut self) -> bool {
        let Indexing { remembered, token } = self.tokenizer;
        token.position = token.position.wrapping_add(std::mem::replace(&mut self.step, 1));
        let word = match self.parts.pop() {
            Some(part) => part,
            None => {
                let Some(range) = self.words.next() else { return false };
                if let Some(parts) = camel_parts(&self.text[range.clone()]) {
                    self.parts.extend(parts.into_iter().rev());
                    self.step = 0;
                }
                &self.text[range]
            }
        };
        token.text.clear();
        if let Some(known) = remembered.get(word) {
            token.text.push_str(known);
            return true;
        }
        token.text = term(word);
        if remembered.len() == MAX_REMEMBERED {
            remembered.clear();
        }
        if let (Ok(word), Ok(term)) = (word.try_into(), token.text.as_str().try_into()) {
            remembered.insert(word, term);
        }
        true
    }

    fn token(&self) -> &Token {
        &self.tokenizer.token
    }

    fn token_mut(&mut self) -> &mut Token {
        &mut self.tokenizer.token
    }
}
