//! Finds a sheet's header, and with it how the sheet's cells are parted.

use std::io::Read;

use csv::{ReaderBuilder, Terminator};

use super::columns;

const MAX_TITLE_LINES: usize = 100;

/// A sheet's header: the first row with a task column.
pub(super) struct Header {
    pub names: Vec<String>,
    pub separator: u8,
    pub line_end: u8,
    pub line: u64,
    /// Where the row starts.
    pub offset: usize,
    /// The rows above it that are as full as the header, and so may be runs.
    pub full_rows_above: Vec<Vec<String>>,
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
                    let above = head[..offset].split(|&byte| byte == line_end);
                    let full_rows_above =
                        above.map(split).filter(|row| filled(row) >= filled(&names)).collect();
                    return Some(Self {
                        names,
                        separator,
                        line_end,
                        line,
                        offset,
                        full_rows_above,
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
#[inline]
pub(super) fn bare(cell: &str) -> &str {
    if cell.bytes().next().is_some_and(|byte| byte.is_ascii_graphic())
        && cell.bytes().next_back().is_some_and(|byte| byte.is_ascii_graphic())
    {
        return cell;
    }
    let text = cell.trim();
    let unquoted = text.strip_prefix('"').and_then(|text| text.strip_suffix('"'));
    unquoted.filter(|_| cell.starts_with(' ')).unwrap_or(text)
}

pub(super) fn reader<R: Read>(text: R, separator: u8, line_end: u8) -> csv::Reader<R> {
    let mut builder = ReaderBuilder::new();
    builder.has_headers(false).flexible(true).buffer_capacity(64 << 10);
    builder.delimiter(separator).terminator(Terminator::Any(line_end)).from_reader(text)
}
