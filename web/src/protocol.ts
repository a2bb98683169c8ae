// Generated from crates/protocol. Do not edit.

export type RunId = string;

export type Oid = string;

export type Record = { run_id: RunId, 
/**
 * The event's number in the journal. Absent on events that are not stored.
 */
seq?: number | null, at: string, 
/**
 * In a run with several attempts, the one that it is about. Absent where it is about them all.
 */
attempt?: AttemptId | null, } & ({ "type": "queued" } | { "type": "status", step: Step, message: string, 
/**
 * What the run now waits for, if it waits for a person.
 */
waiting?: Waiting | null, 
/**
 * Whether the run passes `waiting_confirm` with no wait.
 */
approved_in_advance?: boolean, } | { "type": "note", message: string, } | { "type": "delta", content: string, } | { "type": "thinking", content: string, } | { "type": "guidance", content: string, } | { "type": "tool_call", id: string, name: string, input: unknown, } | { "type": "tool_result", id: string, output: string, is_error: boolean, } | { "type": "plan", items: Array<PlanItem>, 
/**
 * Only a plan that is offered for approval has one.
 */
summary?: string | null, } | { "type": "question", content: string, options: Array<string>, } | { "type": "attempts", items: Array<Attempt>, chosen: AttemptId, } | { "type": "usage" } & Usage | { "type": "proof" } & Proof | { "type": "solution", data: Solution, } | { "type": "review", commit: Oid, data: Review, 
/**
 * The code of each finding, in their order, where its file could be read.
 */
excerpts?: Array<Excerpt | null>, } | { "type": "diff", data: string, } | { "type": "done", branch?: string | null, pr_url?: string | null, review_url?: string | null, answer?: string | null, } | { "type": "error", message: string, } | { "type": "cancelled" });

export type Event = { "type": "queued" } | { "type": "status", step: Step, message: string, 
/**
 * What the run now waits for, if it waits for a person.
 */
waiting?: Waiting | null, 
/**
 * Whether the run passes `waiting_confirm` with no wait.
 */
approved_in_advance?: boolean, } | { "type": "note", message: string, } | { "type": "delta", content: string, } | { "type": "thinking", content: string, } | { "type": "guidance", content: string, } | { "type": "tool_call", id: string, name: string, input: unknown, } | { "type": "tool_result", id: string, output: string, is_error: boolean, } | { "type": "plan", items: Array<PlanItem>, 
/**
 * Only a plan that is offered for approval has one.
 */
summary?: string | null, } | { "type": "question", content: string, options: Array<string>, } | { "type": "attempts", items: Array<Attempt>, chosen: AttemptId, } | { "type": "usage" } & Usage | { "type": "proof" } & Proof | { "type": "solution", data: Solution, } | { "type": "review", commit: Oid, data: Review, 
/**
 * The code of each finding, in their order, where its file could be read.
 */
excerpts?: Array<Excerpt | null>, } | { "type": "diff", data: string, } | { "type": "done", branch?: string | null, pr_url?: string | null, review_url?: string | null, answer?: string | null, } | { "type": "error", message: string, } | { "type": "cancelled" };

export type Step = "cloning" | "analyzing" | "proposing" | "waiting_confirm" | "implementing" | "pushing" | "done";

export type Waiting = { on: Awaited, 
/**
 * What holds the solution, or what went wrong. Empty where it only needs its approval.
 */
reasons: Array<string>, 
/**
 * Whether the reasons tell of a fault. Whatever held the solution before still does.
 */
after_fault?: boolean, };

export type Awaited = "solution" | "review" | "plan" | "answer" | "resume";

export type PlanItem = { text: string, done: boolean, };

export type Usage = { 
/**
 * All input tokens, the cached ones included.
 */
input_tokens: number, cached_tokens: number, output_tokens: number, 
/**
 * The cost in dollars. Absent where the model's price is unknown.
 */
cost_usd?: number | null, };

export type Solution = { title: string, summary: string, commit_message: string, 
/**
 * The commit that its diff and its proof are against.
 */
base: Oid, 
/**
 * For a merge of `base` into a pull request, that one's head. The commit has both as its parents.
 */
merges_into?: Oid | null, tree: Oid, changes: Array<Change>, 
/**
 * What is in the workspace and not in the tree: output, caches, and files that git ignores or refuses.
 */
left_out: Array<string>, diff: string, test_command?: string | null, 
/**
 * What stopped the work before the model was done.
 */
unfinished?: string | null, proof: Proof, 
/**
 * What has changed since the last solution that had other files.
 */
interdiff?: Interdiff | null, };

export type Proof = { verdict: Verdict, 
/**
 * Why, in one line. Names of tests stand in backticks.
 */
reason: string, tests: TestLists, 
/**
 * The parts of the fix whose absence no fixed test notices.
 */
untested_changes: Array<LineRange>, command?: string | null, 
/**
 * The set-up that the model added, on every side.
 */
setup_command?: string | null, 
/**
 * The suite that the model named, where that was used.
 */
suite_command?: string | null, 
/**
 * On the base, with only the solution's tests.
 */
before?: TestRun | null, after?: TestRun | null, 
/**
 * The repository's suite, after, where that is another command.
 */
suite?: TestRun | null, 
/**
 * The base's tests on the solution's code, where some were changed or removed.
 */
old_tests?: TestRun | null, lint?: TestRun | null, 
/**
 * What a person should look at.
 */
warnings: Array<string>, 
/**
 * What is good to know, and holds nothing back.
 */
notes: Array<string>, 
/**
 * Shell commands that repeat it in a checkout of the solution.
 */
repeat?: string | null, };

export type Verdict = "failing" | "untested" | "passing" | "proven";

export type TestRun = { command: string, passed: boolean, output: string, };

export type TestLists = { 
/**
 * How many pass with the change, the fixed ones included.
 */
passed: number, 
/**
 * They fail without the change, and pass with it.
 */
fixed: Array<string>, 
/**
 * They fail with the change, or are never reached, and did not fail on the base.
 */
broken: Array<string>, 
/**
 * They still pass only because the change rewrote them or their data.
 */
changed: Array<string>, 
/**
 * They passed on the base, and are now skipped or gone.
 */
removed: Array<string>, 
/**
 * They fail on the base too.
 */
already_failing: Array<string>, 
/**
 * They gave two results on one tree.
 */
flaky: Array<string>, };

export type LineRange = { path: string, start_line: number, end_line: number, };

export type Change = { path: string, 
/**
 * The path that a renamed file had before.
 */
old_path?: string | null, status: ChangeStatus, additions: number, deletions: number, };

export type ChangeStatus = "added" | "modified" | "deleted" | "renamed";

export type State = "queued" | "working" | "waiting" | "done" | "failed" | "cancelled";

export type Door = "terminal" | "app" | "web" | "action";

export type Review = { summary: string, findings: Array<ReviewFinding>, };

export type ReviewFinding = { path: string, 
/**
 * The line's number in the pull request's version of the file, from 1.
 */
line: number, 
/**
 * The first line, where the finding is about several.
 */
start_line?: number | null, body: string, 
/**
 * The text that should replace those lines.
 */
suggestion?: string | null, };

export type Excerpt = { 
/**
 * The number of its first line, from 1.
 */
start_line: number, text: string, };

export type Interdiff = { changes: Array<Change>, diff: string, };

export type Proposed = { tree: Oid, title: string, 
/**
 * The model's summary, made so that it mentions nobody, closes nothing and loads nothing.
 */
summary: string, commit_message: string, 
/**
 * The branch, where its name is settled already.
 */
branch: string | null, draft: boolean, };

export type Edits = { title?: Edit | null, summary?: Edit | null, commit_message?: Edit | null, 
/**
 * Empty for the default name.
 */
branch?: string | null, draft?: boolean | null, };

export type Edit = { text: string, 
/**
 * The model's text that it replaces. Where the model has written another since, the person chooses.
 */
original: string, };

export type StoredEdits = { 
/**
 * How often they were saved, which tells the newer of two answers.
 */
version: number, fields: Edits, };

export type Published = { tree: Oid, branch: string, commit_message: string, 
/**
 * The words of the pull request that the run opened, once it has.
 */
pull: PullWords | null, };

export type PullWords = { title: string, 
/**
 * The part of its body that stands before the proof.
 */
summary: string, draft: boolean, };

export type Plan = { summary: string, items: Array<PlanItem>, };

export type Attempt = { attempt: AttemptId, model: string, usage: Usage, solution: AttemptSolution | null, 
/**
 * For one with no solution: its question, its answer, or why it failed.
 */
remark: string | null, };

export type AttemptId = number;

export type AttemptCount = number;

export type AttemptSolution = { tree: Oid, verdict: Verdict, warnings: number, files: number, additions: number, deletions: number, 
/**
 * What a person should know before they approve it.
 */
holds: Array<string>, };

export type IssueDetail = { open_runs: Array<RunSummary>, number: number, title: string, is_pull: boolean, };

export type Overview = { total: Tally, 
/**
 * Every day, the oldest first.
 */
days: Array<Tally>, 
/**
 * The hundred that cost most, the dearest first.
 */
repositories: Array<Tally>, };

export type Tally = { 
/**
 * The day, such as 2026-01-31, or the repository.
 */
name: string, runs: number, cost_usd: number, 
/**
 * The runs whose model has no known price. Their cost is not in the sum.
 */
unpriced: number, verdicts: Verdicts, };

export type Verdicts = { proven: number, passing: number, untested: number, failing: number, 
/**
 * Those with no solution.
 */
none: number, };

export type ClientMessage = { "type": "start" } & Start | { "type": "confirm" } & Confirm | { "type": "message" } & Message | { "type": "cancel" } | { "type": "ping" };

export type Notice = { "type": "connected", session_id: string, run_id: RunId | null, } | { "type": "error", message: string, } | { "type": "pong" };

export type Start = { 
/**
 * A repository's URL or `owner/name`. Without `issue`, it may be an issue's URL. The operator
 * may give a folder.
 */
repo_url: string, issue?: Subject, 
/**
 * Instructions that add to an issue.
 */
task?: string, 
/**
 * The branch to start from and to merge into, in place of the default one.
 */
base?: string, 
/**
 * Whether the model first offers a plan for approval.
 */
plan?: boolean, attempts?: AttemptCount, 
/**
 * For a folder: whether to start from its working tree as it is.
 */
uncommitted?: boolean, };

export type Subject = { number?: number, title?: string, body?: string, };

export type Confirm = { branch_name?: string, 
/**
 * The same as `branch_name`.
 */
branch?: string, title?: string, summary?: string, commit_message?: string, draft?: boolean, 
/**
 * The tree that is approved. The approval is refused if it is no longer the solution.
 */
tree?: Oid, 
/**
 * The review that is approved. The approval is refused if another one now waits.
 */
review?: Review, 
/**
 * The plan that is approved. The approval is refused if anything else now waits.
 */
plan?: Plan, 
/**
 * The attempt whose solution is approved, in place of the chosen one.
 */
attempt?: AttemptId, };

export type Message = { 
/**
 * With `from`, it may be empty.
 */
content: string, 
/**
 * The attempt that is revised, in place of the chosen one.
 */
attempt?: AttemptId, 
/**
 * A branch of the repository, whose files become the solution.
 */
from?: string, 
/**
 * The question that it answers. It is refused where that one no longer waits.
 */
question?: string, };

export type RunSummary = { run_id: RunId, state: State, door: Door, title: string, 
/**
 * The repository's `owner/name`, or its folder.
 */
repository: string, issue_number: number | null, issue_url: string | null, task: string | null, 
/**
 * The issue that its pull request will close, and name in its title.
 */
closes: number | null, 
/**
 * What approving the run publishes. Unknown until the run is prepared.
 */
publishes: Publishes | null, created_at: string, usage: Usage, 
/**
 * That of its latest solution.
 */
verdict: Verdict | null, 
/**
 * The ended run that it retries or goes on from.
 */
follows: RunId | null, };

export type Publishes = "pull_request" | "commit" | "local_branch" | "review" | "proof";

export type RunDetail = { 
/**
 * Whether the caller may guide, approve and cancel it.
 */
can_act: boolean, 
/**
 * For a queued run, the run on its issue or pull request that it waits for.
 */
behind: RunId | null, 
/**
 * For the attempt that was asked for, or else the chosen one.
 */
proposed: Proposed | null, 
/**
 * Empty for a caller who cannot act.
 */
edits: StoredEdits, published: Published | null, run_id: RunId, state: State, door: Door, title: string, 
/**
 * The repository's `owner/name`, or its folder.
 */
repository: string, issue_number: number | null, issue_url: string | null, task: string | null, 
/**
 * The issue that its pull request will close, and name in its title.
 */
closes: number | null, 
/**
 * What approving the run publishes. Unknown until the run is prepared.
 */
publishes: Publishes | null, created_at: string, usage: Usage, 
/**
 * That of its latest solution.
 */
verdict: Verdict | null, 
/**
 * The ended run that it retries or goes on from.
 */
follows: RunId | null, };

export type RunList = { runs: Array<RunSummary>, has_more: boolean, 
/**
 * For how many repositories GitHub did not say whether the caller may read them. Their runs are left out.
 */
unchecked_repositories: number, };

export type IssueChoice = { number: number, title: string, is_pull: boolean, };

export type Session = { 
/**
 * The caller's login. Absent for someone who has not signed in.
 */
login: string | null, is_operator: boolean, 
/**
 * Whether the server offers signing in with GitHub.
 */
github_sign_in: boolean, 
/**
 * The origin that GitHub sends a browser back to, and so the one at which a sign-in must begin.
 */
sign_in_origin: string, 
/**
 * Whether this person has a credential for GitHub's repositories.
 */
has_github: boolean, 
/**
 * In a demo, the one task that the recording answers.
 */
demo: DemoTask | null, };

export type DemoTask = { repo_url: string, task: string, };

export type Setup = { findings: Array<Finding>, has_app: boolean, 
/**
 * Whether an App can be made here, in place of any that was. One in the environment cannot be replaced.
 */
can_make_app: boolean, 
/**
 * Whether an App that is made now gets a webhook, which takes an address that GitHub can reach.
 */
gets_webhook: boolean, 
/**
 * Where to install an App that was made here.
 */
install_url: string | null, 
/**
 * Where GitHub must be able to reach this server.
 */
public_url: string, };

export type Finding = { part: string, health: Health, message: string, };

export type Health = "good" | "absent" | "faulty";

export type AppOwner = { 
/**
 * The organisation's name. Absent for a personal account.
 */
organisation?: string, 
/**
 * Whether other accounts can install it and sign in. By default only its owner can.
 */
public?: boolean, };

export type AppForm = { url: string, manifest: string, };

export type Problem = { message: string, };
