//! Policies, and the text that names them: `edmm+pre=64M+batch+lf=15%`.

use core::fmt;
use core::num::NonZeroU32;
use core::str::FromStr;

use ringfort_base::{Pages, SizeError};

/// The starting point of a policy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Base {
    /// Every page is added at load, with every permission, and none ever changes. It takes no
    /// options.
    Static,
    /// A page is committed when it becomes accessible, and given back when it is unmapped.
    Edmm,
    /// Windows follow the program's faults, batches are used, and freed pages are kept for a while.
    Auto,
}

/// The most freed memory to keep for reuse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Keep {
    /// A percentage of the enclave's size.
    Percent(u8),
    /// A size.
    Size(Pages),
}

/// When pages enter and leave an enclave.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Policy {
    /// What holds where no option says otherwise.
    pub base: Base,
    /// `+pre`: the pool, which is added at load and never given back.
    pub pre: Pages,
    /// `+batch`: the host adds a whole mapping in one visit. A window is always a batch.
    pub batch: bool,
    /// `+demand`: pages are committed when they fault, this many at a time.
    pub demand: Option<NonZeroU32>,
    /// `+lf`: lazy free.
    pub keep: Option<Keep>,
}

impl Policy {
    /// `static`.
    pub const STATIC: Self = Self { base: Base::Static, ..Self::EDMM };
    /// `edmm`.
    pub const EDMM: Self =
        Self { base: Base::Edmm, pre: Pages::ZERO, batch: false, demand: None, keep: None };
    /// `auto`.
    pub const AUTO: Self = Self { base: Base::Auto, ..Self::EDMM };

    /// The pages that the loader must add at the bottom of an enclave of `size`.
    pub fn pool(self, size: Pages) -> Pages {
        if self.base == Base::Static { size } else { self.pre }
    }

    /// Whether an accessible page may be left to be committed by its first fault.
    pub fn is_lazy(self) -> bool {
        self.base == Base::Auto || self.demand.is_some()
    }

    pub(crate) fn batches(self) -> bool {
        self.base == Base::Auto || self.batch
    }

    /// The most pages to keep in an enclave of `size`.
    pub(crate) fn keep_limit(self, size: Pages) -> Pages {
        match self.keep {
            Some(Keep::Percent(percent)) => Pages(size.0 * u64::from(percent) / 100),
            Some(Keep::Size(limit)) => limit,
            None if self.base == Base::Auto => size,
            None => Pages::ZERO,
        }
    }
}

/// Why a text is not a policy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PolicyError {
    /// The first word is wrong.
    #[error("a policy starts with static, edmm or auto")]
    Base,
    /// A later word is wrong.
    #[error("the options are +pre=SIZE, +batch, +demand, +demand=PAGES, +lf=PERCENT% and +lf=SIZE")]
    Option,
    /// `static` has an option.
    #[error("static adds every page at load, so it takes no options")]
    StaticWithOption,
    /// An option is given twice.
    #[error("+{0} is given twice")]
    Repeated(&'static str),
    /// The value of an option is not a size.
    #[error("+{0}: {1}")]
    Size(&'static str, SizeError),
    /// The value of `+demand` is wrong.
    #[error("+demand takes a whole number of pages, at least 1, as in +demand=8")]
    Window,
    /// The percentage of `+lf` is wrong.
    #[error("+lf takes a whole percentage from 0% to 100% of the enclave size, or a size")]
    Percent,
}

impl FromStr for Policy {
    type Err = PolicyError;

    fn from_str(text: &str) -> Result<Self, PolicyError> {
        let mut words = text.split('+').map(str::trim);
        let first = words.next().unwrap_or_default();
        let bases = [Self::STATIC, Self::EDMM, Self::AUTO];
        let base = bases.into_iter().find(|policy| policy.base.name().eq_ignore_ascii_case(first));
        let mut policy = base.ok_or(PolicyError::Base)?;
        let mut options = [("pre", false), ("batch", false), ("demand", false), ("lf", false)];
        for word in words {
            if policy.base == Base::Static {
                return Err(PolicyError::StaticWithOption);
            }
            let (name, value) = match word.split_once('=') {
                Some((name, value)) => (name.trim(), Some(value.trim())),
                None => (word, None),
            };
            let option = options.iter_mut().find(|(known, _)| known.eq_ignore_ascii_case(name));
            let (name, seen) = option.ok_or(PolicyError::Option)?;
            if core::mem::replace(seen, true) {
                return Err(PolicyError::Repeated(name));
            }
            policy.set(name, value)?;
        }
        Ok(policy)
    }
}

impl Policy {
    fn set(&mut self, option: &'static str, value: Option<&str>) -> Result<(), PolicyError> {
        let size = |text: &str| text.parse().map_err(|error| PolicyError::Size(option, error));
        match (option, value) {
            ("pre", Some(text)) => self.pre = size(text)?,
            ("batch", None) => self.batch = true,
            ("demand", text) => {
                self.demand = Some(text.unwrap_or("1").parse().map_err(|_| PolicyError::Window)?);
            }
            ("lf", Some(text)) => {
                self.keep = Some(match text.strip_suffix('%').map(|n| n.trim().parse()) {
                    Some(Ok(percent @ 0..=100)) => Keep::Percent(percent),
                    Some(_) => return Err(PolicyError::Percent),
                    None => Keep::Size(size(text)?),
                });
            }
            _ => return Err(PolicyError::Option),
        }
        Ok(())
    }
}

impl Base {
    fn name(self) -> &'static str {
        match self {
            Self::Static => "static",
            Self::Edmm => "edmm",
            Self::Auto => "auto",
        }
    }
}

impl fmt::Display for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.base.name())?;
        if self.pre > Pages::ZERO {
            write!(f, "+pre={}", self.pre)?;
        }
        if self.batch {
            f.write_str("+batch")?;
        }
        match self.demand {
            Some(NonZeroU32::MIN) => f.write_str("+demand")?,
            Some(window) => write!(f, "+demand={window}")?,
            None => {}
        }
        match self.keep {
            Some(Keep::Percent(percent)) => write!(f, "+lf={percent}%"),
            Some(Keep::Size(size)) => write!(f, "+lf={size}"),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    extern crate std;
    use std::string::ToString;

    use super::*;

    #[test]
    fn case_spacing_and_order_do_not_matter() {
        for (typed, clean) in [
            (" Static ", "static"),
            ("EDMM + LF = 15 % + Batch + pre=64 MiB", "edmm+pre=64M+batch+lf=15%"),
            ("edmm+demand=1", "edmm+demand"),
            ("auto+lf=32m+demand=8", "auto+demand=8+lf=32M"),
        ] {
            assert_eq!(typed.parse::<Policy>().unwrap().to_string(), clean);
        }
    }

    #[test]
    fn a_senseless_policy_names_its_fault() {
        for (text, error) in [
            ("", PolicyError::Base),
            ("+batch", PolicyError::Base),
            ("edmm+", PolicyError::Option),
            ("edmm+pre", PolicyError::Option),
            ("edmm+batch=2", PolicyError::Option),
            ("static+batch", PolicyError::StaticWithOption),
            ("edmm+lf=5%+lf=1M", PolicyError::Repeated("lf")),
            ("edmm+lf=15", PolicyError::Size("lf", SizeError::Bare)),
            ("edmm+lf=101%", PolicyError::Percent),
            ("edmm+lf=300%", PolicyError::Percent),
            ("edmm+demand=0", PolicyError::Window),
            ("edmm+demand=8K", PolicyError::Window),
        ] {
            assert_eq!(text.parse::<Policy>(), Err(error), "{text}");
        }
    }
}
