//! The panel's page: its frame, and which sections it holds.
//!
//! The script replaces the children of `main` by their ids, so each has one.

use maud::{Markup, html};
use proofrail_render::html::document;
use proofrail_render::text::printable;

use super::view::{View, link};
use super::{charts, sections};

const SESSIONS_LISTED: usize = 30;

pub(super) fn of(view: &View, tag: &str) -> Markup {
    let body = html! {
        (heading(view))
        @if let (Some(session), Some(overview)) = (&view.session, &view.overview) {
            (charts::window(overview))
            (charts::log(overview))
            @if let Some(opened) = &view.opened { (sections::opened(session, overview, opened)) }
            (sections::state(session, overview))
            (sections::checkpoints(overview))
            (sections::newest(session, overview))
        } @else {
            section #waiting {
                h2 { "Waiting for an agent" }
                p.quiet {
                    @if view.session.is_some() { "This session has logged nothing here." }
                    @else { "No session has been logged in this workspace." }
                    " The page fills in with the first event."
                }
            }
        }
    };
    frame(Some(tag), &body)
}

pub(super) fn failure(message: &str) -> Markup {
    let body = html! {
        section #failure { h2 { "The store cannot be read" } p.fault { (printable(message)) } }
    };
    frame(None, &body)
}

fn frame(tag: Option<&str>, body: &Markup) -> Markup {
    let head = html! {
        link rel="stylesheet" href="panel.css";
        script src="panel.js" defer {}
    };
    let body = html! {
        header { span { b { "Proofrail" } " context, read-only" } span #link role="status" {} }
        main data-tag=[tag] { (body) }
    };
    document("Proofrail context", &head, &body)
}

fn heading(view: &View) -> Markup {
    let is_shown = |id: &String| view.session.as_ref() == Some(id);
    let others: Vec<_> = view.sessions.iter().rev().filter(|it| !is_shown(&it.session)).collect();
    html! {
        div #session {
            @if let Some(session) = &view.session { h1 { bdi { (printable(session)) } } }
            @if let Some(overview) = &view.overview { span.tag { (overview.status.mode) " mode" } }
            @if !others.is_empty() {
                nav {
                    span.quiet { "Other sessions" }
                    @for other in others.iter().take(SESSIONS_LISTED) {
                        a href=(link(&other.session, None)) { bdi { (printable(&other.session)) } }
                    }
                    (sections::left_out(others.len(), SESSIONS_LISTED, "older; use --session"))
                }
            }
        }
    }
}
