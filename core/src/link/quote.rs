//! A peer's text, made safe to show in an error or a log.

use crate::secrets::Secrets;

/// Escapes the control characters that a terminal would act on. Line feeds and tabs stay.
pub(crate) fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\n' | '\t' => shown.push(character),
            _ if character.is_control() => shown.extend(character.escape_default()),
            _ => shown.push(character),
        }
    }
    shown
}

/// The start of some text from a peer, fit for an error message.
pub(crate) fn excerpt(bytes: &[u8], secrets: &Secrets) -> String {
    const SHOWN: usize = 500;
    // Masking comes before the cut, which could otherwise leave half a secret.
    let text = String::from_utf8_lossy(bytes.get(..16 * SHOWN).unwrap_or(bytes));
    let text = secrets.mask(text.trim());
    let end = text.floor_char_boundary(SHOWN);
    printable(&text[..end]) + if end < text.len() { "…" } else { "" }
}
