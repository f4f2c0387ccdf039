//! Reading and writing the members of JSON values.

use serde_json::Value;

use crate::error::ProviderError;

/// The string, or an empty one.
pub(crate) fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// The string, unless it is missing or empty.
pub(crate) fn some_text(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
}

/// The array's items, or none.
pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The value, unless it is null or missing.
pub(crate) fn present(value: &Value) -> Option<&Value> {
    (!value.is_null()).then_some(value)
}

/// The items of a request's member that must be an array.
pub(crate) fn required_items<'a>(
    body: &'a Value,
    name: &str,
) -> Result<&'a [Value], ProviderError> {
    let refusal = || ProviderError::invalid(format!("The request has no `{name}` array."));
    body[name].as_array().map(Vec::as_slice).ok_or_else(refusal)
}

/// The refusal of a message whose role the wire does not have.
pub(crate) fn unknown_role(list: &str, index: usize, role: &Value) -> ProviderError {
    ProviderError::invalid(format!("Invalid value for `{list}[{index}].role`: {role}."))
}

/// The text of content that is a string or a list of parts, and how many parts have none.
pub(crate) fn content(value: &Value) -> (String, usize) {
    let Some(parts) = value.as_array() else { return (text(value), 0) };
    let texts: Vec<_> = parts
        .iter()
        .filter_map(|part| part.as_str().or(part["text"].as_str()).or(part["refusal"].as_str()))
        .collect();
    (texts.join("\n"), parts.len() - texts.len())
}

/// A call's arguments as text, whether they came as text or as JSON.
pub(crate) fn arguments(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => "{}".to_owned(),
        other => other.to_string(),
    }
}

/// Sets a member of an object, if there is a value for it.
pub(crate) fn set(object: &mut Value, name: &str, value: Option<impl Into<Value>>) {
    if let (Some(object), Some(value)) = (object.as_object_mut(), value) {
        object.insert(name.to_owned(), value.into());
    }
}

/// Adds a streamed piece to the text in a member of an object.
pub(crate) fn append(object: &mut Value, name: &str, piece: &str) {
    match object.get_mut(name) {
        Some(Value::String(text)) => text.push_str(piece),
        _ => set(object, name, Some(piece)),
    }
}

/// Copies each member of `from` that is not null.
pub(crate) fn overlay(object: &mut Value, from: &Value) {
    for (name, value) in from.as_object().into_iter().flatten() {
        set(object, name, present(value).cloned());
    }
}
