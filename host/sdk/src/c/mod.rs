//! The interface for C. `include/ringfort_host.h` states each function's contract, which is also
//! what makes its use of pointers sound.

#![expect(unsafe_code, reason = "C passes pointers")]

mod enclaves;
mod loading;
mod ports;

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::fmt::Display;
use std::ptr;

use ringfort_calls::Error::{BadManifest, OverLimit, ServerGone, WrongManifest};

use crate::{Error, Figures};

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
    BadManifest,
    NoServer,
}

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
            Error::Invalid(_) => Code::BadCall,
            Error::Refused(BadManifest | WrongManifest) => Code::BadManifest,
            Error::UnknownName | Error::Refused(ServerGone) => Code::NoServer,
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

/// Leaves in `handle` a pointer to what `create` gives, or else null.
///
/// # Safety
/// `handle` is null, or points to a variable of the caller's.
unsafe fn make<T>(
    handle: *mut *mut T,
    name: &str,
    create: impl FnOnce() -> Result<T, Failure>,
) -> Code {
    answer(|| {
        non_null(handle, name)?;
        let made = create().map(|value| Box::into_raw(Box::new(value)));
        // SAFETY: it is not null.
        unsafe { handle.write(made.as_ref().map_or(ptr::null_mut(), |&pointer| pointer)) };
        made.map(drop)
    })
}

#[unsafe(no_mangle)]
extern "C" fn ringfort_host_message() -> *const c_char {
    MESSAGE.with_borrow(|message| message.as_ptr())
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
