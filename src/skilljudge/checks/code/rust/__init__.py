"""Rust: Cargo, the crates that it may fetch, and where an answer's code goes."""
