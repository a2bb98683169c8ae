//! Reads what a person types while a run works. The terminal's own echo would be overwritten by the spinner.

use std::io::stdin;

use rustix::{
    process::getpgrp,
    termios::{
        LocalModes, OptionalActions, SpecialCodeIndex, Termios, tcgetattr, tcgetpgrp, tcsetattr,
    },
};

const BACKSPACE: char = '\x08';
const DELETE: char = '\x7f';
const CONTROL_U: char = '\x15';
const CONTROL_W: char = '\x17';

/// The terminal, set so that a read never waits. Dropping this sets it back.
pub struct Keyboard {
    usual: Termios,
    own: Termios,
    /// The start of a character whose other bytes have yet to come.
    bytes: Vec<u8>,
    /// What has been typed since the last Enter.
    pub line: String,
}

/// Whether this process may touch the terminal. One in the background would be stopped for that.
fn is_in_foreground() -> bool {
    tcgetpgrp(stdin())
        .ok()
        .is_none_or(|group| group == getpgrp())
}

impl Keyboard {
    /// With `echoes`, the terminal goes on showing what is typed.
    pub fn open(echoes: bool) -> Option<Self> {
        let usual = tcgetattr(stdin()).ok().filter(|_| is_in_foreground())?;
        let mut own = usual.clone();
        own.local_modes.remove(LocalModes::ICANON);
        own.local_modes.set(LocalModes::ECHO, echoes);
        own.special_codes[SpecialCodeIndex::VMIN] = 0;
        own.special_codes[SpecialCodeIndex::VTIME] = 0;
        tcsetattr(stdin(), OptionalActions::Now, &own).ok()?;
        Some(Self {
            usual,
            own,
            bytes: Vec::new(),
            line: String::new(),
        })
    }

    /// Takes in what has been typed, and returns the lines that it ends. Pasted lines come together.
    pub fn read(&mut self) -> Option<String> {
        // A shell sets the terminal back when it suspends us, and a read would then wait.
        if !is_in_foreground() || tcsetattr(stdin(), OptionalActions::Now, &self.own).is_err() {
            return None;
        }
        let mut chunk = [0; 4096];
        while let Ok(length @ 1..) = rustix::io::read(stdin(), &mut chunk) {
            self.bytes.extend(&chunk[..length]);
        }
        let whole = match str::from_utf8(&self.bytes) {
            Err(error) if error.error_len().is_none() => error.valid_up_to(),
            _ => self.bytes.len(),
        };
        let typed = Vec::from_iter(self.bytes.drain(..whole));
        let ended = edit(&mut self.line, &String::from_utf8_lossy(&typed));
        let ended = ended.trim();
        (!ended.is_empty()).then(|| ended.into())
    }

    /// Sets the terminal back, and returns what was typed and never passed on.
    pub fn close(mut self) -> Option<String> {
        let mut lines = Vec::from_iter(self.read());
        lines.push(std::mem::take(&mut self.line));
        Some(lines.join("\n")).filter(|text| !text.trim().is_empty())
    }
}

impl Drop for Keyboard {
    fn drop(&mut self) {
        if is_in_foreground() {
            let _ = tcsetattr(stdin(), OptionalActions::Now, &self.usual);
        }
    }
}

/// Applies `keys` to `line`, and returns the lines that they end.
fn edit(line: &mut String, keys: &str) -> String {
    let mut ended = String::new();
    for key in console::strip_ansi_codes(keys).chars() {
        match key {
            '\n' | '\r' => ended += &format!("{}\n", std::mem::take(line)),
            BACKSPACE | DELETE => drop(line.pop()),
            CONTROL_U => line.clear(),
            CONTROL_W => line.truncate(line.trim_end().rfind(' ').map_or(0, |space| space + 1)),
            _ if key.is_control() && key != '\t' => {}
            _ => line.push(key),
        }
    }
    ended
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_keys_edit_a_line() {
        let mut line = String::new();
        let keys = "wrong\x15use thé\x7fe \x1b[Aold \x17new port\nand";
        assert_eq!(edit(&mut line, keys), "use the new port\n");
        assert_eq!(line, "and");
    }
}
