//! Keys, signing requests, a certificate authority and certificate checks.
