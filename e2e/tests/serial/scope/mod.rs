//! An operator that is confined to some namespaces.
