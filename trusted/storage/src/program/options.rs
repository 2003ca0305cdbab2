//! The server's arguments. The host chooses them, so none may weaken what a caller is promised.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use ringfort_storage::StoreName;
use ringfort_vault::Root;

pub const USAGE: &str = "\
Keep the files of bound programs, encrypted. Run it with `ringfort vm run --server`.

Usage: ringfort-storage [OPTION]...

  --dir=PATH        The folder of the stores [default: the current one]
  --root=NAME:ROOT  Refuse that store unless it has that root; once for each store
  --print-roots     Print NAME:ROOT to standard error when a store's last caller leaves
";

#[derive(Debug)]
pub struct Options {
    pub folder: PathBuf,
    pub roots: BTreeMap<StoreName, Root>,
    pub prints_roots: bool,
}

impl Options {
    pub fn parse(mut arguments: impl Iterator<Item = OsString>) -> Result<Self, String> {
        let text = |argument: OsString| {
            argument.into_string().map_err(|bytes| format!("{} is not UTF-8", bytes.display()))
        };
        let mut options = Self { folder: ".".into(), roots: BTreeMap::new(), prints_roots: false };
        while let Some(argument) = arguments.next().map(text).transpose()? {
            let (name, attached) = match argument.split_once('=') {
                Some((name, value)) => (name, Some(value.into())),
                None => (&argument[..], None),
            };
            let is_bare = attached.is_none();
            let value = || {
                let value = attached.or_else(|| arguments.next());
                text(value.ok_or_else(|| format!("{name} needs a value"))?)
            };
            match name {
                "--dir" => options.folder = value()?.into(),
                "--root" => options.pin(&value()?)?,
                "--print-roots" if is_bare => options.prints_roots = true,
                _ => return Err(format!("unknown argument {argument}; try --help")),
            }
        }
        Ok(options)
    }

    fn pin(&mut self, pin: &str) -> Result<(), String> {
        let (name, root) = pin.split_once(':').ok_or("--root takes NAME:ROOT")?;
        match self.roots.insert(name.parse()?, root.parse()?) {
            Some(_) => Err(format!("the store {name} is given two roots")),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Options, String> {
        Options::parse(line.split(' ').map(OsString::from))
    }

    #[test]
    fn a_value_may_be_attached_or_follow_and_a_bad_pin_is_never_ignored() {
        let pin = format!("{:032}:{:064}", 1, 2);
        let options = parse(&format!("--dir a=b --root={pin} --print-roots")).unwrap();
        let roots: Vec<_> =
            options.roots.iter().map(|(name, root)| format!("{name}:{root}")).collect();
        assert_eq!((options.folder.to_str(), options.prints_roots), (Some("a=b"), true));
        assert_eq!(roots, [&pin[..]]);
        for (line, problem) in [
            ("--root".into(), "needs a value"),
            ("--root=".into(), "NAME:ROOT"),
            (format!("--root=0{pin}"), "32 hexadecimal digits"),
            (format!("--root={pin}0"), "64 hexadecimal digits"),
            (format!("--root={pin} --root {pin}"), "two roots"),
            (format!("--roots={pin}"), "unknown argument"),
        ] {
            assert!(parse(&line).unwrap_err().contains(problem), "{line}");
        }
    }
}
