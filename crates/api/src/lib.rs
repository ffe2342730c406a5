//! The Tenant API: types, derived names, validation and the CRD.
