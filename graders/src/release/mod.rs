//! Release evidence: a run of the suite and a project's claims, as a folder that anyone can check.
//!
//! Public only for Proofrail's own crates; no release promises it. The files' formats are promised.

mod checkout;
mod claims;
mod coverage;
mod diff;
mod findings;
mod folder;
mod html;
mod markdown;
mod plots;
mod scrub;
mod statement;
mod stored;
mod words;

use proofrail_scenarios::{CaseResult, Identity, SuiteInfo, Summary, Verdict};
use serde::{Deserialize, Serialize};

pub use self::checkout::Checkout;
pub use self::claims::Claims;
use self::coverage::Coverage;
pub use self::diff::Diff;
use self::findings::{Finding, Status};
pub use self::folder::{Artifact, Folder};
use self::scrub::Scrubber;
pub use self::stored::{Job, Stored};

const FORMAT: u32 = 1;

/// `report.json`. It has every member of `check`'s JSON.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Release {
    format: u32,
    /// That of the cases, or `Failed` if a required claim is not MEASURED.
    pub verdict: Verdict,
    subject: Identity,
    suite: SuiteInfo,
    #[serde(skip_serializing_if = "Option::is_none")]
    checkout: Option<Checkout>,
    /// The prefixes of the cases that were run, if those were not all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    only: Vec<String>,
    artifacts: Vec<Artifact>,
    summary: Summary,
    problems: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    claims_digest: Option<String>,
    claims: Vec<Judged>,
    coverage: Vec<Coverage>,
    cases: Vec<CaseResult>,
}

/// A claim with the status that its evidence earns.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Judged {
    id: String,
    text: String,
    required: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    terms_digest: Option<String>,
    status: Status,
    findings: Vec<Finding>,
}

/// What a release is made of, beside the run of the suite.
#[derive(Debug, Default)]
pub struct Parts {
    /// The claims, with their stored evidence.
    pub claims: Option<(Claims, Stored)>,
    /// Absent outside a git repository.
    pub checkout: Option<Checkout>,
    /// The run's `--only`.
    pub only: Vec<String>,
    /// What is released.
    pub artifacts: Vec<Artifact>,
    /// The variables whose values must not be published.
    pub environment: Vec<(String, String)>,
}

impl Release {
    /// Judges the claims, and makes every text fit to publish.
    pub fn new(run: proofrail_scenarios::Report, parts: Parts) -> Self {
        let (claims, claims_digest) =
            parts.claims.map_or((Vec::new(), None), |(claims, stored)| {
                let judge = |claim| findings::judge(claim, &run.cases, &parts.only, &stored);
                (claims.list.iter().map(judge).collect(), Some(claims.digest.clone()))
            });
        let unmet =
            claims.iter().filter(|claim| claim.required && claim.status != Status::Measured);
        let unmet: Vec<String> = unmet
            .map(|claim| format!("the claim {} is required, and is {}", claim.id, claim.status))
            .collect();
        let mut release = Self {
            format: FORMAT,
            verdict: if unmet.is_empty() { run.verdict } else { Verdict::Failed },
            subject: run.subject,
            suite: run.suite,
            checkout: parts.checkout,
            artifacts: parts.artifacts,
            summary: run.summary,
            problems: [run.problems, unmet].concat(),
            claims_digest,
            claims,
            coverage: coverage::of(&run.cases, parts.only.is_empty()),
            only: parts.only,
            cases: run.cases,
        };
        release.scrub(&Scrubber::new(&parts.environment));
        release
    }

    fn scrub(&mut self, scrubber: &Scrubber) {
        let Identity { name, version, contracts, features, .. } = &mut self.subject;
        let mut texts = vec![name];
        texts.extend(version.iter_mut().chain(contracts).chain(features));
        // What follows a problem's first line is the subject's standard error, as is `stderr`.
        for problem in &mut self.problems {
            problem.truncate(problem.find('\n').unwrap_or(problem.len()));
            texts.push(problem);
        }
        for case in &mut self.cases {
            texts.extend(&mut case.reason);
            if let Some(failure) = &mut case.failure {
                failure.stderr = None;
                texts.extend([&mut failure.step, &mut failure.message]);
                texts.extend(failure.expected.iter_mut().chain(&mut failure.actual));
                texts.extend(&mut failure.rerun);
            }
        }
        for claim in &mut self.claims {
            texts.push(&mut claim.text);
            for finding in &mut claim.findings {
                texts.push(&mut finding.text);
                texts.extend(&mut finding.command);
            }
        }
        texts.into_iter().for_each(|text| *text = scrubber.scrub(text));
    }
}
