//! Why a call of the driver failed.

use std::io;

/// Why something could not be done with an enclave.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The device is missing, is not this user's, or is not the driver.
    #[error("cannot use /dev/ringfort, which the module ringfort.ko provides: {0}")]
    NoDriver(io::Error),
    /// The machine is at its limit.
    #[error("out of memory: the machine has no more pages to spare for enclaves")]
    OutOfMemory,
    /// No living enclave has the name that was asked for.
    #[error("no server has this name")]
    UnknownName,
    /// The call could never succeed.
    #[error("{0}")]
    Invalid(&'static str),
    /// The monitor refused.
    #[error("the monitor refused: {0}")]
    Refused(ringfort_calls::Error),
    /// Linux refused.
    #[error("{0}")]
    System(io::Error),
}

impl Error {
    /// The error in `errno`.
    pub(crate) fn last() -> Self {
        let error = io::Error::last_os_error();
        if error.raw_os_error() == Some(libc::ENOTTY) {
            let why = "it does not know this call, or this program is itself in an enclave";
            return Self::NoDriver(io::Error::other(why));
        }
        error.into()
    }

    /// The error that an ioctl's positive result stands for.
    pub(crate) fn refusal(result: i32) -> Self {
        let code = (-i64::from(result)).cast_unsigned();
        ringfort_calls::Error::from_code(code).map_or_else(
            || Self::System(io::Error::other(format!("the monitor refused with code -{result}"))),
            Self::Refused,
        )
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::OutOfMemory => Self::OutOfMemory,
            _ => Self::System(error),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_source_of_failure_keeps_its_name() {
        assert!(matches!(Error::refusal(110), Error::Refused(ringfort_calls::Error::OverLimit)));
        assert_eq!(Error::refusal(999).to_string(), "the monitor refused with code -999");
        assert!(matches!(io::Error::from_raw_os_error(libc::ENOMEM).into(), Error::OutOfMemory));
        assert!(matches!(io::Error::from_raw_os_error(libc::EFAULT).into(), Error::System(_)));
    }
}
