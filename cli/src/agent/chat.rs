//! A conversation at the terminal: messages, commands and approvals, until the input ends.

use std::io::{self, ErrorKind};

use proofrail_agent::{AgentError, Answer, Rest, Run};
use proofrail_core::approval::{Call, Decision};
use proofrail_core::fold::{Mode, Trigger};
use proofrail_render::text::printable;

use super::terminal::{prompt, quote, say, show_json};
use crate::context::words;
use crate::exit::{Ending, Exit};
use crate::output;

const HELP: &str = "\
/pin TEXT              send a message that no fold can take away
/context [line]        show how full the window is
/context mode [TIER]   list the tiers, or switch to one
/compact               fold now
/resume                go on after an error
/quit                  leave; the same command brings you back
A line that ends in \\ goes on in the next.";

/// Exits with a failure if the last thing asked for was not done.
pub(super) fn hold(run: &mut Run) -> Ending {
    say(format_args!("Session {}. /help lists the commands.", printable(&run.id)))?;
    let (mut line, mut exit) = ("/resume".to_owned(), Exit::Success);
    while line.trim() != "/quit" {
        match obey(run, &line) {
            Ok(()) => exit = Exit::Success,
            Err(AgentError::Io(error)) if error.kind() == ErrorKind::UnexpectedEof => {
                output::notice("the input ended before you had decided; run the command again");
                return Ok(Exit::Failed);
            }
            Err(error) => {
                output::notice(&error.to_string());
                exit = Exit::Failed;
            }
        }
        line = match next_message() {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => break,
            line => line?,
        };
    }
    Ok(exit)
}

fn next_message() -> io::Result<String> {
    let mut message = String::new();
    while message.trim().is_empty() {
        message = prompt("> ")?;
    }
    while message.ends_with('\\') {
        message.pop();
        message = format!("{message}\n{}", prompt(". ")?);
    }
    Ok(message)
}

fn obey(run: &mut Run, line: &str) -> Result<(), AgentError> {
    let (command, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    // A path has a second slash or a dot, and is a message like any other.
    let is_command = command.strip_prefix('/').is_some_and(|name| !name.contains(['/', '.']));
    let rest = match (command, rest.trim()) {
        _ if !is_command => run.send(line, false)?,
        ("/pin", text) if !text.is_empty() => run.send(rest, true)?,
        ("/resume", "") => run.work()?,
        ("/compact", "") if run.fold(Trigger::Manual)? => return Ok(()),
        ("/compact", "") => return Ok(say("Nothing was folded.")?),
        ("/context", view) => return context(run, view),
        _ => return Ok(say(HELP)?),
    };
    see_through(run, rest)
}

/// Puts each pause to the person, until the model has answered.
fn see_through(run: &mut Run, mut rest: Rest) -> Result<(), AgentError> {
    loop {
        match rest {
            Rest::Done(answer) => return Ok(quote(&answer)?),
            Rest::Cancelled => return Ok(()),
            Rest::Paused(call) => run.decide(&decision_on(call)?)?,
        }
        rest = run.work()?;
    }
}

fn decision_on(call: Call) -> io::Result<Answer> {
    say(format_args!("The model asks to run {}:", printable(&call.name)))?;
    show_json(&call.arguments)?;
    loop {
        let reply = prompt("Run it? y, or n and any note for the model: ")?;
        let (word, note) = reply.trim().split_once(' ').unwrap_or((reply.trim(), ""));
        // "yes but not that file" is no approval.
        let decision = match word.trim_end_matches(',').to_lowercase().as_str() {
            "y" | "yes" if note.is_empty() => Decision::Approved,
            "n" | "no" => Decision::Refused,
            _ => continue,
        };
        let note = (!note.is_empty()).then(|| note.to_owned());
        return Ok(Answer { note, ..Answer::new(call.call_id, decision) });
    }
}

fn context(run: &mut Run, view: &str) -> Result<(), AgentError> {
    let folds = run.workspace.folds();
    let status = folds.status(&run.id)?;
    let text = match view.split_whitespace().collect::<Vec<_>>()[..] {
        [] | ["status"] => words::status(&run.id, &status).join("\n"),
        ["line"] => {
            let (mode, window) = (status.mode, words::window_use(&status));
            format!("{mode}, {window} estimated, revision {}", status.revision)
        }
        ["mode"] => {
            let tiers = Mode::ALL.iter().filter(|mode| mode.is_tier()).map(|mode| mode.name());
            format!("Now {}. The tiers are {}.", status.mode, tiers.collect::<Vec<_>>().join(", "))
        }
        ["mode", tier] => format!("Now {tier}, after {}.", folds.set_mode(&run.id, tier.parse()?)?),
        _ => HELP.to_owned(),
    };
    Ok(say(text)?)
}
