//! What every engine does with a reply that is paid for.

use anyhow::Result;
use pullwright_protocol::Event;

use crate::{
    Host, Meter,
    model::{Catalog, Price, Reply, Tokens},
};

const NO_CACHE: &str = "The model server reports no cache reads on long prompts, so each turn may cost up to \
    ten times what it should. If it is a gateway, check that it passes prompt caching on, and that it knows the model.";

/// A reply, and all that its cost depends on.
pub struct Bill<'a> {
    pub reply: &'a Reply,
    /// What counts where the server reports no usage.
    pub estimate: Tokens,
    /// The price of the model that was asked.
    pub price: Option<Price>,
    pub catalog: &'a Catalog,
}

impl Bill<'_> {
    /// Counts it, each part at the price of the model that wrote it, and tells the host.
    pub async fn settle(self, meter: &mut Meter, host: &dyn Host) -> Result<()> {
        let tokens = self.reply.tokens.unwrap_or(self.estimate);
        let mut charges = vec![(tokens, self.price)];
        if let Some(fallback) = &self.reply.fallback {
            let price = self.catalog.facts(&fallback.model).price;
            charges = vec![(tokens, price.or(self.price))];
            charges.extend(fallback.declined.iter().map(|&tokens| (tokens, self.price)));
            if fallback.is_new {
                host.emit(Event::note(fallback.note())).await?;
            }
        }
        host.emit(Event::Usage(meter.count(&charges))).await?;
        if self.reply.tokens.is_some() && meter.notices_no_cache(tokens) {
            host.emit(Event::note(NO_CACHE)).await?;
        }
        Ok(())
    }
}
