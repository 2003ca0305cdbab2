//! Tells which runtime a file is for. What it holds counts for more than what it is called.

use std::path::Path;

use crate::{Error, Runtime};

/// The runtime of the file at `path` that holds `text`, given the one that the user `named`.
pub fn runtime(path: &Path, text: &str, named: Option<Runtime>) -> Result<Runtime, Error> {
    match (by_content(text), named) {
        (Some(found), Some(named)) if found != named => Err(Error::OtherKind { found, named }),
        (found, named) => named.or(found).or_else(|| by_name(path)).ok_or(Error::UnknownKind),
    }
}

/// Looks for keys without parsing, so that a damaged file gets its own format's error.
fn by_content(text: &str) -> Option<Runtime> {
    let start = text.trim_start();
    let has = |word: &str| text.contains(word);
    if start.starts_with('<') {
        return has("<EnclaveConfiguration").then_some(Runtime::SgxSdk);
    }
    if start.strip_prefix('{').is_some_and(|rest| !rest.starts_with(['{', '%', '#'])) {
        let ego = has("\"heapSize\"") || has("\"exe\"") && has("\"key\"");
        return has("\"resource_limits\"")
            .then_some(Runtime::Occlum)
            .or(ego.then_some(Runtime::Ego));
    }
    text.lines().find_map(|line| {
        let (key, _) = line.split_once(['=', ']'])?;
        match key.trim_matches([' ', '\t', '[']) {
            "NumHeapPages" | "NumStackPages" | "NumTCS" => Some(Runtime::OpenEnclave),
            "package.metadata.fortanix-sgx" => Some(Runtime::Fortanix),
            "libos" | "libos.entrypoint" | "loader.entrypoint" | "sgx.trusted_files"
            | "sgx.enclave_size" | "sgx.edmm_enable" | "sgx.max_threads" | "sys.stack.size" => {
                Some(Runtime::Gramine)
            }
            _ => None,
        }
    })
}

fn by_name(path: &Path) -> Option<Runtime> {
    const ENDINGS: [(&str, Runtime); 8] = [
        (".manifest", Runtime::Gramine),
        (".manifest.sgx", Runtime::Gramine),
        ("manifest.template", Runtime::Gramine),
        (".config.xml", Runtime::SgxSdk),
        ("occlum.json", Runtime::Occlum),
        ("enclave.conf", Runtime::OpenEnclave),
        ("enclave.json", Runtime::Ego),
        ("cargo.toml", Runtime::Fortanix),
    ];
    let name = path.file_name()?.to_string_lossy().to_lowercase();
    ENDINGS.into_iter().find(|(ending, _)| name.ends_with(ending)).map(|(_, runtime)| runtime)
}
