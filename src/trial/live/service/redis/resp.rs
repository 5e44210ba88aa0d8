//! The values of RESP 2 and 3.

/// One command or reply, with any nesting flattened.
pub struct Value<'a> {
    pub kind: u8,
    /// Its strings and numbers, in order. Nil has none.
    pub parts: Vec<&'a [u8]>,
}

impl Value<'_> {
    pub fn first(&self) -> Option<String> {
        self.parts.first().map(|part| String::from_utf8_lossy(part).into_owned())
    }
}

/// The first value in `bytes` and its length, once it is whole.
pub fn value(bytes: &[u8]) -> Option<(usize, Value<'_>)> {
    let (mut length, mut left, mut parts) = (0, 1_usize, Vec::new());
    while left > 0 {
        let rest = bytes.get(length..)?;
        let end = memchr::memmem::find(rest, b"\r\n")?;
        let (kind, line) = rest[..end].split_first().unwrap_or((&b'_', &[]));
        // A count of -1 is how RESP 2 says nil.
        let count = str::from_utf8(line).ok().and_then(|digits| digits.parse::<u32>().ok());
        (length, left) = (length + end + 2, left - 1);
        match (kind, count.map(|count| count as usize)) {
            (b'$' | b'=' | b'!', Some(size)) => {
                parts.push(&bytes.get(length..length + size + 2)?[..size]);
                length += size + 2;
            }
            (b'*' | b'~' | b'>', Some(items)) => left += items,
            (b'%', Some(pairs)) => left += 2 * pairs,
            (b'|', Some(pairs)) => left += 2 * pairs + 1,
            (b'$' | b'*' | b'_', _) => {}
            (b'+' | b'-' | b':' | b',' | b'#' | b'(', _) => parts.push(line),
            // A command as it is typed.
            _ => parts.extend(rest[..end].split(|byte| *byte == b' ')),
        }
    }
    Some((length, Value { kind: bytes[0], parts }))
}

pub fn command(words: &[impl AsRef<[u8]>]) -> Vec<u8> {
    let mut bytes = format!("*{}\r\n", words.len()).into_bytes();
    for word in words.iter().map(AsRef::as_ref) {
        bytes.extend([format!("${}\r\n", word.len()).as_bytes(), word, b"\r\n"].concat());
    }
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_read_only_once_it_is_whole() {
        for bytes in
            ["$-1\r\n", "_\r\n", "$4\r\na\r\nb\r\n", "*2\r\n*1\r\n:1\r\n%1\r\n+a\r\n#t\r\n"]
        {
            assert!(
                (0..bytes.len()).all(|cut| value(&bytes.as_bytes()[..cut]).is_none()),
                "{bytes}"
            );
            assert_eq!(value(format!("{bytes}+OK\r\n").as_bytes()).unwrap().0, bytes.len());
        }
    }
}
