//! The page manager and the SGX2 back end, run on the model.

mod enclave;
mod hostile;
mod policies;
mod reference;
mod refusals;
mod threads;
