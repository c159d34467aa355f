//! What `record` and `replay` share: the address, the command to run, and stopping.
