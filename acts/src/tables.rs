//! What differs between SQLite and PostgreSQL.

use crate::Result;

/// The columns of a row, which are all text. `NULL` is empty.
pub(crate) type Row = Vec<String>;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Access {
    Read,
    Write,
}

/// Statements are written for PostgreSQL, in the part of SQL that SQLite shares.
pub(crate) trait Tables {
    fn begin(&self, access: Access) -> Result<()>;

    /// Returns once what the transaction wrote is on stable storage.
    fn commit(&self) -> Result<()>;

    fn rows(&self, statement: &str, params: &[&str]) -> Result<Vec<Row>>;

    /// For a query whose rows may not fit in memory.
    fn each_row(&self, query: &str, visit: &mut dyn FnMut(Row) -> Result<()>) -> Result<()>;

    /// Whether the process that took a hold at `since` still has its lock.
    fn is_alive(&self, holder: &str, since: &str) -> Result<bool>;

    /// Fails unless the entry was last written with this value, or is absent for `None`.
    fn check_seal(&self, _key: &str, _value: Option<&str>) -> Result<()> {
        Ok(())
    }

    /// Records that the entry was written, or deleted for `None`.
    fn reseal(&self, _key: &str, _value: Option<&str>) -> Result<()> {
        Ok(())
    }

    /// Fails if damage could hide an entry from a query. It reads the whole store.
    fn check_whole(&self) -> Result<()> {
        Ok(())
    }

    /// Drops the copies of deleted entries that a log of ours still has.
    fn forget_deleted(&self) -> Result<()> {
        Ok(())
    }
}
