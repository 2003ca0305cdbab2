//! What became of a job.

use std::io;
use std::process::ExitStatus;

use ringfort_guest::Figures;

use crate::{BadChange, Changes, Trouble};

/// All that a machine leaves behind, but for what it wrote to its streams.
#[derive(Debug)]
pub struct Outcome {
    /// How it ended.
    pub ending: Ending,
    /// The last that the firmware, the kernel and QEMU printed, without control characters.
    pub console: String,
    /// The use of secure memory, if the driver was there to say.
    pub figures: Option<Figures>,
    /// The report that was asked for. It is not yet verified.
    pub report: Option<Vec<u8>>,
    /// What the job did to its folder, not yet applied. There is nothing if the machine died.
    pub changes: Option<Changes>,
}

/// How a job ended.
#[derive(Debug)]
pub enum Ending {
    /// By itself, with this status as a shell would give it.
    Exited(u8),
    /// It was stopped, as its time was up.
    TimedOut,
    /// It was stopped, as one of its outputs could not be written.
    CannotWrite(io::Error),
    /// The whole machine failed.
    Died(Death),
}

/// How a machine failed.
#[derive(Debug, thiserror::Error)]
pub enum Death {
    /// QEMU ended: by a reset, a panic, a refusal of the firmware's, or an error of its own.
    #[error("it stopped before its work was done (QEMU's {0})")]
    Halted(ExitStatus),
    /// It did not boot in time, or did not finish when it should have.
    #[error("it does not answer, or its output is not being read")]
    Silent,
    /// A frame was damaged, or came out of turn.
    #[error("it sent something that makes no sense")]
    Garbled,
    /// Its first program gave this reason.
    #[error("{0}")]
    Failed(String),
    /// It sent a change that is not allowed.
    #[error(transparent)]
    Change(#[from] BadChange),
}

/// A job's outcome with its outputs. The changes to its folder have been applied.
#[derive(Debug)]
pub struct Captured {
    /// The rest.
    pub outcome: Outcome,
    /// Its standard output.
    pub stdout: Vec<u8>,
    /// Its standard error.
    pub stderr: Vec<u8>,
    /// The changes that could not be applied as they were.
    pub troubles: Vec<Trouble>,
}

impl Captured {
    /// The job's status, if it ended by itself.
    pub const fn status(&self) -> Option<u8> {
        match self.outcome.ending {
            Ending::Exited(status) => Some(status),
            _ => None,
        }
    }

    /// The ending, both outputs and the console, for a message.
    pub fn transcript(&self) -> String {
        let [stdout, stderr] = [&self.stdout, &self.stderr].map(|it| String::from_utf8_lossy(it));
        let Outcome { ending, console, .. } = &self.outcome;
        format!("{ending:?}\n--- stdout\n{stdout}\n--- stderr\n{stderr}\n--- console\n{console}")
    }

    /// The standard output of a job that must have succeeded.
    ///
    /// # Panics
    ///
    /// With the transcript, if it did not.
    #[track_caller]
    pub fn ok(&self) -> String {
        assert!(self.status() == Some(0), "{}", self.transcript());
        String::from_utf8_lossy(&self.stdout).into_owned()
    }
}
