//! The stores' statistics, one by one or as JSON.

use core::fmt::{self, Write};

use crate::memory::List;
use crate::thread::Thread;

pub fn counter(thread: &'static Thread, store: &[u8], counter: &[u8]) -> Option<u64> {
    let store = thread.runtime().stores().find(|found| found.name.to_bytes() == store)?;
    let mut found = None;
    thread.enter(|_| {
        store.counters(|name, value| found = found.or((name == counter).then_some(value)));
    });
    found
}

/// The whole document. A program without stores has no thread.
pub fn json(thread: Option<&'static Thread>) -> List<u8> {
    // Writing to a list cannot fail.
    let mut text = List::new();
    _ = text.write_str(r#"{"format":1,"stores":{"#);
    if let Some(thread) = thread {
        for store in thread.runtime().stores() {
            let comma = if store.number == 0 { "" } else { "," };
            _ = write!(text, "{comma}{}:{{", Json(store.name.to_bytes()));
            let mut comma = "";
            thread.enter(|_| {
                store.counters(|name, value| {
                    _ = write!(text, "{comma}{}:{value}", Json(name));
                    comma = ",";
                });
            });
            text.push(b'}');
        }
    }
    _ = text.write_str("}}");
    text
}

/// A JSON string.
struct Json<'a>(&'a [u8]);

impl fmt::Display for Json<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_char('"')?;
        for chunk in self.0.utf8_chunks() {
            for c in chunk.valid().chars() {
                match c {
                    '"' | '\\' | ..' ' => write!(f, "\\u{:04x}", u32::from(c)),
                    _ => f.write_char(c),
                }?;
            }
            if !chunk.invalid().is_empty() {
                f.write_char(char::REPLACEMENT_CHARACTER)?;
            }
        }
        f.write_char('"')
    }
}

#[cfg(test)]
mod tests {
    use std::string::ToString;

    use super::*;

    #[test]
    fn any_name_becomes_a_json_string() {
        assert_eq!(Json(b"a\"\\\n\xff").to_string(), "\"a\\u0022\\u005c\\u000a\u{fffd}\"");
    }
}
