//! The secret that opens a private commons to a reader, and the files that hold such secrets.

use std::path::Path;
use std::str::FromStr;

/// It has neither `Display` nor `Debug`, so that it cannot end up in a log.
#[derive(Clone)]
pub struct Token(String);

/// None of these quotes the token.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum TokenError {
    #[error(
        "a token needs at least {} characters: make one with `openssl rand -hex 32`",
        Token::SHORTEST
    )]
    Short,
    #[error("a token is one word of ASCII letters, digits and punctuation, with no spaces")]
    NotOneWord,
}

#[derive(Debug, thiserror::Error)]
#[error("line {line}: {why}")]
pub struct BadLine {
    line: usize,
    why: TokenError,
}

impl Token {
    const SHORTEST: usize = 20;

    pub fn secret(&self) -> &str {
        &self.0
    }

    /// One for each line that is not blank. A `#` that begins a word begins a comment.
    pub fn read_all(file: &Path) -> std::io::Result<Vec<Result<Self, BadLine>>> {
        Ok(Self::in_lines(&std::fs::read_to_string(file)?))
    }

    fn in_lines(text: &str) -> Vec<Result<Self, BadLine>> {
        let lines = text.trim_start_matches('\u{feff}').lines().zip(1..);
        let tokens = lines.filter_map(|(text, line)| {
            let words = text.split_whitespace().take_while(|word| !word.starts_with('#'));
            let token = match words.collect::<Vec<_>>()[..] {
                [] => return None,
                [word] => word.parse(),
                _ => Err(TokenError::NotOneWord),
            };
            Some(token.map_err(|why| BadLine { line, why }))
        });
        tokens.collect()
    }
}

impl FromStr for Token {
    type Err = TokenError;

    fn from_str(text: &str) -> Result<Self, TokenError> {
        let text = text.trim();
        if !text.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(TokenError::NotOneWord);
        }
        if text.len() < Self::SHORTEST {
            return Err(TokenError::Short);
        }
        Ok(Self(text.to_owned()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_read_as_people_save_it_and_faults_are_named_by_line() {
        let text = "\u{feff}# Readers\r\n\r\n  aaaaaaaaaa#aaaaaaaaa\t# Ada\r\nbbbbbbbbbbbbbbbbbbb\n\
                    ada cccccccccccccccccccc\n“dddddddddddddddddddd”\neeeeeeeeee:eeeeeeee=";
        let read: Vec<_> = Token::in_lines(text)
            .into_iter()
            .map(|token| token.map(|token| token.0).map_err(|bad| (bad.line, bad.why)))
            .collect();
        let expected = [
            Ok("aaaaaaaaaa#aaaaaaaaa".to_owned()),
            Err((4, TokenError::Short)),
            Err((5, TokenError::NotOneWord)),
            Err((6, TokenError::NotOneWord)),
            Ok("eeeeeeeeee:eeeeeeee=".to_owned()),
        ];
        assert_eq!(read, expected);
    }
}
