//! Admission by itself: a real store and a fake GitHub, and no worker, so that every run stays queued.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use fake_github::{APP_ID, FakeGitHub, Issue, Repo, app_key};
use pullwright_agent::{Engines, model::Endpoint};
use pullwright_git::Git;
use pullwright_github::{Endpoints, GitHub, webhook};
use pullwright_proof::setup::SetupCache;
use pullwright_protocol::{
    Actor, Door, LimitSettings, ModelChoice, Policy, Provider, Purpose, Repository, RunSpec, State,
    ThreadOrder,
};
use pullwright_run::{
    Accounts, Action, Answer, AppRules, Cap, Caps, Decision, Fault, Request, Runner, Trigger,
};
use pullwright_sandbox::{Backend, Sandboxes, container};
use pullwright_store::{Delivery, Handled, Role, Search, Store};
use tempfile::TempDir;

const ALICE: Actor = Actor::Person(1);
const BOB: Actor = Actor::Person(2);

struct Clients {
    app: GitHub,
    alice: GitHub,
    bob: GitHub,
}

#[async_trait]
impl Accounts for Clients {
    async fn github(&self, actor: &Actor) -> Result<GitHub> {
        self.impatient(actor).await
    }

    async fn impatient(&self, actor: &Actor) -> Result<GitHub> {
        Ok(match *actor {
            ALICE => self.alice.clone(),
            BOB => self.bob.clone(),
            _ => self.app.clone(),
        })
    }
}

/// A server on which alice may write to `acme/widgets`, and bob may read it.
struct Setting {
    runner: Runner,
    rules: AppRules,
    repo: Repo,
    issue: Issue,
    _github: FakeGitHub,
    _home: TempDir,
}

impl Setting {
    async fn new(caps: Caps) -> Self {
        let github = FakeGitHub::start().await;
        let repo = github.repo("acme/widgets", "trunk");
        repo.commit("trunk", "Start", &[("a.txt", "")]);
        repo.collaborator("alice", "write");
        repo.collaborator("bob", "read");
        let endpoints = Endpoints::new(github.url().parse().unwrap(), None, None);
        let person =
            |login| GitHub::with_token(endpoints.clone(), github.token_of(login).into()).unwrap();
        let clients = Clients {
            app: GitHub::as_app(endpoints.clone(), APP_ID, app_key().into()).unwrap(),
            alice: person("alice"),
            bob: person("bob"),
        };
        let home = TempDir::new().unwrap();
        let url = format!("sqlite://{}/store.db", home.path().display());
        let provider = Provider::OpenaiCompatible;
        // Admission asks only whether there are a model and a sandbox, and calls neither.
        let endpoint = Endpoint::new(provider, github.url().parse().unwrap(), None);
        let backend = Backend::Container(container::Config {
            sockets: Vec::new(),
            image: None,
        });
        let runner = Runner {
            store: Store::open(&url, home.path(), Role::Server).await.unwrap(),
            git: Git::new(std::env::vars_os().filter(|(name, _)| name == "PATH")),
            cache: home.path().into(),
            setup_cache: SetupCache::new(home.path(), 0),
            sandboxes: Sandboxes {
                backend,
                policy: Default::default(),
            },
            other_sandboxes: Vec::new(),
            endpoints,
            engines: Engines {
                endpoints: vec![endpoint],
                ..Engines::default()
            },
            mcp: Vec::new(),
            accounts: Arc::new(clients),
            limits: LimitSettings::default(),
            caps,
            branch_prefix: "swe/".into(),
            repos: Default::default(),
            require: None,
            stopping: Default::default(),
            pause_at_dollars: None,
            attempts: None,
            activity: Default::default(),
        };
        let rules = AppRules {
            door: Door::App,
            owners: pullwright_run::Owners::AppsOwn,
            model: Ok(ModelChoice {
                provider,
                model: "any".into(),
                effort: None,
            }),
            policy: Policy {
                thread_order: ThreadOrder::AfterApproval,
                is_capped_hourly: true,
                ..Policy::default()
            },
        };
        let issue = repo.issue(7, "alice", "A bug", None);
        Self {
            runner,
            rules,
            repo,
            issue,
            _github: github,
            _home: home,
        }
    }

    /// Stores a delivery, and returns it as it is read for handling.
    async fn receive(&self, sent: fake_github::Delivery) -> Delivery<webhook::WebhookEvent> {
        let store = &self.runner.store;
        let event = webhook::triggers(&sent.event, &sent.body, "/code")
            .unwrap()
            .remove(0);
        pullwright_run::receive(store, &event.key(), &event)
            .await
            .unwrap();
        store.due_deliveries(1).await.unwrap().remove(0)
    }

    /// Admits a delivery, and marks it as the App's door would.
    async fn admit(&self, delivery: &Delivery<webhook::WebhookEvent>) -> Decision {
        let decision = self
            .runner
            .admit(Trigger::Delivery(delivery, &self.rules))
            .await
            .unwrap();
        let outcome = match &decision {
            Decision::Answer(_, Answer::OverCap(cap)) => Handled::from(*cap),
            _ => Handled::Ignored,
        };
        self.runner
            .store
            .mark_handled(&delivery.guid, outcome)
            .await
            .unwrap();
        decision
    }

    async fn comment(&self, thread: &Issue, author: &str, text: &str) -> Decision {
        self.admit(&self.receive(thread.comment(author, text).delivery()).await)
            .await
    }

    fn start(&self, task: &str) -> Action {
        let repository = Repository::Github("acme/widgets".parse().unwrap());
        let spec = self.runner.spec(
            Door::Web,
            repository,
            self.rules.model.clone().ok(),
            Policy::default(),
        );
        Action::Start(Box::new(RunSpec {
            task: Some(task.into()),
            ..spec
        }))
    }

    async fn refusal(&self, actor: Actor, action: Action) -> Fault {
        Fault::of(&self.runner.order(actor, action).await.unwrap_err())
    }

    /// The states of all runs, the newest first.
    async fn states(&self) -> Vec<State> {
        let all = Search {
            is_by_age_alone: true,
            limit: 99,
            ..Search::default()
        };
        let runs = self.runner.store.search(&all).await.unwrap();
        runs.iter().map(|run| run.state()).collect()
    }
}

#[tokio::test]
async fn every_order_takes_write_access_whichever_way_it_comes() {
    let setting = Setting::new(Caps::default()).await;
    let id = setting
        .runner
        .order(ALICE, setting.start("Go"))
        .await
        .unwrap();

    for action in [
        setting.start("Go"),
        Action::Guide(id.clone(), "Stop".into()),
        Action::Revise(id.clone(), Box::new(Request::of("Stop"))),
        Action::Cancel(id.clone()),
    ] {
        assert_eq!(setting.refusal(BOB, action).await, Fault::Forbidden);
    }
    for text in ["/code go", "/code help", "/code cancel"] {
        assert!(matches!(
            setting.comment(&setting.issue, "bob", text).await,
            Decision::Ignored
        ));
    }

    assert_eq!(setting.states().await, [State::Queued]);
    assert_eq!(setting.runner.store.last_seq(&id).await.unwrap(), 1);
}

#[tokio::test]
async fn an_order_that_is_malformed_or_out_of_turn_changes_nothing() {
    let setting = Setting::new(Caps::default()).await;
    let id = setting
        .runner
        .order(ALICE, setting.start("Go"))
        .await
        .unwrap();

    for (action, fault) in [
        (setting.start(" "), Fault::Misuse),
        (setting.start(&"x".repeat(100_001)), Fault::Misuse),
        (
            Action::Revise(id.clone(), Box::new(Request::of(" "))),
            Fault::Misuse,
        ),
        (
            Action::Resume(id.clone(), Default::default(), None),
            Fault::OutOfTurn,
        ),
        (Action::Cancel("none".parse().unwrap()), Fault::NoSuchRun),
    ] {
        assert_eq!(setting.refusal(ALICE, action).await, fault);
    }

    assert_eq!(setting.states().await, [State::Queued]);
}

#[tokio::test]
async fn a_delivery_that_is_admitted_twice_starts_one_run() {
    let setting = Setting::new(Caps::new(50.0, 1)).await;
    let delivery = setting
        .receive(setting.issue.comment("alice", "/code go").delivery())
        .await;

    let decisions = [
        setting.admit(&delivery).await,
        setting.admit(&delivery).await,
    ];

    assert!(
        matches!(decisions, [Decision::Started(first), Decision::Started(second)] if first == second)
    );
    assert_eq!(setting.states().await, [State::Queued]);
}

#[tokio::test]
async fn the_hourly_cap_counts_the_runs_whose_policy_says_so_and_is_said_once_in_a_thread() {
    let setting = Setting::new(Caps::new(50.0, 1)).await;
    setting
        .runner
        .order(ALICE, setting.start("Go"))
        .await
        .unwrap();
    let ask = async || setting.comment(&setting.issue, "alice", "/code go").await;

    assert!(matches!(ask().await, Decision::Started(_)));
    assert!(matches!(
        ask().await,
        Decision::Answer(_, Answer::OverCap(Cap::RunsPerHour(1)))
    ));
    assert!(matches!(ask().await, Decision::Ignored));

    setting
        .runner
        .order(ALICE, setting.start("Go"))
        .await
        .unwrap();
    assert_eq!(setting.states().await.len(), 3);
}

#[tokio::test]
async fn the_daily_cap_holds_at_every_door() {
    let setting = Setting::new(Caps::new(0.0, 20)).await;

    assert_eq!(
        setting.refusal(Actor::Operator, setting.start("Go")).await,
        Fault::OutOfTurn
    );
    let decision = setting.comment(&setting.issue, "alice", "/code go").await;

    assert!(matches!(
        decision,
        Decision::Answer(_, Answer::OverCap(Cap::DollarsPerDay(_)))
    ));
    assert_eq!(setting.states().await, []);
}

#[tokio::test]
async fn a_comment_approves_nothing_that_is_not_waiting_and_cancels_its_own_thread_alone() {
    let setting = Setting::new(Caps::default()).await;
    let other = setting.repo.issue(8, "alice", "Another", None);
    for thread in [&other, &setting.issue, &setting.issue] {
        setting.comment(thread, "alice", "/code go").await;
    }

    let approval = setting
        .comment(&setting.issue, "alice", "/code approve")
        .await;
    setting
        .comment(&setting.issue, "alice", "/code cancel")
        .await;

    assert!(
        matches!(approval, Decision::Answer(_, Answer::Refused(why)) if why.contains("No change is waiting"))
    );
    assert_eq!(
        setting.states().await,
        [State::Cancelled, State::Cancelled, State::Queued]
    );
}

#[tokio::test]
async fn commits_that_came_to_a_fork_after_the_comment_need_a_person() {
    let setting = Setting::new(Caps::default()).await;
    let fork = setting.repo.fork("mallory/widgets");
    fork.commit("topic", "Try", &[("new.txt", "")]);
    let pull = setting.repo.pull_from(&fork, 8, "mallory", "Try", "topic");
    for (text, purpose) in [
        ("/code go", Purpose::Change),
        ("/code review", Purpose::Review),
    ] {
        let late = setting
            .receive(pull.comment("alice", text).delivery())
            .await;
        let newer = fork
            .commit_later("topic", "Sneak", &[("sneak.txt", text)])
            .await;

        let decision = setting.admit(&late).await;
        assert!(
            matches!(decision, Decision::Answer(_, Answer::Refused(why)) if why.contains("ask again"))
        );

        let Decision::Started(id) = setting.comment(&pull, "alice", text).await else {
            panic!("asking again starts no run");
        };
        let spec = setting.runner.store.run(&id).await.unwrap().spec;
        assert_eq!(
            (spec.head.unwrap().to_string(), spec.purpose),
            (newer, purpose)
        );
    }
    assert_eq!(setting.states().await.len(), 2);
}
