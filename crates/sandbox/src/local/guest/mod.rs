//! The first process of a local sandbox: it starts what the host asks for.
//!
//! Each request is four descriptors. The first is a socket that brings a [`Request`] as a
//! line of JSON and takes back the exit code as a byte; the others are the process's input, output
//! and errors. As process 1 the guest cannot be killed from inside, and has to reap orphans.

mod processes;
#[cfg(target_os = "linux")]
mod touched;
mod watchdog;

use std::{
    collections::HashMap,
    fs::File,
    io::{self, BufRead, BufReader, IoSlice, IoSliceMut, Write},
    mem::MaybeUninit,
    net::TcpListener,
    os::{
        fd::{AsFd, OwnedFd},
        unix::{net::UnixStream, process::CommandExt},
    },
    sync::{LazyLock, Mutex, MutexGuard, PoisonError},
    thread::{self, Thread},
};

use rustix::{
    net::{
        RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
        SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
    },
    process::{self, Pid, Signal, WaitId, WaitIdOptions, WaitOptions},
};
use serde::{Deserialize, Serialize};

use crate::{SHELL, WORKSPACE, network::PROXY_PORT};

/// The first argument with which our program is started as a guest. The three limits follow, and then the
/// ports that lead to the host.
pub const ARGUMENT: &str = "sandbox-guest";

/// A shell's exit code for a program that does not start.
const CANNOT_RUN: u8 = 127;

/// What the host asks for.
#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    /// A shell with these arguments.
    Run(Vec<String>),
    /// The paths that were touched, each ended by a NUL. It fails where they are not known.
    Touched,
}

/// The processes that have not ended, each with the socket for its exit code.
fn running() -> MutexGuard<'static, HashMap<Pid, UnixStream>> {
    static RUNNING: LazyLock<Mutex<HashMap<Pid, UnixStream>>> = LazyLock::new(Mutex::default);
    RUNNING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Serves the socket on standard input until the host closes it.
pub fn serve() -> io::Result<()> {
    // Keeps the sandbox's other processes from tracing this one.
    #[cfg(target_os = "linux")]
    process::set_dumpable_behavior(process::DumpableBehavior::NotDumpable)?;
    let reaper = thread::Builder::new().spawn(reap)?;
    let mut numbers = std::env::args().skip(2).flat_map(|it| it.parse::<u64>());
    let limits = Vec::from_iter(numbers.by_ref().take(3)).try_into();
    watchdog::start(limits.map_err(|_| io::ErrorKind::InvalidInput)?)?;
    // The host takes the connections to these ports. Receiving them also says that the guest is ready.
    let passed_on = numbers.flat_map(u16::try_from);
    for port in [PROXY_PORT].into_iter().chain(passed_on) {
        let listener = TcpListener::bind(("127.0.0.1", port))?;
        send(io::stdin(), &[listener.into()])?;
    }
    while let Some(descriptors) = receive(io::stdin())? {
        let reaper = reaper.thread().clone();
        // Where no thread can be had, the host sees its socket close.
        let _ = thread::Builder::new().spawn(move || run(descriptors, &reaper));
    }
    Ok(())
}

/// Sends file descriptors over a Unix socket.
pub(super) fn send<const N: usize>(
    socket: impl AsFd,
    descriptors: &[OwnedFd; N],
) -> io::Result<usize> {
    let descriptors = descriptors.each_ref().map(AsFd::as_fd);
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(4))];
    let mut ancillary = SendAncillaryBuffer::new(&mut space);
    ancillary.push(SendAncillaryMessage::ScmRights(&descriptors));
    Ok(sendmsg(
        socket,
        &[IoSlice::new(&[0])],
        &mut ancillary,
        SendFlags::empty(),
    )?)
}

/// Receives file descriptors from a Unix socket. `None` when the other end has closed.
pub(super) fn receive<const N: usize>(socket: impl AsFd) -> io::Result<Option<[OwnedFd; N]>> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(4))];
    let mut ancillary = RecvAncillaryBuffer::new(&mut space);
    #[cfg(target_os = "linux")]
    let flags = RecvFlags::CMSG_CLOEXEC;
    #[cfg(not(target_os = "linux"))]
    let flags = RecvFlags::empty();
    recvmsg(
        socket,
        &mut [IoSliceMut::new(&mut [0])],
        &mut ancillary,
        flags,
    )?;
    let Some(RecvAncillaryMessage::ScmRights(descriptors)) = ancillary.drain().next() else {
        return Ok(None);
    };
    let descriptors: Vec<OwnedFd> = descriptors.collect();
    Ok(descriptors.try_into().ok())
}

/// Serves one request: starts its process, and kills that if the host closes the socket first.
fn run([control, stdin, stdout, stderr]: [OwnedFd; 4], reaper: &Thread) -> io::Result<()> {
    let mut exit = UnixStream::from(control);
    let mut control = BufReader::new(exit.try_clone()?);
    let mut line = String::new();
    control.read_line(&mut line)?;
    let args = match serde_json::from_str(&line)? {
        Request::Run(args) => args,
        Request::Touched => {
            let is_known = print_touched(stdout.into())?;
            return exit.write_all(&[u8::from(!is_known)]);
        }
    };

    // Held from before the process starts, so that the reaper cannot miss a quick one.
    let mut processes = running();
    let spawned = std::process::Command::new(SHELL)
        .args(args)
        .current_dir(WORKSPACE)
        .stdin(stdin)
        .stdout(stdout)
        .stderr(stderr.try_clone()?)
        .process_group(0)
        .spawn();
    let pid = match spawned {
        Ok(child) => Pid::from_child(&child),
        Err(error) => {
            writeln!(File::from(stderr), "{SHELL}: {error}")?;
            return exit.write_all(&[CANNOT_RUN]);
        }
    };
    processes.insert(pid, exit);
    drop(processes);
    drop(stderr);
    reaper.unpark();

    // The host sends nothing more, so this returns when it closes the socket.
    let _ = control.fill_buf();
    if running().contains_key(&pid) {
        process::kill_process_group(pid, Signal::KILL)?;
    }
    Ok(())
}

/// Prints the paths that were touched since the last call, and returns whether they are known.
#[cfg(target_os = "linux")]
fn print_touched(mut output: File) -> io::Result<bool> {
    static TOUCHED: LazyLock<Mutex<touched::Touched>> = LazyLock::new(Mutex::default);
    let paths = TOUCHED
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .take();
    let mut list = Vec::new();
    for path in paths.iter().flatten() {
        list.extend(path.as_os_str().as_encoded_bytes());
        list.push(0);
    }
    output.write_all(&list)?;
    Ok(paths.is_some())
}

#[cfg(not(target_os = "linux"))]
fn print_touched(_: File) -> io::Result<bool> {
    Ok(false)
}

/// Reaps every child for ever, orphans included, and reports the exit codes that the host waits
/// for.
fn reap() {
    loop {
        if process::waitid(WaitId::All, WaitIdOptions::EXITED | WaitIdOptions::NOWAIT).is_err() {
            thread::park();
        }
        let mut processes = running();
        while let Ok(Some((pid, status))) = process::wait(WaitOptions::NOHANG) {
            let Some(mut exit) = processes.remove(&pid) else {
                continue;
            };
            let signal_code = status.terminating_signal().map(|signal| 128 + signal);
            if let Some(code) = status.exit_status().or(signal_code) {
                let _ = exit.write_all(&[code as u8]);
            }
        }
    }
}
