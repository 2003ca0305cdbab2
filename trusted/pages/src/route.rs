//! The two libraries that carry the manager into an enclave, and what each can do of a policy.
//!
//! The libraries and the tuner all ask here, so the tuner cannot recommend what a library refuses.

use ringfort_base::Pages;

use crate::{Base, Policy, PolicyError};

/// A way into an enclave.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Route {
    /// `libringfort-preload.so`. It sits above the runtime, so it decides only which freed pages
    /// are kept: `auto` means a cache as large as the program's peak, which decays.
    Preload,
    /// `libsgx_mm.a`, in an enclave of Intel's SDK.
    Sdk,
}

/// Why a library does not take a policy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RouteError {
    /// The text is no policy.
    #[error(transparent)]
    Syntax(#[from] PolicyError),
    /// The library cannot do what one part says.
    #[error("{} cannot honour {part}: {reason}", route.library())]
    Unsupported {
        /// The library.
        route: Route,
        /// The part, as a policy spells it.
        part: &'static str,
        /// What stands in the way.
        reason: &'static str,
    },
}

impl Route {
    /// The name of the library's file.
    pub const fn library(self) -> &'static str {
        match self {
            Self::Preload => "libringfort-preload.so",
            Self::Sdk => "libsgx_mm.a",
        }
    }

    /// The policy of a library that is given none. In the SDK, freed pages fault as Intel's do.
    pub const fn default_policy(self) -> Policy {
        match self {
            Self::Preload => Policy::AUTO,
            Self::Sdk => Policy { batch: true, ..Policy::EDMM },
        }
    }

    /// The policy that `text` names, or the default if it is blank.
    ///
    /// # Errors
    ///
    /// The text is no policy, or the library cannot honour a part of it.
    pub fn parse(self, text: &str) -> Result<Policy, RouteError> {
        match text.trim_start_matches('\u{feff}').trim() {
            "" => Ok(self.default_policy()),
            text => self.check(text.parse()?),
        }
    }

    /// `policy`, if the library honours all of it.
    ///
    /// # Errors
    ///
    /// The first part that it cannot honour.
    pub fn check(self, policy: Policy) -> Result<Policy, RouteError> {
        const AT_LOAD: &str = "only the loader can add pages at load";
        let (preload, sdk) = (self == Self::Preload, self == Self::Sdk);
        let obstacles = [
            (policy.base == Base::Static, "static", AT_LOAD),
            (policy.pre > Pages::ZERO, "+pre", AT_LOAD),
            (preload && policy.batch, "+batch", "the runtime below it adds one page at a time"),
            (
                preload && policy.demand.is_some(),
                "+demand",
                "the runtime below it takes the faults",
            ),
            (sdk && policy.base == Base::Auto, "auto", "the enclave has no clock for its decay"),
        ];
        match obstacles.into_iter().find(|&(applies, ..)| applies) {
            Some((_, part, reason)) => Err(RouteError::Unsupported { route: self, part, reason }),
            None => Ok(policy),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refused(route: Route, text: &str) -> Option<&'static str> {
        route.parse(text).err().map(|error| match error {
            RouteError::Unsupported { part, .. } => part,
            RouteError::Syntax(_) => "syntax",
        })
    }

    #[test]
    fn each_library_names_the_part_that_it_cannot_honour() {
        for (text, preload, sdk) in [
            ("edmm", None, None),
            ("\u{feff} EDMM + lf=15%\r\n", None, None),
            ("auto+lf=32M", None, Some("auto")),
            ("edmm+batch", Some("+batch"), None),
            ("edmm+demand=8", Some("+demand"), None),
            ("edmm+pre=64M", Some("+pre"), Some("+pre")),
            ("static", Some("static"), Some("static")),
            ("edmm+", Some("syntax"), Some("syntax")),
        ] {
            assert_eq!(refused(Route::Preload, text), preload, "{text}");
            assert_eq!(refused(Route::Sdk, text), sdk, "{text}");
        }
    }

    #[test]
    fn a_blank_policy_is_a_default_that_the_library_honours() {
        for route in [Route::Preload, Route::Sdk] {
            assert_eq!(route.parse(" "), route.check(route.default_policy()));
            assert!(route.parse("").is_ok());
        }
    }
}
