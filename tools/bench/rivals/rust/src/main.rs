//! A receiver in the shape of `cargo lambda new --http`: verify, claim the id, send the body.

use std::env;
use std::time::{SystemTime, UNIX_EPOCH};

use aws_sdk_dynamodb::types::AttributeValue;
use lambda_http::{Body, Error, Request, Response, service_fn, tracing};
use standardwebhooks::Webhook;

#[tokio::main]
async fn main() -> Result<(), Error> {
    tracing::init_default_subscriber();
    let config = aws_config::load_from_env().await;
    let (dynamodb, sqs) = (aws_sdk_dynamodb::Client::new(&config), aws_sdk_sqs::Client::new(&config));
    let (table, queue) = (env::var("WEBHOOK_TABLE")?, env::var("QUEUE_URL")?);
    let get = aws_sdk_ssm::Client::new(&config).get_parameter().name(env::var("WEBHOOK_SECRETS_PARAMETER")?);
    let secret = get.with_decryption(true).send().await?.parameter.and_then(|parameter| parameter.value);
    let webhook = Webhook::new(&secret.ok_or("no secret")?)?;

    let handle = async |request: Request| -> Result<Response<Body>, Error> {
        if webhook.verify(request.body(), request.headers()).is_err() {
            return Ok(Response::builder().status(401).body("unauthorized".into())?);
        }
        let id = request.headers()["webhook-id"].to_str()?;
        let expires_at = SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs() + 35 * 86400;
        let put = dynamodb
            .put_item()
            .table_name(&table)
            .item("pk", AttributeValue::S(id.into()))
            .item("expires_at", AttributeValue::N(expires_at.to_string()))
            .condition_expression("attribute_not_exists(pk)");
        match put.send().await.map_err(|error| error.into_service_error()) {
            Ok(_) => {}
            Err(error) if error.is_conditional_check_failed_exception() => {
                return Ok(Response::new("duplicate".into()));
            }
            Err(error) => return Err(error.into()),
        }
        sqs.send_message().queue_url(&queue).message_body(str::from_utf8(request.body())?).send().await?;
        Ok(Response::new("stored".into()))
    };
    lambda_http::run(service_fn(&handle)).await
}
