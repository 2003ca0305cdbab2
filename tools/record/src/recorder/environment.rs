//! The program's environment, in the form that an exec takes.

use std::ffi::{CString, OsString};
use std::os::unix::ffi::OsStrExt;

use crate::RecordError;

/// The recorder's own variables, with `changes` made in order, each as `NAME=value`.
pub fn with(changes: &[(OsString, OsString)]) -> Result<Vec<CString>, RecordError> {
    let invalid = |name: &OsString| RecordError::Variable(name.to_string_lossy().into_owned());
    let mut variables: Vec<_> = std::env::vars_os().collect();
    for (name, value) in changes {
        if name.is_empty() || name.as_bytes().contains(&b'=') {
            return Err(invalid(name));
        }
        variables.retain(|(old, _)| old != name);
        variables.push((name.clone(), value.clone()));
    }
    let join = |(name, value): &(OsString, OsString)| {
        CString::new([name.as_bytes(), b"=", value.as_bytes()].concat()).map_err(|_| invalid(name))
    };
    variables.iter().map(join).collect()
}
