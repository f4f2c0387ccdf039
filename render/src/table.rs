//! A table of plain text, laid out for a terminal, in Markdown or in HTML.

use std::fmt::{self, Display};

use maud::{Markup, html};
use unicode_width::UnicodeWidthStr;

use crate::markdown::inert;
use crate::text::printable;

/// The first column holds names, and the others figures. It displays as text for a terminal.
pub struct Table {
    /// What stands above it.
    pub title: String,
    /// A heading for each column.
    pub header: Vec<String>,
    /// Each has a cell for each column.
    pub rows: Vec<Vec<String>>,
}

/// A heading, and each item's cell if it has one.
pub type Column<'a, T> = (&'a str, &'a dyn Fn(&T) -> Option<String>);

impl Table {
    /// Leaves out the columns in which no item has a cell, and the table if only the first is left.
    pub fn of<T>(title: &str, items: &[T], columns: &[Column<T>]) -> Option<Self> {
        let is_used = |(_, cell): &&Column<T>| items.iter().any(|item| cell(item).is_some());
        let columns: Vec<&Column<T>> = columns.iter().filter(is_used).collect();
        let row = |item| {
            columns.iter().map(|(_, cell)| cell(item).unwrap_or("unknown".to_owned())).collect()
        };
        (columns.len() > 1).then(|| Self {
            title: title.to_owned(),
            header: columns.iter().map(|(heading, _)| (*heading).to_owned()).collect(),
            rows: items.iter().map(row).collect(),
        })
    }

    /// A heading and a table.
    pub fn to_html(&self) -> Markup {
        html! {
            h2 { (printable(&self.title)) }
            div.scroll { table {
                thead { tr { @for heading in &self.header { th scope="col" { (heading) } } } }
                tbody { @for row in &self.rows { tr {
                    th scope="row" { (printable(&row[0])) }
                    @for cell in &row[1..] { td { (cell) } }
                } } }
            } }
        }
    }

    /// A heading and a table, in GitHub's Markdown.
    pub fn to_markdown(&self) -> String {
        let row = |cells: &Vec<String>| -> String {
            cells
                .iter()
                .map(|cell| format!("| {} ", inert(cell)))
                .chain(["|\n".to_owned()])
                .collect()
        };
        let title = format!("### {}\n\n", inert(&self.title));
        let rule = format!("| --- |{}\n", " ---: |".repeat(self.header.len() - 1));
        [title, row(&self.header), rule].into_iter().chain(self.rows.iter().map(row)).collect()
    }
}

impl Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let safe = |row: &Vec<String>| row.iter().map(|cell| printable(cell)).collect();
        let rows: Vec<Vec<String>> =
            [&self.header].into_iter().chain(&self.rows).map(safe).collect();
        let widest = |column: usize| rows.iter().map(|row| row[column].width()).max().unwrap_or(0);
        let widths: Vec<usize> = (0..self.header.len()).map(widest).collect();
        writeln!(out, "{}", printable(&self.title))?;
        for row in &rows {
            for (column, (cell, width)) in row.iter().zip(&widths).enumerate() {
                let padding = " ".repeat(width - cell.width());
                match column {
                    0 => write!(out, "  {cell}{padding}")?,
                    _ => write!(out, "  {padding}{cell}")?,
                }
            }
            writeln!(out)?;
        }
        Ok(())
    }
}
