mod charts;
mod install;
mod refusals;
mod settings;
