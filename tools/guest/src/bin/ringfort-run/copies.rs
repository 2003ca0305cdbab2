//! `--copies`: forks of one template. Either all are made and then run at once, or none runs.

use std::io::{self, Write};
use std::path::Path;
use std::sync::OnceLock;
use std::thread;
use std::time::Instant;

use anyhow::{Context, Result, anyhow};
use ringfort_guest::NO_MANIFEST;
use ringfort_host::{
    Enclave, Error, Invocation, Process, Program, Runtime, THREAD_STACK, Template,
    development_manifest,
};
use rustix::process::{Resource, Rlimit, setrlimit};

use crate::{Options, conclude, read, report};

/// The most that Linux allows by default. Each copy takes one, besides the files that it opens.
const DESCRIPTORS: Option<u64> = Some(1 << 20);

pub fn template(
    runtime: &Runtime,
    program: &Program,
    manifest: Option<&Path>,
    limit: Option<u64>,
) -> Result<Template> {
    let manifest = if let Some(path) = manifest {
        read(path)?.try_into().map_err(|_| anyhow!("{} is not a manifest", path.display()))?
    } else {
        writeln!(io::stderr(), "warning: {NO_MANIFEST}")?;
        development_manifest(program)
    };
    setrlimit(Resource::Nofile, Rlimit { current: DESCRIPTORS, maximum: DESCRIPTORS })?;
    Template::create(runtime, program, &manifest, limit).context("cannot create the template")
}

/// Gives the status of the first copy that has one other than zero.
pub fn run(template: Template, count: u32, options: &Options) -> Result<u8> {
    let (invocation, all_exist) = (Invocation::inherit(&options.command)?, &OnceLock::new());
    let endings = thread::scope(|scope| {
        let prepare = |number| {
            let enclave = template.fork()?;
            if number == 1 {
                report(&enclave, options)?;
            }
            // Each of the new thread's first frames would hold it by value.
            let process = Box::new(process(enclave, &invocation)?);
            let work = move || bool::then(*all_exist.wait(), || process.wait());
            anyhow::Ok(thread::Builder::new().stack_size(THREAD_STACK).spawn_scoped(scope, work)?)
        };
        let named = |number| {
            prepare(number).with_context(|| format!("cannot fork copy {number} of {count}"))
        };
        let threads: Result<Vec<_>> = (1..=count).map(named).collect();
        // Its pages then return with the last copy.
        drop(template);
        all_exist.get_or_init(|| threads.is_ok());
        let endings = threads?.into_iter().map(|thread| thread.join().ok().flatten());
        anyhow::Ok(endings.collect::<Vec<_>>())
    })?;
    let mut first = 0;
    for (ending, number) in endings.into_iter().zip(1..) {
        let what = format!("copy {number}");
        let ending = ending.with_context(|| format!("the thread of {what} failed"))??;
        let status = conclude(ending, &what, &options.command[0]);
        first = if first == 0 { status } else { first };
    }
    Ok(first)
}

fn process(enclave: Enclave, like: &Invocation) -> Result<Process, Error> {
    let invocation = Invocation {
        arguments: like.arguments.clone(),
        environment: like.environment.clone(),
        streams: like.streams.clone(),
        folder: None,
    };
    Ok(Process::new(enclave, invocation)?.with_whole_lines())
}

/// Prints the median and the mean nanoseconds of forks whose copies all stay alive.
pub fn time(template: &Template, count: u32) -> Result<u8> {
    let (mut copies, mut times) = (Vec::new(), Vec::new());
    for _ in 0..count {
        let start = Instant::now();
        let copy = template.fork();
        times.push(start.elapsed().as_nanos());
        copies.push(copy.context("cannot fork")?);
    }
    times.sort_unstable();
    let mean = times.iter().sum::<u128>() / u128::from(count);
    writeln!(io::stdout(), "{}\n{mean}", times[times.len() / 2])?;
    Ok(0)
}
