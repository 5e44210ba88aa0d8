//! Repeated runs, and the table that they are printed in.

use crate::Outcome;

pub const RUNS: usize = 3;

#[derive(Clone, Copy)]
pub struct Figure {
    median: f64,
    /// A median hides a slow start. `None` if there was only one run.
    first: Option<f64>,
}

impl From<f64> for Figure {
    fn from(only: f64) -> Self {
        Self { median: only, first: None }
    }
}

/// One run measures every figure, so that rivals take turns.
pub fn repeat<const N: usize>(mut run: impl FnMut() -> Outcome<[f64; N]>) -> Outcome<[Figure; N]> {
    let runs = (0..RUNS).map(|_| run()).collect::<Outcome<Vec<_>>>()?;
    eprintln!("    runs: {runs:.2?}");
    Ok(std::array::from_fn(|figure| {
        let mut values: Vec<f64> = runs.iter().map(|run| run[figure]).collect();
        let first = Some(values[0]);
        values.sort_by(f64::total_cmp);
        Figure { median: values[RUNS / 2], first }
    }))
}

#[derive(Clone, Copy)]
pub enum Target {
    AtLeast(f64),
    AtMost(f64),
    None,
}

impl Target {
    fn judge(self, value: f64, unit: &str) -> String {
        let (words, bound, met) = match self {
            Self::AtLeast(bound) => ("at least", bound, value >= bound),
            Self::AtMost(bound) => ("at most", bound, value <= bound),
            Self::None => return String::new(),
        };
        format!("{words} {bound}{unit}: {}", if met { "met" } else { "**missed**" })
    }
}

pub fn heading(title: &str, ours: &str, theirs: &str) {
    println!("\n| {title} | {ours} | {theirs} | Ratio | First run | Target |");
    println!("|---|--:|--:|--:|--:|---|");
}

/// The target is for the ratio.
pub fn ratio(work: &str, pair: [impl Into<Figure>; 2], unit: &str, target: Target) {
    let [ours, theirs] = pair.map(Into::into);
    let ratio = ours.median / theirs.median;
    let first = ours.first.map(|first| first / theirs.first.unwrap_or(theirs.median));
    let first = first.map(|ratio| format!("{ratio:.2}×")).unwrap_or_default();
    let ([ours, theirs], judged) =
        ([ours.median, theirs.median].map(rounded), target.judge(ratio, "×"));
    println!("| {work} | {ours}{unit} | {theirs}{unit} | {ratio:.2}× | {first} | {judged} |");
}

/// The target is for the left figure itself.
pub fn figures(work: &str, pair: [impl Into<Figure>; 2], unit: &str, target: Target) {
    let [left, right] = pair.map(Into::into);
    let first = left.first.map(|first| rounded(first) + unit).unwrap_or_default();
    let ([shown, beside], judged) =
        ([left.median, right.median].map(rounded), target.judge(left.median, unit));
    println!("| {work} | {shown}{unit} | {beside}{unit} | | {first} | {judged} |");
}

fn rounded(value: f64) -> String {
    let decimals = usize::from(value < 100.0) + usize::from(value < 10.0);
    format!("{value:.decimals$}")
}
