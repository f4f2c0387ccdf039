//! Runs as JSON objects with the members that a sheet has as columns: one a line, or in an array.

use std::path::Path;

use super::cells::{self, Marks};
use super::columns::{Columns, Table};
use super::flat::Flat;
use super::{Import, scores};
use crate::Error;
use crate::error::{list, quoted};
use crate::input::Contents;
use crate::input::json::{self, Located};

pub(super) fn read_lines(
    import: &mut Import,
    path: &Path,
    contents: Contents,
) -> Result<(), Error> {
    let mut rows = Rows::new(import, path, contents.head());
    for row in json::lines(contents.into_reader()) {
        rows.add(row.map_err(|fault| fault.in_file(path))?)?;
    }
    rows.finish()
}

pub(super) fn read_array(
    import: &mut Import,
    path: &Path,
    contents: Contents,
) -> Result<(), Error> {
    let mut rows = Rows::new(import, path, contents.head());
    json::each_item(path, contents.into_reader(), |row| rows.add(row))?;
    rows.finish()
}

struct Rows<'a> {
    table: Table<'a>,
    /// The score's member, unless it is to be the only one that holds a number and means nothing else.
    wanted: Option<String>,
    /// The last row's member names, with what they mean. Most rows have the same as the one before.
    layout: Option<(Vec<String>, Columns)>,
    has_score: bool,
}

impl<'a> Rows<'a> {
    fn new(import: &'a mut Import, path: &'a Path, head: &[u8]) -> Self {
        let is_score = |row: Located<Flat>| scores::find("score", &row.value.names).is_some();
        let head = head.trim_ascii_start();
        let has_score = match head.strip_prefix(b"[") {
            Some(_) => memchr::memmem::find(&head.to_ascii_lowercase(), b"\"score\"").is_some(),
            None => json::lines(head).map_while(Result::ok).any(is_score),
        };
        let wanted = import.scores.chosen.clone().or(has_score.then(|| "score".to_owned()));
        Self {
            table: Table::new(import, path, Marks::English),
            wanted,
            layout: None,
            has_score: false,
        }
    }

    fn add(&mut self, Located { line, value: row }: Located<Flat>) -> Result<(), Error> {
        let path = self.table.path;
        let mut columns = match self.layout.take() {
            Some((names, columns)) if names == row.names => columns,
            _ => {
                let mut columns =
                    Columns::new(&row.names).map_err(|cause| Error::at_line(path, line, cause))?;
                columns.score =
                    self.wanted.as_ref().and_then(|wanted| scores::find(wanted, &row.names));
                columns
            }
        };
        if self.wanted.is_none() {
            columns.score = self.only_number(&row, &columns, line);
        } else if columns.score.is_none() {
            self.refuse_scores_in_parts(&row, line)?;
        }
        self.has_score |= columns.score.is_some();
        self.table.add(&columns, |place| Some(row.cells[place].trim()), line)?;
        self.layout = Some((row.names, columns));
        Ok(())
    }

    fn only_number(&mut self, row: &Flat, columns: &Columns, line: u64) -> Option<usize> {
        let range = self.table.import.runs.range;
        let is_number = |&place: &usize| {
            matches!(cells::score(&row.cells[place], Marks::English, range), Ok(Some(_)))
        };
        let numbers: Vec<usize> = columns.others.iter().copied().filter(is_number).collect();
        let names: Vec<&str> = numbers.iter().map(|&place| row.names[place].as_str()).collect();
        let place =
            numbers[self.table.import.scores.pick("table", &names, (self.table.path, line))?];
        if !self.has_score {
            self.table.import.runs.guess_score(self.table.path, "member", &row.names[place]);
        }
        Some(place)
    }

    /// A score that is an object must not pass for a run with no score.
    fn refuse_scores_in_parts(&self, row: &Flat, line: u64) -> Result<(), Error> {
        let start = format!("{}.", self.wanted.as_deref().unwrap_or_default());
        let parts: Vec<&String> =
            row.names.iter().filter(|name| name.starts_with(&start)).collect();
        if parts.is_empty() {
            return Ok(());
        }
        let cause = format!("the score is an object; pick a part with --score: {}", list(parts));
        Err(Error::at_line(self.table.path, line, cause))
    }

    fn finish(self) -> Result<(), Error> {
        if let Some((names, _)) = self.layout.filter(|_| !self.has_score) {
            self.table.import.scores.finish()?;
            let wanted = quoted(self.wanted.as_deref().unwrap_or("score"));
            let cause = format!("no run has a member {wanted}; the last has {}", list(names));
            return Err(Error::at_line(self.table.path, 1, cause));
        }
        self.table.finish()
    }
}
