//! The page's types are generated from this crate. `UPDATE_TYPES=1 cargo test` writes them anew.

use ts_rs::{Config, TS};

use crate::{api::*, *};

macro_rules! declarations {
    ($config:expr, $($name:ty),+) => { [$(format!("export {}\n", <$name>::decl($config))),+] };
}

#[test]
fn the_pages_types_are_current() {
    let config = Config::new().with_large_int("number");
    let declarations = declarations! {
        &config, RunId, Oid, Record, Event, Step, Waiting, Awaited, PlanItem, Usage, Solution, Proof, Verdict, TestRun, TestLists, LineRange, Change, ChangeStatus, State, Door,
        Review, ReviewFinding, Excerpt, Interdiff, Proposed, Edits, Edit, StoredEdits, Published, PullWords,
        Plan, Attempt, AttemptId, AttemptCount, AttemptSolution, IssueDetail, Overview, Tally, Verdicts,
        ClientMessage, Notice, Start, Subject, Confirm, Message, RunSummary, Publishes, RunDetail, RunList,
        IssueChoice, Session, DemoTask, Setup, Finding, Health, AppOwner, AppForm, Problem
    };
    let generated = format!(
        "// Generated from crates/protocol. Do not edit.\n\n{}",
        declarations.join("\n")
    );
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../web/src/protocol.ts");
    if std::env::var_os("UPDATE_TYPES").is_some() {
        std::fs::write(path, &generated).unwrap();
    }
    let is_current = std::fs::read_to_string(path).unwrap() == generated;
    assert!(
        is_current,
        "web/src/protocol.ts is stale. Run: UPDATE_TYPES=1 cargo test -p pullwright-protocol"
    );
}
