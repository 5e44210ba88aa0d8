//! What a session's SQL leaves for its later calls: a transaction, variables and locks.

use std::collections::BTreeSet;

use super::commits::{self, Commits, Hold};
use super::packet::{AUTOCOMMIT, IN_TRANSACTION};
use super::shared::Shared;
use super::statement::{self, Control, verb};
use crate::trial::live::call::{Outcome, Purpose, Request};

/// How much of a session's earlier calls is kept, to be searched for keys.
const MAX_KEPT: usize = 1 << 20;

pub struct Session {
    pub id: Option<u32>,
    /// The server's, as of its last reply.
    pub status: u16,
    pub last: LastCall,
    /// The calls of the open transaction.
    transaction: Vec<u8>,
    /// The shape of the call that made something last in the midst of that transaction, if one has.
    /// The scheduler took that call for the transaction's end, so the real end must be a write.
    lasted: Option<String>,
    /// The statements that have set variables since the last call.
    variables: Vec<u8>,
    named_locks: usize,
    has_table_locks: bool,
}

#[derive(Default)]
pub struct LastCall {
    pub commits: Commits,
    pub counts_rows: bool,
    /// Where to look for a message's key.
    pub searched: Vec<u8>,
    shape: String,
    names: BTreeSet<String>,
}

impl Default for Session {
    fn default() -> Self {
        let (id, last, transaction, lasted, variables, named_locks, has_table_locks) =
            Default::default();
        Self {
            id,
            status: AUTOCOMMIT,
            last,
            transaction,
            lasted,
            variables,
            named_locks,
            has_table_locks,
        }
    }
}

impl Session {
    /// Makes one call of statements. `values` is all that the program sent for them.
    pub fn call(
        &mut self,
        mut statements: Vec<Request>,
        values: &[u8],
        shared: &mut Shared,
    ) -> Request {
        let mut commits = commits::assess(&mut statements, self.status, shared);
        if statements.iter().any(|it| statement::control(it) == Control::Distributed) {
            shared.unfollowed.get_or_insert("an XA transaction, which outlives a crash".into());
        }
        shared.reads_row_count |= statements.iter().any(|it| it.names.contains("row_count("));
        // A `BEGIN` of Cairn's would free the tables, which keep the other worker out as it is.
        if self.has_table_locks && commits.hold == Hold::InTransaction {
            commits.hold = Hold::Needless;
        }
        for statement in &statements {
            match verb(statement) {
                "lock" => self.has_table_locks = true,
                "unlock" | "begin" | "start" => self.has_table_locks = false,
                _ => {}
            }
        }
        let has_verb = |verbs: &[&str]| statements.iter().any(|it| verbs.contains(&verb(it)));
        let counts_rows = has_verb(&["select", "with", "insert", "update", "delete", "replace"]);
        let sets_variables = has_verb(&["set", "prepare"]);
        let mut request = Request::join(statements);
        let mut searched = with_unescaped(values);
        if request.purpose == Purpose::Housekeeping {
            keep(&mut self.variables, if sets_variables { &searched } else { &[] });
        } else {
            let variables = std::mem::take(&mut self.variables);
            if request.names.iter().any(|it| it.starts_with('@') || it == "execute") {
                searched.extend(variables);
            }
            keep(&mut self.transaction, &searched);
        }
        if let Some(lasted) = self.lasted.as_ref().filter(|_| request.purpose.ends_transaction()) {
            request.purpose = Purpose::Write;
            request.shapes.iter_mut().for_each(|shape| *shape = format!("{shape} after {lasted}"));
        }
        if self.lasted.is_some() {
            searched.extend(&self.transaction);
        }
        request.can_overlap = commits.hold != Hold::Needless;
        let (shape, names) = (request.shapes.join("; "), request.names.clone());
        self.last = LastCall { commits, counts_rows, searched, shape, names };
        request
    }

    /// The last call has its reply, or else the status that its error lacked.
    pub fn hear(&mut self, outcome: &Outcome, shared: &mut Shared) {
        let (names, commits) = (std::mem::take(&mut self.last.names), self.last.commits);
        if !outcome.is_error {
            self.named_locks += usize::from(names.contains("get_lock(") && !outcome.found_nothing);
            let released = match () {
                () if names.contains("release_all_locks(") => usize::MAX,
                () => usize::from(names.contains("release_lock(")),
            };
            self.named_locks = self.named_locks.saturating_sub(released);
        }
        let locks = self.named_locks + usize::from(self.has_table_locks);
        shared.locks.extend(self.id.map(|id| (id, locks)));
        if outcome.is_error {
            // The statements after the one that failed were not run.
            self.last.commits.leaves_nothing = false;
        } else if self.status & IN_TRANSACTION == 0 || commits.leaves_nothing {
            (self.transaction, self.lasted) = (Vec::new(), None);
        } else if commits.lasts {
            self.lasted.get_or_insert_with(|| self.last.shape.clone());
        }
    }

    /// Whether what the last call did still waits for a commit.
    pub fn is_uncommitted(&self) -> bool {
        let Commits { lasts, leaves_nothing, .. } = self.last.commits;
        self.status & IN_TRANSACTION != 0 && !lasts && !leaves_nothing
    }

    /// The server frees all that the session holds.
    pub fn reset(&mut self) {
        (self.named_locks, self.has_table_locks) = (0, false);
    }
}

fn keep(kept: &mut Vec<u8>, more: &[u8]) {
    kept.extend(more);
    kept.drain(..kept.len().saturating_sub(MAX_KEPT));
}

/// The bytes, and then the same without escapes, which may hide a binary key in a string.
fn with_unescaped(sql: &[u8]) -> Vec<u8> {
    let mut both = sql.to_vec();
    let mut bytes = sql.iter().copied().peekable();
    while let Some(byte) = bytes.next() {
        both.push(match bytes.next_if(|next| byte == b'\\' || [byte, *next] == *b"''") {
            None => byte,
            Some(b'0') => 0,
            Some(b'b') => 8,
            Some(b't') => b'\t',
            Some(b'n') => b'\n',
            Some(b'r') => b'\r',
            Some(b'Z') => 26,
            Some(other) => other,
        });
    }
    both.truncate(if both.len() == 2 * sql.len() { sql.len() } else { both.len() });
    both
}
