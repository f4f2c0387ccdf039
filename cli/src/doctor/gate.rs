//! Whether a gate's store is sound, and which of its acts wait for an operator.

use std::path::Path;

use proofrail_acts::{Error, Filter, Store};
use proofrail_render::text::counted;

use super::finding::{Check, Finding};
use crate::acts::summary;

const MAX_NAMED: u32 = 10;

/// `None` if no gate keeps its store in `dir`.
pub(super) fn examine(dir: &Path) -> Option<Finding> {
    let check = Check("gate");
    Some(match Store::in_folder(dir).and_then(|store| survey(&store, check)) {
        Ok(finding) => finding,
        Err(Error::NoStore(_)) => return None,
        Err(error @ Error::Earlier(_)) => {
            check.warning(error, "Upgrade the gate's package. Until then its acts cannot be seen.")
        }
        Err(error @ Error::Corrupt(_)) => check.problem(
            error,
            "Stop the workers, and see for yourself which acts ran. An older copy of the store could let one run twice.",
        ),
        Err(error) => check.problem(error, "Check the files' permissions and the disk's free room."),
    })
}

fn survey(store: &Store, check: Check) -> Result<Finding, Error> {
    let mut unknown = 0;
    let acts = store.export(|act| {
        unknown += u64::from(act.state() == "unknown");
        Ok(())
    })?;
    if unknown == 0 {
        return Ok(check.ok(format_args!("sound, with {} and none unknown", counted(acts, "act"))));
    }
    let filter = Filter { run: None, states: vec!["unknown".to_owned()], limit: MAX_NAMED };
    let named = store.list(&filter)?.acts;
    let lines: String =
        named.iter().map(|act| format!("\n{} {}", act.id(), summary(act))).collect();
    Ok(check.warning(
        format_args!("{} may have taken effect:{lines}", counted(unknown, "unknown act")),
        "`proofrail acts list --state unknown` lists them. Find out what became of each, and say so with `proofrail acts settle`.",
    ))
}
