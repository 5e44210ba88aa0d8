use tokio_postgres::{NoTls, SimpleQueryMessage};
use url::Url;

/// An empty PostgreSQL database, which is dropped with this value.
pub struct Database {
    pub url: String,
    name: String,
    cluster: String,
}

impl Database {
    pub fn fresh() -> Self {
        Self::created_with("")
    }

    /// `options` follow `CREATE DATABASE name`.
    pub fn created_with(options: &str) -> Self {
        let cluster = std::env::var("CAIRN_TEST_POSTGRES")
            .expect("set CAIRN_TEST_POSTGRES to the URL of a user who may create databases");
        let name = format!("cairn_test_{:016x}", getrandom::u64().unwrap());
        query(&cluster, &format!("CREATE DATABASE {name} {options}")).unwrap();
        let mut url = Url::parse(&cluster).unwrap();
        url.set_path(&name);
        Self { url: url.into(), name, cluster }
    }

    /// Runs SQL, and returns the first column of each row as text.
    #[track_caller]
    pub fn query(&self, sql: &str) -> Vec<String> {
        query(&self.url, sql).unwrap()
    }

    /// Runs `act` while a transaction that has run `sql` stays open.
    pub fn while_holding(&self, sql: &str, act: impl FnOnce()) {
        let runtime = runtime();
        let (client, connection) =
            runtime.block_on(tokio_postgres::connect(&self.url, NoTls)).unwrap();
        runtime.spawn(connection);
        runtime.block_on(client.batch_execute(&format!("BEGIN; {sql}"))).unwrap();
        act();
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        // A leftover database must not hide the test's own result.
        let _ = query(&self.cluster, &format!("DROP DATABASE {} WITH (FORCE)", self.name));
    }
}

fn runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap()
}

/// The first column of each row, as text.
pub fn query(url: &str, sql: &str) -> Result<Vec<String>, tokio_postgres::Error> {
    runtime().block_on(async {
        let (client, connection) = tokio_postgres::connect(url, NoTls).await?;
        tokio::spawn(connection);
        let first_column = |message| match message {
            SimpleQueryMessage::Row(row) => Some(row.get(0).unwrap_or_default().to_owned()),
            _ => None,
        };
        Ok(client.simple_query(sql).await?.into_iter().filter_map(first_column).collect())
    })
}
