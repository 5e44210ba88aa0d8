//! A live trial's report as a record that everyone with the same result signs.
//!
//! It leaves out whatever differs between two runs of one program: the workers' output, timings,
//! counts of schedules, and the ids in calls. The text is hashed, so after any rewording, new
//! trials no longer match the records that others have signed.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::{Captures, Regex};

use super::live::Plan;
use super::render::{LanesTable, prose};
use super::report::{Report, Step, Verdict};
use super::transcript::Promise;
use crate::record::field::MAX_SUMMARY;
use crate::record::visible::shorten;
use crate::record::{Draft, DraftError, Kind, Name, Record};

/// A parameter such as `$1`, a UUID, or any other word with a digit in it.
static NUMBERED: LazyLock<Regex> = LazyLock::new(|| {
    let uuid = "[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}";
    Regex::new(&format!(r"\$[0-9]+|{uuid}|[[:alpha:]]*[0-9][[:alnum:]]*")).expect("a fixed pattern")
});

/// A number above 1, at the start of an answer. One of three digits is taken for a status.
static COUNT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^(?:[2-9]|[0-9]{2}|[0-9]{4,})\b").expect("a fixed pattern"));

impl Report {
    /// The `trial` record that says this of the reproduction named `subject`, whose plan was run.
    pub fn record_of_plan(&self, plan: &Plan, subject: Name) -> Result<Record, DraftError> {
        let conditions = self.warnings.iter().cloned().chain(self.weaker_promises(plan)).join(" ");
        Draft::new(Kind::Trial)
            .with("subject", subject.to_string())
            .with("engine", &self.engine)
            .with("verdict", self.verdict.to_string())
            .with("suite", self.suite)
            .with("warning", shorten(&conditions, MAX_SUMMARY))
            .with("body", self.without_run_details().body())
            .normalise()
    }

    /// Why the verdict is `as-promised` and not `once`.
    fn weaker_promises(&self, plan: &Plan) -> Vec<String> {
        if self.verdict != Verdict::AsPromised {
            return Vec::new();
        }
        let waived = (!self.waived.is_empty())
            .then(|| format!("The plan waives: {}.", self.waived.join(", ")));
        let promises = plan.promises().filter_map(|(effect, promise)| match promise {
            Promise::Once => None,
            Promise::AtLeastOnce => Some(format!("After a fault, {effect} may happen twice.")),
            Promise::AtMostOnce => Some(format!("After a fault, {effect} may never happen.")),
        });
        waived.into_iter().chain(promises).collect()
    }

    fn without_run_details(&self) -> Self {
        let mut report = self.clone();
        for Step { sql, brief, note, .. } in
            report.scenarios.iter_mut().flat_map(|it| &mut it.schedule)
        {
            // A store's answer, such as a list's length, may count what earlier runs left there.
            if let Some(note) = note.as_mut().filter(|_| sql.is_some()) {
                *note = COUNT.replace(note, "…").into_owned();
            }
            [sql, brief].into_iter().flatten().for_each(|call| *call = without_ids(call));
        }
        report.timing.clear();
        let why = report.cause.iter_mut().map(|cause| &mut cause.why);
        why.chain(&mut report.notes).for_each(|text| *text = without_ids(text));
        report
    }

    fn body(&self) -> String {
        let mut parts = vec![format!("Verdict on {}: {}.", self.engine, self.verdict)];
        if let Some(failure) = self.failure() {
            parts.extend([
                failure.caption(),
                LanesTable(&failure.schedule).to_string().trim_end().into(),
            ]);
        }
        parts.push(prose(&format!("Counted: {}.", self.effects.join(", "))));
        parts.extend(self.remarks().iter().map(|remark| prose(remark)));
        let rows = self.scenarios.iter().map(|it| match it.skipped {
            Some(why) => format!("| {} | skipped: {why} |", it.name),
            None => format!("| {} | {} |", it.name, it.outcome()),
        });
        parts.push(format!("| Scenario | Verdict |\n|---|---|\n{}", rows.format("\n")));
        parts.join("\n\n")
    }
}

/// Only short names, such as `v1` and `$2`, keep their digits.
fn without_ids(call: &str) -> String {
    let shown = |found: &Captures| {
        let is_name = found[0].len() <= 3 && !found[0].starts_with(|it: char| it.is_ascii_digit());
        if is_name { found[0].to_owned() } else { "…".to_owned() }
    };
    NUMBERED.replace_all(call, shown).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_count_leaves_an_answer_and_a_status_stays() {
        let answers = ["1 row", "17 rows", "1798764238", "250", "error 23505"];
        let shown = answers.map(|answer| COUNT.replace(answer, "…"));
        assert_eq!(shown, ["1 row", "… rows", "…", "250", "error 23505"]);
    }

    #[test]
    fn ids_times_and_ports_leave_a_call_and_its_names_stay() {
        for (call, shown) in [
            (
                "api: POST /v1/charges/ch_8f3aB2c9/refunds/17",
                "api: POST /v1/charges/ch_…/refunds/…",
            ),
            (
                "cache: SET job-abcdefab-cdef-4bcd-abcd-0123456789ab 1798764238",
                "cache: SET job-… …",
            ),
            ("db: SELECT FROM t1 WHERE id = $12", "db: SELECT FROM t1 WHERE id = $12"),
            ("cache: GET lock:{{key}}:20001", "cache: GET lock:{{key}}:…"),
        ] {
            assert_eq!(without_ids(call), shown);
        }
    }
}
