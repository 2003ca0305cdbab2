//! A running model: its ports are set and read by handle, and its clock is ticked.
//!
//! Verilator keeps each port as a little-endian number with its unused bits clear, so a port is a
//! few bytes at a fixed address. This is the only module that touches them.

#![expect(unsafe_code, reason = "the model is a library in C++")]

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::sync::{Mutex, PoisonError};
use std::{ptr, slice};

use anyhow::Result;
use libloading::Library;

use crate::{Design, verilator};

type Model = *mut c_void;

/// Declares a struct of [`Port`]s that are named as its fields, and `of`, which finds them.
#[macro_export]
macro_rules! ports {
    ($(#[$attribute:meta])* $visibility:vis struct $name:ident { $($port:ident),+ $(,)? }) => {
        $(#[$attribute])*
        #[derive(Clone, Copy)]
        $visibility struct $name {
            $($visibility $port: $crate::Port),+
        }

        impl $name {
            $visibility fn of(sim: &$crate::Sim) -> Self {
                Self { $($port: sim.port(stringify!($port))),+ }
            }
        }
    };
}

/// A handle on a port, for the [`Sim`] that gave it.
#[derive(Clone, Copy, Debug)]
pub struct Port(usize);

struct Wire {
    address: *mut u8,
    bits: usize,
    is_input: bool,
}

/// An instance of a design. A failed assertion in its RTL is a panic.
pub struct Sim {
    model: Model,
    eval: unsafe extern "C" fn(Model) -> bool,
    free: unsafe extern "C" fn(Model),
    wires: Vec<Wire>,
    names: BTreeMap<String, Port>,
    clock: Option<Port>,
    is_settled: bool,
    cycles: u64,
}

impl Design {
    /// Compiles the design unless it is cached, and starts it: every input is low, and then it is
    /// reset if it has an `rst_ni`.
    pub fn simulate(&self) -> Result<Sim> {
        /// The seed of the noise is global to a library, and a test must get the same each time.
        static STARTING: Mutex<()> = Mutex::new(());

        let (path, ports) = verilator::build(self)?;
        let mut addresses = vec![ptr::null_mut(); ports.len()];
        // SAFETY: the library was built from our glue, which defines these functions with these
        // types, and `model_new` stores one address for each port. The library is never unloaded.
        let (model, eval, free) = unsafe {
            let library = ManuallyDrop::new(Library::new(path)?);
            let new = library.get::<unsafe extern "C" fn(*mut *mut u8) -> Model>(b"model_new")?;
            let (eval, free) = (*library.get(b"model_eval")?, *library.get(b"model_free")?);
            let _turn = STARTING.lock().unwrap_or_else(PoisonError::into_inner);
            (new(addresses.as_mut_ptr()), eval, free)
        };

        let (mut wires, mut names) = (Vec::new(), BTreeMap::new());
        for (port, address) in ports.into_iter().zip(addresses) {
            names.insert(port.name, Port(wires.len()));
            wires.push(Wire { address, bits: port.bits, is_input: port.is_input });
        }
        let clock = names.get("clk_i").copied();
        let mut sim = Sim { model, eval, free, wires, names, clock, is_settled: false, cycles: 0 };
        for port in (0..sim.wires.len()).map(Port) {
            if sim.wires[port.0].is_input {
                sim.input(port).fill(0);
            }
        }
        if sim.names.contains_key("rst_ni") {
            sim.reset();
        }
        Ok(sim)
    }
}

impl Sim {
    /// Finds a port of the top module.
    pub fn port(&self, name: &str) -> Port {
        *self.names.get(name).unwrap_or_else(|| panic!("there is no port `{name}`"))
    }

    /// The name, handle and width of each port.
    pub fn ports(&self) -> impl Iterator<Item = (&str, Port, usize)> {
        self.names.iter().map(|(name, &port)| (name.as_str(), port, self.wires[port.0].bits))
    }

    /// Drives an input of at most 64 bits with a value that fits it.
    #[inline]
    #[track_caller]
    pub fn set(&mut self, port: Port, value: impl Into<u64>) {
        let (value, bits) = (value.into(), self.wires[port.0].bits);
        assert!(bits <= 64, "a port of {bits} bits needs `set_bytes`");
        assert!(value.unbounded_shr(bits as u32) == 0, "{value:#x} has over {bits} bits");
        for (byte, new) in self.input(port).iter_mut().zip(value.to_le_bytes()) {
            *byte = new;
        }
    }

    /// Drives an input of any width, from as many bytes as it has. The first is bits 7 to 0.
    #[track_caller]
    pub fn set_bytes(&mut self, port: Port, bytes: &[u8]) {
        let spare = self.wires[port.0].bits.wrapping_neg() % 8;
        let fits = bytes.last().is_some_and(|last| last.leading_zeros() as usize >= spare);
        assert!(fits, "the value is wider than the port");
        self.input(port).copy_from_slice(bytes);
    }

    /// The value of a port of at most 64 bits, once the logic has settled.
    #[inline]
    #[track_caller]
    pub fn get(&mut self, port: Port) -> u64 {
        let bytes = self.bytes(port);
        assert!(bytes.len() <= 8, "a port of over 64 bits needs `bytes`");
        bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
    }

    /// Whether any bit of a port is set.
    #[inline]
    pub fn is_high(&mut self, port: Port) -> bool {
        self.bytes(port).iter().any(|&byte| byte != 0)
    }

    /// The value of a port of any width, once the logic has settled. The first byte is bits 7 to 0.
    #[inline]
    pub fn bytes(&mut self, port: Port) -> &[u8] {
        self.settle();
        let wire = &self.wires[port.0];
        // SAFETY: the port has at least these bytes, and only a call on `&mut self` changes them.
        unsafe { slice::from_raw_parts(wire.address, wire.bits.div_ceil(8)) }
    }

    /// Ends the cycle with a rising edge of `clk_i`, which samples the inputs as they are now.
    #[inline]
    pub fn tick(&mut self) {
        let clock = self.clock.expect("the design has a `clk_i`");
        self.settle();
        self.set(clock, true);
        self.settle();
        self.set(clock, false);
        self.cycles += 1;
    }

    /// Holds `rst_ni` low for one cycle. Other inputs keep their values.
    pub fn reset(&mut self) {
        let reset = self.port("rst_ni");
        // The first reset needs a falling edge too.
        self.set(reset, true);
        self.settle();
        self.set(reset, false);
        self.tick();
        self.set(reset, true);
    }

    /// How often the clock has ticked.
    pub fn cycles(&self) -> u64 {
        self.cycles
    }

    #[inline]
    #[track_caller]
    fn input(&mut self, port: Port) -> &mut [u8] {
        let wire = &self.wires[port.0];
        assert!(wire.is_input, "an output cannot be driven");
        self.is_settled = false;
        // SAFETY: the port has at least these bytes, and the model runs only on `&mut self`.
        unsafe { slice::from_raw_parts_mut(wire.address, wire.bits.div_ceil(8)) }
    }

    #[inline]
    fn settle(&mut self) {
        if !self.is_settled {
            // SAFETY: the model is live, and nothing borrows its ports.
            let is_sound = unsafe { (self.eval)(self.model) };
            assert!(is_sound, "an assertion in the RTL failed in cycle {}", self.cycles);
            self.is_settled = true;
        }
    }
}

impl Drop for Sim {
    fn drop(&mut self) {
        // SAFETY: the model is live, and is not used again.
        unsafe { (self.free)(self.model) }
    }
}
