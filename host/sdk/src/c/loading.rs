//! The making of enclaves: by creation, or by fork of a template.

use std::slice;

use super::enclaves::Handle;
use super::{Code, Failure, given, make, non_null};
use crate::{Enclave, Program, Runtime, Template, development_manifest};

/// # Safety
/// `start` is null, or points to `size` bytes that stay as they are.
unsafe fn bytes<'a>(start: *const u8, size: usize, name: &str) -> Result<&'a [u8], Failure> {
    // SAFETY: it is not null.
    Ok(unsafe { slice::from_raw_parts(non_null(start, name)?, size) })
}

/// # Safety
/// Each pointer is null, or points to that many bytes.
unsafe fn parse(
    (runtime, runtime_size): (*const u8, usize),
    (program, program_size): (*const u8, usize),
) -> Result<(Runtime, Program), Failure> {
    // SAFETY: as the caller promises.
    let (runtime, program) = unsafe {
        (bytes(runtime, runtime_size, "runtime")?, bytes(program, program_size, "program")?)
    };
    let program = Program::parse(program)
        .map_err(|why| Code::BadProgram.because(format_args!("not a program: {why}")))?;
    let runtime = Runtime::parse(runtime)
        .map_err(|why| Code::BadRuntime.because(format_args!("not a runtime: {why}")))?;
    Ok((runtime, program))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ringfort_host_load(
    enclave: *mut *mut Handle,
    runtime: *const u8,
    runtime_size: usize,
    program: *const u8,
    program_size: usize,
    limit: u64,
) -> Code {
    let create = || {
        // SAFETY: each points to that many bytes.
        let (runtime, program) =
            unsafe { parse((runtime, runtime_size), (program, program_size)) }?;
        Ok(Enclave::create(&runtime, &program, (limit != 0).then_some(limit))?.into())
    };
    // SAFETY: it points to a variable of the caller's.
    unsafe { make(enclave, "enclave", create) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ringfort_host_load_template(
    template: *mut *mut Template,
    runtime: *const u8,
    runtime_size: usize,
    program: *const u8,
    program_size: usize,
    manifest: *const u8,
    manifest_size: usize,
    limit: u64,
) -> Code {
    let create = || {
        // SAFETY: each points to that many bytes.
        let (runtime, program) =
            unsafe { parse((runtime, runtime_size), (program, program_size)) }?;
        let manifest = if manifest.is_null() && manifest_size == 0 {
            development_manifest(&program)
        } else {
            // SAFETY: as above.
            let manifest = unsafe { bytes(manifest, manifest_size, "manifest")? };
            manifest
                .try_into()
                .map_err(|_| Code::BadManifest.because("not a manifest: its length is wrong"))?
        };
        Ok(Template::create(&runtime, &program, &manifest, (limit != 0).then_some(limit))?)
    };
    // SAFETY: it points to a variable of the caller's.
    unsafe { make(template, "from", create) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ringfort_host_fork(
    enclave: *mut *mut Handle,
    from: Option<&Template>,
) -> Code {
    // SAFETY: it points to a variable of the caller's.
    unsafe { make(enclave, "enclave", || Ok(given(from, "from")?.fork()?.into())) }
}

#[unsafe(no_mangle)]
extern "C" fn ringfort_host_free_template(template: Option<Box<Template>>) {
    drop(template);
}
