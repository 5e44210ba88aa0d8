//! SQLite's date and time functions, replaced by ones for which "now" is the trial's time.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use parking_lot::Mutex;
use rusqlite::functions::{Context, FunctionFlags};
use rusqlite::limits::Limit;
use rusqlite::types::Value;
use rusqlite::{Connection, params_from_iter};

use crate::trial::schema::sql::SQLITE_CLOCKS;

pub struct Clock {
    milliseconds: AtomicI64,
    /// A connection that still has the built-in functions, which do the arithmetic.
    calculator: Mutex<Connection>,
}

impl Clock {
    pub fn install(connection: &Connection) -> rusqlite::Result<Arc<Self>> {
        let calculator = Connection::open_in_memory()?;
        let longest = connection.limit(Limit::SQLITE_LIMIT_LENGTH)?;
        calculator.set_limit(Limit::SQLITE_LIMIT_LENGTH, longest)?;
        let clock =
            Arc::new(Self { milliseconds: AtomicI64::new(0), calculator: calculator.into() });
        // The built-in functions have these flags too. They allow use in an index or a generated
        // column.
        let flags = FunctionFlags::SQLITE_UTF8
            | FunctionFlags::SQLITE_DETERMINISTIC
            | FunctionFlags::SQLITE_INNOCUOUS;
        for name in SQLITE_CLOCKS {
            let clock = clock.clone();
            connection
                .create_scalar_function(name, -1, flags, move |call| clock.call(name, call))?;
        }
        Ok(clock)
    }

    pub fn set(&self, milliseconds: i64) {
        self.milliseconds.store(milliseconds, Relaxed);
    }

    fn call(&self, name: &str, call: &Context) -> rusqlite::Result<Value> {
        let time = jiff::Timestamp::from_millisecond(self.milliseconds.load(Relaxed));
        let now = Value::Text(time.unwrap_or_default().strftime("%F %T%.3f").to_string());
        let mut arguments: Vec<Value> =
            (0..call.len()).map(|at| call.get(at)).collect::<Result<_, _>>()?;
        let is = |value: &Value, word: &str| matches!(value, Value::Text(it) if it.eq_ignore_ascii_case(word));

        // The time follows the format, if there is one. Left out, or given as "subsec", it is now.
        let first = usize::from(name == "strftime").min(arguments.len());
        if arguments.get(first).is_none_or(|it| is(it, "subsec") || is(it, "subsecond")) {
            arguments.insert(first, now.clone());
        }
        arguments
            .iter_mut()
            .skip(first)
            .filter(|it| is(it, "now"))
            .for_each(|it| it.clone_from(&now));

        let built_in = match name {
            "current_timestamp" => "datetime",
            other => other.trim_start_matches("current_"),
        };
        let sql = format!("SELECT {built_in}({})", vec!["?"; arguments.len()].join(", "));
        self.calculator.lock().query_row(&sql, params_from_iter(arguments), |row| row.get(0))
    }
}
