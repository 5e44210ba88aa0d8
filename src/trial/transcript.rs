//! What the sender and the outside world saw during one schedule, and the verdict on it.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::Deserialize;

use super::moves::{Message, Worker};
use super::report::{Answers, Count, GateResult, Step, Verdict, Weight};

/// What a plan promises of an effect. No design can send an email exactly once without a key, so a
/// plan may allow a duplicate or a loss.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Promise {
    #[default]
    Once,
    AtLeastOnce,
    AtMostOnce,
}

/// How often one effect happened for one message.
#[derive(Debug, Clone)]
pub struct Counted {
    pub name: String,
    pub promise: Promise,
    pub times: usize,
    /// The lines of the transcript at which it happened, as far as that is known.
    pub lines: Vec<usize>,
}

#[derive(Default)]
pub struct Transcript {
    pub steps: Vec<Step>,
    outcomes: BTreeMap<Message, MessageOutcome>,
    /// The schedule itself used up the sender's time for retries, so a missing acknowledgement is
    /// not a failure.
    pub out_of_time: bool,
    /// The counts that the rest of the schedule must not change, and the line at which they were
    /// taken.
    baseline: Option<(Vec<usize>, usize)>,
}

#[derive(Default)]
struct MessageOutcome {
    acknowledged_at: Option<usize>,
    refused_at: Option<usize>,
    /// The stored result, if any, that each acknowledged duplicate got.
    answers: Vec<Option<Vec<u8>>>,
}

/// The verdict on one schedule.
pub struct Judged {
    pub verdict: Verdict,
    pub answers: Answers,
    /// With the step that did the harm marked.
    pub steps: Vec<Step>,
    /// The effects' counts for the message with the worst verdict.
    pub effects: Vec<Count>,
}

impl Transcript {
    /// Adds a line, and returns its number.
    pub fn show(&mut self, worker: Worker, call: Option<&str>, note: Option<&str>) -> usize {
        let (sql, note) = (call.map(str::to_owned), note.map(str::to_owned));
        let (harm, brief, weight) = (None, None, Weight::Essential);
        self.steps.push(Step { worker, sql, note, harm, brief, weight, gate_result: None });
        self.steps.len() - 1
    }

    pub fn note(&mut self, worker: Worker, note: &str) -> usize {
        self.show(worker, None, Some(note))
    }

    pub fn mark_last_line(&mut self, result: GateResult) {
        self.steps.last_mut().into_iter().for_each(|step| step.gate_result = Some(result));
    }

    /// From now on the message must be acknowledged, and have each effect once.
    pub fn expect(&mut self, message: Message) {
        self.outcomes.entry(message).or_default();
    }

    pub fn acknowledge(&mut self, worker: Worker, message: Message, words: &str) {
        let line = self.note(worker, words);
        self.outcomes.entry(message).or_default().acknowledged_at.get_or_insert(line);
    }

    pub fn refuse(&mut self, worker: Worker, message: Message, words: &str) {
        let line = self.note(worker, words);
        self.outcomes.entry(message).and_modify(|outcome| outcome.refused_at = Some(line));
    }

    /// Keeps what an acknowledged delivery was told, to compare with what the others were.
    pub fn keep_answer(&mut self, message: Message, answer: Option<Vec<u8>>) {
        self.outcomes.entry(message).or_default().answers.push(answer);
    }

    pub fn was_answered(&self, message: Message, answer: &Option<Vec<u8>>) -> bool {
        self.outcomes.get(&message).is_some_and(|outcome| outcome.answers.contains(answer))
    }

    pub fn messages(&self) -> Vec<Message> {
        self.outcomes.keys().copied().collect()
    }

    pub fn is_acknowledged(&self, message: Message) -> bool {
        self.outcomes.get(&message).is_some_and(|outcome| outcome.acknowledged_at.is_some())
    }

    pub fn set_baseline(&mut self, counts: &[Counted]) {
        self.baseline = Some((counts.iter().map(|it| it.times).collect(), self.steps.len()));
    }

    pub fn has_baseline(&self) -> bool {
        self.baseline.is_some()
    }

    /// Judges a schedule that has a baseline. Any change to a count, up or down, was caused by the
    /// repeat.
    fn judge_changes(mut self, before: Vec<usize>, from: usize, counts: &[Counted]) -> Judged {
        let changed = counts.iter().zip(before).filter(|(effect, before)| effect.times != *before);
        let count = |(effect, before): (&Counted, usize)| Count {
            name: effect.name.clone(),
            times: effect.times,
            before: Some(before),
        };
        let effects = changed.map(count).collect_vec();
        let mut since = self.steps[from..].iter_mut();
        if let Some((effect, step)) =
            effects.first().zip(since.rfind(|it| it.weight == Weight::Visible))
        {
            step.harm = Some(format!("the repeat changes {}", effect.name));
            step.weight = Weight::Essential;
        }
        // Any of the repeat's writes may have done the harm, so a shortened report keeps them over
        // earlier writes.
        for step in self.steps[from..].iter_mut().filter(|it| it.weight == Weight::Write) {
            step.weight = Weight::Visible;
        }
        let verdict = if effects.is_empty() { Verdict::Once } else { Verdict::Duplicated };
        Judged { verdict, answers: Answers::Unanswered, steps: self.steps, effects }
    }

    /// `counts` are in the order of [`Self::messages`]. Promises count only if `excusable`.
    pub fn judge(mut self, counts: &[Vec<Counted>], excusable: bool) -> Judged {
        if let Some((before, from)) = self.baseline.take() {
            return self.judge_changes(before, from, &counts[0]);
        }
        let answers = self
            .outcomes
            .values()
            .map(MessageOutcome::answers)
            .max()
            .unwrap_or(Answers::Unanswered);
        let (mut verdict, mut harm, mut effects) = (Verdict::Once, None, counts.first());
        for (outcome, counted) in self.outcomes.values().zip(counts) {
            for effect in counted {
                let found = outcome.verdict(effect, excusable);
                if found > verdict && !(found == Verdict::Stuck && self.out_of_time) {
                    (verdict, harm, effects) = (found, outcome.harm(effect, found), Some(counted));
                }
            }
        }
        if let Some((line, words)) = harm {
            self.steps[line].harm = Some(words);
        }
        for &line in counts.iter().flatten().flat_map(|effect| &effect.lines) {
            self.steps[line].weight = Weight::Essential;
        }
        let effects = effects.into_iter().flatten();
        let effects = effects
            .map(|it| Count { name: it.name.clone(), times: it.times, before: None })
            .collect();
        Judged { verdict, answers, steps: self.steps, effects }
    }
}

impl MessageOutcome {
    fn verdict(&self, effect: &Counted, excusable: bool) -> Verdict {
        let excused = |promise| excusable && effect.promise == promise;
        match (effect.times, self.acknowledged_at) {
            (2.., _) if !excused(Promise::AtLeastOnce) => Verdict::Duplicated,
            (_, None) => Verdict::Stuck,
            (0, _) if !excused(Promise::AtMostOnce) => Verdict::Lost,
            (1, _) => Verdict::Once,
            _ => Verdict::AsPromised,
        }
    }

    fn harm(&self, effect: &Counted, verdict: Verdict) -> Option<(usize, String)> {
        let name = &effect.name;
        match verdict {
            Verdict::Duplicated => {
                Some((*effect.lines.get(1)?, format!("{name} happens a second time")))
            }
            Verdict::Lost => Some((self.acknowledged_at?, format!("{name} never happens"))),
            Verdict::Stuck => Some((self.refused_at?, "the sender gives up".into())),
            Verdict::Once | Verdict::AsPromised => None,
        }
    }

    fn answers(&self) -> Answers {
        match self.answers.first() {
            None => Answers::Unanswered,
            Some(_) if !self.answers.iter().all_equal() => Answers::DifferentResults,
            Some(Some(_)) => Answers::SameResult,
            Some(None) => Answers::Acknowledged,
        }
    }
}
