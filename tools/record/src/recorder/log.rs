//! What the recorder has gathered so far.

use std::time::{Duration, Instant};

use ringfort_base::Pages;

use crate::{BlindSpot, Entry, Event, LimitHit, ProcessId, Request, Sample};

/// The entries of a run, in order of time, and its totals.
#[derive(Default)]
pub struct Log {
    pub entries: Vec<Entry>,
    pub samples: Vec<Sample>,
    /// The time that new entries get. The events of one stop or scan share it.
    pub time: Duration,
    pub cpu_time: Duration,
    pub kernel_peak: Pages,
    pub blind_spots: Vec<BlindSpot>,
    pub limits_hit: Vec<LimitHit>,
    began: Option<Instant>,
}

impl Log {
    /// Brings [`Self::time`] up to the present. The run begins with its first entry.
    pub fn advance(&mut self) {
        self.time = self.began.map_or(Duration::ZERO, |began| whole_micros(began.elapsed()));
    }

    pub fn push(&mut self, process: ProcessId, event: Event) {
        self.began.get_or_insert_with(Instant::now);
        self.entries.push(Entry { time: self.time, process, event });
    }

    pub fn add_cpu_time(&mut self, time: Duration) {
        self.cpu_time += whole_micros(time);
    }

    pub fn note(&mut self, spot: BlindSpot) {
        if !self.blind_spots.contains(&spot) {
            self.blind_spots.push(spot);
        }
    }

    pub fn note_refusal(&mut self, program: &str, asked: Request) {
        let same = |hit: &&mut LimitHit| hit.limit() == asked.limit() && hit.program == program;
        match self.limits_hit.iter_mut().find(same) {
            Some(hit) => (hit.count, hit.asked) = (hit.count + 1, hit.asked.max(asked)),
            None => self.limits_hit.push(LimitHit { program: program.into(), count: 1, asked }),
        }
    }
}

/// A file keeps microseconds, and a recording should read back as it was.
pub fn whole_micros(time: Duration) -> Duration {
    Duration::from_micros(time.as_micros() as u64)
}
