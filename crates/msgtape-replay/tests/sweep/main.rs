//! Recovery and the sweep, on small clients that each do one thing about a broken reply.

mod agent;
mod outcomes;
mod plan;
