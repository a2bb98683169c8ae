//! The real binary, with real git, bubblewrap and SQLite, against a fake GitHub and a scripted model.

mod app;
mod approval;
mod backends;
mod browser;
mod clis;
mod custody;
mod files;
mod issue;
mod limits;
mod mcp;
mod models;
mod proof;
mod sandbox;
mod server;
mod settings;
mod setup;
mod sign_in;
mod task;
mod terminal;
mod tools;
mod vendor;
mod web;
mod webhook;
mod world;
