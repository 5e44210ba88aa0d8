//! Chooses the races to play: each order that can end differently, and no other.
//!
//! In race `(i, j)`, A takes `i` steps, B takes `j`, A finishes, and B finishes. Those in which B
//! runs to its end are always played, since a program may do more between two steps than Cairn sees.
//! Any other is skipped if swapping neighbouring steps that commute turns it into one already known:
//!
//! - It is race `(i, j - 1)` if B's last step commutes with all that A has left.
//! - It is race `(i - 1, j)` if A's last step commutes with all that B has taken.
//!
//! The workers are alike, so `(0, j)` is the mirror image of A taking `j` steps and B running.

use std::rc::Rc;

use super::call::Access;
use crate::trial::error::TrialError;

/// What the steps of one race touched.
pub struct Race {
    /// B's, until A went on.
    pub b_first: Vec<Access>,
    /// All of B's, and all that A took after B's first.
    pub b_whole: Access,
    pub a_rest: Access,
}

/// Plays race `(i, j)`. `None` means that the trial has seen enough.
pub type Play<'a> = dyn FnMut(usize, usize) -> Result<Option<Race>, TrialError> + 'a;

/// `whole[i]` is the race in which A takes `i` of its steps `a`, and B runs to its end.
pub fn play_the_rest(a: &[Access], whole: &[Race], play: &mut Play) -> Result<(), TrialError> {
    // For each `j`, no less than what A has left to do in race `(i - 1, j)`.
    let mut above: Vec<Rc<Access>> = whole.iter().map(|race| race.b_whole.clone().into()).collect();
    for (i, race) in whole.iter().enumerate().skip(1) {
        let mut alone = Access::default();
        a[i..].iter().for_each(|step| alone.add(step));
        let (mut row, mut a_can_wait) = (vec![Rc::new(alone)], true);
        for (j, b_step) in (1..race.b_first.len()).zip(&race.b_first) {
            a_can_wait &= !a[i - 1].conflicts_with(b_step);
            let a_rest = match above.get(j) {
                _ if !b_step.conflicts_with(&row[j - 1]) => row[j - 1].clone(),
                Some(known) if a_can_wait => known.clone(),
                _ => match play(i, j)? {
                    Some(played) => played.a_rest.into(),
                    None => return Ok(()),
                },
            };
            row.push(a_rest);
        }
        row.push(race.a_rest.clone().into());
        above = row;
    }
    Ok(())
}
