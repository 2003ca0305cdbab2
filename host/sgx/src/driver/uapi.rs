//! The driver's structures and numbers, as `<asm/sgx.h>` has them. A test has the C compiler
//! compare the two.

/// The argument of an ioctl.
pub trait Request {
    /// The number of the ioctl.
    const NUMBER: libc::Ioctl;
}

const MAGIC: u32 = 0xA4;

macro_rules! structures {
    ($(
        $name:ident = $tag:ident $(, $ioctl:ident = $direction:ident($number:literal))? {
            $($field:ident: $type:ty),*
        }
    )*) => {
        $(
            #[repr(C)]
            pub struct $name { $(pub $field: $type),* }

            $(impl Request for $name {
                const NUMBER: libc::Ioctl = libc::$direction::<Self>(MAGIC, $number);
            })?
        )*

        /// Expressions of C, and the value that each has here.
        #[cfg(test)]
        fn claims() -> Vec<(&'static str, usize)> {
            vec![$(
                (stringify!(sizeof(struct $tag)), size_of::<$name>()),
                $((stringify!($ioctl), $name::NUMBER as usize),)?
                $(
                    (stringify!(offsetof(struct $tag, $field)), std::mem::offset_of!($name, $field)),
                    (stringify!(sizeof(((struct $tag *)0)->$field)), size_of::<$type>()),
                )*
            )*]
        }
    };
}

structures! {
    Create = sgx_enclave_create, SGX_IOC_ENCLAVE_CREATE = _IOW(0) {
        src: u64
    }
    AddPages = sgx_enclave_add_pages, SGX_IOC_ENCLAVE_ADD_PAGES = _IOWR(1) {
        src: u64, offset: u64, length: u64, secinfo: u64, flags: u64, count: u64
    }
    Init = sgx_enclave_init, SGX_IOC_ENCLAVE_INIT = _IOW(2) {
        sigstruct: u64
    }
    Restrict = sgx_enclave_restrict_permissions, SGX_IOC_ENCLAVE_RESTRICT_PERMISSIONS = _IOWR(5) {
        offset: u64, length: u64, permissions: u64, result: u64, count: u64
    }
    ModifyTypes = sgx_enclave_modify_types, SGX_IOC_ENCLAVE_MODIFY_TYPES = _IOWR(6) {
        offset: u64, length: u64, page_type: u64, result: u64, count: u64
    }
    RemovePages = sgx_enclave_remove_pages, SGX_IOC_ENCLAVE_REMOVE_PAGES = _IOWR(7) {
        offset: u64, length: u64, count: u64
    }
    Run = sgx_enclave_run {
        tcs: u64, function: u32, exception_vector: u16, exception_error_code: u16,
        exception_addr: u64, user_handler: u64, user_data: u64, reserved: [u8; 216]
    }
}

/// The flag of [`AddPages`] that adds the pages' contents to the measurement.
pub const MEASURE: u64 = 1;

#[cfg(test)]
mod tests {
    use std::fmt::Write;
    use std::process::Command;

    use super::*;

    /// The compiler's complaints.
    fn compare(claims: &[(&str, usize)]) -> String {
        let mut text = String::from("#include <asm/sgx.h>\n#include <stddef.h>\n");
        for (expression, value) in claims {
            writeln!(text, "_Static_assert({expression} == {value}ul, {expression:?});").unwrap();
        }
        let file = tempfile::NamedTempFile::with_suffix(".c").unwrap();
        std::fs::write(&file, text).unwrap();
        let compiled = Command::new("cc").arg("-fsyntax-only").arg(file.path()).output().unwrap();
        String::from_utf8(compiled.stderr).unwrap()
    }

    #[test]
    fn every_number_and_layout_is_that_of_the_kernels_header() {
        let mut claims = claims();
        claims.push(("SGX_PAGE_MEASURE", MEASURE as usize));
        assert_eq!(compare(&claims), "");

        for (_, value) in &mut claims {
            *value += 1;
        }
        assert_eq!(compare(&claims).matches("error: static").count(), claims.len());
    }
}
