//! What is particular to containers, against the Podman that `scripts/podman.sh` starts.

use std::{process::Stdio, sync::Arc, time::Duration};

use bollard::{
    API_DEFAULT_VERSION, Docker, models::ContainerConfig, query_parameters::CommitContainerOptions,
};
use futures::{StreamExt, future::join_all};
use pullwright_sandbox::{
    Backend, Command, Existing, Gone, Policy, Sandbox, Sandboxes, Spec, container::Config, network,
    tunnel,
};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpListener,
};

fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set. Run scripts/test."))
}

fn engine() -> Docker {
    Docker::connect_with_unix(
        &variable("PULLWRIGHT_TEST_ENGINE"),
        120,
        API_DEFAULT_VERSION,
    )
    .unwrap()
}

fn sandboxes(policy: Policy) -> Sandboxes {
    let sockets = vec![variable("PULLWRIGHT_TEST_ENGINE")];
    let image = Some(variable("PULLWRIGHT_TEST_IMAGE"));
    Sandboxes {
        backend: Backend::Container(Config { sockets, image }),
        policy,
    }
}

fn spec(label: &str) -> Spec<'_> {
    Spec {
        label,
        ..Spec::default()
    }
}

async fn start(label: &str) -> Box<dyn Sandbox> {
    sandboxes(Policy::default())
        .start(spec(label))
        .await
        .unwrap()
}

async fn refusal(sandboxes: Sandboxes, spec: Spec<'_>) -> String {
    format!(
        "{:#}",
        sandboxes.start(spec).await.err().expect("It started.")
    )
}

async fn run(sandbox: &dyn Sandbox, script: &str) -> String {
    String::from_utf8(
        sandbox
            .output(&Command::bash(script), b"", 1 << 20)
            .await
            .unwrap(),
    )
    .unwrap()
}

async fn find(label: &str) -> Option<Existing> {
    sandboxes(Policy::default())
        .existing()
        .await
        .unwrap()
        .into_iter()
        .find(|found| found.label == label)
}

async fn until_removed(label: &str) {
    for _ in 0..1200 {
        if find(label).await.is_none() {
            return;
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    panic!("{label} is still there.");
}

#[tokio::test]
async fn it_has_no_privileges_and_nothing_of_the_host() {
    let mut policy = Policy {
        env: [("OURS".into(), "a b".into())].into(),
        ..Policy::default()
    };
    policy.network.certificates = Some(b"bundle"[..].into());
    let sandbox = sandboxes(policy).start(spec("bare")).await.unwrap();

    let status = run(
        &*sandbox,
        "grep -E '^(Uid|CapEff|CapBnd|NoNewPrivs)' /proc/self/status | cut -f 2",
    )
    .await;
    assert_eq!(status, "1000\n0000000000000000\n0000000000000000\n1\n");
    let seen =
        "pwd; ls -A; ls /sys/class/net; find / -type s 2>/dev/null; touch a ~/a /tmp/a /var/tmp/a";
    assert_eq!(run(&*sandbox, seen).await, "/workspace\nlo\n");
    let env = run(&*sandbox, r"env; tr '\0' '\n' </proc/1/environ").await;
    assert!(
        env.contains("PATH=/from-the-image:") && env.contains("OURS=a b\n"),
        "{env}"
    );
    assert!(
        !env.contains("from-the-host") && !env.contains("container="),
        "{env}"
    );
    assert_eq!(
        sandbox.read(network::CERTIFICATES, 100).await.unwrap(),
        b"bundle"
    );
    sandbox.close().await;
    assert!(find("bare").await.is_none());
}

#[tokio::test]
async fn streams_keep_every_byte_and_do_not_stall_each_other() {
    let sandbox = start("streams").await;
    let _unread = sandbox.spawn(&Command::bash("yes")).await.unwrap();
    // Ctrl-P Ctrl-Q is an engine's signal to detach.
    let bytes = Vec::from_iter((0..=255).chain([16, 17]).cycle().take(20 << 20));
    assert!(
        sandbox
            .output(&Command::bash("cat"), &bytes, bytes.len())
            .await
            .unwrap()
            == bytes
    );

    let mut flood = sandbox
        .spawn(&Command::bash("head -c 500000000 /dev/zero"))
        .await
        .unwrap();
    assert_eq!(
        tokio::io::copy(&mut flood.stdout, &mut tokio::io::sink())
            .await
            .unwrap(),
        500_000_000
    );
    assert_eq!(flood.exit.await.unwrap(), 0);
}

#[tokio::test]
async fn the_guest_kills_reaps_and_survives() {
    let sandbox = start("guest").await;
    let exit = async |script| {
        sandbox
            .spawn(&Command::bash(script))
            .await
            .unwrap()
            .exit
            .await
            .unwrap()
    };
    assert_eq!(
        (exit("exit 3").await, exit("kill -TERM $$").await),
        (3, 143)
    );

    assert_eq!(
        exit("(until [[ -e go ]]; do sleep 0.01; done; seq 500000 && touch wrote) &").await,
        0
    );
    run(
        &*sandbox,
        "touch go; until [[ -e wrote ]]; do sleep 0.01; done",
    )
    .await;

    let mut parent = sandbox
        .spawn(&Command::bash("sleep 1000 & echo $!; wait"))
        .await
        .unwrap();
    let child = BufReader::new(&mut parent.stdout)
        .lines()
        .next_line()
        .await
        .unwrap()
        .unwrap();
    drop(parent.exit);
    run(
        &*sandbox,
        &format!("while [[ -e /proc/{child} ]]; do sleep 0.01; done"),
    )
    .await;

    run(&*sandbox, "echo stray >/proc/1/fd/1; kill -9 -1; kill -9 1").await;
    let proxy =
        "until curl -s -o /dev/null --noproxy '*' 127.0.0.1:3128; do sleep 0.01; done; echo back";
    assert_eq!(run(&*sandbox, proxy).await, "back\n");
}

#[tokio::test]
async fn an_images_workspace_is_emptied() {
    let source = start("source").await;
    run(&*source, "mkdir old; touch old/file").await;
    let container = Some(find("source").await.unwrap().id);
    let image = "localhost/pullwright-used";
    let options = CommitContainerOptions {
        container,
        repo: Some(image.into()),
        ..Default::default()
    };
    engine()
        .commit_container(options, ContainerConfig::default())
        .await
        .unwrap();
    let spec = Spec {
        image: Some(image),
        ..spec("used")
    };

    assert_eq!(
        run(
            &*sandboxes(Policy::default()).start(spec).await.unwrap(),
            "ls -A"
        )
        .await,
        ""
    );
}

#[tokio::test]
async fn a_killed_or_removed_container_is_gone() {
    for label in ["killed", "removed"] {
        let sandbox = start(label).await;
        let process = sandbox.spawn(&Command::bash("sleep 1000")).await.unwrap();
        let found = find(label).await.unwrap();
        match label {
            "killed" => engine().kill_container(&found.id, None).await.unwrap(),
            _ => sandboxes(Policy::default()).remove(&found).await.unwrap(),
        }
        assert!(process.exit.await.unwrap_err().is::<Gone>());
        assert!(
            sandbox
                .spawn(&Command::bash("true"))
                .await
                .err()
                .unwrap()
                .is::<Gone>()
        );
        until_removed(label).await;
    }
}

#[tokio::test]
async fn what_is_missing_is_named() {
    let registry = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let image = format!("{}/absent", registry.local_addr().unwrap());
    tokio::spawn(async move { while registry.accept().await.is_ok() {} });
    let said = refusal(
        sandboxes(Policy::default()),
        Spec {
            image: Some(&image),
            ..spec("missing")
        },
    )
    .await;
    assert!(
        said.contains(&image)
            && said.contains("cannot be pulled")
            && said.contains(".pullwright.toml"),
        "{said}"
    );

    let said = refusal(
        sandboxes(Policy::default()),
        Spec {
            image: Some("../info?"),
            ..spec("missing")
        },
    )
    .await;
    assert!(said.contains("not an image's name"), "{said}");

    let policy = Policy {
        env: [("PATH".into(), "/nowhere".into())].into(),
        ..Policy::default()
    };
    let said = refusal(sandboxes(policy), spec("missing")).await;
    assert!(
        said.contains("lacks: bash git perl") && said.contains("[sandbox] image"),
        "{said}"
    );
    until_removed("missing").await;

    let folder = tempfile::tempdir().unwrap();
    let sockets = vec![folder.path().join("socket").display().to_string()];
    let backend = Backend::Container(Config {
        sockets,
        image: None,
    });
    let said = refusal(
        Sandboxes {
            backend,
            policy: Policy::default(),
        },
        spec("missing"),
    )
    .await;
    assert!(
        said.contains("DOCKER_HOST") && said.contains("podman system service"),
        "{said}"
    );
}

#[tokio::test]
async fn it_is_removed_when_it_is_dropped_even_halfway() {
    drop(start("dropped").await);
    until_removed("dropped").await;

    // Polling stops as soon as the container exists.
    tokio::select! {
        _ = async { let _kept = start("halfway").await; std::future::pending::<()>().await } => {}
        _ = async { while find("halfway").await.is_none() {} } => {}
    }
    until_removed("halfway").await;
}

#[tokio::test]
async fn it_is_removed_when_its_owner_dies() {
    // The owner is this test, run again.
    if std::env::var_os("PULLWRIGHT_TEST_OWNER").is_some() {
        let sandbox = start("orphan").await;
        let _busy = sandbox.spawn(&Command::bash("sleep 1000")).await.unwrap();
        eprintln!("started");
        return drop(tokio::io::stdin().read_u8().await);
    }
    let mut owner = tokio::process::Command::new(std::env::current_exe().unwrap());
    owner
        .args(["it_is_removed_when_its_owner_dies", "--nocapture"])
        .env("PULLWRIGHT_TEST_OWNER", "1");
    let mut owner = owner
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let said = BufReader::new(owner.stderr.take().unwrap())
        .lines()
        .next_line()
        .await
        .unwrap();
    assert_eq!(said.as_deref(), Some("started"));
    assert!(find("orphan").await.is_some());
    owner.kill().await.unwrap();
    until_removed("orphan").await;
}

#[tokio::test]
async fn the_tunnel_carries_many_connections_past_a_stalled_one() {
    let sandbox: Arc<dyn Sandbox> = start("tunnel").await.into();
    let mut connections = Box::pin(tunnel::listen(sandbox.clone(), 4000).await.unwrap());
    let taken = tunnel::listen(sandbox.clone(), 4000)
        .await
        .err()
        .unwrap()
        .to_string();
    assert!(
        taken.contains("port 4000") && taken.contains("in use"),
        "{taken}"
    );
    let flood = sandbox
        .spawn(&Command::bash("yes >/dev/tcp/127.0.0.1/4000"))
        .await
        .unwrap();
    let stalled = connections.next().await.unwrap();

    // It answers only after the client has closed its half.
    let server = tokio::spawn(
        connections.for_each_concurrent(None, async |mut connection| {
            let mut bytes = Vec::new();
            connection.read_to_end(&mut bytes).await.unwrap();
            connection.write_all(&bytes).await.unwrap();
        }),
    );
    let client = Command::bash(
        r#"perl -MIO::Socket::INET -e '$socket = IO::Socket::INET->new("127.0.0.1:4000") or die $!;
        undef $/; print $socket <STDIN>; shutdown $socket, 1; print <$socket>'"#,
    );
    join_all((0..40).map(async |byte| {
        assert!(
            sandbox
                .output(&client, &vec![byte; 1 << 20], 1 << 20)
                .await
                .unwrap()
                == vec![byte; 1 << 20]
        );
    }))
    .await;

    drop(stalled);
    assert_ne!(flood.exit.await.unwrap(), 0);
    sandbox.close().await;
    server.await.unwrap();
}

#[tokio::test]
async fn the_proxy_is_the_only_way_out() {
    let listed = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let other = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let allowed = listed.local_addr().unwrap();
    let refused = other.local_addr().unwrap();
    tokio::spawn(async move {
        while let Ok((mut client, _)) = listed.accept().await {
            let mut request = BufReader::new(&mut client).lines();
            while request
                .next_line()
                .await
                .unwrap()
                .is_some_and(|line| !line.is_empty())
            {}
            client
                .write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhi")
                .await
                .unwrap();
        }
    });
    let mut policy = Policy::default();
    policy.network.allow_hosts = vec![allowed.to_string().try_into().unwrap()];
    let sandbox = sandboxes(policy).start(spec("proxy")).await.unwrap();
    let curl = async |args: String| {
        run(
            &*sandbox,
            &format!("no_proxy= NO_PROXY= curl -s {args} || echo $?"),
        )
        .await
    };

    assert_eq!(curl(format!("{allowed}")).await, "hi");
    assert_eq!(curl(format!("--proxytunnel {allowed}")).await, "hi");
    assert_eq!(curl(format!("--noproxy '*' {refused}")).await, "7\n");
    assert!(curl(format!("{refused}")).await.contains("allow_hosts"));
    assert!(
        sandbox
            .take_refusals()
            .concat()
            .contains(&refused.to_string())
    );
}
