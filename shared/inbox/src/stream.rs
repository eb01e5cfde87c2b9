//! The table's stream, as Lambda hands it to the relay.

use platform::Error;
use serde::Deserialize;
use serde_dynamo::AttributeValue;

use crate::Stored;
use crate::item::EVENT;

/// One change to the table.
#[derive(Deserialize)]
pub struct StreamRecord {
    #[serde(rename = "eventName")]
    name: String,
    dynamodb: Change,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Change {
    sequence_number: String,
    #[serde(default)]
    new_image: serde_dynamo::Item,
}

impl StreamRecord {
    /// Names the record in the list of those to try again.
    pub fn sequence_number(&self) -> &str {
        &self.dynamodb.sequence_number
    }

    /// The event that this change stored. `None` for any other change, such as a rejected request or a variant.
    ///
    /// The trigger filters those out too, but the promise that nothing unverified is queued must not rest on a setting.
    pub fn into_new_event(self) -> Option<Result<Stored, Error>> {
        let item = self.dynamodb.new_image;
        let is_event = matches!(item.get("sk"), Some(AttributeValue::S(sk)) if sk == EVENT);
        if self.name != "INSERT" || !is_event || item.contains_key("erased_at") {
            return None;
        }
        Some(Stored::from_item(item))
    }
}
