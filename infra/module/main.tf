data "aws_caller_identity" "current" {}
data "aws_partition" "current" {}
data "aws_region" "current" {}

# What the variables are checked against.
locals {
  functions_dir   = coalesce(var.functions_dir, "${path.module}/../../functions")
  known_providers = [for file in fileset(local.functions_dir, "*/src/provider.rs") : split("/", file)[0]]
  known_consumers = [
    for manifest in fileset(local.functions_dir, "*/Cargo.toml") : split("/", manifest)[0]
    if can(regex("(?m)^consumer[ .=]", file("${local.functions_dir}/${manifest}")))
  ]

  endpoint_ranges = {
    tolerance_secs        = [1, 604800]
    memory_mb             = [128, 10240]
    concurrency_limit     = [1, 100000]
    consumer_concurrency  = [2, 1000]
    backlog_alarm_minutes = [5, 10080]
    silence_alarm_hours   = [1, 168]
  }
  log_retentions = [1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1096, 1827, 2192, 2557, 2922, 3288, 3653]
}

# Names and ARNs are spelt out, not read from resources, so that a plan shows every policy in
# full and a new endpoint makes nothing of the others "known after apply".
locals {
  account   = data.aws_caller_identity.current.account_id
  partition = data.aws_partition.current.partition
  region    = data.aws_region.current.region

  bucket           = "${var.name}-bodies-${local.account}-${local.region}"
  index            = "by_time"
  namespace        = "lambda-webhooks/${var.name}"
  parameter_prefix = "/lambda-webhooks/${var.name}"
  queue_url_prefix = "https://sqs.${local.region}.${data.aws_partition.current.dns_suffix}/${local.account}/${var.name}-"

  bucket_arn        = "arn:${local.partition}:s3:::${local.bucket}"
  queue_arn_prefix  = "arn:${local.partition}:sqs:${local.region}:${local.account}:${var.name}-"
  secret_arn_prefix = "arn:${local.partition}:ssm:${local.region}:${local.account}:parameter${local.parameter_prefix}/secrets/"
  table_arn         = "arn:${local.partition}:dynamodb:${local.region}:${local.account}:table/${var.name}"

  endpoints = { for name, e in var.endpoints : name => merge(e, { function = coalesce(e.function, name) }) }
  # The endpoints that each consumer function serves.
  consumers = { for name, e in var.endpoints : e.consumer => name... if e.consumer != "none" }

  tags = { "lambda-webhooks:stack" = var.name }
}
