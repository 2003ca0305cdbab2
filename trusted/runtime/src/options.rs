//! `RINGFORT_OPTIONS`, the options fixed at link time, and a store's own: `key=value`, with commas
//! between. The environment is the host's word, so any bytes give options or an [`Error`].

use ringfort_abi::store::{CIPHER_AEGIS, CIPHER_AES_GCM};
use ringfort_base::{PAGE_SIZE, Pages, SizeError};

use crate::stop::Excerpt;

/// The longest path that an option may name. It leaves room in `PATH_MAX` for a temporary name.
pub const LONGEST_PATH: usize = 4000;
const LARGEST_CACHE: u64 = 1 << 40;
const MOST_PREFETCH: u32 = 1024;
const MOST_ROOTS: usize = 8;

/// The options of one text. What it does not mention is `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Options<'a> {
    /// The bytes of trusted memory for frames.
    pub cache: Option<usize>,
    /// The file that serves as untrusted memory.
    pub backing: Option<&'a [u8]>,
    /// The most bytes of untrusted memory.
    pub backing_size: Option<usize>,
    /// The file that gets the statistics at exit.
    pub stats: Option<&'a [u8]>,
    /// The most pages to fetch ahead of a miss.
    pub prefetch: Option<u32>,
    /// One of the `CIPHER_` numbers of the store interface.
    pub cipher: Option<u32>,
    /// The most bytes for a flat table of the versions of pages.
    pub versions: Option<usize>,
    /// The file that has the key of encrypted files.
    pub key_file: Option<&'a [u8]>,
    /// Patterns of files, each with the root that such a file must have.
    pub roots: [Option<(&'a [u8], [u8; 32])>; MOST_ROOTS],
}

/// An option that was refused, and why.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{}`: {fault}", Excerpt(.option))]
pub struct Error<'a> {
    option: &'a [u8],
    fault: Fault,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
enum Fault {
    #[error(
        "the options are cache, backing, backing_size, stats, prefetch, cipher, versions, key_file \
         and root"
    )]
    Unknown,
    #[error("a store's own options are cache, prefetch, cipher and versions")]
    NotForStore,
    #[error("expected `=` and a value")]
    NoValue,
    #[error("options are separated by commas")]
    NoComma,
    #[error(transparent)]
    Size(#[from] SizeError),
    #[error("the size cannot be zero")]
    Zero,
    #[error("a cache is at most 1T")]
    HugeCache,
    #[error("the path is empty")]
    EmptyPath,
    #[error("a path is at most {LONGEST_PATH} bytes, without a null or a line break")]
    BadPath,
    #[error("expected a number of pages from 0 to {MOST_PREFETCH}")]
    Prefetch,
    #[error("the ciphers are aegis and aes-gcm")]
    Cipher,
    #[error("expected 64 hexadecimal digits, after a file's name and a colon or alone")]
    Root,
    #[error("a name with a slash is matched against the absolute path, so start it with / or */")]
    RelativeRoot,
    #[error("a file's absolute path holds no `//`, `.` or `..`, so this would match none")]
    OddRoot,
    #[error("at most {MOST_ROOTS} roots can be given; `ringfort_file_pin` takes more")]
    ManyRoots,
}

/// Checks options that are to be fixed at link time.
///
/// # Errors
/// The first option that the runtime would refuse.
pub fn check(text: &str, for_store: bool) -> Result<(), Error<'_>> {
    Options::parse(text.as_bytes(), for_store).map(drop)
}

impl<'a> Options<'a> {
    /// Reads `text`. Of two values for one key, the later counts.
    ///
    /// # Errors
    /// The first option that is unknown or has a bad value.
    pub fn parse(text: &'a [u8], for_store: bool) -> Result<Self, Error<'a>> {
        let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
        let mut options = Self::default();
        for option in text.split(|&byte| byte == b',').map(<[u8]>::trim_ascii) {
            if !option.is_empty() {
                options.set(option, for_store).map_err(|fault| Error { option, fault })?;
            }
        }
        Ok(options)
    }

    /// These options, with `weaker` filling the gaps.
    pub fn or(&self, weaker: &Self) -> Self {
        Self {
            cache: self.cache.or(weaker.cache),
            backing: self.backing.or(weaker.backing),
            backing_size: self.backing_size.or(weaker.backing_size),
            stats: self.stats.or(weaker.stats),
            prefetch: self.prefetch.or(weaker.prefetch),
            cipher: self.cipher.or(weaker.cipher),
            versions: self.versions.or(weaker.versions),
            key_file: self.key_file.or(weaker.key_file),
            roots: if self.roots[0].is_some() { self.roots } else { weaker.roots },
        }
    }

    fn set(&mut self, option: &'a [u8], for_store: bool) -> Result<(), Fault> {
        let mut parts = option.splitn(2, |&byte| byte == b'=').map(<[u8]>::trim_ascii);
        let key = parts.next().unwrap_or_default();
        let value = parts.next().ok_or(Fault::NoValue);
        let word = value.and_then(|v| if v.contains(&b'=') { Err(Fault::NoComma) } else { Ok(v) });
        match key {
            _ if spells(key, "cache") => self.cache = Some(size(word?, LARGEST_CACHE)?),
            _ if spells(key, "prefetch") => self.prefetch = Some(prefetch(word?)?),
            _ if spells(key, "cipher") => self.cipher = Some(cipher(word?)?),
            _ if spells(key, "versions") => self.versions = Some(size(word?, u64::MAX)?),
            _ if for_store => return Err(Fault::NotForStore),
            _ if spells(key, "backing") => self.backing = Some(path(value?)?),
            _ if spells(key, "backing-size") => self.backing_size = Some(size(word?, u64::MAX)?),
            _ if spells(key, "stats") => self.stats = Some(path(value?)?),
            _ if spells(key, "key-file") => self.key_file = Some(path(value?)?),
            _ if spells(key, "root") => {
                let free = self.roots.iter_mut().find(|root| root.is_none());
                *free.ok_or(Fault::ManyRoots)? = Some(root(value?)?);
            }
            _ => return Err(Fault::Unknown),
        }
        Ok(())
    }
}

/// Ignores case, and takes `_` for `-`.
fn spells(text: &[u8], name: &str) -> bool {
    let fold = |&byte: &u8| if byte == b'_' { b'-' } else { byte.to_ascii_lowercase() };
    text.iter().map(fold).eq(name.bytes())
}

fn size(value: &[u8], most: u64) -> Result<usize, Fault> {
    let Pages(pages) = str::from_utf8(value).map_err(|_| SizeError::Number)?.parse()?;
    match pages.checked_mul(PAGE_SIZE).ok_or(SizeError::TooLarge)? {
        0 => Err(Fault::Zero),
        bytes if bytes > most => Err(Fault::HugeCache),
        bytes => Ok(usize::try_from(bytes).map_err(|_| SizeError::TooLarge)?),
    }
}

fn prefetch(value: &[u8]) -> Result<u32, Fault> {
    let pages = str::from_utf8(value).ok().and_then(|text| text.parse().ok());
    pages.filter(|&pages| pages <= MOST_PREFETCH).ok_or(Fault::Prefetch)
}

fn cipher(value: &[u8]) -> Result<u32, Fault> {
    let known = [("aegis", CIPHER_AEGIS), ("aes-gcm", CIPHER_AES_GCM)];
    known.iter().find(|(name, _)| spells(value, name)).map(|known| known.1).ok_or(Fault::Cipher)
}

fn root(value: &[u8]) -> Result<(&[u8], [u8; 32]), Fault> {
    let mut parts = value.rsplitn(2, |&byte| byte == b':').map(<[u8]>::trim_ascii);
    let is_odd = |part: &[u8]| matches!(part, b"" | b"." | b"..");
    let mut root = [0; _];
    hex::decode_to_slice(parts.next().unwrap_or_default(), &mut root).map_err(|_| Fault::Root)?;
    match path(parts.next().unwrap_or(b"*"))? {
        pattern if pattern.split(|&byte| byte == b'/').skip(1).any(is_odd) => Err(Fault::OddRoot),
        pattern @ [b'/' | b'*', ..] => Ok((pattern, root)),
        pattern if pattern.contains(&b'/') => Err(Fault::RelativeRoot),
        pattern => Ok((pattern, root)),
    }
}

fn path(value: &[u8]) -> Result<&[u8], Fault> {
    match value {
        [] => Err(Fault::EmptyPath),
        _ if value.len() > LONGEST_PATH => Err(Fault::BadPath),
        _ if value.iter().any(|byte| b"\0\r\n".contains(byte)) => Err(Fault::BadPath),
        _ => Ok(value),
    }
}

#[cfg(test)]
mod tests {
    use std::string::ToString;

    use super::*;

    #[test]
    fn spaces_case_and_spellings_are_forgiven() {
        let expected = Options {
            cache: Some(3 << 19),
            backing: Some(b"/tmp/A b=c"),
            backing_size: Some(1 << 30),
            prefetch: Some(0),
            cipher: Some(CIPHER_AES_GCM),
            ..Options::default()
        };
        let text = "\u{feff}cache=1M, Cache = 1.5 MiB ,,backing= /tmp/A b=c,\r\n\
                    BACKING_SIZE=1g,prefetch=0,cipher=AES_GCM,\r\n";
        assert_eq!(Options::parse(text.as_bytes(), false), Ok(expected));
        assert_eq!(Options::parse(b" ", false), Ok(Options::default()));
    }

    #[test]
    fn a_refusal_names_the_option_and_its_fault() {
        for (text, for_store, message) in [
            ("cache=1M,cahce=2M", false, "`cahce=2M`: the options are cache, "),
            ("stats=x", true, "`stats=x`: a store's own options are"),
            ("cache", false, "`cache`: expected `=`"),
            ("cache=1M stats=x", false, "`cache=1M stats=x`: options are separated by commas"),
            ("cache=64", false, "`cache=64`: add a unit"),
            ("cache=0", false, "`cache=0`: the size cannot be zero"),
            ("cache=2T", false, "`cache=2T`: a cache is at most 1T"),
            ("backing= ", false, "`backing=`: the path is empty"),
            ("stats=a\nb", false, "`stats=a\\nb`: a path is at most"),
            ("prefetch=-1", false, "`prefetch=-1`: expected a number of pages"),
            ("cipher=none", true, "`cipher=none`: the ciphers are"),
            ("root=a.db:12", false, "`root=a.db:12`: expected 64 hexadecimal digits"),
        ] {
            let error = check(text, for_store).unwrap_err().to_string();
            assert!(error.starts_with(message), "{error}");
        }
    }

    #[test]
    fn a_root_is_for_the_named_file_or_for_all() {
        let text = std::format!("root={},ROOT = a:b.db : {}", "01".repeat(32), "Ff".repeat(32));
        let roots = Options::parse(text.as_bytes(), false).unwrap().roots;
        assert_eq!(roots[..3], [Some((&b"*"[..], [1; 32])), Some((b"a:b.db", [255; 32])), None]);
    }

    #[test]
    fn a_stronger_option_wins_and_a_weaker_one_fills_a_gap() {
        let parse = |text| Options::parse(text, false).unwrap();
        assert_eq!(parse(b"cache=1M").or(&parse(b"cache=2M,stats=s")), parse(b"cache=1M,stats=s"));
    }
}
