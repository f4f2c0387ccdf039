//! The frame of a page, and its lists.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::text::printable;

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";

/// A whole document. `head` adds its styles and scripts.
pub fn document(title: &str, head: &Markup, body: &Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (printable(title)) }
                (head)
            }
            body { (body) }
        }
    }
}

/// A page that loads nothing and runs no script, with the shared style and then `style`.
pub fn page(title: &str, style: &'static str, body: &Markup) -> String {
    let head = html! {
        meta http-equiv="Content-Security-Policy" content=(POLICY);
        style { (PreEscaped(include_str!("page.css"))) (PreEscaped(style)) }
    };
    document(title, &head, &html! { h1 { (printable(title)) } (body) }).into_string() + "\n"
}

/// A list with bullets, or nothing if there are no items.
pub fn list(items: &[String]) -> Markup {
    html! { @if !items.is_empty() { ul { @for item in items { li { (printable(item)) } } } } }
}
