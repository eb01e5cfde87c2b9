data "aws_caller_identity" "current" {}
data "aws_partition" "current" {}
data "aws_region" "current" {}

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
  routes_arn_prefix = "arn:${local.partition}:ssm:${local.region}:${local.account}:parameter${local.parameter_prefix}/routes/"
  secret_arn_prefix = "arn:${local.partition}:ssm:${local.region}:${local.account}:parameter${local.parameter_prefix}/secrets/"
  table_arn         = "arn:${local.partition}:dynamodb:${local.region}:${local.account}:table/${var.name}"

  tags = { "lambda-webhooks:stack" = var.name }
}
