output "urls" {
  description = "The URL to give each endpoint's provider."
  value       = { for name, e in local.endpoints : name => coalesce(e.public_url, local.urls[name]) }
}

output "function_urls" {
  description = "Each endpoint's Function URL: the origin for a proxy of your own."
  value       = { for name, url in aws_lambda_function_url.endpoint : name => url.function_url }
}

output "queues" {
  description = "Each route's queue and dead-letter queue, and the function that reads it. The key is <endpoint>, or <endpoint>_<route> for a route not named default."
  value = { for name, r in local.routes : name => {
    consumer        = r.consumer
    url             = aws_sqs_queue.events[name].url
    arn             = aws_sqs_queue.events[name].arn
    dead_letter_url = aws_sqs_queue.dead[name].url
    dead_letter_arn = aws_sqs_queue.dead[name].arn
  } }
}

output "table_arn" {
  description = "The table of events."
  value       = aws_dynamodb_table.events.arn
}

output "bucket_arn" {
  description = "The bucket of large bodies. A consumer of your own needs s3:GetObject on <bucket_arn>/<endpoint>/*."
  value       = aws_s3_bucket.bodies.arn
}

output "consumer_roles" {
  description = "The role name of each consumer function, for attaching what your handler needs."
  value       = { for name in keys(local.consumers) : name => aws_iam_role.function[name].name }
}

output "alarm_topic_arn" {
  description = "The SNS topic that every alarm notifies."
  value       = aws_sns_topic.alarms.arn
}

output "domain_target" {
  description = "Where the custom domain's DNS record must point; null without one."
  value = one([for domain in aws_apigatewayv2_domain_name.front : {
    name    = domain.domain_name_configuration[0].target_domain_name
    zone_id = domain.domain_name_configuration[0].hosted_zone_id
  }])
}

output "next_steps" {
  description = "The commands that make a new stack or endpoint live."
  value = join("\n", concat(
    ["export AWS_REGION=${local.region}", "make deploy STACK=${var.name}"],
    contains(keys(local.consumers), "forwarder") ? ["${local.hookctl} secrets generate forwarder"] : [],
    [for name in keys(local.endpoints) : "${local.hookctl} secrets add ${name}"],
    [for r in values(local.routes) : "${local.hookctl} secrets generate ${r.endpoint} --route ${r.name}" if r.own_signing_secret],
    [for name in distinct(flatten([for r in values(local.routes) : r.secret_names])) : "${local.hookctl} secrets add forwarder/${name}"],
    length(var.alarm_emails) == 0 ? ["# Alarms reach nobody until you set alarm_emails or subscribe to the topic ${aws_sns_topic.alarms.name}."] : [],
  ))
}
