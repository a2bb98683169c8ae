//! Three attempts beside one.

use std::time::{Duration, Instant};

use crate::{REPEATS, median, world::*};

const TURNS: usize = 10;
const SETTINGS: &str = "setup = 'sleep 2; mkdir ~/deps; cd ~/deps; seq 2000 | xargs touch'";

pub async fn side_by_side() {
    let (mut ones, mut threes) = (Vec::new(), Vec::new());
    for _ in 0..REPEATS {
        ones.push(seconds_of_work("1").await);
        threes.push(seconds_of_work("3").await);
    }
    let (one, three) = (median(ones), median(threes));
    println!(
        "attempts: one {one:.2} s, three {three:.2} s, ratio {:.2}",
        three / one
    );
}

/// From the command's start, with a cold cache, until the model has been asked for the last attempt's last turn and has taken its second.
async fn seconds_of_work(attempts: &str) -> f64 {
    let world = World::new().await;
    world.commit(&[(".pullwright.toml", SETTINGS)]);
    world.model.respond(|request| {
        let number = request.results().len() + 1;
        let turn = if number == TURNS {
            submit()
        } else {
            sh(format!("echo {number} $RANDOM >> port.txt"))
        };
        turn.after(Duration::from_secs(1))
    });

    let start = Instant::now();
    let child = world.spawn(&["fix", "--task", "Go", "--attempts", attempts]);
    let requests = TURNS * attempts.parse::<usize>().unwrap();
    world.model.wait_for_requests(requests).await;
    let seconds = start.elapsed().as_secs_f64() + 1.0;
    Ran::wait(child).await.exits(3);
    seconds
}
