//! The words in braces that stand for what differs in each case.

/// In the order of the values that [`fill`] takes.
const NAMES: [&str; 4] = ["{model}", "{dir}", "{home}", "{proofrail}"];

pub(super) fn fill(text: &str, values: &[&str; 4]) -> String {
    crate::template::fill(text, &NAMES.into_iter().zip(*values).collect::<Vec<_>>())
}

/// Refuses a lower-case word in braces that is no placeholder, unless it is a shell's `${word}`.
pub(super) fn check(key: &str, text: &str) -> Result<(), String> {
    let braced = text.match_indices('{').filter(|(start, _)| !text[..*start].ends_with('$'));
    let mut words = braced.filter_map(|(start, _)| {
        let word = &text[start..=start + text[start..].find('}')?];
        let name = &word[1..word.len() - 1];
        (!name.is_empty() && name.bytes().all(|it| it.is_ascii_lowercase())).then_some(word)
    });
    words.find(|word| !NAMES.contains(word)).map_or(Ok(()), |word| {
        Err(format!("`{key}`: {word} is not a placeholder; there are {}", NAMES.join(", ")))
    })
}
