//! Patterns of files. One that could never match is refused, as it would leave the files plain.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

/// Gives the files that match a pattern to a store.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FileRule {
    /// The store's name.
    pub store: String,
    /// For `fnmatch`: of the absolute path, or of its last component if the pattern has no slash.
    pub pattern: String,
}

impl FileRule {
    pub(super) fn new(store: &str, text: &str) -> Result<Self> {
        // Quotes that were meant for a shell survive in `$CFLAGS`.
        let text = text.trim();
        let unquoted = |quote| text.strip_prefix(quote)?.strip_suffix(quote);
        let pattern = ['\'', '"'].into_iter().find_map(unquoted).unwrap_or(text).trim();

        ensure!(!pattern.is_empty(), "expected a pattern, such as *.db");
        ensure!(
            !pattern.contains(['\n', '\r', '\0']),
            "a pattern cannot hold a line break or a null"
        );
        ensure!(
            !pattern.replace("[,]", "").contains(',')
                && !pattern.contains(" *")
                && !pattern.contains(";*"),
            "give each pattern on its own, and write [,] for a comma in a name"
        );
        ensure!(
            !pattern.contains('/') || pattern.starts_with(['/', '*']),
            "a pattern with a slash is matched against the absolute path, so start it with / or */"
        );
        ensure!(!pattern.ends_with('/'), "a pattern names files, as in {pattern}*");
        ensure!(
            pattern.split('/').skip(1).all(|part| !["", ".", ".."].contains(&part)),
            "a file's absolute path holds no `//`, `.` or `..`, so this would match none"
        );
        Ok(Self { store: store.into(), pattern: pattern.into() })
    }
}
