# Every metric that an alarm or the dashboard reads.
locals {
  endpoint_metrics = { for name in keys(local.endpoints) : name => merge(
    { for id, metric in { accepted = "Accepted", rejected = "Rejected", unavailable = "Unavailable", spilled = "Spilled", variants = "Variants" } :
      id => { namespace = local.namespace, name = metric, stat = "Sum", dimensions = { endpoint = name } }
    },
    { for id, metric in { errors = ["Errors", "Sum"], throttles = ["Throttles", "Sum"], duration = ["Duration", "p99"] } :
      id => { namespace = "AWS/Lambda", name = metric[0], stat = metric[1], dimensions = { FunctionName = "${var.name}-${name}" } }
    },
    { spill_age = { namespace = "AWS/SQS", name = "ApproximateAgeOfOldestMessage", stat = "Maximum", dimensions = { QueueName = "${var.name}-${name}-spill" } } },
  ) }

  route_metrics = { for route_id in keys(local.routes) : route_id => { for id, metric in local.queue_metrics :
    id => { namespace = "AWS/SQS", name = metric.name, stat = metric.stat, dimensions = { QueueName = "${var.name}-${route_id}${metric.queue}" } }
  } }

  queue_metrics = {
    age       = { queue = "", name = "ApproximateAgeOfOldestMessage", stat = "Maximum" }
    in_flight = { queue = "", name = "ApproximateNumberOfMessagesNotVisible", stat = "Maximum" }
    received  = { queue = "", name = "NumberOfMessagesReceived", stat = "Sum" }
    deleted   = { queue = "", name = "NumberOfMessagesDeleted", stat = "Sum" }
    dead      = { queue = "-dead", name = "ApproximateNumberOfMessagesVisible", stat = "Maximum" }
  }

  stack_metrics = {
    relay_lag     = { namespace = "AWS/Lambda", name = "IteratorAge", stat = "Maximum", dimensions = { FunctionName = "${var.name}-relay" } }
    swept         = { namespace = local.namespace, name = "Swept", stat = "Sum", dimensions = {} }
    stuck         = { namespace = local.namespace, name = "Stuck", stat = "Sum", dimensions = {} }
    sweep_lag     = { namespace = local.namespace, name = "SweepLagSeconds", stat = "Maximum", dimensions = {} }
    spill_age     = { namespace = local.namespace, name = "SpillAgeSeconds", stat = "Maximum", dimensions = {} }
    api_throttled = { namespace = local.namespace, name = "ApiThrottled", stat = "Sum", dimensions = {} }
  }

  error_metrics = { for name in keys(local.shared_functions) :
    name => { namespace = "AWS/Lambda", name = "Errors", stat = "Sum", dimensions = { FunctionName = "${var.name}-${name}" } }
  }
}
