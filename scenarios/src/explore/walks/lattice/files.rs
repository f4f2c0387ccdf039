//! The files of a lattice's walk: its documents, what happens to them, and edits to an export.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::explore::dice::Dice;

/// The document that nearly every project declares.
pub(super) const SPEC: &str = "SPEC.md";
const OTHERS: [&str; 3] = ["B.md", "docs/é.md", "a.md"];
const ODD_PATHS: [&str; 9] = [
    SPEC,
    "gone.md",
    "../outside.md",
    "./B.md",
    ".proofrail/intake",
    "docs",
    "",
    "a\\b",
    "docs//é.md",
];

pub(super) fn spec() -> Value {
    json!({ "write": SPEC, "text": "Print hello.\n" })
}

/// Steps that leave each other document there, and within any budget.
pub(super) fn emptied() -> impl Iterator<Item = Value> {
    OTHERS.into_iter().map(|path| json!({ "write": path, "text": "" }))
}

/// A path to declare, and the steps that put something there.
pub(super) fn document(dice: &mut Dice) -> (&'static str, Vec<Value>) {
    let link = |path, target| json!({ "link": path, "to": target });
    match dice.within(1..=20) {
        1..=3 => (dice.pick(ODD_PATHS), Vec::new()),
        4 | 5 => {
            let outside = json!({ "write": "../outside.md", "text": "Outside.\n" });
            ("out.md", vec![outside, link("out.md", "../outside.md")])
        }
        6 | 7 => ("link.md", vec![link("link.md", dice.pick([SPEC, "gone.md", "link.md"]))]),
        8 => ("binary", vec![json!({ "write": "binary", "hex": "ff00" })]),
        _ => {
            let (path, words) = (dice.pick(OTHERS), dice.mostly(0..=4, 25, [30..=120]));
            (path, vec![json!({ "write": path, "text": dice.words(words) })])
        }
    }
}

/// A step that changes the contract, and may leave it unreadable.
pub(super) fn change(dice: &mut Dice) -> Value {
    match dice.within(1..=10) {
        1..=3 => {
            json!({ "write": SPEC, "text": dice.pick(["Print HELLO.\n", "Print world.\n"]), "keepTime": true })
        }
        4..=6 => json!({ "write": SPEC, "text": dice.words(0..=30) }),
        7 => json!({ "write": SPEC, "hex": "c3" }),
        8 => json!({ "remove": SPEC }),
        _ => json!({ "write": dice.pick(OTHERS), "text": dice.words(0..=3) }),
    }
}

/// An export with a line lost, moved or changed. Most get a new `end`, so that more than the
/// digest is put to the test.
pub(super) fn edited(dice: &mut Dice, export: &str) -> String {
    let mut lines = Vec::from_iter(export.lines().map(|line| format!("{line}\n")));
    let end = lines.pop().unwrap_or_default();
    let at = dice.within(0..=lines.len().saturating_sub(1));
    match dice.within(1..=10) {
        1 | 2 => return lines[..=at].concat(),
        3 => return export[..export.len() - 1].to_owned(),
        4 => drop(lines.remove(at)),
        5 => lines.swap(at, at.saturating_sub(1)),
        6 => lines[at] = lines[at].replacen("pending", dice.pick(["complete", "active"]), 1),
        _ => {
            let mut line: Value = serde_json::from_str(&lines[at]).unwrap_or_default();
            dice.spoil(&mut line);
            lines[at] = format!("{line}\n");
        }
    }
    let body = lines.concat();
    let fresh = json!({ "end": { "sha256": hex::encode(Sha256::digest(&body)) } });
    if dice.chance(85) { format!("{body}{fresh}\n") } else { body + &end }
}
