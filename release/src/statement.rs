//! The in-toto statement, version 1, with the Test Result predicate, version 0.1.

use proofrail_scenarios::{CaseResult, Status, Verdict};
use serde_json::{Value, json};

use crate::artifact::Artifact;
use crate::report::Release;
use crate::status::Status as Claimed;

impl Release {
    /// Its subjects are the release's artifacts, and then the report's own `files`.
    pub(crate) fn statement(&self, files: &[Artifact]) -> Value {
        let descriptor =
            |name: &str, sha256: &str| json!({"name": name, "digest": {"sha256": sha256}});
        let subjects =
            self.artifacts.iter().chain(files).map(|it| descriptor(&it.name, &it.sha256));
        let suite = (self.suite.iter())
            .map(|suite| descriptor(&format!("proofrail suite {}", suite.version), &suite.digest));
        let claims = self.claims_digest.iter().map(|digest| descriptor("claims", digest));

        let cases = |is_so: fn(&CaseResult) -> bool| {
            self.cases.iter().filter(move |case| is_so(case)).map(|case| case.id.clone())
        };
        let claims_that_are = |status: Claimed| {
            let so = self.claims.iter().filter(move |claim| claim.status == status);
            so.map(|claim| format!("claim/{}", claim.id))
        };
        let passed =
            cases(|case| case.status == Status::Pass).chain(claims_that_are(Claimed::Measured));
        let failed = cases(|case| !matches!(case.status, Status::Pass | Status::Skip));
        let failed: Vec<String> = failed.chain(claims_that_are(Claimed::Refuted)).collect();
        let is_whole = match self.subject {
            Some(_) => self.summary.skip == 0 && self.only.is_empty(),
            None => claims_that_are(Claimed::Hypothesis).next().is_none(),
        };
        let result = match self.verdict {
            Verdict::Held if failed.is_empty() && is_whole => "PASSED",
            Verdict::Held => "WARNED",
            _ => "FAILED",
        };
        json!({
            "_type": "https://in-toto.io/Statement/v1",
            "subject": subjects.collect::<Vec<_>>(),
            "predicateType": "https://in-toto.io/attestation/test-result/v0.1",
            "predicate": {
                "result": result,
                "configuration": suite.chain(claims).collect::<Vec<_>>(),
                "passedTests": passed.collect::<Vec<_>>(),
                "failedTests": failed,
            },
        })
    }
}
