//! The readers behind a live trial's gateway: of a connection's opening, and of mail.

use crate::trial::live::egress::opening::{self, Opening};
use crate::trial::live::service::smtp::dialogue::{Dialogue, Next};

pub fn check(input: &[u8]) {
    open(input);
    converse(input);
    // So that the fuzzer need not find its way to a mail's body.
    converse(&[b"MAIL FROM:<>\r\nRCPT TO:<a@b>\r\nDATA\r\n", input, b"\r\n.\r\n"].concat());
}

fn open(input: &[u8]) {
    for end in 1..=input.len() {
        match opening::read(&input[..end]) {
            None => return,
            Some(Opening::Unfinished(_)) => assert!(end < 600, "it would read without end"),
            Some(Opening::Finished(_, to)) => {
                return assert!(to.host.bytes().all(|it| it.is_ascii_graphic() && it != b'"'));
            }
        }
    }
}

fn converse(input: &[u8]) {
    let (mut dialogue, mut is_in_data) = (Dialogue::default(), false);
    for line in input.split_inclusive(|byte| *byte == b'\n').filter(|it| it.ends_with(b"\n")) {
        let next = dialogue.hear(line);
        assert_eq!(next == Next::Listen, is_in_data && line != b".\r\n");
        if let Next::Take(mail) = &next {
            assert!(is_in_data && !mail.recipients.is_empty());
        }
        is_in_data = next == Next::Listen || matches!(next, Next::Say(it) if it.starts_with("354"));
    }
}
