//! Scenario 11: what is damaged in a store is reported, and never served.

use fastrand::Rng;
use serde_json::{Value, json};

use super::account::{Account, Bundle, Expected, params};
use super::state::{entries, list, text};
use super::{audit, turns};
use crate::case::Case;
use crate::checks::port::faults::damage::{Place, Stored};
use crate::trial::{Trial, initialize_params};
use proofrail_stage::rpc::{Client, Reply};
use proofrail_stage::{Judged, Stop, require};

const FOLDS: usize = 4;
/// How many bytes each seeded round flips.
const FLIPS: [usize; 4] = [1, 2, 4, 8];
const SEEDED_ROUNDS: usize = 32;
/// How many of the places where a text is stored verbatim get a round of their own.
const PLACES_PER_TEXT: usize = 3;
const BLOCK_ROUNDS: usize = 24;
const COMPRESSED_ROUNDS: usize = 64;
const INDEX_ROUNDS: usize = 64;

pub(super) fn cases() -> Vec<Case> {
    vec![
        Case::port(
            "11/damaged-archive",
            "After damage, either verify fails or recall returns the original bytes",
            &["FOLD-31", "FOLD-32"],
            damaged_archive,
        ),
        Case::port(
            "11/damaged-tail",
            "An event that was damaged before its fold is neither shown nor archived",
            &["FOLD-2", "FOLD-4", "FOLD-16"],
            damaged_tail,
        ),
        Case::port(
            "11/damaged-index",
            "After damage to the index of an event, a fold still cuts at the requested position",
            &["FOLD-13", "FOLD-16"],
            damaged_index,
        ),
        Case::port(
            "11/damaged-state",
            "After damage, the state is returned complete or not at all",
            &["FOLD-20", "FOLD-23"],
            damaged_state,
        ),
    ]
}

/// Returns the session without and with a last turn, which a port may treat as a torn write and
/// drop.
fn closed_session(trial: &Trial, folds: usize) -> Judged<[Account; 2]> {
    let (mut port, account) = Account::with_folds(trial, folds, 15)?;
    let mut longer = account.clone();
    longer.append_turn().require(&mut port)?;
    // After a kill, damage anywhere in a write-ahead log would look like a torn write.
    port.close();
    trial.step("control: the store with no damage");
    let mut port = longer.start(trial)?;
    audit::newest(&mut port, &longer)?;
    port.close();
    Ok([account, longer])
}

/// Damages the store afresh for each round, at seeded places and in each of `texts`, and gives
/// `judge` a port on it unless that reports the damage at once. It leaves the store undamaged.
fn each_damage(
    trial: &Trial,
    account: &Account,
    texts: &[String],
    judge: impl FnMut(&mut Client) -> Judged,
) -> Judged {
    let stored = Stored::copy(trial)?;
    let mut rng = Rng::with_seed(16);
    let mut rounds: Vec<Vec<Place>> = Vec::new();
    for text in texts {
        let places = stored.some_places_of(text, &mut rng, PLACES_PER_TEXT);
        rounds.extend(places.into_iter().map(|place| vec![place]));
    }
    let counts = FLIPS.into_iter().cycle().take(SEEDED_ROUNDS);
    let mut seeded = stored.seeded_places(&mut rng, counts.clone().sum());
    rng.shuffle(&mut seeded);
    rounds.extend(counts.map(|count| seeded.split_off(seeded.len().saturating_sub(count))));
    let headers = stored.block_headers(&mut rng, BLOCK_ROUNDS);
    let compressed = stored.compressed_places(&mut rng, COMPRESSED_ROUNDS);
    rounds.extend(headers.into_iter().chain(compressed).map(|place| vec![place]));
    each_round(trial, account, &stored, &rounds, judge)
}

fn each_round(
    trial: &Trial,
    account: &Account,
    stored: &Stored,
    rounds: &[Vec<Place>],
    mut judge: impl FnMut(&mut Client) -> Judged,
) -> Judged {
    for places in rounds {
        let names: Vec<_> = places.iter().map(Place::to_string).collect();
        trial.step(format_args!("flip {}", names.join(", ")));
        stored.flip(places)?;
        let mut port = trial.start()?;
        let start = initialize_params(trial.workspace(), Some(&account.config()));
        if served(port.call("initialize", start)?)?.is_some() {
            judge(&mut port)?;
        }
    }
    trial.measure("rounds", rounds.len() as u64);
    Ok(stored.put_back()?)
}

/// The result, unless the port declines. Damage may hide a whole session, or a range of it.
fn served(reply: Reply) -> Judged<Option<Value>> {
    let is_declined = ["store-corrupt", "store-failed"].iter().any(|it| reply.is_store_error(it))
        || ["unavailable", "unknown-session"].iter().any(|it| reply.is_refusal(it));
    match reply {
        Reply::Result(result) => Ok(Some(result)),
        _ if is_declined => Ok(None),
        _ => Err(Stop::wrong("damage gave the wrong error", "error 2, or unavailable", reply)),
    }
}

/// Returns the result if there is one, and requires it to be correct.
fn served_right(port: &mut Client, call: &Expected) -> Judged<Option<Value>> {
    let result = served(call.call(port)?)?;
    result.iter().try_for_each(|result| call.require_of(result))?;
    Ok(result)
}

/// What FOLD-31 asks of most rounds. A flip can also hit what leads to a bundle and leave the
/// bundle whole, and then verify, recall and search may rightly differ.
#[derive(Default)]
struct LapseRate {
    chances: u64,
    lapses: u64,
}

impl LapseRate {
    fn note(&mut self, is_lapse: bool) {
        self.chances += 1;
        self.lapses += u64::from(is_lapse);
    }

    fn require(&self, lapse: &str) -> Judged {
        let Self { chances, lapses } = *self;
        let actual = format_args!("{lapses} times out of {chances}");
        require(lapses < 3 || 2 * lapses <= chances, lapse, "seldom or never", actual)
    }
}

fn damaged_archive(trial: &Trial) -> Judged {
    let [account, _] = closed_session(trial, FOLDS)?;
    let texts = account.bundles.iter().flat_map(|bundle| {
        let first_line = bundle.text.lines().next().unwrap_or_default();
        [turns::marker(bundle.span.start), first_line.to_owned(), bundle.digest.clone()]
    });
    let [mut withholds, mut counts, mut serves] = [(); 3].map(|()| LapseRate::default());
    each_damage(trial, &account, &texts.collect::<Vec<_>>(), |port| {
        let verdicts = verdicts(port, &account)?;
        let is_sound = verdicts.iter().all(|verdict| *verdict == Some(true));
        for (bundle, verdict) in account.bundles.iter().zip(verdicts) {
            let pages = account.pages(bundle);
            let mut withheld = 0;
            for page in &pages {
                withheld += usize::from(served_right(port, page)?.is_none());
            }
            let message = "verify passes an archive that recall cannot serve";
            let actual = format_args!("{withheld} withheld, from event {}", bundle.span.start);
            require(!is_sound || withheld == 0, message, "every page", actual)?;
            let found = search(port, &account, bundle)?;
            match verdict {
                Some(true) if !is_sound => serves.note(withheld > 0),
                Some(false) => {
                    withholds.note(withheld < pages.len());
                    counts.note(
                        found.is_some_and(|it| it["damaged"] == 0 || it["hits"] != json!([])),
                    );
                }
                _ => {}
            }
        }
        Ok(())
    })?;
    trial.measure("damagedBundles", withholds.chances);
    withholds.require("recall serves pages of a bundle that verify lists as damaged")?;
    counts.require("search does not skip and count a bundle that verify lists as damaged")?;
    serves.require("recall withholds a bundle that verify lists as sound")
}

/// Whether verify lists each bundle as intact, if it can tell.
fn verdicts(port: &mut Client, account: &Account) -> Judged<Vec<Option<bool>>> {
    let mut verify =
        Expected { method: "fold.verify", params: params(json!({})), result: Value::Null };
    let Some(result) = served(verify.call(port)?)? else { return Ok(vec![None; FOLDS]) };
    let verdicts: Vec<_> =
        (0..FOLDS).map(|index| result["bundles"][index]["ok"] != false).collect();
    let absent = json!({ "$absent": true });
    let listed = account.bundles.iter().enumerate().map(|(index, bundle)| match verdicts[index] {
        true => audit::listing((index, bundle)),
        false => json!({ "revision": index + 1, "digest": absent, "text": absent }),
    });
    let is_ok = verdicts.iter().all(|verdict| *verdict);
    verify.result = json!({ "ok": is_ok, "bundles": listed.collect::<Vec<_>>() });
    verify.require_of(&result)?;
    Ok(verdicts.into_iter().map(Some).collect())
}

/// A search for a bundle's first event. Damage may cost the hit, and never gives a false one.
fn search(port: &mut Client, account: &Account, bundle: &Bundle) -> Judged<Option<Value>> {
    let search = audit::search_for(account, bundle.span.start);
    let found = served(search.call(port)?)?;
    if let Some(found) = found.as_ref().filter(|found| found["hits"] != json!([])) {
        search.require_of(&json!({ "hits": found["hits"], "damaged": 0 }))?;
    }
    Ok(found)
}

fn damaged_tail(trial: &Trial) -> Judged {
    let accounts = closed_session(trial, 1)?;
    let [account, _] = &accounts;
    let tail = account.frontier()..account.log.len();
    let texts: Vec<_> = tail.clone().step_by(2).map(turns::marker).collect();
    let mut reported = 0;
    each_damage(trial, account, &texts, |port| {
        match served(port.call("fold.surface", params(json!({})))?)? {
            Some(surface) => require_events(&surface, &accounts)?,
            None => reported += 1,
        }
        require_fold_or_error(port, account, tail.end)
    })?;
    trial.measure("reported", reported);
    Ok(())
}

/// The fold ends at the second-to-last event, whose neighbours could be cut at too.
fn damaged_index(trial: &Trial) -> Judged {
    let (mut port, mut account) = Account::with_folds(trial, 0, 17)?;
    account.append_messages(1).require(&mut port)?;
    port.close();
    let (earlier, to) = (Stored::copy(trial)?, account.log.len());
    let mut port = account.start(trial)?;
    account.append_messages(2).require(&mut port)?;
    port.close();
    let stored = Stored::copy(trial)?;
    let places = stored.changed_since(&earlier).into_iter().take(INDEX_ROUNDS);
    let rounds = Vec::from_iter(places.map(|place| vec![place]));
    each_round(trial, &account, &stored, &rounds, |port| {
        require_fold_or_error(port, &account, to)
    })?;
    trial.step("control: the undamaged store");
    account.commit("leaf", to, None).require(&mut account.start(trial)?)
}

/// The digest covers the events, whatever damage did to the checkpoint's text.
fn require_fold_or_error(port: &mut Client, account: &Account, to: usize) -> Judged {
    let fold = |text: &str| account.clone().commit_text("leaf", to, text.to_owned());
    match fold("").call(port)? {
        Reply::Result(result) => fold(text(&result["text"])).require_of(&result),
        Reply::Error { .. } => Ok(()),
    }
}

fn damaged_state(trial: &Trial) -> Judged {
    // Two folds leave an odd number of entries, so that a flip in an index's count loses one.
    let accounts = closed_session(trial, 2)?;
    let [shorter, longer] = accounts.each_ref().map(|account| Expected {
        method: "fold.state",
        params: params(json!({})),
        result: json!({ "entries": entries(&account.log) }),
    });
    let values = list(&longer.result["entries"]).iter().map(|entry| text(&entry["value"]));
    let texts: Vec<_> = values.filter(|value| value.len() > 4).map(str::to_owned).collect();
    let mut reported = 0;
    each_damage(trial, &accounts[0], &texts, |port| {
        let Some(state) = served(longer.call(port)?)? else {
            reported += 1;
            return Ok(());
        };
        shorter.require_of(&state).or_else(|_| longer.require_of(&state))
    })?;
    trial.measure("reported", reported);
    trial.step("control: the undamaged store");
    longer.require(&mut accounts[1].start(trial)?)
}

fn require_events(surface: &Value, [shorter, longer]: &[Account; 2]) -> Judged {
    let events = |items: &[Value]| {
        let events = items.iter().filter(|item| item.get("event").is_some());
        json!({ "events": events.collect::<Vec<_>>() })
    };
    let require = |account: &Account| {
        let expected =
            Expected { result: events(&account.surface()), ..audit::surface_of(account) };
        expected.require_of(&events(list(&surface["items"])))
    };
    require(shorter).or_else(|_| require(longer))
}
