//! Says when the statements of one call commit. MySQL commits in more ways than `COMMIT`: after each
//! statement, before a `BEGIN` or a change to a table's definition, inside a procedure, and at once
//! in a table whose engine has no transactions.

use super::packet::{AUTOCOMMIT, IN_TRANSACTION};
use super::shared::Shared;
use super::statement::{Control, control, shape};
use crate::trial::live::call::{Purpose, Request};

/// How a call can be kept from committing while the other worker runs.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Hold {
    /// It commits no work of its own, or does all of it under a lock on the table.
    #[default]
    Needless,
    /// It is one statement that commits by itself, so it can go in a transaction of Cairn's.
    InTransaction,
    /// Its last statement is the `COMMIT` of all its work.
    BeforeLast,
    Impossible,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Commits {
    pub hold: Hold,
    /// Whether something may last, even if a transaction is open afterwards.
    pub lasts: bool,
    /// Whether any such transaction is a new one, with no work in it yet.
    pub leaves_nothing: bool,
}

/// `status` is the server's, before the call. A statement that is housekeeping but for the open
/// transaction that it commits is made a commit.
pub fn assess(statements: &mut [Request], status: u16, shared: &Shared) -> Commits {
    let is_manual = status & AUTOCOMMIT == 0;
    let mut has_work = status & IN_TRANSACTION != 0;
    let mut is_open = has_work || is_manual;
    let mut commits = Commits::default();
    // How many statements work, how many of them outside a transaction, and where work is committed.
    let (mut working, mut alone, mut ends, mut is_opaque) = (0, 0, Vec::new(), false);
    for (place, statement) in statements.iter_mut().enumerate() {
        let (control, works) = (control(statement), statement.purpose >= Purpose::Read);
        let may_commit = control == Control::MayCommit && (works || is_manual);
        if may_commit || matches!(control, Control::Begins | Control::Ends | Control::CommitsFirst)
        {
            if has_work && statement.purpose == Purpose::Housekeeping {
                (statement.purpose, statement.text) = (Purpose::Commit, statement.shown.clone());
            }
            ends.extend((working > 0).then_some((place, control)));
            commits.lasts |= has_work || works;
            (commits.leaves_nothing, has_work) = (!may_commit, has_work && may_commit);
            is_open = control == Control::Begins || is_manual && !may_commit;
        } else if works {
            let is_plain = || {
                let name = shape(statement).split(" (").next().and_then(|it| it.rsplit(' ').next());
                is_open
                    && shared.plain_procedures.contains(&format!("{}(", name.unwrap_or_default()))
            };
            is_opaque |= control == Control::Opaque || control == Control::Calls && !is_plain();
            commits.lasts |= is_opaque || !is_open || shared.catalog.outlasts_rollback(statement);
            (working, alone) = (working + 1, alone + usize::from(!is_open));
            (commits.leaves_nothing, has_work) = (false, is_open);
        }
    }
    let is_bare = statements.iter().all(|it| control(it) == Control::None);
    commits.hold = match (working, alone, &ends[..]) {
        _ if is_opaque => Hold::Impossible,
        (1, 1, []) if is_bare => Hold::InTransaction,
        (_, 0, [(place, Control::Ends)]) if place + 1 == statements.len() => Hold::BeforeLast,
        (2.., 0, []) if commits.lasts => Hold::Impossible,
        (_, 0, []) => Hold::Needless,
        _ => Hold::Impossible,
    };
    commits
}
