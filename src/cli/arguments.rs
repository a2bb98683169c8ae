//! The command line. Doc comments here are its help text.

use clap::{
    Args, Parser, Subcommand,
    builder::{PossibleValuesParser, TypedValueParser},
};
use pullwright_protocol::{
    AttemptCount, AttemptId, Positive, RepoConfig, Requirement, RunId, State,
};

use crate::config::Flags;

const FIX_USAGE: &str =
    "pullwright fix [OPTIONS] <ISSUE>\n       pullwright fix [OPTIONS] --task <TEXT>";
const EXIT_CODES: &str = "Exit codes: 0 done, 1 failed, 2 wrong usage or configuration, 3 waiting for approval or an answer, 130 cancelled.";

const PROVE_EXIT_CODES: &str =
    "Exit codes: 0 proven or passing, 1 failing or untested, 2 wrong usage or configuration.";

/// Turns a GitHub issue into a pull request.
#[derive(Parser)]
#[command(version, after_help = EXIT_CODES)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    /// Print one JSON object a line, and nothing else, on standard output
    #[arg(long, global = true)]
    pub json: bool,
    #[command(flatten)]
    pub flags: Flags,
}

#[derive(Subcommand)]
pub enum Command {
    /// Work on an issue, or on a task in the current repository
    #[command(after_help = EXIT_CODES, override_usage = FIX_USAGE)]
    Fix(Fix),
    /// Review a pull request, and post the findings once you approve them
    #[command(after_help = EXIT_CODES)]
    Review(Review),
    /// Show whether a change's tests fail without it and pass with it, and what it breaks. It needs no model or key
    #[command(after_help = PROVE_EXIT_CODES)]
    Prove(Prove),
    /// Merge a pull request's base into it. A model is called only where they conflict
    #[command(after_help = EXIT_CODES)]
    Update(Update),
    /// Publish a run's solution, post its review, or start on its plan
    Approve {
        /// As `pullwright runs` lists it
        run: RunId,
        /// Refuse unless the solution is this tree [default: the one that was last shown here]
        #[arg(long, value_name = "ID", value_parser = tree_id)]
        tree: Option<String>,
        /// Take this attempt's solution, in place of the chosen one
        #[arg(long, value_name = "N")]
        attempt: Option<AttemptId>,
        #[command(flatten)]
        publishing: Publishing,
    },
    /// Answer a run, ask it for changes, guide it as it works, or go on from one that has ended
    Revise(Revise),
    /// Put a run's solution on a local branch, to try it or edit it. The run goes on waiting
    Checkout {
        /// As `pullwright runs` lists it
        run: RunId,
        /// The new branch [default: swe/RUN]
        #[arg(long, value_name = "NAME")]
        branch: Option<String>,
        /// Take this attempt's solution, in place of the chosen one
        #[arg(long, value_name = "N")]
        attempt: Option<AttemptId>,
    },
    /// Start a failed or cancelled run anew, from its work if it has any
    Retry {
        /// As `pullwright runs` lists it
        run: RunId,
        /// Approve the result in advance
        #[arg(long, short)]
        yes: bool,
    },
    /// Go on with a run that was interrupted, from its last turn
    Resume {
        /// As `pullwright runs` lists it
        run: RunId,
    },
    /// End a run, and publish nothing
    Cancel {
        /// As `pullwright runs` lists it
        run: RunId,
    },
    /// List runs, the newest first, with their verdicts and their cost
    Runs(Runs),
    /// Show what a run did
    Show {
        /// As `pullwright runs` lists it
        run: RunId,
        /// Print the solution's patch alone, fit for `git apply`
        #[arg(long, conflicts_with = "json")]
        diff: bool,
        /// Show this attempt alone
        #[arg(long, value_name = "N")]
        attempt: Option<AttemptId>,
    },
    /// Measure how often a model solves a repository's own past commits, and what that costs. It publishes nothing
    Eval(Eval),
    /// Run a repository's set-up and tests in the sandbox, with no model, and print a .pullwright.toml for it
    Check {
        /// A folder, owner/repo, or a repository's URL
        #[arg(default_value = ".")]
        repo: String,
        #[command(flatten)]
        overrides: Overrides,
    },
    /// Work out how to install and test a repository, and propose that as .pullwright.toml. A model helps only if needed
    #[command(after_help = EXIT_CODES)]
    Init {
        /// A folder, owner/repo, or a repository's URL
        #[arg(default_value = ".")]
        repo: String,
        #[command(flatten)]
        publishing: Publishing,
    },
    /// Run the server: the web page, the GitHub App, and workers for their runs
    Serve,
    /// Run workers alone, for the server that shares their database
    Worker,
    /// Act on the event of a GitHub workflow, as the App would
    Action,
    /// Check git, the sandbox, the model and GitHub, and say how to mend each fault
    Doctor,
    /// Watch a whole run on a small bundled repository, with recorded model replies and no key
    Demo {
        /// Watch it in the browser
        #[arg(long)]
        web: bool,
    },
    /// Print the script that completes commands and flags in a shell
    Completions { shell: clap_complete::Shell },
    /// Print the man page. To read it: pullwright man | man -l -
    Man,
}

#[derive(Args)]
pub struct Fix {
    /// The URL of an issue or pull request, or owner/repo#7
    #[arg(required_unless_present = "task")]
    pub issue: Option<String>,
    /// What to do. Alone, it works on HEAD of the current repository and ends in a local branch
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub task: Option<String>,
    /// The branch to start from and to merge into [default: the default branch, or HEAD]
    #[arg(long, value_name = "BRANCH")]
    pub base: Option<String>,
    /// Read the issue, but work on the current repository, end in a local branch and post nothing
    #[arg(long)]
    pub local: bool,
    /// Start from the working tree as it is. It is never touched
    #[arg(long, conflicts_with = "base")]
    pub uncommitted: bool,
    /// Have a plan to approve before the work starts
    #[arg(long)]
    pub plan: bool,
    /// Make this many attempts side by side, and choose by their tests [default: 1, or one for each --model]
    #[arg(long, value_name = "N")]
    pub attempts: Option<AttemptCount>,
    /// Approve in advance. Unfinished work and changes to protected paths still wait
    #[arg(long, short)]
    pub yes: bool,
    /// With --yes, still wait where the verdict is weaker than this, or has warnings
    #[arg(long, value_name = "VERDICT", value_parser = requirement())]
    pub require: Option<Requirement>,
    #[command(flatten)]
    pub publishing: Publishing,
    #[command(flatten)]
    pub overrides: Overrides,
}

#[derive(Args)]
pub struct Revise {
    /// As `pullwright runs` lists it
    pub run: RunId,
    /// Your answer, or what to change
    #[arg(required_unless_present = "from")]
    pub text: Option<String>,
    /// Make these commits of yours the solution, and prove it again. No model is called unless there is text
    #[arg(long, value_name = "REF")]
    pub from: Option<String>,
    /// Revise this attempt, in place of the chosen one
    #[arg(long, value_name = "N")]
    pub attempt: Option<AttemptId>,
    /// Approve the result in advance
    #[arg(long, short)]
    pub yes: bool,
}

#[derive(Args)]
pub struct Runs {
    /// How many
    #[arg(long, default_value_t = 50, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub limit: u32,
    /// Only those in this state
    #[arg(long, ignore_case = true, value_parser = state())]
    pub state: Option<State>,
    /// Only those on this folder, owner/repo or repository's URL
    #[arg(long)]
    pub repo: Option<String>,
}

#[derive(Args)]
pub struct Eval {
    /// A folder, owner/repo, or a repository's URL
    #[arg(default_value = ".")]
    pub repo: String,
    /// How many commits to take as tasks: the newest that are proven
    #[arg(long, default_value_t = 10, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=200))]
    pub last: u16,
    /// Start no more tasks once this command has spent this much
    #[arg(long, value_name = "DOLLARS")]
    pub max_total_cost: Option<Positive>,
    /// How many tasks to work on at once
    #[arg(long, default_value_t = 1, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=16))]
    pub jobs: u16,
    /// Make this many attempts at each task
    #[arg(long, value_name = "N")]
    pub attempts: Option<AttemptCount>,
    /// Measure again what has been measured before
    #[arg(long)]
    pub fresh: bool,
    #[command(flatten)]
    pub overrides: Overrides,
}

#[derive(Args)]
pub struct Update {
    /// The pull request's URL, or owner/repo#7
    pub pull: String,
    /// Approve in advance
    #[arg(long, short)]
    pub yes: bool,
    /// Add a Signed-off-by line to the commit
    #[arg(long)]
    pub signoff: bool,
    #[command(flatten)]
    pub overrides: Overrides,
}

#[derive(Args)]
pub struct Review {
    /// The pull request's URL, or owner/repo#7
    pub pull: String,
    /// What to look for
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub task: Option<String>,
    /// Approve in advance
    #[arg(long, short)]
    pub yes: bool,
    #[command(flatten)]
    pub overrides: Overrides,
}

#[derive(Args)]
pub struct Prove {
    /// A pull request's URL, or owner/repo#7 [default: HEAD of the current repository]
    pub pull: Option<String>,
    /// Prove HEAD against its merge base with this [default: the default branch]
    #[arg(long, value_name = "REF", conflicts_with = "pull")]
    pub base: Option<String>,
    /// The narrow command that shows the change [default: made from the changed tests]
    #[arg(long, value_name = "COMMAND")]
    pub command: Option<String>,
    /// Post the proof on the pull request
    #[arg(long, requires = "pull")]
    pub post: bool,
    /// Exit with 1 where the verdict is weaker than this, or has warnings
    #[arg(long, value_name = "VERDICT", value_parser = requirement())]
    pub require: Option<Requirement>,
    #[command(flatten)]
    pub overrides: Overrides,
}

#[derive(Args)]
pub struct Overrides {
    /// The command that installs the dependencies; "" for none [default: from .pullwright.toml, else inferred]
    #[arg(long, value_name = "COMMAND")]
    setup: Option<String>,
    /// The command that runs the suite; "" for none [default: from .pullwright.toml, else inferred]
    #[arg(long, value_name = "COMMAND")]
    test: Option<String>,
    /// The image, for the container sandbox
    #[arg(long, value_name = "NAME")]
    image: Option<String>,
}

impl From<Overrides> for RepoConfig {
    fn from(Overrides { setup, test, image }: Overrides) -> Self {
        Self {
            setup,
            test,
            image,
            ..Self::default()
        }
    }
}

#[derive(Args, Default)]
pub struct Publishing {
    /// The new branch [default: swe/issue-NUMBER-TIME or swe/task-TIME]
    #[arg(long, value_name = "NAME")]
    pub branch: Option<String>,
    /// Open the pull request as a draft
    #[arg(long)]
    pub draft: bool,
    /// Open it ready for review, whatever was asked before
    #[arg(long, conflicts_with = "draft")]
    pub no_draft: bool,
    /// Add a Signed-off-by line to the commit
    #[arg(long)]
    pub signoff: bool,
}

/// A git object's id, whole or cut short as git prints it.
fn tree_id(text: &str) -> Result<String, &'static str> {
    let is_id = (7..=64).contains(&text.len()) && text.bytes().all(|it| it.is_ascii_hexdigit());
    if is_id {
        Ok(text.to_lowercase())
    } else {
        Err("give at least the first 7 digits of the id that `pullwright show` prints")
    }
}

fn state() -> impl TypedValueParser<Value = State> {
    PossibleValuesParser::new([
        "queued",
        "working",
        "waiting",
        "done",
        "failed",
        "cancelled",
    ])
    .try_map(|name| name.parse::<State>())
}

fn requirement() -> impl TypedValueParser<Value = Requirement> {
    PossibleValuesParser::new(["proven", "passing"]).map(|name| {
        if name == "proven" {
            Requirement::Proven
        } else {
            Requirement::Passing
        }
    })
}
