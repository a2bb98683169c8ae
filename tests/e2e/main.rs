//! The real binary, with real git, bubblewrap and SQLite, against a fake GitHub and a scripted model.

mod app;
mod approval;
mod custody;
mod issue;
mod limits;
mod models;
mod sandbox;
mod server;
mod settings;
mod task;
mod terminal;
mod tools;
mod webhook;
mod world;
