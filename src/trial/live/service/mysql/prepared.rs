//! A session's prepared statements.

use std::collections::HashMap;

use super::packet::fixed;
use crate::trial::live::call::Request;

/// To MariaDB, this id means the statement that was prepared last.
const LATEST: u32 = u32::MAX;
/// In an execution, what comes before the parameters: command, id, flags and number of rounds.
const HEADER: usize = 10;

#[derive(Default)]
pub struct Prepared {
    pub statements: Vec<Request>,
    pub sql: Vec<u8>,
    pub parameters: usize,
    /// Parameters that were sent ahead of the next execution.
    pub sent_ahead: Vec<u8>,
    /// The parameters' types, as they were last given.
    pub types: Vec<u8>,
}

#[derive(Default)]
pub struct Statements {
    by_id: HashMap<u32, Prepared>,
    latest: Option<u32>,
}

impl Statements {
    /// `id` is `None` if the server refused the statement.
    pub fn add(&mut self, id: Option<u32>, prepared: Prepared) {
        self.latest = id;
        self.by_id.extend(id.map(|id| (id, prepared)));
    }

    /// The id in a command about a statement.
    pub fn id(&self, command: &[u8]) -> Option<u32> {
        match fixed(command, 1, 4)? as u32 {
            LATEST => self.latest,
            id => Some(id),
        }
    }

    pub fn get(&mut self, command: &[u8]) -> Option<&mut Prepared> {
        self.by_id.get_mut(&self.id(command)?)
    }

    pub fn close(&mut self, command: &[u8]) {
        self.id(command).and_then(|id| self.by_id.remove(&id));
    }

    /// A client need give the types only once, but that execution may have been failed before it
    /// reached the server. So this returns an execution that lacks them with them put in.
    pub fn with_types(&mut self, execution: &[u8]) -> Option<Vec<u8>> {
        let prepared = self.get(execution).filter(|it| it.parameters > 0)?;
        let (before, rest) =
            execution.split_at_checked(HEADER + prepared.parameters.div_ceil(8))?;
        let (has_types, rest) = rest.split_first()?;
        if *has_types != 0 {
            prepared.types = rest.get(..2 * prepared.parameters)?.to_vec();
            return None;
        }
        (!prepared.types.is_empty()).then(|| [before, &[1], &prepared.types, rest].concat())
    }
}
