//! What both controllers share.
