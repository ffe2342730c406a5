//! ServiceAccount tokens exchanged for temporary credentials.
