//! Clients and git servers that hold on to a connection.

use std::time::Duration;

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

use crate::world::*;

#[tokio::test]
async fn idle_connections_leave_files_for_runs_and_time_out() {
    let (world, repo, issue) = World::with_app().await;
    world.count_to_two(Duration::ZERO);
    let server = world.serve_with_files(256).await;
    let address = server.url.trim_start_matches("http://");

    let mut idle = Vec::new();
    for nth in 0..300 {
        let mut connection = TcpStream::connect(address).await.unwrap();
        let start = [
            "",
            "GET /health HTTP/1.1\r\n",
            "GET /health HTTP/1.1\r\nHost: a\r\n\r\n",
        ];
        connection
            .write_all(start[nth % 3].as_bytes())
            .await
            .unwrap();
        idle.push(connection);
    }
    server.hears(&issue, "alice", "/code count").await;

    world.assert_done_once(&repo, &issue, 7).await;
    for mut connection in idle {
        let mut answer = Vec::new();
        let closed = tokio::time::timeout(
            Duration::from_secs(100),
            connection.read_to_end(&mut answer),
        );
        assert!(closed.await.is_ok(), "it is still open");
    }
}

#[tokio::test]
async fn a_git_server_that_trickles_is_given_up_at_the_first_try() {
    let mut world = World::empty().await;
    world.widgets();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    // As git's proxy, it stands between git and the repository alone.
    let proxy = format!(
        "[http]\nproxy = http://{}\n",
        listener.local_addr().unwrap()
    );
    world.write("../home/.gitconfig", proxy);
    world.set("GIT_HTTP_LOW_SPEED_TIME", 2);
    let trickle = async {
        let (mut client, _) = listener.accept().await.unwrap();
        client
            .write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 99999\r\n\r\n")
            .await
            .unwrap();
        while client.write_all(b"0").await.is_ok() {
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    };

    let (ran, ()) = tokio::join!(world.text(&["fix", "acme/widgets#7"]), trickle);

    ran.exits(1).says("The git server is too slow");
}
