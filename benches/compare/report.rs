//! Medians, and the table that they are printed in.

use crate::Outcome;

pub const RUNS: usize = 3;

/// The median of each figure. One run measures all of them, so that rivals take turns.
pub fn medians<const N: usize>(mut run: impl FnMut() -> Outcome<[f64; N]>) -> Outcome<[f64; N]> {
    let runs = (0..RUNS).map(|_| run()).collect::<Outcome<Vec<_>>>()?;
    eprintln!("    runs: {runs:.2?}");
    Ok(std::array::from_fn(|figure| {
        let mut values: Vec<f64> = runs.iter().map(|run| run[figure]).collect();
        values.sort_by(f64::total_cmp);
        values[RUNS / 2]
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
    println!("\n| {title} | {ours} | {theirs} | Ratio | Target |\n|---|--:|--:|--:|---|");
}

/// The target is for the ratio.
pub fn ratio(work: &str, [ours, theirs]: [f64; 2], unit: &str, target: Target) {
    let (ratio, [ours, theirs]) = (ours / theirs, [ours, theirs].map(rounded));
    println!(
        "| {work} | {ours}{unit} | {theirs}{unit} | {ratio:.2}× | {} |",
        target.judge(ratio, "×")
    );
}

/// The target is for the first figure itself.
pub fn figures(work: &str, [first, second]: [f64; 2], unit: &str, target: Target) {
    let (judged, [first, second]) = (target.judge(first, unit), [first, second].map(rounded));
    println!("| {work} | {first}{unit} | {second}{unit} | | {judged} |");
}

fn rounded(value: f64) -> String {
    let decimals = usize::from(value < 100.0) + usize::from(value < 10.0);
    format!("{value:.decimals$}")
}
