//! The calls of the Supervisor Binary Interface 2.0 that the firmware serves, decoded and checked.

const BASE: u64 = 0x10;
const TIMER: u64 = 0x5449_4d45;
const IPI: u64 = 0x73_5049;
const REMOTE_FENCE: u64 = 0x5246_4e43;
const HART_STATE: u64 = 0x48_534d;
const RESET: u64 = 0x5352_5354;
const CONSOLE: u64 = 0x4442_434e;
const OFFERED: [u64; 8] = [
    BASE,
    TIMER,
    IPI,
    REMOTE_FENCE,
    HART_STATE,
    RESET,
    CONSOLE,
    ringfort_calls::HostCall::EXTENSION,
];

const SPECIFICATION: u64 = 2 << 24;
/// "RF". Ringfort has no registered number, and those that exist are small.
const IMPLEMENTATION: u64 = 0x5246;
/// The kind of suspension that loses the hart's state.
const NON_RETENTIVE: u64 = 1 << 31;
/// The most bytes that one call prints, since machine mode holds off interrupts.
const MAX_WRITE: u64 = 256;

/// The standard errors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names are the specification's")]
pub enum Error {
    NotSupported = -2,
    InvalidParameter = -3,
    Denied = -4,
    AlreadyAvailable = -6,
}

/// A set of harts. It is a type of its own, so that it cannot be taken for a hart's number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Harts(pub u64);

impl Harts {
    /// Harts `0..count`, of fewer than 64.
    pub const fn first(count: u32) -> Self {
        Self((1 << count) - 1)
    }

    /// Only this hart.
    pub const fn only(hart: u32) -> Self {
        Self(1 << hart)
    }

    /// Their numbers.
    pub fn numbers(mut self) -> impl Iterator<Item = u32> {
        core::iter::from_fn(move || {
            let lowest = (self.0 != 0).then(|| self.0.trailing_zeros());
            self.0 &= self.0.wrapping_sub(1);
            lowest
        })
    }

    /// Bit `n` of `mask` is hart `base + n`, and a `base` of -1 is every hart.
    fn decode(mask: u64, base: u64, count: u32) -> Result<Self, Error> {
        match (mask, base) {
            (_, u64::MAX) => Ok(Self::first(count)),
            (0, _) => Ok(Self(0)),
            _ => {
                let base = number(base, count)?;
                let all_exist = mask >> (count - base) == 0;
                all_exist.then_some(Self(mask << base)).ok_or(Error::InvalidParameter)
            }
        }
    }
}

/// What the host asks. Every hart that a request names exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each request describes its fields")]
pub enum Request {
    /// Only to be given this value.
    Constant(u64),
    /// `mvendorid`.
    Vendor,
    /// `marchid`.
    Architecture,
    /// `mimpid`.
    Revision,
    /// A timer interrupt at this time, in place of any that is pending.
    SetTimer(u64),
    /// A software interrupt on these harts.
    Interrupt(Harts),
    /// Any fence on these harts. One that drops all translations and fetched code serves for all.
    Fence(Harts),
    /// To start `hart` at `entry`, with translation off and `argument` in `a1`.
    Start { hart: u32, entry: u64, argument: u64 },
    /// To stop this hart.
    Stop,
    /// The state of a hart.
    Status(u32),
    /// To wait for an interrupt.
    Suspend,
    /// To stop the machine, because the host has `failed` or not.
    PowerOff { failed: bool },
    /// To reset it.
    Reset,
    /// To print `len` bytes from a physical `address`, which is not yet checked.
    Write { address: u64, len: u64 },
    /// To print a byte.
    Put(u8),
}

impl Request {
    /// The request in `a0` to `a7`, on a machine with this many `harts`.
    ///
    /// # Errors
    /// The answer to a call that is unknown or has a wrong argument.
    pub fn decode(
        [a0, a1, a2, .., function, extension]: [u64; 8],
        harts: u32,
    ) -> Result<Self, Error> {
        // Arguments of 32 bits arrive with their sign extended.
        let narrow = |argument: u64| argument & 0xffff_ffff;
        Ok(match (extension, function) {
            (BASE, 0) => Self::Constant(SPECIFICATION),
            (BASE, 1) => Self::Constant(IMPLEMENTATION),
            (BASE, 2) => Self::Constant(ringfort_calls::VERSION),
            (BASE, 3) => Self::Constant(OFFERED.contains(&a0).into()),
            (BASE, 4) => Self::Vendor,
            (BASE, 5) => Self::Architecture,
            (BASE, 6) => Self::Revision,
            (TIMER, 0) => Self::SetTimer(a0),
            (IPI, 0) => Self::Interrupt(Harts::decode(a0, a1, harts)?),
            (REMOTE_FENCE, 0..=2) => Self::Fence(Harts::decode(a0, a1, harts)?),
            (HART_STATE, 0) => Self::Start { hart: number(a0, harts)?, entry: a1, argument: a2 },
            (HART_STATE, 1) => Self::Stop,
            (HART_STATE, 2) => Self::Status(number(a0, harts)?),
            (HART_STATE, 3) => match narrow(a0) {
                0 => Self::Suspend,
                // The hart would resume with translation off.
                NON_RETENTIVE => return Err(Error::NotSupported),
                _ => return Err(Error::InvalidParameter),
            },
            (RESET, 0) => match (narrow(a0), narrow(a1)) {
                (0, reason @ 0..=1) => Self::PowerOff { failed: reason == 1 },
                (1..=2, 0..=1) => Self::Reset,
                _ => return Err(Error::InvalidParameter),
            },
            (CONSOLE, 0) if a2 == 0 => Self::Write { address: a1, len: a0.min(MAX_WRITE) },
            (CONSOLE, 0) => return Err(Error::InvalidParameter),
            // The host has the UART, and reads it itself.
            (CONSOLE, 1) => return Err(Error::Denied),
            (CONSOLE, 2) => Self::Put(a0.to_le_bytes()[0]),
            _ => return Err(Error::NotSupported),
        })
    }
}

fn number(hart: u64, count: u32) -> Result<u32, Error> {
    u32::try_from(hart).ok().filter(|&hart| hart < count).ok_or(Error::InvalidParameter)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn small_or_any() -> impl Strategy<Value = u64> {
        prop_oneof![
            0..4u64,
            0..300u64,
            u64::MAX - 9..,
            (0..64u32).prop_map(|bit| 1u64 << bit),
            any::<u64>()
        ]
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(4096))]

        /// Penglai mixed up the numbers and masks of harts.
        #[test]
        fn a_mask_names_the_harts_that_the_specification_says(
            mask in small_or_any(),
            base in small_or_any(),
            count in 1..=8u32,
        ) {
            let set = (0..64).filter(|bit| mask >> bit & 1 != 0).map(|bit| u128::from(base) + bit);
            let named: Vec<_> = if base == u64::MAX { (0..count.into()).collect() } else { set.collect() };
            let expected = named.iter().all(|&hart| hart < count.into()).then_some(named);
            let found = Harts::decode(mask, base, count).ok();
            prop_assert_eq!(found.map(|harts| harts.numbers().map(u128::from).collect()), expected);
        }

        #[test]
        fn no_request_names_a_missing_hart_or_a_long_write(
            extension in prop::sample::select(&OFFERED[..]),
            function in 0..4u64,
            [a0, a1, a2] in [small_or_any(), small_or_any(), small_or_any()],
        ) {
            match Request::decode([a0, a1, a2, 0, 0, 0, function, extension], 3) {
                Ok(Request::Start { hart, .. } | Request::Status(hart)) => {
                    prop_assert!(hart < 3 && u64::from(hart) == a0);
                }
                Ok(Request::Interrupt(harts) | Request::Fence(harts)) => prop_assert!(harts.0 < 8),
                Ok(Request::Write { len, .. }) => prop_assert!(len <= 256 && len <= a0),
                _ => {}
            }
        }
    }
}
