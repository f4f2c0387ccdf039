//! Judging a port's results by the patterns of the vector format.

use proofrail_stage::rpc::Client;
use proofrail_stage::{Judged, Stop};
use proofrail_vectors::{Bindings, Mismatch};
use serde_json::Value;

/// Fails the case unless `actual`, which the message calls `what`, matches a vector pattern.
pub(crate) fn require_match(
    bindings: &mut Bindings,
    what: &str,
    pattern: &Value,
    actual: Option<&Value>,
) -> Judged {
    bindings.check(pattern, actual).map_err(|mismatch| {
        let Mismatch { path, expected, actual, .. } = *mismatch;
        let actual = actual.map_or("absent".to_owned(), |actual| actual.to_string());
        Stop::wrong(format_args!("{what}{path} differs"), expected, actual)
    })
}

pub(crate) trait Expect {
    /// Makes a call whose result must match a vector pattern.
    fn expect(&mut self, method: &str, params: Value, pattern: Value) -> Judged<Value>;
}

impl Expect for Client {
    fn expect(&mut self, method: &str, params: Value, pattern: Value) -> Judged<Value> {
        let result = self.ok(method, params)?;
        let what = format!("{method}'s result");
        require_match(&mut Bindings::default(), &what, &pattern, Some(&result))?;
        Ok(result)
    }
}
