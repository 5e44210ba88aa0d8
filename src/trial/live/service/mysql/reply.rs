//! Follows the server's reply to one command, a payload at a time, to its end.

use super::login::{CACHE_METADATA, DEPRECATE_EOF};
use super::packet::{self, CURSOR_EXISTS, EOF, ERROR, FULL, MORE_RESULTS, OK, fixed, variable};
use crate::trial::live::call::Outcome;

/// With this code, MariaDB's "error" only says how far it has got.
const PROGRESS: u64 = 0xffff;

/// What the next payload must be.
#[derive(Clone, Copy, PartialEq)]
pub enum Expected {
    /// An OK, or the number of a result's columns.
    Result,
    /// So many definitions of columns, and then rows.
    Columns(u64),
    EndOfColumns,
    Rows,
    /// The OK that gives a prepared statement its id.
    Prepared,
    /// So many more payloads, whatever they hold.
    Any(u64),
    Nothing,
}

pub struct Reply {
    pub expected: Expected,
    capabilities: u64,
    /// The status with which the last result ended.
    pub status: Option<u16>,
    pub error: Option<u64>,
    /// A prepared statement's id, and how many parameters it has.
    pub prepared: Option<(u32, usize)>,
    /// Rows that were sent or changed.
    rows: u64,
    /// Whether the last row was a lone zero, which is a count or a no.
    is_zero: bool,
    columns: u64,
}

impl Reply {
    pub fn new(expected: Expected, capabilities: u64) -> Self {
        let (status, error, prepared, rows, is_zero, columns) = Default::default();
        Self { expected, capabilities, status, error, prepared, rows, is_zero, columns }
    }

    /// `None` if the payload makes no sense here.
    pub fn follow(&mut self, payload: &[u8]) -> Option<()> {
        let has_eofs = self.capabilities & DEPRECATE_EOF == 0;
        let after_columns = if has_eofs { Expected::EndOfColumns } else { Expected::Rows };
        self.expected = match (self.expected, *payload.first()?) {
            (Expected::Nothing, _) => return None,
            (expected, ERROR) if fixed(payload, 1, 2)? == PROGRESS => expected,
            (_, ERROR) => {
                self.error = fixed(payload, 1, 2);
                Expected::Nothing
            }
            (Expected::Result, OK) => {
                self.rows = self.rows.saturating_add(variable(payload, 1)?.0);
                self.end_result(payload)?
            }
            (Expected::Result, _) => {
                let (columns, end) = variable(payload, 0).filter(|it| it.0 > 0)?;
                self.columns = columns;
                let is_cached = self.capabilities & CACHE_METADATA != 0 && *payload.get(end)? == 0;
                if is_cached { after_columns } else { Expected::Columns(columns) }
            }
            (Expected::Columns(1), _) => after_columns,
            (Expected::Columns(left), _) => Expected::Columns(left - 1),
            // A cursor's rows come only when they are fetched.
            (Expected::EndOfColumns, EOF) if packet::status(payload)? & CURSOR_EXISTS != 0 => {
                self.end_result(payload)?
            }
            (Expected::EndOfColumns, EOF) => Expected::Rows,
            // A row begins so only if its first value fills a packet.
            (Expected::Rows, EOF) if payload.len() < FULL => self.end_result(payload)?,
            (Expected::Rows, _) => {
                let is_zero =
                    payload == b"\x010" || payload.len() > 2 && payload.iter().all(|it| *it == 0);
                (self.rows, self.is_zero) =
                    (self.rows.saturating_add(1), self.columns == 1 && is_zero);
                Expected::Rows
            }
            (Expected::Prepared, OK) => {
                let (columns, parameters) = (fixed(payload, 5, 2)?, fixed(payload, 7, 2)?);
                self.prepared = Some((fixed(payload, 1, 4)? as u32, parameters as usize));
                let with_eof = |count| count + u64::from(count > 0 && has_eofs);
                match with_eof(columns) + with_eof(parameters) {
                    0 => Expected::Nothing,
                    left => Expected::Any(left),
                }
            }
            (Expected::Any(1), _) => Expected::Nothing,
            (Expected::Any(left), _) => Expected::Any(left - 1),
            (Expected::EndOfColumns | Expected::Prepared, _) => return None,
        };
        Some(())
    }

    fn end_result(&mut self, payload: &[u8]) -> Option<Expected> {
        let status = *self.status.insert(packet::status(payload)?);
        Some(if status & MORE_RESULTS == 0 { Expected::Nothing } else { Expected::Result })
    }

    /// `counts_rows` is false for a statement such as `COMMIT`, whose zero says nothing.
    pub fn outcome(&self, counts_rows: bool) -> Outcome {
        let has_cursor = self.status.is_some_and(|status| status & CURSOR_EXISTS != 0);
        match (self.error, self.rows) {
            (Some(1062 | 1586), _) => Outcome::error("unique violation"),
            (Some(1213), _) => Outcome::error("deadlock"),
            (Some(1205 | 3572), _) => Outcome::error("lock not available"),
            (Some(code), _) => Outcome::error(format!("error {code}")),
            (None, 0) if !counts_rows || has_cursor => Outcome::default(),
            (None, 0) => Outcome::nothing("no rows"),
            (None, 1) if self.is_zero => Outcome::nothing("0"),
            (None, 1) => Outcome::new("1 row"),
            (None, count) => Outcome::new(format!("{count} rows")),
        }
    }
}
