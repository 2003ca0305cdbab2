//! The image pipeline, in four enclaves, in one, and in four processes.

use ringfort_tests::examples::{self, pixels};
use ringfort_vm::{Isolation, Job};

use crate::harness;

const FOUR: &str = "/pipeline /entry /resize /rotate /erode";

/// Rows of grey pixels.
type Image = Vec<Vec<u32>>;

fn draw(width: usize, height: usize, pixel: impl Fn(usize, usize) -> u32) -> Image {
    (0..height).map(|y| (0..width).map(|x| pixel(x, y)).collect()).collect()
}

/// The pixels of the square of this side whose corner is at `x` and `y`.
fn square(x: usize, y: usize, side: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..side * side).map(move |index| (x + index % side, y + index / side))
}

/// What the stages should make of `colours`, as a PGM file.
fn reference(width: usize, height: usize, colours: &[u8]) -> Vec<u8> {
    let grey = draw(width, height, |x, y| {
        let weighted = colours[3 * (y * width + x)..].iter().zip([77, 150, 29]);
        (weighted.map(|(&level, weight)| u32::from(level) * weight).sum::<u32>() + 128) / 256
    });
    // Three times as large, and then a quarter of that.
    let small = draw(width * 3 / 4, height * 3 / 4, |x, y| {
        (square(4 * x, 4 * y, 4).map(|(x, y)| grey[y / 3][x / 3]).sum::<u32>() + 8) / 16
    });
    let (width, height) = (small.len(), small[0].len());
    let turned = draw(width, height, |x, y| small[width - 1 - x][y]);
    let at = |(x, y): (usize, usize)| turned.get(y.checked_sub(1)?)?.get(x.checked_sub(1)?);
    let eroded = draw(width, height, |x, y| *square(x, y, 3).filter_map(at).min().unwrap());
    let levels = eroded.concat().into_iter().map(|level| u8::try_from(level).unwrap());
    format!("P5\n{width} {height}\n255\n").bytes().chain(levels).collect()
}

fn job(isolation: Isolation, script: &str) -> Job {
    let built = examples::build("pipeline", "").unwrap();
    let programs = ["pipeline", "entry", "resize", "rotate", "erode", "whole", "plain"];
    let add = |job: Job, name| job.copy(format!("/{name}"), built.join(name));
    programs.into_iter().fold(harness::script_under(isolation, script), add).ram_mib(256).harts(2)
}

#[test]
fn all_three_pipelines_give_the_references_images() {
    let (mut frames, mut expected) = (Vec::new(), Vec::new());
    let sizes = [(640, 481), (2, 2), (2, 99), (99, 2), (3, 3), (37, 64), (8192, 5), (481, 640)];
    for (seed, (width, height)) in (0..).zip(sizes) {
        let colours = pixels(width * height, seed);
        frames.extend(format!("P6\n# A comment\n{width} {height}\n255\n").bytes());
        frames.extend(&colours);
        expected.extend(reference(width, height, &colours));
    }
    // The two hosts run at once, and must not take each other's names.
    let script = format!(
        "{FOUR} < /frames > four & /pipeline /whole < /frames > one; wait $!
        /plain < /frames > plain
        for made in four one plain; do cmp /expected $made; echo $made; done"
    );
    harness::in_both_modes(|isolation| {
        let job =
            job(isolation, &script).file("/frames", &frames[..]).file("/expected", &expected[..]);
        let run = job.output(b"").unwrap();
        assert_eq!(run.ok(), "four\none\nplain\n");
        assert_eq!(run.outcome.figures.unwrap().secure_bytes_after, 0);
    });
}

#[test]
fn a_stage_refuses_another_program_as_the_next() {
    if harness::skipped() {
        return;
    }
    // This one would leave out the resizing.
    let script = format!(
        r"printf 'P6 2 2 255 ~~~~~~~~~~~~' > frame
        {FOUR} < frame
        /pipeline /entry /rotate /erode < frame || echo ' refused'"
    );
    let run = job(Isolation::Gpt, &script).output(b"").unwrap();
    assert_eq!(run.ok(), "P5\n1 1\n255\n~ refused\n");
    let said = run.transcript();
    assert!(said.contains("entry: cannot trust the next stage: Permission denied"), "{said}");
}

#[test]
fn bad_frames_are_refused_by_name() {
    if harness::skipped() {
        return;
    }
    let sides = "a frame needs 2 to 8192 pixels a side, and 255 levels";
    let cases = [
        ("", "standard input has no frame"),
        ("P5 2 2 255 abcd", "the input is not binary PPM"),
        ("P6 1 2 255 abcdef", sides),
        ("P6 18446744073709551618 2 255 abcdefghijkl", sides),
        ("P6 2 2 65535 abcdefghijkl", sides),
        ("P6 2 2 255 abc", "a frame is cut short"),
        ("P6 2 2 255 abcdefghijklP6 3 2 255 ", "a frame is larger than the first"),
    ];
    let runs = cases.map(|(input, _)| {
        format!("printf '{input}' | /pipeline /whole 2>&1 > /dev/null || echo $?\n")
    });
    let expected = cases.map(|(_, reason)| format!("pipeline: {reason}\n2\n"));
    assert_eq!(job(Isolation::Gpt, &runs.concat()).output(b"").unwrap().ok(), expected.concat());
}
