//! What the controller would do, for the plugin to show.
