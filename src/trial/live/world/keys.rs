//! The keys of this schedule's messages and of earlier ones, and which of them some bytes hold.

use std::time::Instant;

use crate::trial::live::scheduler::Holds;
use crate::trial::live::template::Key;
use crate::trial::moves::Message;

/// How many earlier keys a call is searched for.
const RECENT: usize = 64;

#[derive(Default)]
pub struct Keys {
    /// The latest last.
    current: Vec<(Message, Key)>,
    /// Each with when its schedule ended.
    earlier: Vec<(Key, Instant)>,
}

impl Keys {
    pub fn begin_schedule(&mut self) {
        self.earlier.extend(self.current.drain(..).map(|(_, key)| (key, Instant::now())));
    }

    pub fn get(&self, message: Message) -> Option<&Key> {
        self.current.iter().find(|(known, _)| *known == message.about()).map(|(_, key)| key)
    }

    pub fn add(&mut self, message: Message, key: Key) {
        self.current.push((message.about(), key));
    }

    pub fn held_by(&self, request: &[u8]) -> Holds {
        self.find(request, RECENT)
    }

    /// Replies are longer, and matter only for a job that the last few schedules have left.
    pub fn held_by_reply(&self, reply: &[u8]) -> Holds {
        self.find(reply, RECENT / 16)
    }

    fn find(&self, bytes: &[u8], recent: usize) -> Holds {
        if self.current_in(bytes).is_some() {
            return Holds::Key;
        }
        let earlier = self.earlier.iter().rev().take(recent).find(|(key, _)| key.is_in(bytes));
        earlier.map_or(Holds::NoKey, |(_, ended)| Holds::EarlierKey(ended.elapsed()))
    }

    /// Whether a name holds the key of any schedule that has ended.
    pub fn is_earlier(&self, name: &[u8]) -> bool {
        self.earlier.iter().rev().any(|(key, _)| key.is_in(name))
    }

    fn current_in(&self, bytes: &[u8]) -> Option<&(Message, Key)> {
        self.current.iter().find(|(_, key)| key.is_in(bytes))
    }

    /// The message that a call is for: the one whose key it holds, or else the one that its actor
    /// was last sent, or else the latest.
    pub fn owner(&self, bytes: &[u8], sent: Option<Message>) -> Option<(Message, Key)> {
        let own =
            || self.current.iter().find(|(message, _)| Some(*message) == sent.map(Message::about));
        self.current_in(bytes).or_else(own).or(self.current.last()).cloned()
    }

    /// Puts placeholders back, so that a report reads the same in every run.
    pub fn unfill(&self, text: &str) -> String {
        let prefix = |message| if message == Message::First { "" } else { "next " };
        self.current
            .iter()
            .fold(text.into(), |text, (message, key)| key.unfill(&text, prefix(*message)))
    }
}
