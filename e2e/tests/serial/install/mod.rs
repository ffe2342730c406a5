//! The ways to install the operator.
