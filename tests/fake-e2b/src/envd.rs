//! The agent inside a sandbox: processes over Connect, and files.

use std::{
    collections::HashMap, io, os::unix::process::ExitStatusExt, process::Stdio, sync::Arc,
    time::Duration,
};

use axum::{
    Extension, Json, Router,
    body::{Body, Bytes},
    extract::{Query, Request, State},
    http::{HeaderMap, StatusCode},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use base64::prelude::*;
use futures::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader},
    sync::mpsc,
};

use crate::{Machine, Refusal, Shared, header, machine::Input};

type Inside = Extension<Arc<Machine>>;
type Frames = mpsc::Sender<Vec<u8>>;

pub fn routes(cloud: &Shared) -> Router<Shared> {
    Router::new()
        .route("/health", get(StatusCode::NO_CONTENT))
        .route("/files", get(download).post(upload))
        .route("/process.Process/Start", post(start))
        .route("/process.Process/SendInput", post(send_input))
        .route("/process.Process/CloseStdin", post(close_stdin))
        .route("/process.Process/SendSignal", post(send_signal))
        .route_layer(middleware::from_fn_with_state(cloud.clone(), proxy))
}

async fn proxy(
    State(cloud): State<Shared>,
    mut request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    let headers = request.headers();
    let id = header(request.headers(), "e2b-sandbox-id");
    let machine = cloud
        .lock()
        .running
        .get(id)
        .map(|sandbox| sandbox.machine.clone());
    let missing = || Refusal(502, "The sandbox was not found".into());
    let machine = machine.ok_or_else(missing)?;
    if header(headers, "e2b-sandbox-port") != "49983" {
        return Err(Refusal(
            502,
            "The sandbox is running but port is not open".into(),
        ));
    }
    if request.uri() != "/health" && header(headers, "x-access-token") != format!("token-{id}") {
        return Err(Refusal(
            401,
            "unauthorized access, please provide a valid access token".into(),
        ));
    }
    request.extensions_mut().insert(machine.clone());
    let response = machine.stopped.run_until_cancelled(next.run(request)).await;
    response
        .filter(|_| !machine.stopped.is_cancelled())
        .ok_or_else(missing)
}

fn frame(flag: u8, message: Value) -> Vec<u8> {
    let message = message.to_string();
    [
        &[flag][..],
        &(message.len() as u32).to_be_bytes(),
        message.as_bytes(),
    ]
    .concat()
}

fn event(event: Value) -> Vec<u8> {
    frame(0, json!({"event": event}))
}

async fn start(Extension(machine): Inside, headers: HeaderMap, body: Bytes) -> Response {
    if header(&headers, "content-type") != "application/connect+json" {
        return StatusCode::UNSUPPORTED_MEDIA_TYPE.into_response();
    }
    let (frames, mut receiver) = mpsc::channel(4);
    let stopped = machine.stopped.clone();
    tokio::spawn(async move {
        let last = match run(&machine, &headers, &body, &frames).await {
            Ok(()) => json!({}),
            Err(error) if error.kind() == io::ErrorKind::TimedOut => {
                json!({"error": {"code": "deadline_exceeded", "message": "context deadline exceeded"}})
            }
            Err(error) => {
                json!({"error": {"code": "invalid_argument", "message": error.to_string()}})
            }
        };
        let _ = frames.send(frame(2, last)).await;
    });
    // A machine that stops says nothing more: the connection just breaks.
    let frames = stream::poll_fn(move |context| receiver.poll_recv(context)).map(move |frame| {
        if stopped.is_cancelled() {
            Err(io::Error::other("stopped"))
        } else {
            Ok(frame)
        }
    });
    (
        [("content-type", "application/connect+json")],
        Body::from_stream(frames),
    )
        .into_response()
}

/// Goes on when the caller disconnects, and its output is then lost.
async fn run(
    machine: &Machine,
    headers: &HeaderMap,
    body: &[u8],
    frames: &Frames,
) -> io::Result<()> {
    let request: Value = match body {
        [0, a, b, c, d, json @ ..]
            if u32::from_be_bytes([*a, *b, *c, *d]) as usize == json.len() =>
        {
            serde_json::from_slice(json)?
        }
        _ => return Err(io::Error::other("protocol error: incomplete envelope")),
    };
    let process = &request["process"];
    let cwd = process["cwd"].as_str().unwrap_or(".");
    let is_root =
        header(headers, "authorization") == format!("Basic {}", BASE64_STANDARD.encode("root:"));
    let mut child = (machine.script(
        is_root,
        &process["envs"],
        r#"cd "$1" && shift && echo $$ && exec "$@""#,
    ))
    .args([cwd, process["cmd"].as_str().unwrap_or_default()])
    .args(
        process["args"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str),
    )
    .stdin(if request["stdin"] == false {
        Stdio::null()
    } else {
        Stdio::piped()
    })
    .spawn()?;
    let mut stdout = BufReader::new(child.stdout.take().unwrap());
    let mut pid = String::new();
    stdout.read_line(&mut pid).await?;
    let pid = pid
        .trim()
        .parse()
        .map_err(|_| io::Error::other(format!("cwd '{cwd}' does not exist")))?;
    machine
        .processes
        .lock()
        .unwrap()
        .insert(pid, Arc::new(child.stdin.take().into()));
    let _ = frames.send(event(json!({"start": {"pid": pid}}))).await;

    // The end waits for both pipes, which a child in the background may hold.
    let stderr = child.stderr.take().unwrap();
    let ended = async {
        tokio::join!(
            relay(stdout, "stdout", frames),
            relay(stderr, "stderr", frames),
            child.wait()
        )
        .2
    };
    let limit = header(headers, "connect-timeout-ms")
        .parse()
        .map_or(Duration::MAX, Duration::from_millis);
    let ended = tokio::time::timeout(limit, ended).await;
    machine.processes.lock().unwrap().remove(&pid);
    if ended.is_err() {
        signal(machine, pid, "KILL").await;
    }
    let status = ended??;
    // Protobuf's JSON leaves out zero and false.
    let end = match status.code() {
        Some(0) => json!({"exited": true, "status": "exit status 0"}),
        Some(code) => {
            json!({"exitCode": code, "exited": true, "status": format!("exit status {code}")})
        }
        None if status.signal() == Some(15) => {
            json!({"exitCode": -1, "status": "signal: terminated"})
        }
        None => json!({"exitCode": -1, "status": "signal: killed"}),
    };
    let _ = frames.send(event(json!({"end": end}))).await;
    Ok(())
}

async fn relay(mut pipe: impl AsyncRead + Unpin, name: &str, frames: &Frames) {
    let mut piece = vec![0; 32 * 1024];
    while let Ok(length @ 1..) = pipe.read(&mut piece).await {
        let _ = frames
            .send(event(
                json!({"data": {name: BASE64_STANDARD.encode(&piece[..length])}}),
            ))
            .await;
    }
}

/// Reaches one process, and not its group.
async fn signal(machine: &Machine, pid: u64, name: &str) {
    let _ = machine
        .script(true, &Value::Null, &format!("kill -{name} {pid}"))
        .output()
        .await;
}

/// The status, code and message of a unary call's error.
struct Failure(StatusCode, &'static str, &'static str);

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.0, Json(json!({"code": self.1, "message": self.2}))).into_response()
    }
}

fn find(machine: &Machine, body: &Value) -> Result<(u64, Input), Failure> {
    let pid = body["process"]["pid"].as_u64().unwrap_or_default();
    let input = machine.processes.lock().unwrap().get(&pid).cloned();
    Ok((
        pid,
        input.ok_or(Failure(
            StatusCode::NOT_FOUND,
            "not_found",
            "process not found",
        ))?,
    ))
}

async fn send_input(
    Extension(machine): Inside,
    Json(body): Json<Value>,
) -> Result<Json<Value>, Failure> {
    let bytes = body["input"]["stdin"]
        .as_str()
        .and_then(|text| BASE64_STANDARD.decode(text).ok());
    let bytes = bytes.ok_or(Failure(
        StatusCode::BAD_REQUEST,
        "invalid_argument",
        "invalid input",
    ))?;
    let closed = || {
        Failure(
            StatusCode::INTERNAL_SERVER_ERROR,
            "internal",
            "error writing to stdin",
        )
    };
    let (_, input) = find(&machine, &body)?;
    input
        .lock()
        .await
        .as_mut()
        .ok_or_else(closed)?
        .write_all(&bytes)
        .await
        .map_err(|_| closed())?;
    Ok(Json(json!({})))
}

async fn close_stdin(
    Extension(machine): Inside,
    Json(body): Json<Value>,
) -> Result<Json<Value>, Failure> {
    find(&machine, &body)?.1.lock().await.take();
    Ok(Json(json!({})))
}

async fn send_signal(
    Extension(machine): Inside,
    Json(body): Json<Value>,
) -> Result<Json<Value>, Failure> {
    let name = match body["signal"].as_str() {
        Some("SIGNAL_SIGKILL") => "KILL",
        Some("SIGNAL_SIGTERM") => "TERM",
        _ => {
            return Err(Failure(
                StatusCode::NOT_IMPLEMENTED,
                "unimplemented",
                "invalid signal",
            ));
        }
    };
    signal(&machine, find(&machine, &body)?.0, name).await;
    Ok(Json(json!({})))
}

async fn download(
    Extension(machine): Inside,
    Query(query): Query<HashMap<String, String>>,
) -> Result<Vec<u8>, Refusal> {
    let path = query.get("path").map_or("", String::as_str);
    let read = machine
        .script(true, &Value::Null, r#"cat < "$1""#)
        .arg(path)
        .output()
        .await
        .unwrap();
    if !read.status.success() {
        return Err(Refusal(404, format!("path '{path}' does not exist")));
    }
    Ok(read.stdout)
}

async fn upload(
    Extension(machine): Inside,
    Query(query): Query<HashMap<String, String>>,
    headers: HeaderMap,
    body: Bytes,
) -> Result<Json<Value>, Refusal> {
    let path = query.get("path").map_or("", String::as_str);
    let content = match header(&headers, "content-type").split_once("boundary=") {
        Some((_, boundary)) => {
            only_part(&body, boundary).ok_or(Refusal(400, "invalid form".into()))?
        }
        None => &body,
    };
    let mut write = machine.script(
        true,
        &Value::Null,
        r#"mkdir -p "$(dirname "$1")" && cat > "$1""#,
    );
    let mut write = write.arg(path).stdin(Stdio::piped()).spawn().unwrap();
    let _ = write.stdin.take().unwrap().write_all(content).await;
    if !write.wait().await.unwrap().success() {
        return Err(Refusal(500, "error creating file".into()));
    }
    Ok(Json(
        json!([{"name": path.rsplit('/').next(), "path": path, "type": "file"}]),
    ))
}

fn only_part<'a>(form: &'a [u8], boundary: &str) -> Option<&'a [u8]> {
    let start = form.windows(4).position(|bytes| bytes == b"\r\n\r\n")? + 4;
    form[start..].strip_suffix(format!("\r\n--{boundary}--\r\n").as_bytes())
}
