//! Splits a sheet into rows and cells, on a thread of its own.

use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;
use std::sync::mpsc::{SyncSender, sync_channel};

use csv::ByteRecord;

use crate::Error;
use crate::import::header::{Header, reader};

const MAX_ROW_BYTES: usize = 16 << 20;
const BATCH_BYTES: usize = 64 << 10;
/// The parser takes an open quote to the end of the file without a word. A last row of our own
/// shows whether it did.
const LAST_ROW: &[u8] = b"\0end";

/// The cells of several rows, end to end, and each row's share of them with its line.
#[derive(Default)]
struct Batch {
    cells: ByteRecord,
    rows: Vec<(Range<usize>, u64)>,
}

pub(super) struct Row<'a> {
    batch: &'a ByteRecord,
    /// The whole batch, if all of it is UTF-8.
    text: Option<&'a str>,
    places: Range<usize>,
    pub line: u64,
}

impl<'a> Row<'a> {
    pub(super) fn len(&self) -> usize {
        self.places.len()
    }

    /// Empty past the row's end, and `None` if it is not UTF-8.
    #[inline]
    pub(super) fn cell(&self, place: usize) -> Option<&'a str> {
        let Some(place) = self.places.clone().nth(place) else { return Some("") };
        let checked = self.text.and_then(|text| text.get(self.batch.range(place)?));
        checked.or_else(|| str::from_utf8(&self.batch[place]).ok())
    }
}

/// Gives `take` each row of a text that starts at its header. The error is the first in the file.
pub(super) fn each_row(
    text: impl Read + Send,
    path: &Path,
    header: &Header,
    mut take: impl FnMut(&Row) -> Result<(), Error>,
) -> Result<(), Error> {
    std::thread::scope(|scope| {
        let (sender, batches) = sync_channel(2);
        scope.spawn(move || {
            let mut batch = Batch::default();
            let ending = split(text, path, header, &mut batch, &sender);
            // Nobody listens once `take` has failed.
            let _ = sender.send(Ok(batch)).and_then(|()| match ending {
                Ok(()) => Ok(()),
                Err(error) => sender.send(Err(error)),
            });
        });
        for batch in batches {
            let Batch { cells, rows } = batch?;
            let text = str::from_utf8(cells.as_slice()).ok();
            for (places, line) in rows {
                take(&Row { batch: &cells, text, places, line })?;
            }
        }
        Ok(())
    })
}

/// Sends each full batch, and leaves the rest in `batch`.
fn split(
    text: impl Read,
    path: &Path,
    header: &Header,
    batch: &mut Batch,
    sender: &SyncSender<Result<Batch, Error>>,
) -> Result<(), Error> {
    let ending = [&[header.line_end], LAST_ROW].concat();
    let text = RowLimit { text: text.chain(ending.as_slice()), in_row: 0 };
    let mut rows = reader(text, header.separator, header.line_end);
    let (mut row, mut line) = (ByteRecord::new(), header.line - 1);
    loop {
        rows.get_mut().in_row = 0;
        match rows.read_byte_record(&mut row) {
            Ok(true) if row.as_slice() == LAST_ROW => return Ok(()),
            Ok(true) if !row.as_slice().ends_with(LAST_ROW) => {}
            Ok(_) => return Err(Error::at_line(path, line + 1, "a quote is never closed")),
            Err(error) => return Err(Error::at_line(path, line + 1, error)),
        }
        // The parser counts line feeds, and stands past this row's.
        line = (line + 1).max((header.line + rows.position().line()).saturating_sub(2));
        let first = batch.cells.len();
        batch.cells.extend(&row);
        batch.rows.push((first..batch.cells.len(), line));
        let is_full = batch.cells.as_slice().len() + batch.cells.len() >= BATCH_BYTES;
        if is_full && sender.send(Ok(std::mem::take(batch))).is_err() {
            return Ok(());
        }
    }
}

/// Keeps the parser from holding a row of any size.
struct RowLimit<R> {
    text: R,
    in_row: usize,
}

impl<R: Read> Read for RowLimit<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.in_row > MAX_ROW_BYTES {
            return Err(io::Error::other(
                "a row is longer than the limit of 16 MiB; is a quote left open?",
            ));
        }
        let length = self.text.read(buffer)?;
        self.in_row += length;
        Ok(length)
    }
}
