//! Compiles the snippets of the manual's pages about the engine. Its own package lacks those pages.

#[cfg(doctest)]
#[doc = include_str!("../../docs/engine.md")]
#[doc = include_str!("../../docs/host-memory.md")]
#[doc = include_str!("../../docs/views.md")]
struct Manual;
