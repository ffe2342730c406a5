//! The `sts.min.io` PolicyBinding API.
