//! What every stage is made of: the inputs that it reads, and the actions and problems that it puts out.

mod action;
mod inputs;
mod output;
mod result;

pub use action::{Action, Step, Target};
pub use inputs::Inputs;
pub use output::{Output, Request, Requests};
pub use result::{Heal, Plan};
