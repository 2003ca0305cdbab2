//! The host's answers to the two ocalls: those of `enclave_modify` in Intel's SDK, and the tricks
//! that a hostile host plays with them.

use ringfort_base::{PageRange, Pages, Perm};

use crate::machine::Machine;

const TYPE: i32 = 0xff00;
const TCS: i32 = 0x100;
const REG: i32 = 0x200;
const TRIM: i32 = 0x400;

#[derive(Clone, Copy)]
pub enum Request {
    Alloc { page_type: i32, flags: i32 },
    Modify { from: i32, to: i32, tracks: bool },
}

#[derive(Clone, Copy)]
pub struct Call {
    pub range: PageRange,
    pub request: Request,
}

/// `enum model_trick`.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C)]
#[expect(dead_code, reason = "only C makes one")]
pub enum Trick {
    Refuse,
    RefuseAll,
    FailHalfway,
    Deny,
    Pretend,
    PretendHalf,
    SkipTracking,
    Shift,
    Repeat,
    Replay,
    Reorder,
}

/// What the host does for one ocall.
pub struct Plan {
    pub now: Option<Call>,
    pub afterwards: Option<Call>,
    /// Whether it says that it succeeded, if it does not tell the truth about `now`.
    pub claim: Option<bool>,
}

#[derive(Default)]
pub struct Host {
    pub calls: u64,
    /// A trick, and the number of the call that it is for.
    pub trick: Option<(Trick, u64)>,
    postponed: Option<Call>,
}

impl Host {
    pub fn plan(&mut self, call: Call) -> Plan {
        let due = |&(trick, at): &(Trick, u64)| {
            at == self.calls || (trick == Trick::RefuseAll && at < self.calls)
        };
        let trick = self.trick.filter(due).map(|(trick, _)| trick);
        self.calls += 1;
        let range = call.range;
        let half = Call { range: range.first(Pages(range.len().0 / 2)), ..call };
        let (now, claim) = match trick {
            None | Some(Trick::Repeat | Trick::Replay) => (Some(call), None),
            Some(Trick::Refuse | Trick::RefuseAll) => (None, Some(false)),
            Some(Trick::FailHalfway) => (Some(half), Some(false)),
            Some(Trick::Deny) => (Some(call), Some(false)),
            Some(Trick::Pretend | Trick::Reorder) => (None, Some(true)),
            Some(Trick::PretendHalf) => (Some(half), Some(true)),
            Some(Trick::SkipTracking) => {
                let mut call = call;
                if let Request::Modify { tracks, .. } = &mut call.request {
                    *tracks = false;
                }
                (Some(call), None)
            }
            Some(Trick::Shift) => {
                let range = PageRange::at(range.start() + Pages(1), range.len());
                (Some(Call { range, ..call }), Some(true))
            }
        };
        let afterwards = self.postponed.take().or((trick == Some(Trick::Repeat)).then_some(call));
        self.postponed = matches!(trick, Some(Trick::Replay | Trick::Reorder)).then_some(call);
        Plan { now, afterwards, claim }
    }
}

/// `enclave_modify`. Returns whether it succeeded.
pub fn modify(machine: &mut Machine, range: PageRange, [from, to]: [i32; 2], tracks: bool) -> bool {
    let [old, new] = [from, to].map(|flags| Perm::from_bits_truncate(flags as u8));
    if from & TYPE != to & TYPE && old != new {
        return false;
    }
    let kernel = &mut machine.kernel;
    let (done, remap) = match (from & TYPE, to & TYPE) {
        (TRIM, TRIM) => {
            let outcome = kernel.remove_pages(range);
            machine.memory.clear(outcome.err().map_or(range, |stopped| range.first(stopped.done)));
            (outcome.is_ok(), new.is_empty())
        }
        (TRIM, _) => return false,
        (_, TRIM) if tracks => (kernel.trim(range).is_ok(), false),
        (_, TRIM) => (kernel.hardware.emodt_trim(range).is_ok(), false),
        (REG, TCS) if tracks => (kernel.make_tcs(range).is_ok(), false),
        (REG, TCS) => (kernel.hardware.emodt_tcs(range).is_ok(), false),
        _ if from == to => (true, new.is_empty()),
        (REG, REG) if tracks => (kernel.restrict_permissions(range, new).is_ok(), !new.is_empty()),
        (REG, REG) => (kernel.hardware.emodpr(range, new.bits().into()).is_ok(), false),
        _ => return false,
    };
    // Without tracking, threads keep the translations that they have.
    if done && remap {
        machine.map(range, new);
    } else if tracks {
        machine.refresh(range);
    }
    done
}
