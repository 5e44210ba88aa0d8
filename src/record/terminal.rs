//! Text that was copied from a terminal or a log.

use std::borrow::Cow;

use super::draft::BLANKS;

/// Whether no record may hold this character. A carriage return is read as a line break.
pub(crate) fn is_refused(character: char) -> bool {
    character.is_control() && character != '\r' && !BLANKS.contains(&character)
        || matches!(character, '\u{fffe}' | '\u{ffff}')
}

/// The text without colour codes and control characters, to offer to its writer. Normalising never
/// does this, since what is signed must be what was seen.
pub(crate) fn without_codes(text: &str) -> Cow<'_, str> {
    if !text.contains(is_refused) {
        return text.into();
    }
    // By line, so that a code which was cut short cannot take the rest of the text with it.
    let plain = |line: &str| {
        let plain = anstream::adapter::strip_bytes(line.as_bytes()).into_vec();
        String::from_utf8_lossy(&plain).replace(is_refused, "")
    };
    text.split('\n').map(plain).collect::<Vec<_>>().join("\n").into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_codes_are_taken_out() {
        for (pasted, plain) in [
            ("\x1b[1;31mERROR\x1b[0m\tcafé ✓ 失败\r\n", "ERROR\tcafé ✓ 失败\r\n"),
            ("\x1b[38;2;1;2;3ma\x1b(B\x1b[m\x1b[2K\x07\x08\x0c\x7f\u{ffff}b", "ab"),
            ("\x1b]8;;https://example.com/é\x1b\\link\x1b]8;;\x07", "link"),
            ("a\x1b]0;cut short\nb", "a\nb"),
            ("[31m is prose", "[31m is prose"),
        ] {
            assert_eq!(without_codes(pasted), plain);
        }
    }
}
