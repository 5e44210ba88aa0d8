//! One worker's connection, as the login without privileges.

use std::error::Error;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::TryStreamExt;
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{FromSql, ToSql, Type};
use tokio_postgres::{Client, Column, SimpleQueryMessage};

use super::scratch::{Scratch, own_statement, words};
use crate::trial::error::TrialError;
use crate::trial::schema::database::{
    Answer, Arguments, Cell, Reply, Row, STATEMENT_DEADLINE, Times, Work, deadline_passed,
    left_open,
};

/// The first statement checks that no transaction is open: the two times are equal only in a
/// transaction's first statement. The rest does what `DISCARD ALL` does, but keeps the prepared
/// statements with which the driver looks up types.
const END_SESSION: &str = "SELECT pg_catalog.now() = pg_catalog.statement_timestamp();
    CLOSE ALL; RESET ALL; UNLISTEN *; DISCARD TEMP; DISCARD SEQUENCES;
    SELECT pg_catalog.pg_advisory_unlock_all()";
/// Undoes any timeouts that the schema sets, since they would make the verdict depend on this
/// machine's speed.
const UNDO_TIMEOUTS: &str =
    "RESET statement_timeout; RESET lock_timeout; RESET idle_in_transaction_session_timeout";

type Outcome = Result<Reply, tokio_postgres::Error>;

pub struct Session {
    client: Arc<Client>,
    pub pid: i32,
    running: Option<JoinHandle<Outcome>>,
    finished: Option<Outcome>,
    /// Whether the runner cancelled the statement to break a deadlock.
    pub is_deadlock_victim: bool,
}

impl Session {
    pub async fn open(scratch: &Scratch) -> Result<Self, TrialError> {
        let client = scratch.connect_as_login().await?;
        let pid = own_statement(client.query_typed_one("SELECT pg_catalog.pg_backend_pid()", &[]))
            .await?;
        let (client, pid) = (Arc::new(client), pid.get(0));
        Ok(Self { client, pid, running: None, finished: None, is_deadlock_victim: false })
    }

    pub fn start(&mut self, work: Work) {
        let client = self.client.clone();
        self.running = Some(tokio::spawn(async move {
            let outcome = execute(&client, &work).await;
            if outcome.is_err() {
                // The server sends an error before it frees the failed statement's locks, so wait
                // for one more round trip.
                let _ = client.check_connection().await;
            }
            outcome
        }));
    }

    /// Gives the statement a moment to finish, and says whether none is running any more.
    pub async fn finishes_within(&mut self, moment: Duration) -> bool {
        let Some(running) = &mut self.running else { return true };
        let Ok(joined) = timeout(moment, running).await else { return false };
        self.finished = Some(joined.expect("a statement's task neither panics nor is aborted"));
        self.running = None;
        true
    }

    pub fn is_running(&self) -> bool {
        self.running.is_some()
    }

    pub fn take_reply(&mut self) -> Result<Reply, TrialError> {
        let is_deadlock_victim = std::mem::take(&mut self.is_deadlock_victim);
        let outcome = self.finished.take().expect("only a finished statement has a reply");
        outcome.or_else(|error| match error.code() {
            Some(&SqlState::UNIQUE_VIOLATION) => Ok(Reply::UniqueViolation),
            Some(&SqlState::T_R_SERIALIZATION_FAILURE) => {
                Ok(Reply::Aborted("serialization failure"))
            }
            Some(&SqlState::T_R_DEADLOCK_DETECTED) => Ok(Reply::Aborted("deadlock")),
            Some(&SqlState::QUERY_CANCELED) if is_deadlock_victim => Ok(Reply::Aborted("deadlock")),
            Some(&SqlState::LOCK_NOT_AVAILABLE) => Ok(Reply::Aborted("lock not available")),
            Some(_) => Ok(Reply::Error(words(&error))),
            None => Err(refused(&error)),
        })
    }

    pub async fn end(&self) -> Result<(), TrialError> {
        match self.run_own_sql(END_SESSION).await?.first().map(String::as_str) {
            Some("t") => Ok(()),
            _ => Err(left_open()),
        }
    }

    /// Runs our own SQL on this session, and returns the first column of each row. The schema's SQL
    /// may have made it slow or impossible, so a failure counts against the schema.
    pub async fn run_own_sql(&self, sql: &str) -> Result<Vec<String>, TrialError> {
        let answer = timeout(STATEMENT_DEADLINE, self.client.simple_query(sql)).await;
        let messages = answer.map_err(|_| deadline_passed())?.map_err(|error| refused(&error))?;
        let firsts = messages.iter().filter_map(|message| match message {
            SimpleQueryMessage::Row(row) => row.try_get(0).ok().flatten().map(str::to_owned),
            _ => None,
        });
        Ok(firsts.collect())
    }
}

fn refused(error: &tokio_postgres::Error) -> TrialError {
    if error.is_closed() {
        TrialError::Unreachable(words(error))
    } else {
        TrialError::Invalid(words(error))
    }
}

async fn execute(client: &Client, work: &Work) -> Outcome {
    match work {
        Work::Effect(token) => {
            query(client, "INSERT INTO cairn.ledger VALUES ($1)", &[(token, Type::TEXT)]).await
        }
        Work::Sql(statement, arguments) => {
            let Arguments { scope, key, hash, attempt, now, clock } = arguments;
            if let Some(Times { transaction, statement }) = clock {
                // Unlike a query, SET takes no snapshot.
                let set = format!(
                    "SET cairn.transaction = {transaction}; SET cairn.statement = {statement}"
                );
                client.batch_execute(&set).await?;
            }
            // Naming the types lets a parameter stand where none could be inferred.
            let text = Type::TEXT;
            let values: [(&(dyn ToSql + Sync), Type); 5] = [
                (scope, text.clone()),
                (key, text.clone()),
                (hash, text.clone()),
                (attempt, text),
                (now, Type::INT8),
            ];
            // Bind only the parameters in use. Binding any takes a snapshot, which `BEGIN` and
            // `LOCK` must not do.
            let sql = &statement.for_postgres;
            let reply = query(client, sql, &values[..statement.parameters]).await?;
            if sql.to_ascii_lowercase().contains("_timeout") {
                client.batch_execute(UNDO_TIMEOUTS).await?;
            }
            Ok(reply)
        }
    }
}

async fn query(client: &Client, sql: &str, values: &[(&(dyn ToSql + Sync), Type)]) -> Outcome {
    let mut rows = pin!(client.query_typed_raw(sql, values.to_vec()).await?);
    let (mut first, mut answer): (Option<Row>, _) = (None, None);
    while let Some(row) = rows.try_next().await? {
        let value = |index| row.get::<_, Option<Undecoded>>(index).map(|column| column.0);
        let values: Row = (0..row.len()).map(value).collect();
        let cells: Vec<Cell> = row.columns().iter().zip(&values).map(cell).collect();
        answer = answer.max(Some(Answer::of(&cells)));
        first.get_or_insert(values);
    }
    let touched = first.is_some() || rows.rows_affected().is_some_and(|count| count > 0);
    Ok(Reply::Rows { touched, first, answer: answer.unwrap_or(Answer::Yes) })
}

fn cell((column, value): (&Column, &Option<Vec<u8>>)) -> Cell {
    let is_set = value.iter().flatten().any(|byte| *byte != 0);
    let is_integer = [Type::INT2, Type::INT4, Type::INT8].contains(column.type_());
    match (*column.type_() == Type::BOOL, column.table_oid().is_some()) {
        (true, true) => Cell::Flag(is_set),
        (true, false) => Cell::Test(is_set),
        (false, false) if value.is_none() || is_integer && !is_set => Cell::Zero,
        (false, _) => Cell::Other,
    }
}

/// A column of any type.
struct Undecoded(Vec<u8>);

impl FromSql<'_> for Undecoded {
    fn from_sql(_: &Type, raw: &[u8]) -> Result<Self, Box<dyn Error + Sync + Send>> {
        Ok(Self(raw.to_vec()))
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}
