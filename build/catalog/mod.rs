//! Which C types and constants are bound, and our documentation of them.

mod constants;
mod members;
mod role;
mod types;

use super::model::Api;
pub use constants::{constants, is_bound};
pub use members::{enum_constant_doc, field_doc};
pub use role::Role;
pub use types::{role_of, types};
