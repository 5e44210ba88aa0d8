//! Lines as rows of `cairn_journal`.

use tokio_postgres::Row;
use tokio_postgres::types::{ToSql, Type};

use crate::log::Entry;
use crate::store::journal::{Body, Line};
use crate::wire::KeyDigest;

/// Inserts the rows of [`Columns::parameters`].
pub const INSERT: &str = "
    INSERT INTO cairn_journal (idx, name, signer, entry, record, first, takedown, idempotency)
    SELECT * FROM unnest($1, $2, $3, $4, $5, $6, $7, $8)";

/// Many lines as one array for each column, so that any number go in one statement.
#[derive(Default)]
pub struct Columns<'a> {
    indexes: Vec<i64>,
    names: Vec<&'a [u8]>,
    signers: Vec<&'a [u8]>,
    entries: Vec<String>,
    records: Vec<Option<&'a str>>,
    firsts: Vec<Option<i64>>,
    takedowns: Vec<Option<i64>>,
    digests: Vec<Option<&'a [u8]>>,
}

impl<'a> Columns<'a> {
    pub fn of(lines: &'a [Line]) -> Self {
        let mut columns = Self::default();
        for Line { entry, body, key_digest } in lines {
            let (record, first, takedown) = match body {
                Body::Record(record) => (Some(record.as_str()), None, None),
                Body::First(first) => (None, Some(first.cast_signed()), None),
                Body::Erased(takedown) => (None, None, Some(takedown.cast_signed())),
            };
            columns.indexes.push(entry.index.cast_signed());
            columns.names.push(entry.name.as_bytes());
            columns.signers.push(entry.signer.as_bytes());
            columns.entries.push(entry.to_json());
            columns.records.push(record);
            columns.firsts.push(first);
            columns.takedowns.push(takedown);
            columns.digests.push(key_digest.as_ref().map(|digest| &digest.0[..]));
        }
        columns
    }

    pub fn parameters(&self) -> Vec<(&(dyn ToSql + Sync), Type)> {
        vec![
            (&self.indexes, Type::INT8_ARRAY),
            (&self.names, Type::BYTEA_ARRAY),
            (&self.signers, Type::BYTEA_ARRAY),
            (&self.entries, Type::TEXT_ARRAY),
            (&self.records, Type::TEXT_ARRAY),
            (&self.firsts, Type::INT8_ARRAY),
            (&self.takedowns, Type::INT8_ARRAY),
            (&self.digests, Type::BYTEA_ARRAY),
        ]
    }
}

/// Reads the row that must hold entry `index`. The error says what is wrong with it.
pub fn decode(row: &Row, index: u64) -> Result<Line, Box<dyn std::error::Error>> {
    let entry: Entry = serde_json::from_str(row.try_get("entry")?)?;
    if entry.index != index {
        return Err("the row is missing".into());
    }
    let number =
        |column| row.try_get::<_, Option<i64>>(column).map(|it| it.map(i64::cast_unsigned));
    let body = Body::read(&entry, row.try_get("record")?, number("first")?, number("takedown")?)?;
    let digest: Option<&[u8]> = row.try_get("idempotency")?;
    let key_digest = digest.map(<[u8; 32]>::try_from).transpose()?.map(KeyDigest);
    Ok(Line { entry, body, key_digest })
}
