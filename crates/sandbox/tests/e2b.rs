//! What is particular to the E2B backend, against the stand-in.

use std::time::Duration;

use fake_e2b::{FakeE2b, KEY};
use pullwright_sandbox::{
    Backend, Command, Gone, Policy, Process, Sandbox, Sandboxes, Spec, e2b::Config, network::Reach,
};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

const SPEC: Spec = Spec {
    label: "run.1",
    objects: None,
    image: None,
};

fn config(fake: &FakeE2b) -> Config {
    let url = Some(fake.url().parse().unwrap());
    Config {
        key: KEY.into(),
        domain: None,
        api_url: url.clone(),
        sandbox_url: url,
        template: None,
    }
}

fn sandboxes(config: Config) -> Sandboxes {
    Sandboxes {
        backend: Backend::E2b(config),
        policy: Policy::default(),
    }
}

async fn start() -> (FakeE2b, Box<dyn Sandbox>) {
    let fake = FakeE2b::start().await;
    let sandbox = sandboxes(config(&fake)).start(SPEC).await.unwrap();
    (fake, sandbox)
}

async fn refusal(sandboxes: &Sandboxes) -> String {
    format!(
        "{:#}",
        sandboxes.start(SPEC).await.err().expect("it started")
    )
}

async fn run(sandbox: &dyn Sandbox, script: &str) -> String {
    String::from_utf8(
        sandbox
            .output(&Command::bash(script), b"", 10_000)
            .await
            .unwrap(),
    )
    .unwrap()
}

async fn until(mut is_so: impl AsyncFnMut() -> bool) {
    let wait = async {
        while !is_so().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(120), wait)
        .await
        .expect("it never happened");
}

/// What only a real sandbox can settle, so the live test runs it too.
async fn check_processes(sandbox: &dyn Sandbox) {
    let facts = run(
        sandbox,
        "ls -A; touch new; [[ -O . ]] && echo $PWD $LANG $TERM $CI",
    )
    .await;
    assert_eq!(facts, "/workspace C.UTF-8 dumb true\n");
    for (script, code) in [
        ("true", 0),
        ("exit 3", 3),
        ("kill $$", 143),
        ("kill -9 0", 137),
        ("kill -INT $$", 130),
    ] {
        let mut process = sandbox.spawn(&Command::bash(script)).await.unwrap();
        let mut errors = Vec::new();
        process.stderr.read_to_end(&mut errors).await.unwrap();
        assert_eq!(
            (process.exit.await.unwrap(), errors),
            (code, vec![]),
            "{script}"
        );
    }

    let Process {
        mut stdin,
        mut stdout,
        exit,
        ..
    } = sandbox.spawn(&Command::bash("cat")).await.unwrap();
    stdin.write_all(b"\xff").await.unwrap();
    assert_eq!(stdout.read_u8().await.unwrap(), 0xff);
    drop(stdin);
    assert_eq!(exit.await.unwrap(), 0);

    let server = Command::bash("(until [[ -e go ]]; do sleep 0.02; done; echo late) & exit 4");
    let Process {
        mut stdout, exit, ..
    } = sandbox.spawn(&server).await.unwrap();
    assert_eq!(exit.await.unwrap(), 4);
    sandbox.write("go", b"").await.unwrap();
    let mut late = String::new();
    stdout.read_to_string(&mut late).await.unwrap();
    assert_eq!(late, "late\n");

    let mut parent = sandbox
        .spawn(&Command::bash("sleep 600 & echo $! >pid; echo; wait"))
        .await
        .unwrap();
    parent.stdout.read_u8().await.unwrap();
    drop(parent);
    until(async || run(sandbox, "[[ -e /proc/$(<pid) ]] || echo dead").await == "dead\n").await;

    for size in [96_000, 5_000_000] {
        let content = Vec::from_iter((0..=255).cycle().take(size));
        sandbox.write("deep/file", &content).await.unwrap();
        assert!(sandbox.read("deep/file", size).await.unwrap() == content);
    }
    assert_eq!(
        sandbox.read("deep", 1).await.unwrap_err().to_string(),
        "deep is not a regular file."
    );
    assert_eq!(
        sandbox.write("deep", b"x").await.unwrap_err().to_string(),
        "deep is not a regular file."
    );
    let endless = sandbox
        .output(&Command::bash("yes"), b"", 1000)
        .await
        .unwrap_err();
    assert!(
        endless.to_string().contains("larger than the limit"),
        "{endless}"
    );
}

#[tokio::test]
async fn processes_behave_as_local_ones() {
    let (_fake, sandbox) = start().await;
    check_processes(&*sandbox).await;
    assert!(!run(&*sandbox, "env").await.contains(KEY));
}

#[tokio::test]
#[ignore = "needs E2B_API_KEY, and is billed"]
async fn live() {
    let variable = |name| std::env::var(name).ok();
    let key = variable("E2B_API_KEY")
        .expect("E2B_API_KEY is not set")
        .into();
    let domain = variable("E2B_DOMAIN");
    let template = variable("E2B_TEMPLATE");
    let sandboxes = sandboxes(Config {
        key,
        domain,
        template,
        api_url: None,
        sandbox_url: None,
    });
    let sandbox = sandboxes
        .start(Spec {
            label: "live.test",
            ..SPEC
        })
        .await
        .unwrap();
    check_processes(&*sandbox).await;
    let existing = sandboxes.existing().await.unwrap();
    sandboxes
        .remove(
            existing
                .iter()
                .find(|one| one.label == "live.test")
                .unwrap(),
        )
        .await
        .unwrap();
    assert!(sandbox.read("new", 1).await.unwrap_err().is::<Gone>());
}

#[tokio::test]
async fn the_official_sdk_accepts_the_stand_in() {
    let fake = FakeE2b::start().await;
    let ran = tokio::process::Command::new(concat!(
        env!("CARGO_TARGET_TMPDIR"),
        "/../e2b-sdk/bin/python"
    ))
    .args([
        concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2b_sdk.py"),
        &fake.url(),
        KEY,
    ])
    .env_clear()
    .output()
    .await
    .expect("E2B's SDK is missing; scripts/test installs it");
    assert!(
        ran.status.success(),
        "{}",
        String::from_utf8_lossy(&ran.stderr)
    );
    assert_eq!((fake.created().len(), fake.running()), (1, 0));
}

#[tokio::test]
async fn round_trips_are_few() {
    let (fake, sandbox) = start().await;
    let mut seen = 0;
    let mut trips = || {
        let all = fake
            .requests()
            .iter()
            .filter(|request| !request.ends_with("/timeout"))
            .count();
        all - std::mem::replace(&mut seen, all)
    };
    assert_eq!(trips(), 3);
    sandbox.write("file", b"small").await.unwrap();
    assert_eq!(trips(), 1);
    sandbox.read("file", 100).await.unwrap();
    assert_eq!(trips(), 1);
    let Process { exit, .. } = sandbox
        .spawn(&Command::bash("cat").without_input())
        .await
        .unwrap();
    assert_eq!((exit.await.unwrap(), trips()), (0, 1));
    sandbox.write("file", &vec![0; 1_000_000]).await.unwrap();
    assert_eq!(trips(), 3);
    sandbox.close().await;
    assert_eq!((trips(), fake.running()), (1, 0));
}

#[tokio::test]
async fn it_lives_while_it_is_held_and_no_longer() {
    let (fake, sandbox) = start().await;
    assert_eq!(fake.created()[0]["timeout"], 300);
    fake.skip(Duration::from_secs(160));
    until(async || {
        fake.requests()
            .iter()
            .any(|request| request.ends_with("/timeout"))
    })
    .await;
    fake.skip(Duration::from_secs(160));
    assert_eq!(run(&*sandbox, "echo alive").await, "alive\n");

    drop(sandbox);
    until(async || {
        fake.requests()
            .iter()
            .any(|request| request.starts_with("DELETE"))
    })
    .await;
    assert_eq!(fake.running(), 0);
}

#[tokio::test]
async fn one_that_has_expired_is_gone() {
    let (fake, busy) = start().await;
    let idle = sandboxes(config(&fake)).start(SPEC).await.unwrap();
    let process = busy.spawn(&Command::bash("sleep 600")).await.unwrap();
    fake.skip(Duration::from_secs(301));

    assert!(process.exit.await.unwrap_err().is::<Gone>());
    for sandbox in [busy, idle] {
        assert!(sandbox.read("file", 1).await.unwrap_err().is::<Gone>());
        assert!(sandbox.write("file", b"x").await.unwrap_err().is::<Gone>());
        assert!(
            sandbox
                .spawn(&Command::bash("true"))
                .await
                .err()
                .unwrap()
                .is::<Gone>()
        );
    }
}

#[tokio::test]
async fn a_wrong_setting_is_named() {
    let fake = FakeE2b::start().await;
    let wrong_key = refusal(&sandboxes(Config {
        key: "e2b_wrong".into(),
        ..config(&fake)
    }))
    .await;
    assert!(
        wrong_key.contains("E2B_API_KEY") && !wrong_key.contains("e2b_wrong"),
        "{wrong_key}"
    );
    let no_template = sandboxes(Config {
        template: Some("absent".into()),
        ..config(&fake)
    });
    assert!(refusal(&no_template).await.contains("E2B_TEMPLATE"));

    let mut strict = sandboxes(config(&fake));
    strict.policy.network.allow_hosts = vec!["db.example:5432".to_owned().try_into().unwrap()];
    assert!(refusal(&strict).await.contains("db.example:5432"));
    strict.policy.limits.disk_mib = Some(100);
    assert!(refusal(&strict).await.contains("max_disk_mib"));
    assert_eq!(fake.requests().len(), 2);
}

#[tokio::test]
async fn a_rate_limit_is_waited_out_or_named() {
    let fake = FakeE2b::start().await;
    fake.rate_limit_next(3);
    let sandbox = sandboxes(config(&fake)).start(SPEC).await.unwrap();
    fake.rate_limit_next(3);
    assert_eq!(run(&*sandbox, "echo once >>log; cat log").await, "once\n");
    fake.rate_limit_next(100);
    assert!(
        refusal(&sandboxes(config(&fake)))
            .await
            .contains("rate limit still holds")
    );
}

#[tokio::test]
async fn an_older_installation_gets_the_older_route() {
    let fake = FakeE2b::start().await;
    fake.act_old();
    sandboxes(config(&fake)).start(SPEC).await.unwrap();
    assert_eq!(
        fake.requests()[..2],
        ["POST /v2/sandboxes", "POST /sandboxes"]
    );
    assert_eq!(fake.created()[0]["secure"], true);
}

#[tokio::test]
async fn egress_follows_the_policy() {
    let fake = FakeE2b::start().await;
    let mut sandboxes = sandboxes(config(&fake));
    let hosts = ["*.corp.example", "10.1.2.3"].map(|host| host.to_owned().try_into().unwrap());
    sandboxes.policy.network.allow_hosts = hosts.into();
    for reach in [Reach::Public, Reach::Listed] {
        sandboxes.policy.network.reach = reach;
        sandboxes.start(SPEC).await.unwrap();
    }
    let [public, listed] = [0, 1].map(|index| fake.created()[index]["network"].clone());
    assert_eq!(
        (&public["allowPublicTraffic"], &public["allowOut"]),
        (&json!(false), &json!(["10.1.2.3"]))
    );
    let denies = |range| {
        public["denyOut"]
            .as_array()
            .unwrap()
            .contains(&json!(range))
    };
    assert!(denies("10.0.0.0/8") && denies("169.254.0.0/16") && !denies("0.0.0.0/0"));
    let allowed = ["*.corp.example", "10.1.2.3"];
    assert_eq!(
        listed,
        json!({"allowPublicTraffic": false, "allowOut": allowed, "denyOut": ["0.0.0.0/0"]})
    );
}

#[tokio::test]
async fn orphans_are_found_on_every_page_and_removed() {
    let fake = FakeE2b::start().await;
    let sandboxes = sandboxes(config(&fake));
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let foreign = client
        .post(fake.url() + "/v2/sandboxes")
        .header("x-api-key", KEY);
    foreign
        .json(&json!({"templateID": "base", "metadata": {"label": "theirs"}}))
        .send()
        .await
        .unwrap();
    let mut held = Vec::new();
    for label in ["a", "b", "c"] {
        held.push(sandboxes.start(Spec { label, ..SPEC }).await.unwrap());
    }

    let existing = sandboxes.existing().await.unwrap();
    assert_eq!(
        Vec::from_iter(existing.iter().map(|one| &one.label)),
        ["a", "b", "c"]
    );
    for orphan in existing.iter().chain(&existing) {
        sandboxes.remove(orphan).await.unwrap();
    }
    assert_eq!(fake.running(), 1);
}
