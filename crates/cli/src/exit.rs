//! How a command ends. The codes are released, and `docs/plugin.md` lists them.

use std::process::ExitCode;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exit {
    Fine = 0,
    /// The command ran, and the answer is bad.
    Problem = 1,
    Usage = 2,
    /// A file, the cluster or the servers could not be read, so there is no answer.
    NoAnswer = 3,
    /// With `plan --exit-code`.
    Changes = 4,
    TimedOut = 5,
}

impl Exit {
    pub fn problem_if(found: bool) -> Self {
        if found { Self::Problem } else { Self::Fine }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

/// Why a command stopped short. Each message gives the cause and the remedy.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("{0}")]
    Problem(String),
    #[error("{0}")]
    Usage(String),
    #[error("{0}")]
    NoAnswer(String),
    #[error("{0}")]
    TimedOut(String),
    #[error(transparent)]
    Cluster(#[from] tenantry_runtime::Error),
    #[error(transparent)]
    Iam(#[from] tenantry_iam::Interrupted),
    #[error(transparent)]
    Server(#[from] tenantry_minio::Error),
}

impl Failure {
    pub fn exit(&self) -> Exit {
        match self {
            Self::Problem(_) => Exit::Problem,
            Self::Usage(_) => Exit::Usage,
            Self::TimedOut(_) => Exit::TimedOut,
            Self::NoAnswer(_) | Self::Cluster(_) | Self::Iam(_) | Self::Server(_) => Exit::NoAnswer,
        }
    }
}
