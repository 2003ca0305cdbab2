//! An enclave's life once it is made: attested, given memory, run and freed.

use std::ffi::{CStr, CString, c_char, c_int};
use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::Arc;

use super::{Code, Failure, answer, given, non_null};
use crate::{Enclave, Ending, Error, Invocation, Mapping, Process, REPORT_LEN, Running};

/// `struct ringfort_host_enclave`. It has an enclave, then perhaps a thread, and then neither.
pub struct Handle {
    enclave: Option<Enclave>,
    running: Option<Running>,
    memory: Option<Mapping>,
}

impl From<Enclave> for Handle {
    fn from(enclave: Enclave) -> Self {
        Self { enclave: Some(enclave), running: None, memory: None }
    }
}

impl Handle {
    fn loaded(&mut self) -> Result<&mut Enclave, Failure> {
        self.enclave.as_mut().ok_or_else(already_ran)
    }

    /// # Safety
    /// The lists are null, or are as for `execve`.
    unsafe fn process(
        &mut self,
        arguments: *const *const c_char,
        environment: *const *const c_char,
        streams: Option<&[c_int; 3]>,
    ) -> Result<Process, Failure> {
        // SAFETY: as the caller says.
        let (arguments, environment) =
            unsafe { (strings(arguments, "arguments")?, strings(environment, "environment")?) };
        let [input, output, errors] = given(streams, "streams")?.map(copy_of);
        let streams = [input?, output?, errors?];
        let invocation = Invocation { arguments, environment, streams, folder: None };
        invocation.check().map_err(|error| Code::BadCall.because(error))?;
        let enclave = self.enclave.take().ok_or_else(already_ran)?;
        Ok(Process::new(enclave, invocation)?)
    }
}

fn already_ran() -> Failure {
    Code::BadCall.because("the enclave has already run")
}

fn not_started() -> Failure {
    Code::BadCall.because("the enclave has not been started, or has been waited for")
}

/// # Safety
/// `list` is null, or is an array of C strings that ends with a null pointer.
unsafe fn strings(list: *const *const c_char, name: &str) -> Result<Vec<CString>, Failure> {
    let list = non_null(list, name)?;
    // SAFETY: nothing is read past the null pointer.
    let items = (0..).map(|index| unsafe { *list.add(index) }).take_while(|item| !item.is_null());
    // SAFETY: each item before it is a string.
    Ok(items.map(|item| unsafe { CStr::from_ptr(item) }.into()).collect())
}

fn copy_of(stream: c_int) -> Result<Arc<OwnedFd>, Failure> {
    let not_open = || Code::BadCall.because(format_args!("the stream {stream} is not open"));
    // SAFETY: it is not -1, and is only copied, which fails harmlessly if it is closed.
    let borrowed = (stream >= 0).then(|| unsafe { BorrowedFd::borrow_raw(stream) });
    match borrowed.ok_or_else(not_open)?.try_clone_to_owned() {
        Ok(copy) => Ok(Arc::new(copy)),
        Err(error) if error.raw_os_error() == Some(rustix::io::Errno::BADF.raw_os_error()) => {
            Err(not_open())
        }
        Err(error) => Err(Error::from(error).into()),
    }
}

/// # Safety
/// `status` is null, or points to a variable of the caller's.
unsafe fn conclude(status: *mut c_int, wait: impl FnOnce() -> Result<Ending, Failure>) -> Code {
    answer(|| {
        non_null(status, "status")?;
        let ending = wait();
        // SAFETY: it is not null.
        unsafe { status.write(ending.as_ref().map_or(-1, |ending| ending.status().into())) };
        match ending? {
            Ending::Exited(_) => Ok(()),
            ending @ Ending::OutOfMemory => Err(Code::OutOfMemory.because(ending)),
            ending => Err(Code::Stopped.because(ending)),
        }
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ringfort_host_report(
    enclave: Option<&mut Handle>,
    nonce: Option<&[u8; 32]>,
    report: *mut u8,
    size: Option<&mut usize>,
) -> Code {
    answer(|| {
        let enclave = given(enclave, "enclave")?.loaded()?;
        let (nonce, size) = (given(nonce, "nonce")?, given(size, "size")?);
        non_null(report, "report")?;
        if *size < REPORT_LEN {
            return Err(Code::BadCall.because(format_args!("a report needs {REPORT_LEN} bytes")));
        }
        let signed = enclave.report(nonce)?;
        // SAFETY: there is room for `size` bytes.
        unsafe { report.copy_from_nonoverlapping(signed.as_ptr(), REPORT_LEN) };
        *size = REPORT_LEN;
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ringfort_host_share(
    enclave: Option<&mut Handle>,
    size: usize,
    memory: *mut *mut u8,
) -> Code {
    answer(|| {
        non_null(memory, "memory")?;
        let handle = given(enclave, "enclave")?;
        let mapping = handle.loaded()?.share_memory(size)?;
        // SAFETY: it points to a variable of the caller's.
        unsafe { memory.write(mapping.bytes().as_ptr().cast_mut().cast()) };
        handle.memory = Some(mapping);
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ringfort_host_run(
    enclave: Option<&mut Handle>,
    arguments: *const *const c_char,
    environment: *const *const c_char,
    streams: Option<&[c_int; 3]>,
    status: *mut c_int,
) -> Code {
    // SAFETY: the lists are as for `execve`, and `status` points to a variable of the caller's.
    unsafe {
        conclude(status, || {
            Ok(given(enclave, "enclave")?.process(arguments, environment, streams)?.wait()?)
        })
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ringfort_host_start(
    enclave: Option<&mut Handle>,
    arguments: *const *const c_char,
    environment: *const *const c_char,
    streams: Option<&[c_int; 3]>,
) -> Code {
    answer(|| {
        let handle = given(enclave, "enclave")?;
        // SAFETY: the lists are as for `execve`.
        handle.running = Some(unsafe { handle.process(arguments, environment, streams) }?.spawn()?);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn ringfort_host_await_server(enclave: Option<&mut Handle>) -> Code {
    answer(|| {
        let running = given(enclave, "enclave")?.running.as_mut().ok_or_else(not_started)?;
        let ended = || Code::NoServer.because("the program ended before it had a name");
        running.await_server().then_some(()).ok_or_else(ended)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ringfort_host_wait(enclave: Option<&mut Handle>, status: *mut c_int) -> Code {
    let wait = || Ok(given(enclave, "enclave")?.running.take().ok_or_else(not_started)?.wait()?);
    // SAFETY: it points to a variable of the caller's.
    unsafe { conclude(status, wait) }
}

#[unsafe(no_mangle)]
extern "C" fn ringfort_host_free(enclave: Option<Box<Handle>>) {
    drop(enclave);
}
