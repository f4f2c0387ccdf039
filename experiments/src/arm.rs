//! An arm of a plan, and the settings, prices and budget that it runs under.

use std::collections::BTreeMap;
use std::num::NonZero;

use proofrail_core::{fold, lattice};
use proofrail_graders::Usage;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::process::Words;

/// The proxy sets these itself, or must leave them as the arm sent them.
const RESERVED_SETTINGS: [&str; 5] = ["model", "messages", "tools", "stream", "stream_options"];

/// Members to set in every request's body.
pub(crate) type Settings = Map<String, Value>;

/// With neither `adapter` nor `command`, it is the reference agent.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Arm {
    pub name: String,
    pub adapter: Option<Words>,
    pub command: Option<Words>,
    /// Which of a task's variants it is prompted with.
    pub variant: Option<String>,
    pub model: Option<String>,
    pub prices: Option<Prices>,
    pub window: Option<u64>,
    #[serde(default)]
    pub settings: Settings,
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    pub fold: Option<fold::Config>,
    pub lattice: Option<lattice::Config>,
    treatment: Option<Treatment>,
}

/// What must show at the wire for an arm's treatment to have acted.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Treatment {
    /// The start of the name of a tool that the model calls.
    pub calls: Option<String>,
    #[serde(default)]
    pub folds: bool,
}

impl Arm {
    /// `None` for an arm that has nothing to show.
    pub(crate) fn treatment(&self) -> Option<Treatment> {
        let treatment = self.treatment.clone().unwrap_or(Treatment {
            calls: self.lattice.as_ref().map(|_| "lattice_".to_owned()),
            folds: self.fold.is_some(),
        });
        (treatment != Treatment::default()).then_some(treatment)
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        let has_config = self.fold.is_some() || self.lattice.is_some() || self.window.is_some();
        match (&self.adapter, &self.command) {
            (Some(_), Some(_)) => Err("give `adapter` or `command`, not both".to_owned()),
            (_, Some(_)) if has_config => {
                Err("a `command` cannot be given `fold`, `lattice` or `window`".to_owned())
            }
            _ if self.fold.is_some_and(|fold| fold.window != fold::Config::default().window) => {
                Err("give `window` beside `fold`, not inside it".to_owned())
            }
            _ => check_settings(&self.settings).and(check_prices(self.prices)),
        }
    }
}

/// For a million tokens.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Prices {
    input: f64,
    cached: Option<f64>,
    output: f64,
}

impl Prices {
    pub(crate) fn cost(self, usage: Usage) -> Option<f64> {
        let cached = usage.cached.unwrap_or(0);
        let fresh = usage.input?.saturating_sub(cached) as f64 * self.input;
        let cached = cached as f64 * self.cached.unwrap_or(self.input);
        Some((fresh + cached + usage.output? as f64 * self.output) / 1e6)
    }

    fn are_sound(self) -> bool {
        [self.input, self.cached.unwrap_or(0.0), self.output].iter().all(|p| (0.0..1e9).contains(p))
    }
}

/// What one run may use.
#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Budget {
    pub seconds: Option<NonZero<u32>>,
    pub requests: Option<NonZero<u32>>,
    pub tokens: Option<NonZero<u64>>,
}

pub(crate) fn check_settings(settings: &Settings) -> Result<(), String> {
    match RESERVED_SETTINGS.iter().find(|name| settings.contains_key(**name)) {
        Some(name) => Err(format!("`settings` cannot set `{name}`")),
        None => Ok(()),
    }
}

pub(crate) fn check_prices(prices: Option<Prices>) -> Result<(), String> {
    let cause = "`prices` are for a million tokens, from 0 up";
    prices.is_none_or(Prices::are_sound).then_some(()).ok_or(cause.to_owned())
}
