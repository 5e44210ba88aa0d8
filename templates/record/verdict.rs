//! How one trial's verdict reads. A bare "once" would be taken for "tried once".

use maud::{Markup, html};

use crate::record::visible::shorten;
use crate::templates::badges::passes;
use crate::templates::parts::Text;
use crate::wire::Trial;

/// The verdict as a sentence, and straight after it whatever it depends on.
pub fn heading(trial: &Trial, with_engine: bool) -> Markup {
    let schedules = trial.record.as_ref().and_then(|it| it.get("schedules")?.parse::<u32>().ok());
    let sentence = match (trial.verdict.as_str(), schedules) {
        ("once", Some(count @ 2..)) => format!("The effect happened once in all {count} schedules"),
        ("once", _) => "The effect happened once in every schedule tried".into(),
        ("as-promised", _) => "Each effect did as the plan promises".into(),
        ("duplicated", _) => "The effect happened more than once".into(),
        ("lost", _) => "A message was acknowledged without its effect".into(),
        ("stuck", _) => "A message was never acknowledged".into(),
        (unknown, _) => format!("The verdict was “{}”", shorten(unknown, 30)),
    };
    html! {
        h3 { (Text(&sentence)) @if with_engine { " on " bdi { (Text(&shorten(&trial.engine, 60))) } } }
        @if passes(&trial.verdict) && trial.older_suite {
            p.notice { "This comes from an older suite, which tried less than a trial does today." }
        }
        @if let Some(warning) = &trial.warning {
            p.notice.warn { strong { "Warning: " } bdi { (Text(warning)) } }
        }
    }
}
