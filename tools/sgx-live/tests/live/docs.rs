//! The examples of `docs/sdk.md`.
