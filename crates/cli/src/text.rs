//! Text from files, made safe to show.

use std::borrow::Cow;

/// A name from a file, with escapes for the characters that a terminal would obey or that XML forbids.
pub(crate) fn printable(name: &str) -> Cow<'_, str> {
    let escaped = |letter: char| {
        if is_unsafe(letter) { letter.escape_default().to_string() } else { letter.into() }
    };
    if name.contains(is_unsafe) {
        name.chars().map(escaped).collect::<String>().into()
    } else {
        name.into()
    }
}

/// One line of JSON, with those characters escaped.
pub(crate) fn printable_json(value: &serde_json::Value) -> String {
    let mut text = String::new();
    for letter in value.to_string().chars() {
        if is_unsafe(letter) {
            text += &format!("\\u{:04x}", u32::from(letter))
        } else {
            text.push(letter)
        }
    }
    text
}

fn is_unsafe(letter: char) -> bool {
    let turns_text_round = matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    letter.is_control() || turns_text_round || matches!(letter, '\u{fffe}' | '\u{ffff}')
}
