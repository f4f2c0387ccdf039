//! CSV, as scripts write it and as spreadsheets save it.

mod split;

use std::io::{self, Read};
use std::path::Path;

use proofrail_render::text::counted;

use self::split::{Row, each_row, reader};
use super::cells::Marks;
use super::columns::{self, Columns, Table};
use super::{Import, scores};
use crate::Error;
use crate::error::{list, quoted};
use crate::input::Contents;

const MAX_TITLE_LINES: usize = 100;

/// A sheet's header: the first row with a task column.
pub(super) struct Header {
    names: Vec<String>,
    separator: u8,
    line_end: u8,
    line: u64,
    /// Where the row starts.
    offset: usize,
    /// A row above it is as full as the header, so it may be a run.
    follows_full_row: bool,
}

impl Header {
    pub(super) fn find(head: &[u8]) -> Option<Self> {
        let line_end = if head.contains(&b'\n') { b'\n' } else { b'\r' };
        let mut offset = 0;
        for (row, line) in head.split(|&byte| byte == line_end).take(MAX_TITLE_LINES).zip(1..) {
            for separator in *b",;\t|" {
                let split = |row: &[u8]| cells_of(row, separator, line_end);
                let filled =
                    |cells: &[String]| cells.iter().filter(|cell| !cell.is_empty()).count();
                let names = split(row);
                if filled(&names) > 1 && names.iter().any(|name| columns::is_task(name)) {
                    let mut above = head[..offset].split(|&byte| byte == line_end);
                    let follows_full_row = above.any(|row| filled(&split(row)) >= filled(&names));
                    return Some(Self {
                        names,
                        separator,
                        line_end,
                        line,
                        offset,
                        follows_full_row,
                    });
                }
            }
            offset += row.len() + 1;
        }
        None
    }
}

fn cells_of(row: &[u8], separator: u8, line_end: u8) -> Vec<String> {
    let first = reader(row, separator, line_end).into_byte_records().next().and_then(Result::ok);
    let text = |cell| bare(&String::from_utf8_lossy(cell)).to_owned();
    first.iter().flatten().map(text).collect()
}

/// A cell without its padding. After a space, the parser leaves quotes in place.
fn bare(cell: &str) -> &str {
    if cell.bytes().next().is_some_and(|byte| byte.is_ascii_graphic())
        && cell.bytes().next_back().is_some_and(|byte| byte.is_ascii_graphic())
    {
        return cell;
    }
    let text = cell.trim();
    let unquoted = text.strip_prefix('"').and_then(|text| text.strip_suffix('"'));
    unquoted.filter(|_| cell.starts_with(' ')).unwrap_or(text)
}

pub(super) fn read(
    import: &mut Import,
    path: &Path,
    header: &Header,
    contents: Contents,
) -> Result<(), Error> {
    let at_header = |cause| Error::at_line(path, header.line, cause);
    let mut columns = Columns::new(&header.names).map_err(at_header)?;
    columns.score = Some(score_column(import, path, header, &columns).map_err(at_header)?);
    if header.follows_full_row {
        import
            .runs
            .note(path, format!("all above the header on line {} was passed over", header.line));
    }
    let mut text = contents.into_reader();
    io::copy(&mut text.by_ref().take(header.offset as u64), &mut io::sink())
        .map_err(|error| Error::in_file(path, error))?;
    let marks = if header.separator == b';' { Marks::Continental } else { Marks::English };
    let mut table = Table::new(import, path, marks);
    each_row(text, path, header, |row| add_row(&mut table, header, &columns, row))?;
    table.finish()
}

fn add_row(table: &mut Table, header: &Header, columns: &Columns, row: &Row) -> Result<(), Error> {
    let cell = |place: usize| row.cell(place).map(bare);
    let is_empty_from =
        |first: usize| (first..row.len()).all(|place| cell(place).is_some_and(str::is_empty));
    let repeats = |place: usize| {
        cell(place).is_some_and(|cell| cell.eq_ignore_ascii_case(&header.names[place]))
    };
    let width = header.names.len();
    if is_empty_from(0) || (0..width).all(repeats) {
        return Ok(());
    }
    if !is_empty_from(width) || !columns.fits(row.len()) {
        let advice =
            if row.len() > width { "; a cell that holds the separator needs quotes" } else { "" };
        let cause = format!(
            "the row has {} and the header {width}{advice}",
            counted(row.len() as u64, "cell")
        );
        return Err(Error::at_line(table.path, row.line, cause));
    }
    table.add(columns, cell, row.line)
}

/// The chosen column, or `score`, or the only one that has no other meaning.
fn score_column(
    import: &mut Import,
    path: &Path,
    header: &Header,
    columns: &Columns,
) -> Result<usize, String> {
    let others: Vec<&str> =
        columns.others.iter().map(|&place| header.names[place].as_str()).collect();
    let chosen = import.scores.chosen.clone();
    let wanted = chosen.as_deref().unwrap_or("score");
    let is_wanted = |name: &&&str| columns::key(name) == columns::key(wanted);
    match (scores::find(wanted, &header.names), others.as_slice()) {
        _ if others.iter().filter(is_wanted).count() > 1 => {
            Err(format!("there are two columns {}", quoted(wanted)))
        }
        (Some(place), _) => Ok(place),
        (None, [only]) if chosen.is_none() => {
            import.scores.pick("table", &others, (path, header.line));
            import.runs.guess_score(path, "column", only);
            Ok(columns.others[0])
        }
        (None, [_, _, ..]) if chosen.is_none() => Err(scores::several(others)),
        (None, _) => {
            Err(format!("there is no column {} among {}", quoted(wanted), list(&header.names)))
        }
    }
}
