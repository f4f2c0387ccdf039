//! The report for a pull request.

use proofrail_render::markdown::{bullets, inert};

use super::Report;
use super::words::METHOD;

impl Report {
    /// GitHub's Markdown, in which no name from a log can become a link, a mention or markup.
    pub fn to_markdown(&self) -> String {
        let mut blocks = Vec::new();
        for finding in self.findings() {
            blocks.push(format!("**{}**\n", inert(&finding.headline)));
            blocks.push(bullets(&finding.details));
        }
        blocks.extend(self.tables().map(|table| table.to_markdown()));
        let remarks = self.remarks();
        if !remarks.is_empty() {
            blocks.extend(["### Notes\n".to_owned(), bullets(&remarks)]);
        }
        blocks.push(format!("{METHOD}\n"));
        blocks.retain(|block| !block.is_empty());
        blocks.join("\n")
    }
}
