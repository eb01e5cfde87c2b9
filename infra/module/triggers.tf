resource "aws_lambda_event_source_mapping" "stream" {
  event_source_arn        = aws_dynamodb_table.events.stream_arn
  function_name           = aws_lambda_function.function["relay"].arn
  starting_position       = "TRIM_HORIZON"
  batch_size              = 100
  function_response_types = ["ReportBatchItemFailures"]
  tags                    = local.tags

  # Giving up keeps one bad record from blocking its shard. The sweeper queues what is given up.
  maximum_retry_attempts        = 3
  maximum_record_age_in_seconds = 3600

  filter_criteria {
    filter {
      pattern = jsonencode({ eventName = ["INSERT"], dynamodb = { Keys = { sk = { S = ["event"] } } } })
    }
  }
}

resource "aws_lambda_event_source_mapping" "spill" {
  for_each = local.endpoints

  event_source_arn        = aws_sqs_queue.spill[each.key].arn
  function_name           = aws_lambda_function.function["relay"].arn
  batch_size              = 10
  function_response_types = ["ReportBatchItemFailures"]
  tags                    = local.tags

  # While the table is down, the relay must not take the concurrency that receivers need to spill.
  scaling_config {
    maximum_concurrency = 10
  }
}

locals {
  # On a paced route, Lambda takes no more messages at once than can start in this time. None then waits longer than an
  # invocation has to spare. A trigger has at least two instances, so one batch is at most half of them.
  pace_window_secs = 25
  batch_sizes      = { for id, r in local.routes : id => r.max_per_second == null ? 10 : min(10, max(1, floor(r.max_per_second * local.pace_window_secs / 2))) }
}

resource "aws_lambda_event_source_mapping" "consumer" {
  for_each = { for id, r in local.routes : id => r if r.consumer != "none" }

  event_source_arn        = aws_sqs_queue.events[each.key].arn
  function_name           = aws_lambda_function.function[each.value.consumer].arn
  batch_size              = local.batch_sizes[each.key]
  function_response_types = ["ReportBatchItemFailures"]
  tags                    = local.tags

  scaling_config {
    maximum_concurrency = each.value.max_per_second == null ? each.value.consumer_concurrency : min(
      each.value.consumer_concurrency, max(2, floor(each.value.max_per_second * local.pace_window_secs / local.batch_sizes[each.key]))
    )
  }

  # `hookctl pause` and `resume` own this switch.
  lifecycle {
    ignore_changes = [enabled]
  }
}

resource "aws_cloudwatch_event_rule" "sweep" {
  name                = "${var.name}-sweeper"
  schedule_expression = "rate(1 minute)"
  tags                = local.tags
}

resource "aws_cloudwatch_event_target" "sweep" {
  rule = aws_cloudwatch_event_rule.sweep.name
  arn  = aws_lambda_function.function["sweeper"].arn
}

resource "aws_lambda_permission" "sweep" {
  statement_id  = "Schedule"
  function_name = aws_lambda_function.function["sweeper"].function_name
  action        = "lambda:InvokeFunction"
  principal     = "events.amazonaws.com"
  source_arn    = aws_cloudwatch_event_rule.sweep.arn
}

# The next minute's run is the retry; Lambda's own would only overlap with it.
resource "aws_lambda_function_event_invoke_config" "sweep" {
  function_name                = aws_lambda_function.function["sweeper"].function_name
  maximum_retry_attempts       = 0
  maximum_event_age_in_seconds = 60
}
