locals {
  # In reading order: a delivery's way from the URL to its consumer. Each graph maps a label to a metric.
  graphs = concat(
    [for graph in [
      ["Accepted", "accepted"],
      ["Rejected (401)", "rejected"],
      ["Unavailable (503)", "unavailable"],
      ["Time to answer, p99", "duration"],
      ["Throttled (429)", "throttles"],
      ["Spilled", "spilled"],
      ["Variants: a known id with other content", "variants"],
    ] : { title = graph[0], lines = { for name, metrics in local.endpoint_metrics : name => metrics[graph[1]] } }],
    [for graph in [
      ["Oldest queued message", "age"],
      ["In flight or waiting to retry", "in_flight"],
      ["Dead letters", "dead"],
    ] : { title = graph[0], lines = { for id, metrics in local.route_metrics : id => metrics[graph[1]] } }],
    [
      { title = "Relay lag", lines = { relay = local.stack_metrics.relay_lag } },
      { title = "Missed by the relay", lines = { swept = local.stack_metrics.swept, stuck = local.stack_metrics.stuck } },
      { title = "Function errors", lines = merge(local.error_metrics, { for name, metrics in local.endpoint_metrics : name => metrics.errors }) },
    ],
  )

  graph_widgets = [for position, graph in local.graphs : {
    type   = "metric"
    x      = position % 3 * 8
    y      = 4 + floor(position / 3) * 6
    width  = 8
    height = 6
    properties = {
      title  = graph.title
      region = local.region
      period = 60
      metrics = [for label, metric in graph.lines : flatten([
        metric.namespace, metric.name, [for key, value in metric.dimensions : [key, value]], { label = label, stat = metric.stat },
      ])]
    }
  }]

  # A widget takes at most 100 alarms.
  alarm_widgets = [for arns in chunklist([for alarm in aws_cloudwatch_metric_alarm.alarm : alarm.arn], 100) : {
    type       = "alarm"
    x          = 0
    y          = 0
    width      = 24
    height     = 4
    properties = { title = "Alarms", alarms = arns, sortBy = "stateUpdatedTimestamp" }
  }]
}

resource "aws_cloudwatch_dashboard" "stack" {
  count = var.dashboard ? 1 : 0

  # Dashboards are global, like roles.
  dashboard_name = "${var.name}-${local.region}"
  dashboard_body = jsonencode({ widgets = flatten([local.alarm_widgets, local.graph_widgets]) })
}
