//! The chain from a signed image to a verified report and a sealing key.

mod boot;
mod manifests;
mod measuring;
mod reports;
mod samples;
mod sealing;
mod world;
