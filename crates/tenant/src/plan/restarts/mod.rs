//! Restarts: when new settings come into force, what approves that, and which pods are replaced.

mod approval;
mod change;
mod decision;
mod fallback;
mod faults;
mod first_boot;
mod kms;
mod pods;
mod preflight;
mod root;
mod settings;
mod trial;
mod windows;

pub use approval::{Restart, note_request};
pub use change::find_change;
pub use first_boot::{PEERS_FIND_EACH_OTHER, awaits_drives, ends_first_boot};
pub use pods::{Progress, awaits_returned_server, replace_pods};
pub use settings::choose_settings;
pub use trial::{Candidate, Verdict, try_settings};
