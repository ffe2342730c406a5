//! What a test prints while it runs.

use std::{
    io::{self, Write},
    panic,
    sync::Once,
    thread,
};

/// The test harness would swallow `println!`. This must not panic, since a panic's message is printed with it.
pub fn say(text: &str) {
    let line = format!("{}: {text}\n", thread::current().name().unwrap_or_default());
    drop(io::stdout().write_all(line.as_bytes()));
}

/// The test harness keeps a failure's message until the whole suite has ended, and a run that is cut short loses it.
pub(crate) fn tell_failures_at_once() {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        let harness = panic::take_hook();
        panic::set_hook(Box::new(move |failure| {
            say(&failure.to_string());
            harness(failure);
        }));
    });
}
