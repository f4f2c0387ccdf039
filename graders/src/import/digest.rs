//! Stands in for a value that only has to be told from others, and that may be long or secret.

use std::fmt::{self, Display};

use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest as _, Sha256};

/// Members that are null do not count, since releases of a tool differ in which they write.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(from = "Value")]
pub(super) struct Digest([u8; 8]);

impl From<Value> for Digest {
    fn from(mut value: Value) -> Self {
        normalise(&mut value);
        let hash = Sha256::digest(value.to_string());
        Self(std::array::from_fn(|at| hash[at]))
    }
}

impl Display for Digest {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "#{}", hex::encode(self.0))
    }
}

fn normalise(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(normalise),
        Value::Object(members) => {
            members.retain(|_, member| !member.is_null());
            members.sort_keys();
            members.values_mut().for_each(normalise);
        }
        // One writer's 0 is another's 0.0.
        Value::Number(number) => {
            let whole = number.as_f64().filter(|it| it.fract() == 0.0 && it.abs() < 1e15);
            if let Some(whole) = whole {
                *number = (whole as i64).into();
            }
        }
        _ => {}
    }
}
