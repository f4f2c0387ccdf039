//! The report as one page that loads nothing and runs no script.

use maud::{Markup, html};
use proofrail_render::html::{list, page};
use proofrail_render::text::{counted, printable};

use super::words::{Digits, METHOD};
use super::{GridCell, GridRow, Report};

impl Report {
    /// A self-contained page, with plots and a grid of tasks by arms.
    pub fn to_html(&self) -> String {
        let findings = self.findings();
        let remarks = self.remarks();
        let body = html! {
            @for finding in &findings {
                section.finding.(finding.verdict.map(|v| v.to_string()).unwrap_or_default()) {
                    h2 { (printable(&finding.headline)) }
                    (list(&finding.details))
                }
            }
            (self.plots())
            @for table in self.tables() { (table.to_html()) }
            @if self.has_scores() { (self.grid()) }
            @if !remarks.is_empty() { h2 { "Notes" } (list(&remarks)) }
            footer { (METHOD) }
        };
        page("Proofrail grade", "", &body)
    }

    fn grid(&self) -> Markup {
        let grid = &self.grid;
        let (differing, alike): (Vec<&GridRow>, Vec<&GridRow>) =
            grid.rows.iter().partition(|row| row.differs);
        html! {
            section #grid {
                h2 { "Task by arm" }
                p.hint {
                    @if self.arms.len() > 1 {
                        "The arms differ on " (grid.differing) " of " (counted(grid.tasks as u64, "task"))
                        ", the widest gaps first. ▲ is above the baseline and ▼ below it. "
                    }
                    @if grid.rows.len() < grid.tasks { "Only the first " (grid.rows.len()) " tasks are listed." }
                }
                @if !differing.is_empty() { (self.grid_table(&differing)) }
                @if !alike.is_empty() {
                    details open[differing.is_empty()] {
                        summary { (counted(alike.len() as u64, "task")) @if self.arms.len() > 1 { " with no difference" } }
                        (self.grid_table(&alike))
                    }
                }
            }
        }
    }

    fn grid_table(&self, rows: &[&GridRow]) -> Markup {
        html! {
            div.scroll { table.grid {
                thead { tr {
                    th scope="col" { "Task" }
                    @for arm in &self.arms { th scope="col" { (printable(&arm.name)) } }
                } }
                tbody { @for row in rows { tr {
                    th scope="row" { (printable(&row.task)) }
                    @for cell in &row.cells { (self.grid_cell(*cell, row.cells[0].and_then(|cell| cell.mean))) }
                } } }
            } }
        }
    }

    fn grid_cell(&self, cell: Option<GridCell>, baseline: Option<f64>) -> Markup {
        let Some(GridCell { mean: Some(mean), scored }) = cell else {
            return html! { td.absent { @if cell.is_some() { "unscored" } @else { "not run" } } };
        };
        let change = baseline.map_or(0.0, |baseline| (mean - baseline) / self.range.span());
        // The class gives the colour of a gain or a loss, and the mark the way that the score went.
        let mark = if change > 0.0 { "▲ " } else { "▼ " };
        let (class, mark) = match self.sign() * change {
            1e-9.. => ("above", mark),
            ..-1e-9 => ("below", mark),
            _ => ("level", ""),
        };
        html! {
            td.(class) style=(format!("--gap:{:.0}%", 12.0 + 38.0 * change.abs())) title=(counted(scored as u64, "scored run")) {
                (mark) (Digits::of(self.range).score(mean))
            }
        }
    }
}
