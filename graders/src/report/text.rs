//! The report for a terminal.

use std::fmt::{self, Display};

use proofrail_render::text::printable;

use super::Report;

impl Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut gap = "";
        for finding in self.findings() {
            writeln!(out, "{}{}", std::mem::replace(&mut gap, "\n"), printable(&finding.headline))?;
            finding
                .details
                .iter()
                .try_for_each(|detail| writeln!(out, "  {}", printable(detail)))?;
        }
        self.tables().try_for_each(|table| write!(out, "\n{table}"))?;
        let remarks = self.remarks();
        if !remarks.is_empty() {
            writeln!(out, "\nNotes")?;
        }
        remarks.iter().try_for_each(|remark| writeln!(out, "  {}", printable(remark)))
    }
}
