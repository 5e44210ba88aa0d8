//! Showing other people's text, in a page or a terminal, as what it is.

use std::borrow::Cow;
use std::fmt::Write;

/// Spells out the characters that could reorder, hide or steer what a reader sees.
/// Joiners and variation selectors stay, since emoji and several scripts need them.
pub fn visible(text: &str) -> Cow<'_, str> {
    let plain = |byte: u8| matches!(byte, b' '..=b'~' | b'\n' | b'\t');
    if text.bytes().fold(true, |all, byte| all & plain(byte)) || !text.contains(is_unseen) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if is_unseen(character) {
            let _ = write!(shown, "[U+{:04X}]", u32::from(character));
        } else {
            shown.push(character);
        }
    }
    shown.into()
}

pub fn is_unseen(character: char) -> bool {
    match character {
        '\n' | '\t' => false,
        // Direction marks, embeddings, overrides and isolates.
        '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
            true
        }
        // Zero-width spaces, invisible operators, non-characters and tags.
        '\u{200b}' | '\u{2060}'..='\u{2064}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => true,
        '\u{e0000}'..='\u{e007f}' => true,
        _ => character.is_control(),
    }
}

/// At most `most` characters, ending in an ellipsis if any were cut.
pub fn shorten(text: &str, most: usize) -> Cow<'_, str> {
    let mut offsets = text.char_indices().map(|(offset, _)| offset).skip(most - 1);
    match (offsets.next(), offsets.next()) {
        (Some(last), Some(_)) => format!("{}…", text[..last].trim_end()).into(),
        _ => text.into(),
    }
}
