//! Shortens a live trial's schedule to the lines that explain it.

use itertools::Itertools;

use super::report::{Step, Weight};
use crate::record::visible::shorten;

/// The most characters shown of one call, which is about three lines of a column.
const MAX_CALL: usize = 96;
/// A schedule of more lines than this loses its plain reads even if they would fit.
const SHORT: usize = 20;

/// Shows each call in its brief form, and leaves out as few lines as needed to fit. A schema's
/// schedule has no brief forms, and is returned whole.
pub fn fold(steps: &[Step], fits: impl Fn(&[Step]) -> bool) -> Vec<Step> {
    if steps.iter().all(|step| step.brief.is_none()) {
        return steps.to_vec();
    }
    let first = usize::from(steps.len() > SHORT);
    for lightest in &[Weight::Read, Weight::Write, Weight::Visible, Weight::Essential][first..] {
        let folded = keep(steps, |_, step| step.weight >= *lightest);
        if fits(&folded) {
            return folded;
        }
    }
    // Even the essential lines are too many, as when a message is delivered again and again. Keep
    // the beginning, which shows what went wrong, and the line that did the harm.
    let until = |end| keep(steps, |line, step| line < end && step.weight == Weight::Essential);
    let ends = (0..steps.len()).collect_vec();
    until(ends.partition_point(|&end| fits(&until(end))).saturating_sub(1))
}

/// Each run of other lines becomes one line that counts them.
fn keep(steps: &[Step], is_kept: impl Fn(usize, &Step) -> bool) -> Vec<Step> {
    let brief = |step: &Step| {
        let sql = step.brief.as_ref().map(|brief| shorten(brief, MAX_CALL).into_owned());
        Step { sql, ..step.clone() }
    };
    let runs = steps
        .iter()
        .enumerate()
        .chunk_by(|(line, step)| step.harm.is_some() || is_kept(*line, step));
    let mut folded = Vec::new();
    for (kept, run) in &runs {
        let run = run.map(|(_, step)| step).collect_vec();
        if kept {
            folded.extend(run.into_iter().map(brief));
            continue;
        }
        let whose = if run.iter().map(|step| step.worker).all_equal() { "" } else { ", of both" };
        let noun = if run.len() == 1 { "step" } else { "steps" };
        let note = Some(format!("… {} more {noun}{whose}", run.len()));
        folded.push(Step { sql: None, note, ..run[0].clone() });
    }
    folded
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::trial::moves::Worker;

    fn step(weight: Weight, brief: &str) -> Step {
        let (sql, brief) = (Some(format!("{brief} in full")), Some(brief.into()));
        Step { worker: Worker::A, sql, note: None, harm: None, brief, weight, gate_result: None }
    }

    fn lines(steps: &[Step], room: usize) -> Vec<String> {
        let folded = fold(steps, |steps| steps.len() <= room);
        folded.into_iter().filter_map(|step| step.sql.or(step.note)).collect()
    }

    #[test]
    fn the_lightest_lines_go_first_and_the_harm_never_does() {
        let mut steps = vec![step(Weight::Read, "read"); 3];
        steps.extend([step(Weight::Write, "write"), step(Weight::Visible, "commit")]);
        assert_eq!(lines(&steps, 5), ["read", "read", "read", "write", "commit"]);
        assert_eq!(lines(&steps, 4), ["… 3 more steps", "write", "commit"]);
        assert_eq!(lines(&steps, 2), ["… 4 more steps", "commit"]);

        let mut steps = vec![step(Weight::Essential, "retry"); 500];
        steps[400] = Step { harm: Some("twice".into()), ..step(Weight::Read, "charge") };
        assert_eq!(lines(&steps, 4), ["retry", "… 399 more steps", "charge", "… 99 more steps"]);
    }
}
