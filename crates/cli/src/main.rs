//! `kubectl tenantry`. What it says of a Tenant comes from the controllers' own code.

mod cluster;
mod commands;
mod complete;
mod connection;
mod consent;
mod exit;
mod external;
mod flags;
mod lookup;
mod manifest;
mod operator;
mod output;
mod relay;
mod target;

use std::process::ExitCode;

use clap::Parser;
use commands::{Command, Flags};
use exit::{Exit, Failure};

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    drop(rustls::crypto::aws_lc_rs::default_provider().install_default());
    let outcome = match complete::request() {
        Some(words) => complete::answer(&words).await,
        None => run(Flags::parse()).await,
    };
    outcome
        .unwrap_or_else(|failure| {
            output::tell(format_args!("error: {failure}"));
            failure.exit()
        })
        .into()
}

async fn run(Flags { command, access, output }: Flags) -> Result<Exit, Failure> {
    match command {
        Command::Status(flags) => commands::status::run(&flags, &access, output).await,
        Command::Usage(flags) => commands::usage::run(&flags, &access, output).await,
        Command::WhoCan(flags) => commands::who_can::run(&flags, &access, output).await,
        Command::Report(flags) => commands::report::run(&flags, &access, output).await,
        Command::Validate(flags) => commands::validate::run(&flags, &access, output),
        Command::Render(flags) => commands::render::run(&flags, &access, output),
        Command::Plan(flags) => commands::plan::run(&flags, &access, output).await,
        Command::Import(flags) => commands::import::run(&flags, &access, output).await,
        Command::Migrate(flags) => commands::migrate::run(&flags, &access, output).await,
        Command::Adopt(flags) => commands::adopt::run(&flags, &access, output).await,
        Command::Restart(flags) => commands::restart::run(&flags, &access, output).await,
        Command::Heal(flags) => commands::heal::run(&flags, &access, output).await,
        Command::Backup(flags) => commands::backup::start::run(&flags, &access, output).await,
        Command::Backups(flags) => commands::backup::list::run(&flags, &access, output).await,
        Command::Restore(flags) => commands::backup::restore::run(&flags, &access, output).await,
        Command::Completion { shell } => complete::script(shell),
    }
}
