//! What an evaluation has found so far, by name.

use serde::{Serialize, de::DeserializeOwned};

use crate::{
    Result, Store,
    encoding::{from_json, to_json},
};

impl Store {
    pub async fn measurement<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let query = sqlx::query("SELECT value FROM measurements WHERE name = $1");
        let row: Option<(String,)> = self.row(query.bind(name)).await?;
        row.map(|(value,)| from_json(&value)).transpose()
    }

    pub async fn save_measurement(&self, name: &str, value: &impl Serialize) -> Result<()> {
        let save = sqlx::query(
            "INSERT INTO measurements (name, value) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2",
        );
        self.execute(save.bind(name).bind(to_json(value)?)).await?;
        Ok(())
    }
}
