//! What every engine does with a task's images.

use anyhow::Result;
use pullwright_protocol::{Event, Image};

use crate::{Host, Instruction, model::estimate::IMAGE_TOKENS};

/// What a model is told in place of images that it cannot see.
pub const UNSEEN: &str = include_str!("../prompts/no-images.md");

/// The line that goes before an image, and names where it is from.
pub fn label(image: &Image) -> String {
    include_str!("../prompts/image.md")
        .trim_end()
        .replace("{source}", &image.source)
}

/// Keeps the images that fit a quarter of the window, since no compaction makes them smaller.
pub async fn fit(instruction: &mut Instruction, window: u64, host: &dyn Host) -> Result<()> {
    let room = (window / 4 / IMAGE_TOKENS) as usize;
    if let Instruction::Start { images, .. } = instruction
        && images.len() > room
    {
        let note = format!(
            "The model has room for only {room} of the {} images.",
            images.len()
        );
        images.truncate(room);
        host.emit(Event::note(note)).await?;
    }
    Ok(())
}

/// The note that the work goes on without images, with the server's reason.
pub fn dropped(reason: &str) -> Event {
    Event::note(format!(
        "The model server refused the images ({reason}), so the work goes on without them."
    ))
}
