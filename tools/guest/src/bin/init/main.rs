//! The first program in the virtual machine. It carries out one order, and is then switched off.

#![forbid(unsafe_code)]

mod job;
mod line;
mod ports;
mod system;

use std::{fs, thread};

use anyhow::{Context, Result};
use ringfort_guest::{Figures, Order, Outward, Survey, paths};

use crate::line::Line;

fn main() -> Result<()> {
    system::mount()?;
    let line = &*Box::leak(Box::new(Line::open()?));
    match serve(line) {
        Ok(()) => line.send(&Outward::Done)?,
        Err(error) => line.send(&Outward::Failed(&format!("{error:#}")))?,
    }
    // Linux panics if its first program ends, and the line may not have drained yet.
    loop {
        thread::park();
    }
}

fn serve(line: &'static Line) -> Result<()> {
    let order = fs::read(paths::ORDER).ok().and_then(|bytes| Order::from_bytes(&bytes));
    let order = order.context("the initramfs is from another version, or did not fit in memory")?;
    system::prepare(&order)?;
    let survey = Survey::of(paths::WORK.as_ref())?;
    let before = ringfort_host::figures();

    line.send(&Outward::Ended(job::run(&order, line)?))?;

    if let (Ok(before), Ok(after)) = (before, ringfort_host::figures()) {
        line.send(&Outward::Figures(Figures {
            peak_enclaves: after.peak_enclaves,
            secure_bytes_before: before.secure_bytes,
            secure_bytes_peak: after.peak_secure_bytes,
            secure_bytes_after: after.secure_bytes,
            monitor_bytes: after.fixed_bytes,
        }))?;
    }
    if let Ok(report) = fs::read(paths::REPORT) {
        line.send(&Outward::Report(&report))?;
    }
    if let Some(chunks) = &order.chunks {
        let sent = survey.changes(chunks, |change| line.send(&Outward::Change(change)));
        sent.context("cannot read the working folder")?;
    }
    Ok(())
}
