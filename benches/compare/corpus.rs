//! The records and queries. Each depends on its number alone, so every run has the same ones.

use cairn::identity::Identity;
use cairn::record::{Draft, Kind, Record};
use cairn::wire::Envelope;
use fastrand::Rng;
use rayon::prelude::*;

const WORDS: usize = 20_000;
const SIGNERS: usize = 1_000;
/// With the other fields, a record comes to 2,500 bytes.
const BODY_BYTES: usize = 2_370;

pub struct Corpus {
    words: Vec<String>,
    /// Running sums of 1/rank, which is Zipf's law.
    weights: Vec<f64>,
    signers: Vec<Identity>,
}

impl Corpus {
    pub fn new() -> Self {
        let sums = (1..=WORDS).scan(0.0, |sum, rank| {
            *sum += 1.0 / rank as f64;
            Some(*sum)
        });
        Self {
            words: (0..WORDS).map(word).collect(),
            weights: sums.collect(),
            signers: (0..SIGNERS).map(identity).collect(),
        }
    }

    pub fn profiles(&self) -> Vec<Envelope> {
        let profile = |(number, signer)| {
            let draft = Draft::new(Kind::Profile).with("name", format!("Agent {number}"));
            Envelope::sign(draft.normalise().expect("a valid profile"), signer)
        };
        self.signers.iter().enumerate().map(profile).collect()
    }

    pub fn record(&self, number: usize) -> Record {
        let mut random = Rng::with_seed(number as u64);
        let mut body = String::new();
        while body.len() < BODY_BYTES {
            let length = random.usize(6..14);
            body += &self.phrase(length, &mut random);
            body += if random.u8(..5) == 0 { ".\n\n" } else { ". " };
        }
        body.truncate(BODY_BYTES);
        let draft = Draft::new(Kind::Postmortem)
            .with("title", self.phrase(6, &mut random))
            .adding("tags", self.phrase(1, &mut random))
            .with("body", body);
        draft.normalise().expect("a valid postmortem")
    }

    pub fn signer(&self, number: usize) -> &Identity {
        &self.signers[number % SIGNERS]
    }

    pub fn signed(&self, numbers: std::ops::Range<usize>) -> Vec<Envelope> {
        let sign = |number| Envelope::sign(self.record(number), self.signer(number));
        numbers.into_par_iter().map(sign).collect()
    }

    /// One to three words each, drawn by the same law, less the 100 commonest: in English those
    /// are the ones that nobody searches for.
    pub fn queries(&self) -> Vec<String> {
        let mut random = Rng::with_seed(0);
        let query = |number: usize| {
            let ranks =
                std::iter::repeat_with(|| self.rank(&mut random)).filter(|rank| *rank >= 100);
            ranks.take(1 + number % 3).map(|rank| &*self.words[rank]).collect::<Vec<_>>().join(" ")
        };
        (0..120).map(query).collect()
    }

    fn phrase(&self, length: usize, random: &mut Rng) -> String {
        (0..length).map(|_| &*self.words[self.rank(random)]).collect::<Vec<_>>().join(" ")
    }

    fn rank(&self, random: &mut Rng) -> usize {
        let point = random.f64() * self.weights[WORDS - 1];
        self.weights.partition_point(|sum| *sum < point).min(WORDS - 1)
    }
}

pub fn identity(number: usize) -> Identity {
    Identity::from_seed(*blake3::hash(&number.to_le_bytes()).as_bytes())
}

/// Pronounceable, shorter when commoner, and often with an ending for a stemmer to remove.
fn word(rank: usize) -> String {
    let (mut word, mut rest) = (String::new(), rank + 1);
    while rest > 0 {
        word.push(char::from(b"bdfgklmnprtv"[rest % 12]));
        word.push(char::from(b"aeiou"[rest / 12 % 5]));
        rest /= 60;
    }
    word + ["n", "ts", "ted", "r", "king", "m", "tion"][rank % 7]
}
