//! Records as lines in a list, and how each has fared.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use super::{Signer, Standing, Void};
use crate::identity::Key;
use crate::log::Time;
use crate::record::Name;
use crate::review::Outcome;

/// A record as a line in a list.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Brief {
    pub name: Name,
    pub kind: String,
    pub title: String,
    /// When it was first signed here.
    pub time: Time,
    /// When a postmortem's incident began: a year, a month or a day.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub occurred: Option<String>,
    #[serde(flatten)]
    pub backing: Backing,
    pub signers: u64,
    /// A schema's worst review outcome.
    #[serde(default, deserialize_with = "outcome")]
    pub review: Option<Outcome>,
    /// Every verdict among a schema's trials, worst first, as their signers claim them.
    #[serde(default)]
    pub trials: Vec<String>,
    /// How many reproductions a lesson lists. They have trials of their own.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub reproductions: usize,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

/// Who stands behind a record, and what others make of it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Backing {
    /// The first signer here.
    pub publisher: Signer,
    /// The publisher or, if that is a delegate, its parent. If the publisher's signature on a lesson
    /// is void, the next author whose signature is not.
    #[serde(default)]
    pub author: Option<Signer>,
    /// A lesson's is its first author's whose signature is not void. A statement is current while
    /// any author stands by it.
    pub standing: Standing,
    /// Present if every signature on it is void. Do not rely on it then.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub void: Option<Void>,
    /// An author that this commons trusts stands by it.
    #[serde(default)]
    pub trusted: bool,
    /// How many authors have signed it, less what is void, among the first, the trusted and the
    /// 1,000 latest.
    #[serde(default)]
    pub authors: u64,
    #[serde(default)]
    pub tally: Tally,
    /// Every verdict among a schema's trials, worst first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub verdicts: Vec<Verdict>,
}

/// Each author's latest attestation. Keys cost nothing, so weigh `trusted` above the rest.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tally {
    pub confirmed: u64,
    pub disputed: u64,
    /// Every attestation was counted. If not, every trusted one still was.
    pub complete: bool,
    /// Those among them that this commons trusts.
    #[serde(default)]
    pub trusted: TrustedTally,
    /// How many authors dispute an earlier version.
    #[serde(default)]
    pub disputed_earlier: u64,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct TrustedTally {
    pub confirmed: u64,
    pub disputed: u64,
}

/// The trials of a schema that have one verdict. If any is trusted, the rest is said of those.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Verdict {
    pub verdict: String,
    pub trusted: bool,
    /// Some of them carry a warning.
    pub warning: bool,
    /// None played all of today's scenarios.
    pub older_suite: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Results {
    pub results: Vec<Found>,
    /// The cursor of the next page.
    pub next: Option<String>,
    /// The cursor of the page before.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub previous: Option<String>,
    /// None of the best results has every word.
    #[serde(default)]
    pub partial: bool,
    /// No record answers much of the query. Any results only share a few words with it.
    #[serde(default)]
    pub nothing_close: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Found {
    #[serde(flatten)]
    pub brief: Brief,
    /// The passage that matched, or else the opening.
    #[schemars(with = "String")]
    pub snippet: Passage,
    /// In a search for words, whether it answers much of them. Close matches come first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub close: Option<bool>,
    /// What a statement is about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub about: Option<About>,
    /// In a listing by one signer, that key's own entry.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signed: Option<OwnEntry>,
}

/// Runs of text, each with whether it matched. It travels as plain text.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct Passage(pub Vec<(String, bool)>);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct About {
    /// A record or a key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<Name>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<Key>,
    /// Its title or its name, unless it has none here.
    pub title: Option<String>,
    /// The statement's verdict or reason.
    pub says: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct OwnEntry {
    pub index: u64,
    pub time: Time,
    pub standing: Standing,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub void: Option<Void>,
}

impl Backing {
    /// A server of the first release knows no delegates, and names no author.
    pub fn author(&self) -> &Signer {
        self.author.as_ref().unwrap_or(&self.publisher)
    }

    /// Whether this author may revise and retract the lesson: it is theirs, or was handed to them.
    pub(crate) fn is_in_charge(&self, author: Key) -> bool {
        self.author().key == author || self.author().successors.contains(&author)
    }

    /// For a later signer of this lesson: why it is not listed, if its own author has withdrawn it.
    pub(crate) fn why_unlisted(&self, is_own: impl FnOnce(Key) -> bool) -> Option<String> {
        let author = self.author().key;
        let state = self.standing.caution().filter(|_| !is_own(author))?;
        Some(format!(
            "{author} signed this first, and it is {state}, so it is not listed. To publish one \
             that is yours alone, change any word"
        ))
    }

    /// Its passed trials, each with what it rests on. Any other verdict is among the cautions.
    pub fn passes(&self) -> impl Iterator<Item = String> {
        self.verdicts.iter().filter(|it| it.verdict == "once").map(|pass| {
            let whose = if pass.trusted { "trusted" } else { "untrusted" };
            let warning = if pass.warning { ", with a warning" } else { "" };
            let suite = if pass.older_suite { ", in an older suite" } else { "" };
            format!("{whose} trial: once{warning}{suite}")
        })
    }

    /// What is said against the record itself, gravest first.
    pub fn cautions(&self) -> Vec<String> {
        let void = self
            .void
            .map(|void| format!("void: signed with a key that {}", void.reason.in_words()));
        let Tally { disputed, disputed_earlier, .. } = self.tally;
        let disputes =
            [(disputed, "disputed by"), (disputed_earlier, "an earlier version is disputed by")];
        let disputes = disputes.into_iter().filter(|(count, _)| *count > 0);
        let disputes = disputes.map(|(count, words)| format!("{words} {count}"));
        let failures = self.verdicts.iter().filter(|it| it.verdict != "once");
        let whose = |it: &Verdict| if it.trusted { "a trusted trial" } else { "a trial" };
        let failures = failures.map(|it| format!("{} says {}", whose(it), it.verdict));
        void.into_iter().chain(self.standing.caution()).chain(disputes).chain(failures).collect()
    }

    /// The same of its first signer and, if that is another key, its author.
    pub fn signer_cautions(&self) -> Vec<String> {
        let author = self.author.iter().filter(|author| author.key != self.publisher.key);
        let of_author = author.flat_map(Signer::cautions).map(|it| format!("author {it}"));
        self.publisher.cautions().map(|it| format!("signer {it}")).chain(of_author).collect()
    }
}

impl From<String> for Passage {
    fn from(text: String) -> Self {
        Self(vec![(text, false)])
    }
}

impl From<Passage> for String {
    fn from(Passage(runs): Passage) -> Self {
        runs.into_iter().map(|(text, _)| text).collect::<Self>().trim().to_owned()
    }
}

/// A later release's word is no pass.
fn outcome<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Outcome>, D::Error> {
    let word = Option::<serde_json::Value>::deserialize(from)?;
    Ok(word.map(|word| serde_json::from_value(word).unwrap_or(Outcome::CannotTell)))
}
