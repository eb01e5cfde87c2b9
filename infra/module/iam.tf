locals {
  read_queue = ["sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:ChangeMessageVisibility", "sqs:GetQueueAttributes"]

  send_to_every_queue = {
    Action = ["sqs:SendMessage"]
    Resource = distinct(flatten([for id, r in local.routes : [
      "${local.queue_arn_prefix}${r.name == "default" ? id : "${r.endpoint}_*"}",
      # An event on which a filter fails goes straight to the dead letters.
      r.name == "default" && contains(local.routed_endpoints, id) ? ["${local.queue_arn_prefix}${id}-dead"] : [],
    ]]))
  }

  read_routes = { for sid in ["Routes"] :
    sid => { Action = ["ssm:GetParameter"], Resource = ["${local.routes_arn_prefix}*"] } if length(local.routed_endpoints) > 0
  }

  # It reads an endpoint's own secret only where it signs as the provider.
  forwarder_secrets = distinct(flatten(["forwarder", [for r in values(local.routes) : [
    [for name in r.secret_names : "forwarder/${name}"],
    r.own_signing_secret ? ["forwarder/${r.endpoint}.${r.name}"] : [],
    r.sign_as == "provider" ? [r.endpoint] : [],
  ]]]))

  # A transaction needs no action of its own: each Put in it is checked as a PutItem.
  receiver_grants = { for name in keys(local.endpoints) : name => {
    Secret = { Action = ["ssm:GetParameter"], Resource = ["${local.secret_arn_prefix}${name}"] }
    Bodies = { Action = ["s3:PutObject"], Resource = ["${local.bucket_arn}/${name}/*", "${local.bucket_arn}/_spill/${name}/*"] }
    Spill  = { Action = ["sqs:SendMessage"], Resource = ["${local.queue_arn_prefix}${name}-spill"] }
    Table = {
      Action    = ["dynamodb:PutItem", "dynamodb:UpdateItem"]
      Resource  = [local.table_arn]
      Condition = { "ForAllValues:StringLike" = { "dynamodb:LeadingKeys" = ["${name}#*"] } }
    }
  } }

  consumer_grants = { for consumer, ids in local.consumers : consumer => merge({
    Queues      = { Action = local.read_queue, Resource = [for id in ids : "${local.queue_arn_prefix}${id}"] }
    DeadLetters = { Action = ["sqs:SendMessage"], Resource = [for id in ids : "${local.queue_arn_prefix}${id}-dead"] }
    Bodies      = { Action = ["s3:GetObject"], Resource = distinct([for id in ids : "${local.bucket_arn}/${local.routes[id].endpoint}/*"]) }
    Table = {
      Action    = ["dynamodb:UpdateItem"]
      Resource  = [local.table_arn]
      Condition = { "ForAllValues:StringLike" = { "dynamodb:LeadingKeys" = [for id in ids : "${id}#*"] } }
    }
    Secret = {
      Action   = ["ssm:GetParameter"]
      Resource = [for name in(consumer == "forwarder" ? local.forwarder_secrets : ["${consumer}/*"]) : "${local.secret_arn_prefix}${name}"]
    }
  }, { for sid, grant in local.read_routes : sid => grant if consumer == "forwarder" }) }

  # To run a filter on a large body, and to record that it failed.
  run_filters = { for sid, grant in {
    Bodies = { Action = ["s3:GetObject"], Resource = [for name in local.routed_endpoints : "${local.bucket_arn}/${name}/*"] }
    Claims = { Action = ["dynamodb:UpdateItem"], Resource = [local.table_arn] }
  } : sid => grant if length(local.routed_endpoints) > 0 }

  grants = merge(local.receiver_grants, local.consumer_grants, {
    relay = merge(local.read_routes, {
      Stream = {
        Action   = ["dynamodb:DescribeStream", "dynamodb:GetRecords", "dynamodb:GetShardIterator"]
        Resource = ["${local.table_arn}/stream/*"]
      }
      # Lambda asks for this action, and it takes no narrower resource.
      ListStreams = { Action = ["dynamodb:ListStreams"], Resource = ["*"] }
      Table       = { Action = ["dynamodb:BatchGetItem", "dynamodb:BatchWriteItem", "dynamodb:PutItem", "dynamodb:UpdateItem"], Resource = [local.table_arn] }
      Queues      = local.send_to_every_queue
      Spill       = { Action = local.read_queue, Resource = [for name in keys(local.endpoints) : "${local.queue_arn_prefix}${name}-spill"] }
      Bodies      = { Action = ["s3:GetObject", "s3:PutObject"], Resource = ["${local.bucket_arn}/*"] }
    })
    sweeper = merge(local.read_routes, local.run_filters, {
      Index = { Action = ["dynamodb:Query"], Resource = ["${local.table_arn}/index/${local.index}"] }
      Table = {
        Action   = ["dynamodb:BatchGetItem", "dynamodb:BatchWriteItem", "dynamodb:PutItem"]
        Resource = [local.table_arn]
      }
      Queues = local.send_to_every_queue
      # For the spill messages that a receiver left in S3.
      Spill      = { Action = ["sqs:SendMessage"], Resource = [for name in keys(local.endpoints) : "${local.queue_arn_prefix}${name}-spill"] }
      ListParked = { Action = ["s3:ListBucket"], Resource = [local.bucket_arn] }
      Parked     = { Action = ["s3:DeleteObject", "s3:GetObject"], Resource = ["${local.bucket_arn}/_spill/*"] }
    })
  })

  policies = { for name, grants in local.grants : name => jsonencode({
    Version = "2012-10-17"
    Statement = [
      for sid, grant in merge(grants, {
        Logs = {
          Action   = ["logs:CreateLogStream", "logs:PutLogEvents"]
          Resource = ["arn:${local.partition}:logs:${local.region}:${local.account}:log-group:${aws_cloudwatch_log_group.function[name].name}:*"]
        }
      }) : merge(grant, { Sid = sid, Effect = "Allow" })
    ]
  }) }
}

resource "aws_iam_role" "function" {
  for_each = local.functions

  # Roles are global, and the same stack may exist in two regions.
  name = "${var.name}-${each.key}-${local.region}"
  tags = local.tags

  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "lambda.amazonaws.com" } }]
  })
}

resource "aws_iam_role_policy" "function" {
  for_each = local.functions

  name   = "lambda-webhooks"
  role   = aws_iam_role.function[each.key].name
  policy = local.policies[each.key]

  lifecycle {
    precondition {
      condition     = length(local.policies[each.key]) <= 10240
      error_message = "${each.key} serves so many routes that its policy is over IAM's limit. Use shorter names, or move some endpoints to a second stack."
    }
  }
}
