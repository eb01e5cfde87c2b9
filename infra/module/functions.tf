locals {
  shared_timeout_secs = 60
  placeholder         = "${path.module}/placeholder/bootstrap.zip"

  common_environment = {
    WEBHOOK_STACK          = var.name
    WEBHOOK_TABLE          = var.name
    WEBHOOK_BUCKET         = local.bucket
    WEBHOOK_RETENTION_DAYS = tostring(var.retention_days)
  }

  receivers = { for name, e in local.endpoints : name => {
    memory_mb         = e.memory_mb
    timeout_secs      = 10
    concurrency_limit = e.concurrency_limit
    environment = merge(
      {
        WEBHOOK_ENDPOINT          = name
        WEBHOOK_SECRETS_PARAMETER = "${local.parameter_prefix}/secrets/${name}"
        WEBHOOK_SPILL_QUEUE_URL   = "${local.queue_url_prefix}${name}-spill"
      },
      e.tolerance_secs == null ? {} : { WEBHOOK_TOLERANCE_SECS = tostring(e.tolerance_secs) },
      e.public_url == null ? {} : { WEBHOOK_PUBLIC_URL = e.public_url },
      { for option, value in e.options : "WEBHOOK_OPTION_${upper(option)}" => value },
    )
  } }

  # The relay and the sweeper.
  movers = { for name, environment in { relay = {}, sweeper = { WEBHOOK_ENDPOINTS = join(",", keys(local.endpoints)) } } :
    name => { memory_mb = 512, timeout_secs = local.shared_timeout_secs, environment = merge(environment, local.routes_environment) }
  }

  paces = { for name, ids in local.consumers :
    name => { for id in ids : id => local.routes[id].max_per_second if local.routes[id].max_per_second != null }
  }

  consumer_functions = { for name, settings in local.consumer_settings : name => {
    memory_mb    = settings.memory_mb
    timeout_secs = settings.timeout_secs
    environment = merge(
      settings.environment,
      {
        WEBHOOK_MAX_TRIES         = tostring(settings.max_tries)
        WEBHOOK_SECRETS_PARAMETER = "${local.parameter_prefix}/secrets/${name}"
      },
      length(local.paces[name]) == 0 ? {} : { WEBHOOK_MAX_PER_SECOND = jsonencode(local.paces[name]) },
      name != "forwarder" ? {} : merge(local.routes_environment, {
        WEBHOOK_FORWARD_URLS = jsonencode({ for id in local.consumers[name] :
          id => local.routes[id].forward_url if !contains(local.routed_endpoints, local.routes[id].endpoint)
        })
      }),
    )
  } }

  shared_functions = { for name, function in merge(local.movers, local.consumer_functions) : name => {
    memory_mb    = function.memory_mb
    timeout_secs = function.timeout_secs
    # Capped on the trigger instead: the messages of a throttled invocation would wait for minutes.
    concurrency_limit = null
    environment       = merge(function.environment, { WEBHOOK_QUEUE_URL_PREFIX = local.queue_url_prefix })
  } }

  functions = merge(local.receivers, local.shared_functions)
}

resource "aws_cloudwatch_log_group" "function" {
  for_each = local.functions

  name              = "/aws/lambda/${var.name}-${each.key}"
  retention_in_days = var.log_retention_days
  tags              = local.tags
}

resource "aws_lambda_function" "function" {
  for_each = local.functions

  function_name                  = "${var.name}-${each.key}"
  role                           = aws_iam_role.function[each.key].arn
  runtime                        = "provided.al2023"
  handler                        = "bootstrap"
  architectures                  = [var.architecture]
  memory_size                    = each.value.memory_mb
  timeout                        = each.value.timeout_secs
  reserved_concurrent_executions = each.value.concurrency_limit
  filename                       = local.placeholder
  tags                           = local.tags

  environment {
    variables = merge(each.value.environment, local.common_environment)
  }

  # Lambda's own lines for a successful invocation outweigh ours, and are billed. It still logs a failed one.
  logging_config {
    log_format            = "JSON"
    application_log_level = "INFO"
    system_log_level      = "WARN"
  }

  # `make deploy` owns the code. Without this, moving the module would put the placeholder back.
  lifecycle {
    ignore_changes = [filename]
  }

  depends_on = [aws_iam_role_policy.function, aws_cloudwatch_log_group.function, aws_ssm_parameter.routes]
}
