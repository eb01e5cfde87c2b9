# An alarm is named <stack>-<endpoint, route id or function>.<kind>. The runbook and users' paging rules
# depend on these names. No name that a user picks holds a dot, so two alarms never collide.
#
# Each fires when its one metric, or its `expression`, reaches `threshold` in `periods` periods in
# a row. CloudWatch bills an alarm by the metrics that it reads.
locals {
  hookctl = "hookctl --stack ${var.name}"

  endpoint_alarms = [for name, e in local.endpoints : { for kind, alarm in {
    # Scanners lack the provider's headers, so are not counted. The comparison spares a provider
    # that tests with a bad signature beside a good one; the 10 catches one wrong secret of two.
    rejected = {
      metrics     = ["rejected", "accepted"]
      expression  = "IF(FILL(rejected, 0) > FILL(accepted, 0) OR FILL(rejected, 0) >= 10, 1, 0)"
      period_secs = 900
      description = "Deliveries to ${name} fail verification, most often because the secret is wrong. See why with `${local.hookctl} rejected list ${name}`, store the right secret with `secrets add ${name}`, then run `rejected recover ${name}`."
    }
    "5xx" = {
      metrics     = ["unavailable", "errors"]
      expression  = "FILL(unavailable, 0) + FILL(errors, 0)"
      description = "${name} answers 5xx: it has no secret or no code, or could store nothing. Run `${local.hookctl} status` and read the log /aws/lambda/${var.name}-${name}. Afterwards, ask a provider that does not retry to resend."
    }
    throttled = {
      metrics     = ["throttles"]
      description = "Lambda refuses deliveries to ${name} with 429. Raise its concurrency_limit, or the account's quota of concurrent executions. Afterwards, ask a provider that does not retry to resend."
    }
    spill-stuck = {
      metrics     = ["spill_age"]
      threshold   = 900
      description = "Acknowledged events of ${name} have waited 15 minutes to be stored. The spill queue holds their only copy, for 14 days: do not purge it. Read the log /aws/lambda/${var.name}-relay and fix what keeps it from the table."
    }
    silent = e.silence_alarm_hours == null ? null : {
      metrics     = ["accepted"]
      comparison  = "LessThanThreshold"
      missing     = "breaching"
      period_secs = 3600
      periods     = e.silence_alarm_hours
      description = "${name} has accepted nothing for ${e.silence_alarm_hours} hours. Check that the provider has not disabled the webhook and still has the right URL."
    }
    } : "${name}.${kind}" => merge(alarm, { metrics = { for id in alarm.metrics : id => local.endpoint_metrics[name][id] } }) if alarm != null
  }]

  route_alarms = [for id, r in local.routes : { for kind, alarm in {
    backlog = {
      metrics     = ["age"]
      threshold   = r.backlog_alarm_minutes * 60
      description = "A message of ${id} has waited ${r.backlog_alarm_minutes} minutes. Check that its consumer runs and is not paused; if it is only slow, raise consumer_concurrency or max_per_second. `${local.hookctl} status` shows the queue."
    }
    expiring = {
      metrics     = ["age"]
      threshold   = local.queue_retention_secs - 2 * 24 * 3600
      description = "Messages of ${id} expire within two days. If it is paused, run `${local.hookctl} resume ${r.arguments}`. The table keeps the events, so `${local.hookctl} redrive ${r.arguments} --unfinished` brings back any that expire."
    }
    # SQS leaves a message out of the age metric after its third receive, and a reported failure
    # is no Lambda error. Without this, a consumer's outage would show only as dead letters, a day later.
    failing = {
      metrics     = ["received", "deleted"]
      expression  = "IF(FILL(received, 0) >= 2 * FILL(deleted, 0) + 5, 1, 0)"
      period_secs = 900
      description = "Most tries to ${r.consumer == "forwarder" ? "forward" : "handle"} events of ${id} fail. `${local.hookctl} events show ${r.arguments} <id>` gives an event's last error. Fix ${r.consumer == "forwarder" ? "the app at forward_url" : "the consumer"}; the retries then succeed by themselves."
    }
    in-flight = {
      metrics     = ["in_flight"]
      threshold   = 100000
      description = "100,000 messages of ${id} are being handled or waiting for a retry, and SQS stops delivering at about 120,000. Fix the consumer, which is failing or not deleting what it receives."
    }
    dead-letters = {
      metrics     = ["dead"]
      description = "The consumer gave up on events of ${id}, or its filter failed on them. `${local.hookctl} events show ${r.arguments} <id>` gives an event's last error. Fix the cause, then run `${local.hookctl} redrive ${r.arguments}`."
    }
    } : "${id}.${kind}" => merge(alarm, { metrics = { for metric in alarm.metrics : metric => local.route_metrics[id][metric] } })
  }]

  consumer_alarms = { for name in keys(local.consumers) : "${name}.errors" => {
    metrics     = { errors = local.error_metrics[name] }
    description = "The ${name} function crashes, times out or has no code. An event that crashes it on every try becomes a dead letter. Read the log /aws/lambda/${var.name}-${name}, fix it or roll it back with `make deploy`, then run `${local.hookctl} redrive <endpoint>`."
  } }

  stack_alarms = {
    "relay.lag" = {
      metrics     = { lag = local.stack_metrics.relay_lag }
      threshold   = 60000
      description = "Stored events reach their queues over a minute late. None is lost. Look for errors in the log /aws/lambda/${var.name}-relay, and for throttling of the function or the table."
    }
    "relay.missed" = {
      metrics     = { swept = local.stack_metrics.swept }
      description = "The sweeper queued events that the relay missed, so they were minutes late. Read the log /aws/lambda/${var.name}-relay and check that its stream trigger is enabled."
    }
    # SQS leaves a message out of its age metric after three receives, so `spill-stuck` sees only
    # what the relay does not try. These two see what it tries and fails at.
    "relay.spill-failing" = {
      metrics     = { age = local.stack_metrics.spill_age }
      threshold   = 900
      description = "The relay has failed for 15 minutes to store acknowledged events. A spill queue holds their only copy, for 14 days: do not purge it. The still_spilled lines in the log /aws/lambda/${var.name}-relay give the queue and the cause."
    }
    "relay.errors" = {
      metrics     = { errors = local.error_metrics.relay }
      description = "The relay crashes, times out or has no code, so events are late and spilled ones are not stored. Read the log /aws/lambda/${var.name}-relay, then fix it or roll it back with `make deploy`."
    }
    "sweeper.stuck" = {
      metrics     = { stuck = local.stack_metrics.stuck }
      description = "A stored event cannot be queued, and the sweeper has passed it. The log /aws/lambda/${var.name}-sweeper names it and the cause. Fix that, then run `${local.hookctl} redrive <endpoint> --unfinished --state stuck --until 0s`."
    }
    # One failed run is made good by the next.
    "sweeper.errors" = {
      metrics     = { errors = local.error_metrics.sweeper }
      threshold   = 3
      description = "Most of the sweeper's runs fail, so an event that the relay misses would wait. On a new stack, run `make deploy STACK=${var.name}`. Otherwise the log /aws/lambda/${var.name}-sweeper has the cause."
    }
    "sweeper.behind" = {
      metrics     = { lag = local.stack_metrics.sweep_lag }
      threshold   = 900
      periods     = 3
      missing     = "breaching"
      description = "The sweeper is 15 minutes behind or not running, so an event that the relay misses would wait. On a new stack, run `make deploy STACK=${var.name}`. Otherwise read the log /aws/lambda/${var.name}-sweeper and check its schedule."
    }
    "api.rate-limited" = var.http_api == null ? null : {
      metrics     = { throttled = local.stack_metrics.api_throttled }
      description = "The HTTP API answers 429. The log /aws/vendedlogs/${var.name}-http-api shows to whom. If it is a provider, raise http_api.requests_per_second and burst, and ask it to resend if it does not retry."
    }
  }

  alarm_defaults = {
    expression  = null
    comparison  = "GreaterThanOrEqualToThreshold"
    threshold   = 1
    period_secs = 300
    periods     = 1
    missing     = "notBreaching"
  }

  alarms = {
    for name, alarm in merge(local.stack_alarms, local.consumer_alarms, concat(local.endpoint_alarms, local.route_alarms)...) :
    name => merge(local.alarm_defaults, alarm) if alarm != null
  }
}

resource "aws_cloudwatch_metric_alarm" "alarm" {
  for_each = local.alarms

  alarm_name          = "${var.name}-${each.key}"
  alarm_description   = "${each.value.description} More in docs/runbook.md."
  comparison_operator = each.value.comparison
  threshold           = each.value.threshold
  evaluation_periods  = each.value.periods
  treat_missing_data  = each.value.missing
  alarm_actions       = [aws_sns_topic.alarms.arn]
  ok_actions          = [aws_sns_topic.alarms.arn]
  tags                = local.tags

  # Without an expression the plain form is used, since its notification names the metric.
  namespace   = each.value.expression == null ? one(values(each.value.metrics)).namespace : null
  metric_name = each.value.expression == null ? one(values(each.value.metrics)).name : null
  dimensions  = each.value.expression == null ? one(values(each.value.metrics)).dimensions : null
  statistic   = each.value.expression == null ? one(values(each.value.metrics)).stat : null
  period      = each.value.expression == null ? each.value.period_secs : null

  dynamic "metric_query" {
    for_each = { for id, metric in each.value.metrics : id => metric if each.value.expression != null }
    content {
      id = metric_query.key

      metric {
        namespace   = metric_query.value.namespace
        metric_name = metric_query.value.name
        dimensions  = metric_query.value.dimensions
        stat        = metric_query.value.stat
        period      = each.value.period_secs
      }
    }
  }

  dynamic "metric_query" {
    for_each = compact([each.value.expression])
    content {
      id          = "result"
      expression  = metric_query.value
      return_data = true
    }
  }
}

# Not encrypted: CloudWatch cannot publish through the AWS-managed key, and alarms hold no event data.
resource "aws_sns_topic" "alarms" {
  name = "${var.name}-alarms"
  tags = local.tags
}

resource "aws_sns_topic_policy" "alarms" {
  arn = aws_sns_topic.alarms.arn

  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Principal = { Service = "cloudwatch.amazonaws.com" }
      Action    = "sns:Publish"
      Resource  = aws_sns_topic.alarms.arn
      Condition = { StringEquals = { "aws:SourceAccount" = local.account } }
    }]
  })
}

resource "aws_sns_topic_subscription" "email" {
  for_each = var.alarm_emails

  topic_arn = aws_sns_topic.alarms.arn
  protocol  = "email"
  endpoint  = each.key
}
