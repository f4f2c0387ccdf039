//! Feeds recorded conversations through each fold mode of the reference core, and through no
//! folding, to check closure and to count what each would send and cost.
//!
//! No model is called: the replies are the recorded ones, and a summary is filler of a set length.

mod closure;
mod conversation;
mod host;
mod prices;
mod read;
mod report;
mod settings;
mod tally;
mod text;

use std::path::PathBuf;

use proofrail_core::fold::Mode;
use proofrail_graders::Error;
use rayon::prelude::*;

use self::conversation::Conversation;
pub use self::prices::{Prices, Rates};
pub use self::report::{Arm, Closure, Replayed, Report, Run};
pub use self::settings::Settings;
pub use self::tally::{Summariser, Tally};

/// Replays every conversation in `paths`, which name files or folders, calling `progress` after
/// each. The stores are made in the temporary folder, and removed.
pub fn run(
    paths: &[PathBuf],
    settings: Settings,
    prices: Prices,
    progress: impl Fn() + Sync,
) -> Result<Report, Error> {
    settings.check()?;
    let (mut replayed, mut notes) = (Vec::new(), Vec::new());
    for log in read::find(paths)? {
        let conversations = log.conversations(&mut notes)?;
        let outcomes: Vec<_> = (conversations.par_iter())
            .map(|conversation| through_every_arm(conversation, settings).inspect(|_| progress()))
            .collect();
        replayed.extend(outcomes.into_iter().collect::<Result<Vec<_>, _>>()?);
    }
    if replayed.is_empty() {
        return Err(Error::Question(format!("no conversation was found; {}", read::FORMATS)));
    }
    Ok(Report::of(settings, prices, replayed, notes))
}

fn through_every_arm(conversation: &Conversation, settings: Settings) -> Result<Replayed, Error> {
    let folding = Mode::ALL.par_iter().map(|&mode| host::folding(conversation, settings, mode));
    let runs = [Ok(host::not_folding(conversation, settings))].into_iter();
    Ok(Replayed {
        name: conversation.name(),
        events: conversation.events.len() as u64,
        runs: runs.chain(folding.collect::<Vec<_>>()).collect::<Result<_, _>>()?,
    })
}
