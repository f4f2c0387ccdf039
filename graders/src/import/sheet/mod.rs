//! CSV, as scripts write it and as spreadsheets save it.

mod split;

use std::io::{self, Read};
use std::path::Path;
use std::rc::Rc;

use proofrail_render::text::counted;

use self::split::{Row, each_row};
use super::cells::{self, Marks};
use super::columns::Columns;
use super::header::{Header, bare};
use super::reading::key;
use super::scores;
use super::session::Import;
use super::table::{Layout, Table};
use crate::Error;
use crate::error::{list, quoted};
use crate::input::Contents;

pub(super) fn read(
    import: &mut Import,
    path: &Path,
    header: &Header,
    contents: Contents,
) -> Result<(), Error> {
    let at_header = |cause| Error::at_line(path, header.line, cause);
    let mut columns = Columns::new(&header.names, &import.reading).map_err(at_header)?;
    if !columns.choose_metric(import.scores.chosen.as_deref()) {
        columns.score = Some(score_column(import, path, header, &columns).map_err(at_header)?);
    }
    let marks = if header.separator == b';' { Marks::Continental } else { Marks::English };
    check_rows_above(import, path, header, &columns, marks);
    let mut text = contents.into_reader();
    io::copy(&mut text.by_ref().take(header.offset as u64), &mut io::sink())
        .map_err(|error| Error::in_file(path, error))?;
    let mut table = Table::new(import, path, marks);
    let layout = table.layout(columns);
    each_row(text, path, header, |row| add_row(&mut table, header, &layout, row))?;
    table.finish()
}

/// Sorting a file's lines leaves its header among the runs.
fn check_rows_above(
    import: &mut Import,
    path: &Path,
    header: &Header,
    columns: &Columns,
    marks: Marks,
) {
    let (range, line) = (import.runs.range, header.line);
    let score = |row: &Vec<String>| {
        range.admit(cells::score(row.get(columns.score?)?, marks, range).ok()??)
    };
    if header.full_rows_above.iter().any(|row| score(row).is_some()) {
        import
            .runs
            .lack_runs(path, format!("the runs above its header on line {line} were not read"));
    } else if !header.full_rows_above.is_empty() {
        import.runs.note(path, format!("all above the header on line {line} was passed over"));
    }
}

fn add_row(
    table: &mut Table,
    header: &Header,
    layout: &Rc<Layout>,
    row: &Row,
) -> Result<(), Error> {
    let cell = |place: usize| row.cell(place).map(bare);
    let is_empty_from =
        |first: usize| (first..row.len()).all(|place| cell(place).is_some_and(str::is_empty));
    let repeats = |place: usize| {
        cell(place).is_some_and(|cell| cell.eq_ignore_ascii_case(&header.names[place]))
    };
    let width = header.names.len();
    if is_empty_from(0) {
        return Ok(());
    }
    if (0..width).all(repeats) {
        table.import.runs.start_part();
        return Ok(());
    }
    if !is_empty_from(width) || !layout.columns.fits(row.len()) {
        let advice =
            if row.len() > width { "; a cell that holds the separator needs quotes" } else { "" };
        let cause = format!(
            "the row has {} and the header {width}{advice}",
            counted(row.len() as u64, "cell")
        );
        return Err(Error::at_line(table.path, row.line, cause));
    }
    table.add(layout, cell, row.line)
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
    let is_wanted = |name: &&&str| key(name) == key(wanted);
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
