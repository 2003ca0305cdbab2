//! Response files (`@FILE`), in the dialect that clang and lld read on Linux.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use anyhow::{Result, ensure};

/// Only a file that names itself nests deeper.
const DEEPEST: usize = 64;

/// The words that `argument` stands for, or `None` if it names no readable response file. Such an
/// argument is left for clang to judge.
///
/// # Errors
/// If the files name each other in a circle.
pub fn expand(argument: &OsStr) -> Result<Option<Vec<OsString>>> {
    expand_at(argument, 0)
}

fn expand_at(argument: &OsStr, depth: usize) -> Result<Option<Vec<OsString>>> {
    let path = argument.as_bytes().strip_prefix(b"@").map(OsStr::from_bytes);
    let Some(text) = path.and_then(|path| fs::read(path).ok()) else { return Ok(None) };
    ensure!(depth < DEEPEST, "the response file {} includes itself", argument.display());
    // Clang reads UTF-16 as well.
    if text.starts_with(b"\xff\xfe") || text.starts_with(b"\xfe\xff") {
        return Ok(None);
    }
    let mut words = Vec::new();
    for word in split(text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text)) {
        words.extend(expand_at(&word, depth + 1)?.unwrap_or_else(|| vec![word]));
    }
    Ok(Some(words))
}

/// Splits as LLVM does, which is not as a shell does: a backslash escapes within single quotes
/// too, a quote may be left open, and empty words vanish.
pub fn split(text: &[u8]) -> Vec<OsString> {
    let mut words = vec![Vec::new()];
    let mut quote = None;
    let mut bytes = text.iter().copied();
    while let Some(byte) = bytes.next() {
        let literal = match (byte, quote) {
            (b'\\', _) => bytes.next().unwrap_or(byte),
            (b'"' | b'\'', None) => {
                quote = Some(byte);
                continue;
            }
            (_, Some(open)) if byte == open => {
                quote = None;
                continue;
            }
            (b' ' | b'\t' | b'\r' | b'\n', None) => {
                words.push(Vec::new());
                continue;
            }
            _ => byte,
        };
        if let Some(word) = words.last_mut() {
            word.push(literal);
        }
    }
    words.into_iter().filter(|word| !word.is_empty()).map(OsString::from_vec).collect()
}

/// The text that [`split`] turns into `words`.
pub fn join(words: &[OsString]) -> Vec<u8> {
    let mut text = Vec::new();
    for word in words {
        // The quote also keeps the first word from passing for a byte order mark.
        text.push(b'"');
        for &byte in word.as_bytes() {
            if matches!(byte, b'"' | b'\\') {
                text.push(b'\\');
            }
            text.push(byte);
        }
        text.extend(b"\"\n");
    }
    text
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn quotes_and_escapes_are_read_as_llvm_reads_them() {
        let words = split(b" a\\ b\r\n'c\\'d' e\"f 'g\"h \"\" \"open end\\");
        assert_eq!(words, ["a b", "c'd", "ef 'gh", "open end\\"]);
    }

    #[test]
    fn files_nest_but_not_in_a_circle() {
        let folder = tempfile::tempdir().unwrap();
        let name = |file: &str| format!("@{}", folder.path().join(file).display());
        fs::write(folder.path().join("outer"), format!("\u{feff}-a {} @absent", name("inner")))
            .unwrap();
        fs::write(folder.path().join("inner"), "-b").unwrap();
        assert_eq!(expand(name("outer").as_ref()).unwrap().unwrap(), ["-a", "-b", "@absent"]);

        fs::write(folder.path().join("inner"), name("outer")).unwrap();
        assert!(expand(name("outer").as_ref()).is_err());
    }

    proptest! {
        #[test]
        fn joined_words_split_again(words in vec(vec(any::<u8>(), 1..40), 0..8)) {
            let words: Vec<_> = words.into_iter().map(OsString::from_vec).collect();
            prop_assert_eq!(split(&join(&words)), words);
        }
    }
}
