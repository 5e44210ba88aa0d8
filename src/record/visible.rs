//! Makes other people's text safe to show in a page or a terminal.

use std::borrow::Cow;
use std::fmt::Write;

/// Spells out the characters that could reorder, hide or steer what a reader sees.
/// A joiner or a variation selector stays only where an emoji or a script could need it.
pub fn visible(text: &str) -> Cow<'_, str> {
    let plain = |byte: u8| matches!(byte, b' '..=b'~' | b'\n' | b'\t');
    if text.bytes().fold(true, |all, byte| all & plain(byte))
        || !text.contains(|it| is_unseen(it) || is_selector(it) || is_joiner(it))
    {
        return text.into();
    }
    let (mut shown, mut before) = (String::with_capacity(text.len()), ' ');
    for character in text.chars() {
        if is_unseen(character) || is_stray(character, before) {
            let _ = write!(shown, "[U+{:04X}]", u32::from(character));
        } else {
            shown.push(character);
        }
        before = character;
    }
    shown.into()
}

fn is_selector(character: char) -> bool {
    matches!(character, '\u{fe00}'..='\u{fe0f}' | '\u{e0100}'..='\u{e01ef}')
}

fn is_joiner(character: char) -> bool {
    matches!(character, '\u{200c}' | '\u{200d}')
}

/// Whether a joiner or a variation selector has no character that needs it. A run of those can hide
/// a message.
fn is_stray(character: char, before: char) -> bool {
    let has_no_base = before.is_ascii() || is_joiner(before) || is_unseen(before);
    let is_keycap = character == '\u{fe0f}' && matches!(before, '0'..='9' | '#' | '*');
    is_joiner(character) && has_no_base
        || is_selector(character) && (has_no_base || is_selector(before)) && !is_keycap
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn joiners_and_selectors_are_shown_unless_they_belong_to_a_character() {
        for needed in ["❤\u{fe0f}\u{200d}🔥", "1\u{fe0f}\u{20e3}", "葛\u{e0100}", "می\u{200c}روم"]
        {
            assert_eq!(visible(needed), needed);
        }
        assert_eq!(visible("a\u{e0154}b\u{200d}"), "a[U+E0154]b[U+200D]");
        assert_eq!(visible("é\u{e0154}\u{e0155}"), "é\u{e0154}[U+E0155]");
    }
}
