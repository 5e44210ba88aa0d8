//! A mail server's side of SMTP, a line at a time and without I/O. It takes any login.

use mailparse::MailHeaderMap;
use smtp_proto::{AUTH_LOGIN, Request};

pub const MAX_MAIL_BYTES: usize = 32 << 20;
const MAX_RECIPIENTS: usize = 1_000;
const OK: &str = "250 2.0.0 OK";
const OUT_OF_ORDER: &str = "503 5.5.1 Send MAIL, RCPT and DATA in that order";
/// In base64, as SASL has them.
const ASK_USER: &str = "334 VXNlcm5hbWU6";
const ASK_PASSWORD: &str = "334 UGFzc3dvcmQ6";

#[derive(Debug, PartialEq, Eq)]
pub struct Mail {
    pub recipients: Vec<String>,
    pub subject: String,
    /// All of it, also decoded, since an encoding may hide a key. It is never shown.
    pub searchable: Vec<u8>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Next {
    Listen,
    Say(&'static str),
    StartTls,
    /// The client waits to hear whether this was accepted.
    Take(Mail),
    Quit,
}

#[derive(Default)]
enum State {
    #[default]
    Commands,
    User,
    Password,
    Data(Vec<u8>),
    TooLong,
}

#[derive(Default)]
pub struct Dialogue {
    is_encrypted: bool,
    state: State,
    /// `Some` from MAIL until the end of the data.
    recipients: Option<Vec<String>>,
}

impl Dialogue {
    pub fn encrypted() -> Self {
        Self { is_encrypted: true, ..Self::default() }
    }

    /// `line` has its ending.
    pub fn hear(&mut self, line: &[u8]) -> Next {
        match (std::mem::take(&mut self.state), line) {
            (State::Commands, _) => self.command(line),
            (State::User, _) => self.say_in(State::Password, ASK_PASSWORD),
            (State::Password, _) => Next::Say("235 2.7.0 Logged in"),
            (State::Data(data), b".\r\n") => {
                Next::Take(mail(self.recipients.take().unwrap_or_default(), data))
            }
            (State::TooLong, b".\r\n") => {
                self.recipients = None;
                Next::Say("552 5.3.4 A trial takes mails of up to 32 MiB")
            }
            (State::Data(mut data), _) if data.len() + line.len() <= MAX_MAIL_BYTES => {
                data.extend(line.strip_prefix(b".").unwrap_or(line));
                self.state = State::Data(data);
                Next::Listen
            }
            (State::Data(_) | State::TooLong, _) => {
                self.state = State::TooLong;
                Next::Listen
            }
        }
    }

    fn command(&mut self, line: &[u8]) -> Next {
        let Ok(request) = Request::parse(&mut line.iter()) else {
            return Next::Say("501 5.5.2 That command or address is not valid");
        };
        match (request, &mut self.recipients) {
            (Request::Ehlo { .. }, recipients) => {
                const OFFER: &str = "250-cairn\r\n250-STARTTLS\r\n250-8BITMIME\r\n250-SMTPUTF8\r\n250 AUTH PLAIN LOGIN XOAUTH2";
                const ENCRYPTED: &str =
                    "250-cairn\r\n250-8BITMIME\r\n250-SMTPUTF8\r\n250 AUTH PLAIN LOGIN XOAUTH2";
                *recipients = None;
                Next::Say(if self.is_encrypted { ENCRYPTED } else { OFFER })
            }
            (Request::Helo { .. } | Request::Rset, recipients) => {
                *recipients = None;
                Next::Say(OK)
            }
            (Request::StartTls, _) if !self.is_encrypted => {
                *self = Self::encrypted();
                Next::StartTls
            }
            (Request::Auth { mechanism, initial_response }, _) => {
                match (mechanism, initial_response.is_empty()) {
                    (AUTH_LOGIN, true) => self.say_in(State::User, ASK_USER),
                    (AUTH_LOGIN, false) => self.say_in(State::Password, ASK_PASSWORD),
                    (_, true) => self.say_in(State::Password, "334 "),
                    (_, false) => Next::Say("235 2.7.0 Logged in"),
                }
            }
            (Request::Mail { .. }, recipients) => {
                *recipients = Some(Vec::new());
                Next::Say(OK)
            }
            (Request::Rcpt { .. }, Some(all)) if all.len() >= MAX_RECIPIENTS => {
                Next::Say("452 4.5.3 Too many recipients")
            }
            (Request::Rcpt { to }, Some(all)) => {
                all.push(to.address.into_owned());
                Next::Say(OK)
            }
            (Request::Data, Some(all)) if !all.is_empty() => {
                self.say_in(State::Data(Vec::new()), "354 Go on")
            }
            (Request::Rcpt { .. } | Request::Data, _) => Next::Say(OUT_OF_ORDER),
            (Request::Noop { .. }, _) => Next::Say(OK),
            (Request::Quit, _) => Next::Quit,
            _ => Next::Say("502 5.5.1 Not offered"),
        }
    }

    fn say_in(&mut self, state: State, reply: &'static str) -> Next {
        self.state = state;
        Next::Say(reply)
    }
}

/// A server also accepts what is not well formed.
fn mail(recipients: Vec<String>, data: Vec<u8>) -> Mail {
    let headers = mailparse::parse_headers(&data).map(|(headers, _)| headers).unwrap_or_default();
    let subject = headers.get_first_value("Subject").unwrap_or_default();
    let mut searchable = format!("{recipients:?} {subject} ").into_bytes();
    if let Ok(parsed) = mailparse::parse_mail(&data) {
        searchable.extend(parsed.parts().flat_map(|part| part.get_body_raw().unwrap_or_default()));
    }
    searchable.extend(&data);
    Mail { recipients, subject, searchable }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The code of each reply, and the mails.
    fn converse(client: &str) -> (String, Vec<Mail>) {
        let (mut dialogue, mut codes, mut mails) = (Dialogue::default(), Vec::new(), Vec::new());
        for line in client.lines() {
            match dialogue.hear(format!("{line}\r\n").as_bytes()) {
                Next::Say(reply) => codes.push(&reply[..3]),
                Next::Take(mail) => mails.push(mail),
                Next::StartTls => codes.push("tls"),
                Next::Listen | Next::Quit => {}
            }
        }
        (codes.join(" "), mails)
    }

    #[test]
    fn any_login_is_taken() {
        for (login, codes) in [
            ("AUTH PLAIN AGEAYg==", "235"),
            ("auth plain\nAGEAYg==", "334 235"),
            ("AUTH LOGIN\nYQ==\nYg==", "334 334 235"),
            ("AUTH LOGIN YQ==\nYg==", "334 235"),
            ("AUTH XOAUTH2 YQ==", "235"),
        ] {
            assert_eq!(converse(&format!("STARTTLS\n{login}\nNOOP")).0, format!("tls {codes} 250"));
        }
    }

    #[test]
    fn a_mail_is_decoded_and_ends_only_at_a_lone_dot() {
        let (codes, mails) = converse(
            "DATA\nmail FROM:<> size=9\nRCPT TO:<a@b.test>\nDATA\nSubject: =?utf-8?q?Re=C3=A7u?=\n =?utf-8?b?IDQy?=\n\
             Content-Transfer-Encoding: quoted-printable\n\n..\nQUIT\nsplit=\nkey\n.\nDATA",
        );
        assert_eq!(codes, "503 250 250 354 503");
        let [Mail { recipients, subject, searchable }] = &mails[..] else { panic!("{mails:?}") };
        assert_eq!((&recipients[..], subject.as_str()), (&["a@b.test".to_owned()][..], "Reçu 42"));
        assert!(String::from_utf8_lossy(searchable).contains(".\r\nQUIT\r\nsplitkey"));
    }

    #[test]
    fn a_mail_over_the_limit_is_not_taken() {
        let body = format!("{}\n", "x".repeat(1 << 20)).repeat(32);
        let (codes, mails) =
            converse(&format!("MAIL FROM:<>\nRCPT TO:<a@b.test>\nDATA\n{body}.\nNOOP"));
        assert_eq!((codes.as_str(), mails.len()), ("250 250 354 552 250", 0));
    }
}
