//! A schedule as a word for `--replay`, such as `A2,send-B,B,kill`.

use std::fmt;
use std::str::FromStr;

use itertools::Itertools;

use crate::trial::moves::Worker::{A, B};
use crate::trial::moves::{Fault, Message, Move, Pause};

const WORDS: [(&str, Move); 25] = [
    ("A", Move::Run(A)),
    ("B", Move::Run(B)),
    ("send-A", Move::Deliver(A, Message::First)),
    ("send-B", Move::Deliver(B, Message::First)),
    ("next-B", Move::Deliver(B, Message::WithOtherKey)),
    ("twin-A", Move::Deliver(A, Message::Twin)),
    ("twin-B", Move::Deliver(B, Message::Twin)),
    ("later-A", Move::Deliver(A, Message::Later)),
    ("later-B", Move::Deliver(B, Message::Later)),
    ("poll-A", Move::Poll(A)),
    ("poll-B", Move::Poll(B)),
    ("both", Move::Together),
    ("stall", Move::Wait(Pause::Lease)),
    ("insist", Move::Insist),
    ("fail", Move::Faulty(Fault::Refused)),
    ("error", Move::Faulty(Fault::Error)),
    ("lose", Move::Faulty(Fault::ReplyLost)),
    ("late-error", Move::Faulty(Fault::ErrorAfter)),
    ("always-fail", Move::Lasting(Fault::Refused)),
    ("always-error", Move::Lasting(Fault::Error)),
    ("always-lose", Move::Lasting(Fault::ReplyLost)),
    ("begin", Move::Faulty(Fault::Slow)),
    ("unheard", Move::Faulty(Fault::Unheard)),
    ("hold", Move::HoldBack),
    ("kill", Move::CrashA),
];
const MAX_MOVES: usize = 64;

#[derive(Clone)]
pub struct Schedule(pub(super) Vec<Move>);

impl Schedule {
    pub(super) fn messages(&self) -> impl Iterator<Item = Message> {
        self.0.iter().filter_map(|next| match next {
            Move::Deliver(_, message) => Some(*message),
            _ => None,
        })
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let word = |next: &Move| match next {
            Move::Steps(worker, count) => Some(format!("{worker:?}{count}")),
            _ => WORDS.iter().find(|(_, known)| known == next).map(|(word, _)| word.to_string()),
        };
        write!(f, "{}", self.0.iter().filter_map(word).format(","))
    }
}

impl FromStr for Schedule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let read = |word: &str| {
            let known = WORDS.iter().find(|(known, _)| known.eq_ignore_ascii_case(word));
            let steps = |letters: [char; 2], worker| {
                Some(Move::Steps(worker, word.strip_prefix(letters)?.parse().ok()?))
            };
            known.map(|(_, next)| *next).or(steps(['A', 'a'], A)).or(steps(['B', 'b'], B))
        };
        let moves: Option<Vec<Move>> = text.split(',').map(str::trim).map(read).collect();
        moves.filter(|moves| moves.len() <= MAX_MOVES).map(Self).ok_or_else(|| {
            let words = WORDS.iter().map(|(word, _)| word).format(", ");
            format!("copy a schedule from a report, or join these with commas: A3, B2, {words}")
        })
    }
}
