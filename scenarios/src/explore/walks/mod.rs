//! Generates sequences. Each contract's walk mostly does what the state allows, so that it gets
//! deep, and now and then something slightly or wholly wrong.

mod approval;
mod fold;
mod lattice;

use serde_json::Value;

use super::Contract;
use super::action::{Action, Call};
use super::dice::Dice;
use super::recorder::{Recorder, Recording};
use crate::error::SuiteError;

/// A walk stops once it has this many actions, and then reads the state back.
const ACTIONS: usize = 90;
/// How many calls in a hundred have their params spoilt.
const SPOILT: usize = 3;

type Taken<T = ()> = Result<T, SuiteError>;

struct Walk<'a> {
    dice: Dice,
    recorder: Recorder<'a>,
}

pub(super) fn generate(contract: &Contract, seed: u64) -> Taken<Recording> {
    let dice = Dice::new(seed);
    let walk = match contract.name {
        "approval" => approval::walk(contract, dice),
        "fold" => fold::walk(contract, dice),
        _ => lattice::walk(contract, dice),
    };
    Ok(walk?.recorder.finish())
}

impl<'a> Walk<'a> {
    fn new(contract: &'a Contract, dice: Dice, config: Option<Value>) -> Taken<Self> {
        Ok(Self { dice, recorder: Recorder::new(contract, config)? })
    }

    fn goes_on(&self) -> bool {
        self.recorder.actions() < ACTIONS
    }

    /// Gives the result, or `None` if the reference gave an error.
    fn call(&mut self, mut call: Call) -> Taken<Option<Value>> {
        call.serial = self.recorder.actions();
        if self.dice.chance(SPOILT) {
            let sound = call.params.clone();
            self.dice.spoil(&mut call.params);
            call.echoes.retain(|echo| sound.get(echo.member) == call.params.get(echo.member));
        }
        self.recorder.take(Action::Call(call))
    }

    fn restart(&mut self, config: Option<Value>) -> Taken {
        self.recorder.take(Action::Restart(config)).map(drop)
    }

    fn file(&mut self, step: Value) -> Taken {
        self.recorder.take(Action::File(step)).map(drop)
    }
}
