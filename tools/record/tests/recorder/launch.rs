//! What the program inherits, what the caller learns, and commands that cannot be recorded.

use std::ffi::OsString;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use ringfort_base::Pages;
use ringfort_record::{BlindSpot, Event, Options, Outcome, RecordError, record};

use crate::support::{build, events, isolated, run, run_with, scene, shell};

fn refusal(command: &[OsString]) -> RecordError {
    record(command, &Options::default()).unwrap_err()
}

#[test]
fn a_command_that_cannot_start_says_why() {
    assert!(matches!(refusal(&[]), RecordError::NoCommand));
    assert!(matches!(refusal(&["/no/such/program".into()]), RecordError::NotFound(_)));
    assert!(matches!(refusal(&["/dev/null".into()]), RecordError::NotExecutable(_)));
    assert!(matches!(refusal(&["a\0b".into()]), RecordError::Exec(..)));
}

#[test]
fn a_recorder_that_may_not_trace_gives_the_remedy() {
    const INNER: &str = "RINGFORT_TEST_TRACED";
    if std::env::var_os(INNER).is_some() {
        let error = refusal(&shell("true"));
        return assert!(error.to_string().contains("ptrace_scope"), "{error}");
    }
    // A process has one tracer at most, so this test records itself recording.
    let this = std::env::current_exe().unwrap();
    let name = thread::current().name().unwrap().to_owned();
    let script = format!("{INNER}=1 '{}' --exact {name} | grep -q ' 1 passed'", this.display());
    assert_eq!(run(&shell(&script)).recording.outcome, Outcome::Exited(0));
}

#[test]
fn a_32_bit_program_is_refused_and_a_32_bit_child_is_noted() {
    let program = build("exit32.s", "exit32", &["-m32", "-nostdlib", "-static"]);
    let spot = BlindSpot::Not64Bit("exit32".into());
    assert!(matches!(refusal(&[program.clone().into()]), RecordError::Blind(it) if it == spot));
    let run = run(&shell(&format!("'{}' && true", program.display())));
    assert_eq!((run.recording.outcome, run.blind_spots), (Outcome::Exited(0), vec![spot]));
}

#[test]
fn the_status_times_and_stack_limit_are_recorded() {
    let recording = run(&shell("ulimit -s 4000; sleep 0.05; exit 7")).recording;
    assert_eq!(recording.outcome, Outcome::Exited(7));
    assert!(recording.wall_time > recording.entries[0].time && recording.cpu_time > Duration::ZERO);
    let mut limits = recording.entries.iter().filter_map(|entry| match entry.event {
        Event::Exec { stack_limit, .. } => Some(stack_limit),
        _ => None,
    });
    assert_eq!(limits.next_back(), Some(Some(Pages(1000))));
}

#[test]
fn sigpipe_kills_the_program_as_it_would_in_a_shell() {
    assert_eq!(run(&shell("kill -PIPE $$")).recording.outcome, Outcome::Killed(13));
}

#[test]
fn standard_output_is_kept_or_sent_to_standard_error() {
    let output = isolated(|| {
        run(&shell("echo kept"));
        run_with(&shell("echo moved"), &Options { stdout_to_stderr: true, ..Options::default() });
    });
    if let Some(output) = output {
        assert!(String::from_utf8(output.stdout).unwrap().contains("kept\n"));
        assert_eq!(output.stderr, b"moved\n");
    }
}

fn with_env(variables: &[(&str, &str)]) -> Options {
    let env = variables.iter().map(|&(name, value)| (name.into(), value.into())).collect();
    Options { env, ..Options::default() }
}

#[test]
fn variables_are_set_over_the_inherited_ones() {
    let command = shell(r#"test "$NEW,$CARGO_PKG_NAME" = "a=b,mine" -a -n "$CARGO_MANIFEST_DIR""#);
    let options = with_env(&[("NEW", "first"), ("CARGO_PKG_NAME", "mine"), ("NEW", "a=b")]);
    assert_eq!(run_with(&command, &options).recording.outcome, Outcome::Exited(0));
    assert_eq!(run(&command).recording.outcome, Outcome::Exited(1));
}

#[test]
fn a_variable_that_no_environment_can_hold_is_refused() {
    for (name, value) in [("", "1"), ("A=B", "1"), ("A\0", "1"), ("A", "\0")] {
        let error = record(&shell("true"), &with_env(&[(name, value)])).unwrap_err();
        assert!(matches!(error, RecordError::Variable(it) if it == name));
    }
}

#[test]
fn the_caller_learns_the_process_id() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("pid");
    let (sender, pids) = mpsc::channel();
    let on_start = Box::new(move |pid| sender.send(pid).unwrap());
    let options = Options { on_start: Some(on_start), ..Options::default() };
    run_with(&shell(&format!("echo $$ > '{}'; exec true", file.display())), &options);
    let written: u32 = std::fs::read_to_string(file).unwrap().trim().parse().unwrap();
    assert_eq!(pids.try_iter().collect::<Vec<_>>(), [written]);
}

#[test]
fn the_callers_other_children_are_left_alone() {
    let mut ended = Command::new("true").spawn().unwrap();
    let mut waiting = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
    thread::scope(|scope| {
        scope.spawn(|| run(&shell("sleep 0.05")));
        run(&shell("sleep 0.05"));
    });
    assert!(ended.wait().unwrap().success() && waiting.wait().unwrap().success());
}

#[test]
fn a_recording_holds_names_but_no_contents_paths_arguments_or_environment() {
    let mut command = vec!["env".into(), "SECRET=secret-environment".into()];
    command.extend(scene("memory", "secrets"));
    command.push("secret-argument".into());
    let run = run_with(&command, &with_env(&[("SECRET_OPTION", "secret-option")]));
    assert!(events(&run).any(|it| matches!(it, Event::Exec { name, .. } if name == "memory")));

    let mut file = Vec::new();
    run.recording.write(&mut file).unwrap();
    let body = zstd::decode_all(&file[12..]).unwrap();
    let holds = |text: &str| body.windows(text.len()).any(|bytes| bytes == text.as_bytes());
    assert!(holds("memory"));
    for text in ["secret", "SECRET", "/memory", "/usr/", "libc.", env!("CARGO_TARGET_TMPDIR")] {
        assert!(!holds(text), "{text}");
    }
}
