locals {
  queue_retention_secs = 14 * 24 * 3600
  queue_message_bytes  = 1048576
  # Six times the timeout of the functions that read them, as AWS advises.
  queue_visibility_secs = 6 * local.shared_timeout_secs
  # SQS's largest.
  most_receives = 1000
}

resource "aws_sqs_queue" "events" {
  for_each = local.routes

  name                       = "${var.name}-${each.key}"
  message_retention_seconds  = local.queue_retention_secs
  max_message_size           = local.queue_message_bytes
  visibility_timeout_seconds = each.value.consumer == "none" ? local.queue_visibility_secs : 6 * local.consumer_settings[each.value.consumer].timeout_secs
  sqs_managed_sse_enabled    = true
  tags                       = local.tags
}

# Not inline, so that all queues are made and deleted at once: the provider waits a long time for each.
resource "aws_sqs_queue_redrive_policy" "events" {
  for_each = local.routes

  queue_url = aws_sqs_queue.events[each.key].url
  # A consumer of ours counts tries itself, since SQS also counts a message that only had to wait.
  redrive_policy = jsonencode({
    deadLetterTargetArn = aws_sqs_queue.dead[each.key].arn
    maxReceiveCount     = each.value.consumer == "none" ? local.consumer_schema.max_tries.default : local.most_receives
  })
}

resource "aws_sqs_queue" "dead" {
  for_each = local.routes

  name                      = "${var.name}-${each.key}-dead"
  message_retention_seconds = local.queue_retention_secs
  max_message_size          = local.queue_message_bytes
  sqs_managed_sse_enabled   = true
  tags                      = local.tags
}

# No dead-letter queue: a message here is its event's only copy, and is retried until it is stored.
resource "aws_sqs_queue" "spill" {
  for_each = local.endpoints

  name                       = "${var.name}-${each.key}-spill"
  message_retention_seconds  = local.queue_retention_secs
  max_message_size           = local.queue_message_bytes
  visibility_timeout_seconds = local.queue_visibility_secs
  sqs_managed_sse_enabled    = true
  tags                       = local.tags
}
