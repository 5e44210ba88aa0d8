//! A failure as the draft of a postmortem, for its author to finish and publish.

use super::render::{LanesTable, prose};
use super::report::{Report, Verdict};
use crate::record::{COST_PROMPT, FIX_PROMPT};

/// `None` if nothing failed.
pub fn postmortem(report: &Report) -> Option<String> {
    let failure = report.failure()?;
    let harmed = |is: fn(usize) -> bool| {
        failure
            .effects
            .iter()
            .find(|effect| is(effect.times))
            .map_or("the effect", |effect| &effect.name)
    };
    let (outcome, what) = match report.verdict {
        Verdict::Duplicated if failure.effects.iter().any(|effect| effect.before.is_some()) => {
            ("duplicate", format!("A late repeat of a message changed {}", harmed(|_| true)))
        }
        Verdict::Duplicated => (
            "duplicate",
            format!("A repeated message made {} happen twice", harmed(|times| times > 1)),
        ),
        Verdict::Lost => {
            ("lost", format!("A message was acknowledged without {}", harmed(|times| times == 0)))
        }
        _ => ("lost", "A message was turned away until its sender gave up".into()),
    };
    let (causes, why) = match &report.cause {
        Some(cause) => (cause.word, format!("The cause is {}: {}.", cause.word, cause.why)),
        None => ("", "The schedule alone does not show the cause.".into()),
    };
    let lessons: String =
        report.lessons.iter().map(|lesson| format!("\n  - {}", lesson.name)).collect();
    // JSON's strings are YAML's too.
    let title = serde_json::Value::from(what);
    Some(format!(
        "---\nkind: postmortem\ntitle: {title}\noutcomes: [{outcome}]\ncauses: [{causes}]\n\
         basis: first-hand\ntags: [found-by-trial]\nrelated:{lessons}\n---\n\n\
         ## What happened\n\n{} {}\n\n{}\n\n{}\n\
         ## Why\n\n{}\n\n\
         ## What it cost\n\n{COST_PROMPT}\n\n\
         ## The fix\n\n{FIX_PROMPT}\n",
        prose(&report.headline()),
        prose(&failure.counts()),
        failure.caption(),
        LanesTable(&failure.schedule),
        prose(&why),
    ))
}
