//! Records a command and prints its peaks, beside the kernel's own figure, and its working set:
//! `cargo run --release -p ringfort-record --example summary -- [--read] [--unsampled] CMD...`.

use std::process::ExitCode;

use ringfort_record::{Options, ScanMethod, record};

fn main() -> ExitCode {
    let mut words = std::env::args_os().skip(1).peekable();
    let scan = words.next_if_eq("--read").map_or(ScanMethod::Ioctl, |_| ScanMethod::Read);
    let skip_working_set = words.next_if_eq("--unsampled").is_some();
    let options = Options { scan, skip_working_set, ..Options::default() };
    match record(&words.collect::<Vec<_>>(), &options) {
        Ok(run) => {
            let (recording, kernel) = (run.recording, run.kernel_peak_anonymous);
            run.blind_spots.iter().for_each(|spot| eprintln!("{spot}"));
            eprintln!("{:?} after {} events", recording.outcome, recording.entries.len());
            eprintln!("{:?}, kernel {kernel:?}", recording.peaks());
            for (time, used) in recording.working_set().over_time() {
                eprintln!("{used} in use until {time:.3?}");
            }
            ExitCode::from(recording.outcome.status())
        }
        Err(error) => {
            eprintln!("{error}");
            ExitCode::from(2)
        }
    }
}
