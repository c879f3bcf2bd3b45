//! Keys and labels: `api:plan=pro,user=42:minute`. Whatever could make two of them alike, choose a
//! cluster slot or upset a terminal is percent-encoded.

use std::fmt::Write;

use percent_encoding::{AsciiSet, CONTROLS, percent_encode};
use ring::digest::{SHA256, digest};

/// A value may have `:` and `=`, so that IPv6 addresses and tokens stay readable.
const IN_VALUE: &AsciiSet =
    &CONTROLS.add(b' ').add(b'%').add(b'#').add(b',').add(b'{').add(b'}').add(b'"').add(b'\\');
const IN_WORD: &AsciiSet = &IN_VALUE.add(b':').add(b'=');

/// Longer text keeps its start, and the rest becomes `#` and a hash of the whole.
const LONGEST: usize = 128;
const KEPT: usize = 64;

/// A domain or a name.
pub fn word(text: &str) -> String {
    let mut word = String::new();
    push(&mut word, text.as_bytes(), IN_WORD);
    word
}

/// A name as a header can have it.
pub fn printable(name: &str) -> String {
    percent_encode(name.as_bytes(), CONTROLS).to_string()
}

/// Adds `key=value` to a list of entries, or `key` if there is no value to show.
pub fn push_entry(path: &mut String, key: &[u8], value: Option<&[u8]>) {
    path.push_str(if path.is_empty() { "" } else { "," });
    push(path, key, IN_WORD);
    if let Some(value) = value {
        path.push('=');
        push(path, value, IN_VALUE);
    }
}

fn push(path: &mut String, text: &[u8], reserved: &'static AsciiSet) {
    if text.len() <= LONGEST {
        return path.extend(percent_encode(text, reserved));
    }
    path.extend(percent_encode(&text[..KEPT], reserved));
    path.push('#');
    digest(&SHA256, text).as_ref()[..16].iter().for_each(|byte| _ = write!(path, "{byte:02x}"));
}
