//! ServiceAccount tokens become temporary credentials.

mod refusals;
mod sdk;
