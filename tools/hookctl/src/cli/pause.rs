use hookctl::pause;
use hookctl::stack::Stack;
use inbox::QUEUE_RETENTION;
use jiff::Timestamp;

use super::{Verdict, output};

#[derive(clap::Args)]
pub struct Routes {
    endpoint: String,
    /// Only this route [default: all that have a consumer]
    #[arg(long)]
    route: Option<String>,
}

impl Routes {
    pub async fn pause(self, stack: &Stack) -> Verdict {
        let endpoint = stack.endpoint(&self.endpoint).await?;
        for route in pause::routes(&endpoint, self.route.as_deref())? {
            let expiry = output::time(pause::pause(stack, &endpoint, route).await? + QUEUE_RETENTION);
            let name = endpoint.arguments_for(route);
            output::hint(format!("Paused. Run `hookctl resume {name}` before {expiry}, when its messages expire."))?;
        }
        output::note("Events are still received. Lambda can take a minute to stop reading the queue.");
        Ok(true)
    }

    pub async fn resume(self, stack: &Stack) -> Verdict {
        let endpoint = stack.endpoint(&self.endpoint).await?;
        for route in pause::routes(&endpoint, self.route.as_deref())? {
            let (since, name) = (pause::resume(stack, &endpoint, route).await?, endpoint.arguments_for(route));
            output::line(format!("Running: {name}"))?;
            if since.is_some_and(|since| since + QUEUE_RETENTION < Timestamp::now()) {
                output::note(format!("Its oldest messages expired. Run `hookctl redrive {name} --unfinished`."));
            }
        }
        Ok(true)
    }
}
