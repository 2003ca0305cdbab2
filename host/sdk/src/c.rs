//! The interface for C. `include/ringfort_host.h` states each function's contract, which is also
//! what makes its use of pointers sound.

#![expect(unsafe_code, reason = "C passes pointers")]

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char, c_int};
use std::fmt::Display;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::{ptr, slice};

use ringfort_calls::Error::OverLimit;

use crate::{Enclave, Ending, Error, Figures, Invocation, Process, Program, REPORT_LEN, Runtime};

/// `enum ringfort_host_result`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
enum Code {
    Ok,
    BadCall,
    BadRuntime,
    BadProgram,
    NoDriver,
    OutOfMemory,
    Stopped,
    Failed,
}

/// `struct ringfort_host_enclave`. It is empty once the program has run.
type Handle = Option<Enclave>;

struct Failure(Code, String);

impl Code {
    fn because(self, reason: impl Display) -> Failure {
        Failure(self, reason.to_string())
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let code = match error {
            Error::NoDriver(_) => Code::NoDriver,
            Error::OutOfMemory | Error::Refused(OverLimit) => Code::OutOfMemory,
            Error::Refused(_) | Error::System(_) => Code::Failed,
        };
        code.because(error)
    }
}

thread_local! {
    static MESSAGE: RefCell<CString> = RefCell::default();
}

fn answer(call: impl FnOnce() -> Result<(), Failure>) -> Code {
    call().map_or_else(
        |Failure(code, message)| {
            MESSAGE.set(CString::new(message).unwrap_or_default());
            code
        },
        |()| Code::Ok,
    )
}

fn given<T>(pointer: Option<T>, name: &str) -> Result<T, Failure> {
    pointer.ok_or_else(|| Code::BadCall.because(format_args!("`{name}` is null")))
}

fn non_null<T>(pointer: *const T, name: &str) -> Result<*const T, Failure> {
    given(Some(pointer).filter(|pointer| !pointer.is_null()), name)
}

fn already_ran() -> Failure {
    Code::BadCall.because("the enclave has already run")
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

#[unsafe(no_mangle)]
extern "C" fn ringfort_host_message() -> *const c_char {
    MESSAGE.with_borrow(|message| message.as_ptr())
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
    answer(|| {
        non_null(enclave, "enclave")?;
        // SAFETY: it points to a variable of the caller's, and the others to that many bytes.
        let (runtime, program) = unsafe {
            enclave.write(ptr::null_mut());
            (
                slice::from_raw_parts(non_null(runtime, "runtime")?, runtime_size),
                slice::from_raw_parts(non_null(program, "program")?, program_size),
            )
        };
        let program = Program::parse(program)
            .map_err(|why| Code::BadProgram.because(format_args!("not a program: {why}")))?;
        let runtime = Runtime::parse(runtime)
            .map_err(|why| Code::BadRuntime.because(format_args!("not a runtime: {why}")))?;
        let loaded = Enclave::create(&runtime, &program, (limit != 0).then_some(limit))?;
        // SAFETY: as above.
        unsafe { enclave.write(Box::into_raw(Box::new(Some(loaded)))) };
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ringfort_host_report(
    enclave: Option<&Handle>,
    nonce: Option<&[u8; 32]>,
    report: *mut u8,
    size: Option<&mut usize>,
) -> Code {
    answer(|| {
        let enclave = given(enclave, "enclave")?.as_ref().ok_or_else(already_ran)?;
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
unsafe extern "C" fn ringfort_host_run(
    enclave: Option<&mut Handle>,
    arguments: *const *const c_char,
    environment: *const *const c_char,
    streams: Option<&[c_int; 3]>,
    status: *mut c_int,
) -> Code {
    answer(|| {
        non_null(status, "status")?;
        // SAFETY: it points to a variable of the caller's, and the lists are as for `execve`.
        let (arguments, environment) = unsafe {
            status.write(-1);
            (strings(arguments, "arguments")?, strings(environment, "environment")?)
        };
        let [input, output, errors] = given(streams, "streams")?.map(copy_of);
        let streams = [input?, output?, errors?];
        let invocation = Invocation { arguments, environment, streams, folder: None };
        invocation.check().map_err(|error| Code::BadCall.because(error))?;
        let enclave = given(enclave, "enclave")?.take().ok_or_else(already_ran)?;
        let ending = Process::new(enclave, invocation)?.wait()?;
        // SAFETY: as above.
        unsafe { status.write(ending.status().into()) };
        match ending {
            Ending::Exited(_) => Ok(()),
            Ending::OutOfMemory => Err(Code::OutOfMemory.because(ending)),
            _ => Err(Code::Stopped.because(ending)),
        }
    })
}

#[unsafe(no_mangle)]
extern "C" fn ringfort_host_free(enclave: Option<Box<Handle>>) {
    drop(enclave);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ringfort_host_get_figures(figures: *mut Figures) -> Code {
    answer(|| {
        non_null(figures, "figures")?;
        let now = crate::figures()?;
        // SAFETY: it points to a structure of the caller's, with the same layout.
        unsafe { figures.write(now) };
        Ok(())
    })
}
