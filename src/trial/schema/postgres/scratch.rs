//! Creates and removes the trial's own database and login. The schema's SQL only ever runs as that
//! login, never with the rights of the URL that the user gave.

use std::error::Error as _;
use std::time::Duration;

use tokio::time::timeout;
use tokio_postgres::Client;
use tokio_postgres::error::SqlState;

use crate::postgres::{ConnectError, Target};
use crate::record::visible::visible;
use crate::trial::error::{TrialError, one_line};
use crate::trial::random::secret;

/// This is long because creating or dropping a database can wait for a checkpoint.
const OWN_STATEMENT_TIMEOUT: Duration = Duration::from_secs(60);
/// The runner enforces its own, shorter deadline. The `statement_timeout` here ends a statement if
/// the runner is killed.
const LOGIN_OPTIONS: &str = "-c statement_timeout=60s -c lock_timeout=0 -c search_path=public \
    -c synchronous_commit=off -c client_min_messages=error -c jit=off -c timezone=UTC";
const OWNER_OPTIONS: &str = "-c search_path=pg_catalog -c synchronous_commit=off";
/// What the schema's clocks are rewritten to. The runner sets both times ahead of each statement.
const CLOCKS: &str = "CREATE FUNCTION cairn.now() RETURNS timestamptz STABLE LANGUAGE sql
        AS $$SELECT to_timestamp(current_setting('cairn.transaction')::float8 / 1000)$$;
    CREATE FUNCTION cairn.clock_timestamp() RETURNS timestamptz STABLE LANGUAGE sql
        AS $$SELECT to_timestamp(current_setting('cairn.statement')::float8 / 1000)$$;
    CREATE FUNCTION cairn.timeofday() RETURNS text STABLE LANGUAGE sql
        AS $$SELECT to_char(cairn.clock_timestamp(), 'Dy Mon DD HH24:MI:SS.US YYYY TZ')$$";

pub struct Scratch {
    given: Target,
    admin: Client,
    /// The name of both the database and the login.
    name: String,
    password: String,
}

impl Scratch {
    /// Connects, and makes nothing yet.
    pub async fn reach(given: Target) -> Result<Self, TrialError> {
        let admin = connect(&given).await?;
        let name = format!("cairn_trial_{}", secret()?);
        Ok(Self { given, admin, name, password: secret()? })
    }

    /// Returns a connection to the new database as its owner, who alone can read the ledger.
    pub async fn create(&self) -> Result<Client, TrialError> {
        let Self { name, password, .. } = self;
        for sql in [
            // Membership lets an owner who is no superuser end the login's sessions.
            format!("CREATE ROLE {name} LOGIN PASSWORD '{password}'; GRANT {name} TO CURRENT_USER"),
            format!("CREATE DATABASE {name} TEMPLATE template0"),
            format!(
                "REVOKE ALL ON DATABASE {name} FROM PUBLIC;
                 GRANT CONNECT, TEMPORARY ON DATABASE {name} TO {name}"
            ),
        ] {
            own_statement(self.admin.batch_execute(&sql)).await?;
        }
        // Only a superuser may set these, and a trial can do without them.
        let limits = format!(
            "ALTER ROLE {name} SET deadlock_timeout = '60s';
             ALTER ROLE {name} SET temp_file_limit = '256MB'"
        );
        let _ = own_statement(self.admin.batch_execute(&limits)).await;

        let owner = self.connect_as_owner().await?;
        let create_ledger = "GRANT USAGE, CREATE ON SCHEMA public TO PUBLIC;
            CREATE SCHEMA cairn;
            CREATE TABLE cairn.ledger (token text NOT NULL) WITH (autovacuum_enabled = false);
            GRANT USAGE ON SCHEMA cairn TO PUBLIC;
            GRANT INSERT ON cairn.ledger TO PUBLIC";
        own_statement(owner.batch_execute(create_ledger)).await?;
        own_statement(owner.batch_execute(CLOCKS)).await?;
        Ok(owner)
    }

    pub async fn connect_as_login(&self) -> Result<Client, TrialError> {
        let mut login = self.given.clone();
        login
            .config
            .dbname(&self.name)
            .user(&self.name)
            .password(&self.password)
            .options(LOGIN_OPTIONS);
        connect(&login).await
    }

    async fn connect_as_owner(&self) -> Result<Client, TrialError> {
        let mut owner = self.given.clone();
        owner.config.dbname(&self.name).options(OWNER_OPTIONS);
        connect(&owner).await
    }

    /// Removes whatever `create` got as far as making, and ends any statement that still runs.
    pub async fn remove(mut self) -> Result<(), TrialError> {
        let removed = self.try_to_remove().await;
        let name = &self.name;
        removed.map_err(|error| {
            let left = format!("the database and the role {name} may be left: drop them by hand");
            match error {
                TrialError::Unreachable(why) => TrialError::Unreachable(format!("{why}; {left}")),
                other => TrialError::Environment(format!("{other}; {left}")),
            }
        })
    }

    async fn try_to_remove(&mut self) -> Result<(), TrialError> {
        if own_statement(self.admin.check_connection()).await.is_err() {
            self.admin = connect(&self.given).await?;
        }
        let name = &self.name;
        let made = "SELECT FROM pg_catalog.pg_roles WHERE rolname = $1";
        if own_statement(self.admin.query(made, &[name])).await?.is_empty() {
            return Ok(());
        }
        // A prepared transaction outlives its session, and would keep the database from going.
        let prepared = "SELECT pg_catalog.format('ROLLBACK PREPARED %L', gid)
            FROM pg_catalog.pg_prepared_xacts WHERE database = $1";
        for row in own_statement(self.admin.query(prepared, &[name])).await? {
            own_statement(self.connect_as_owner().await?.batch_execute(row.get(0))).await?;
        }
        let database = format!("DROP DATABASE IF EXISTS {name} WITH (FORCE)");
        own_statement(self.admin.batch_execute(&database)).await?;
        own_statement(self.admin.batch_execute(&format!("DROP ROLE {name}"))).await
    }
}

async fn connect(target: &Target) -> Result<Client, TrialError> {
    match target.connect().await {
        Ok(connection) => Ok(connection.client),
        Err(ConnectError::Unreachable(why)) => Err(TrialError::Unreachable(one_line(&why))),
        Err(ConnectError::Refused(why)) => {
            Err(TrialError::Environment(format!("could not log in: {}", visible(&why))))
        }
    }
}

/// Awaits one of our own statements, whose failure says nothing about the schema.
pub async fn own_statement<T>(
    statement: impl Future<Output = Result<T, tokio_postgres::Error>>,
) -> Result<T, TrialError> {
    timeout(OWN_STATEMENT_TIMEOUT, statement).await.map_err(|_| timed_out())?.map_err(|error| {
        match error.code() {
            Some(&SqlState::INSUFFICIENT_PRIVILEGE) => TrialError::Environment(format!(
                "the URL's user needs CREATEDB and CREATEROLE: {}",
                words(&error)
            )),
            Some(_) => TrialError::Environment(words(&error)),
            None => TrialError::Unreachable(words(&error)),
        }
    })
}

fn timed_out() -> TrialError {
    TrialError::Unreachable("the server did not answer in time".into())
}

pub fn words(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(error), _) => format!("PostgreSQL says: {}", one_line(error.message())),
        (None, Some(cause)) => one_line(&format!("{error}: {cause}")),
        (None, None) => one_line(&error.to_string()),
    }
}
