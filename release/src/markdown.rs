//! The report for release notes.

use proofrail_render::markdown::{bullets, inert};

use crate::report::Release;
use crate::words::{LEGEND, ending};

/// GitHub takes 125,000 characters of release notes.
const MAX_FAILURES: usize = 100;

impl Release {
    pub(crate) fn to_markdown(&self) -> String {
        let facts: Vec<String> =
            self.facts().iter().map(|(name, fact)| format!("{name}: {fact}")).collect();
        let mut blocks = vec![
            format!("## Proofrail report: {}\n", inert(&self.title())),
            format!("**{}**\n", inert(&self.headline())),
            bullets(&facts),
        ];
        let mut section = |title: &str, body: String| {
            blocks.extend((!body.is_empty()).then(|| format!("### {title}\n\n{body}")));
        };
        section("Problems", bullets(&self.problems));
        section("Claims", self.claim_rows());
        section("Failures", bullets(&self.failure_lines()));
        section(
            "Skipped",
            bullets(&self.skips().into_iter().map(|(line, _)| line).collect::<Vec<_>>()),
        );
        if self.subject.is_some() {
            blocks.extend(
                [self.case_table(), self.coverage_table()].map(|table| table.to_markdown()),
            );
        }
        blocks.push(format!("{LEGEND}\n"));
        blocks.join("\n")
    }

    fn claim_rows(&self) -> String {
        let rows = self.claims.iter().map(|claim| {
            let findings: Vec<String> = claim.findings.iter().map(|it| inert(&it.text)).collect();
            let required = if claim.required { ", required" } else { "" };
            let (text, id) = (inert(&claim.text), &claim.id);
            format!(
                "| **{}** | {text} (`{id}`{required}) | {} |\n",
                claim.status,
                findings.join("<br>")
            )
        });
        let header = (!self.claims.is_empty())
            .then(|| "| Status | Claim | Evidence |\n| --- | --- | --- |\n".to_owned());
        header.into_iter().chain(rows).collect()
    }

    fn failure_lines(&self) -> Vec<String> {
        let failures = self.failures();
        let more = failures.len().saturating_sub(MAX_FAILURES);
        let lines = failures.iter().take(MAX_FAILURES);
        let lines = lines.map(|case| format!("{} ({}): {}", case.id, ending(case), case.cause()));
        lines.chain((more > 0).then(|| format!("{more} more, in report.json"))).collect()
    }
}
